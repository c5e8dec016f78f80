//! Vertices and edges as the JSON that G.SET reads.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result, shown};
use serde_json::{Map, Value as Json, json};

use super::{Dialect, Keys, Transaction, Typed};
use crate::layout;
use crate::layout::Ends;

/// The member for properties whose names mean something else in a vertex or a predicate.
pub const PROPERTIES: &str = "^properties";
/// The member that names the properties whose strings are to be stored without a type.
pub const UNTYPED: &str = "^untyped";
pub const VERTEX_MEMBERS: [&str; 1] = ["iri"];
pub const PREDICATE_MEMBERS: [&str; 4] = ["type", "inverse", "iri", "tertiary"];

pub type Properties = Vec<(String, Typed)>;

/// A key, an id or a label.
pub fn name(bytes: impl AsRef<[u8]>) -> Json {
    Typed::Text(bytes.as_ref().into()).to_json(Dialect::Plain)
}

/// The reverse of [`name`]. A number stands for its digits, and the empty string for nothing.
pub fn read_name(json: &Json) -> Option<BString> {
    match (json, Typed::from_json(json)) {
        (Json::Number(number), _) => Some(number.as_str().into()),
        (_, Ok(Typed::Text(text))) if !text.is_empty() => Some(text),
        _ => None,
    }
}

pub fn properties(keys: &impl Keys, key: &[u8]) -> Result<Properties> {
    let not_text = |_| Error::invalid(format!("a field name of {} is not UTF-8, which JSON cannot hold", shown(key)));
    let properties = Transaction::default().properties(keys, key).into_iter();
    properties.map(|(name, value)| Ok((name.to_str().map_err(not_text)?.into(), value))).collect()
}

/// A stored edge's id, unless it is the one that its ends give.
pub fn own_id<'a>(key: &'a [u8], Ends { from, label, to }: &Ends<impl AsRef<[u8]>>) -> Option<&'a [u8]> {
    layout::edge_id(key).filter(|id| *id != layout::derived_edge_id(from.as_ref(), label.as_ref(), to.as_ref()))
}

fn with_properties(mut members: Map<String, Json>, special: &[&str], properties: Properties) -> Json {
    let mut untyped = Vec::new();
    for (name, value) in properties {
        let value = match value {
            Typed::Untyped(text) if value.changes_if_settled() => {
                untyped.push(Json::from(&name[..]));
                Typed::Text(text)
            }
            other => other,
        };
        let value = value.to_json(Dialect::Plain);
        if special.contains(&&name[..]) || name == "@value" || name == PROPERTIES || name == UNTYPED {
            members.entry(PROPERTIES).or_insert_with(|| json!({}))[name] = value;
        } else {
            members.insert(name, value);
        }
    }
    members.extend((!untyped.is_empty()).then(|| (UNTYPED.into(), untyped.into())));
    members.into()
}

pub fn vertex(key: impl AsRef<[u8]>, label: Option<&[u8]>, properties: Properties) -> Json {
    let mut members = Map::from_iter([("iri".into(), name(key))]);
    members.extend(label.filter(|label| !label.is_empty()).map(|label| ("^label".into(), name(label))));
    with_properties(members, &VERTEX_MEMBERS, properties)
}

pub fn edge(Ends { from, label, to }: Ends<Json>, id: Option<&[u8]>, properties: Properties) -> Json {
    let predicate = if id.is_none() && properties.is_empty() {
        label
    } else {
        let members = [("type".into(), label)].into_iter().chain(id.map(|id| ("iri".into(), name(id))));
        with_properties(members.collect(), &PREDICATE_MEMBERS, properties)
    };
    json!({"subject": from, "predicate": predicate, "object": to})
}

/// An edge whose ends are given by their keys.
pub fn edge_between(Ends { from, label, to }: Ends<impl AsRef<[u8]>>, id: Option<&[u8]>, own: Properties) -> Json {
    edge(Ends { from: name(from), label: name(label), to: name(to) }, id, own)
}
