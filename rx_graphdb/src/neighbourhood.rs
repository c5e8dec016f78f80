//! G.GET: a key's neighbourhood as triplet JSON. It follows the link sets, as a plain client could.

use bstr::{BString, ByteSlice};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rx_host::{Host, User};
use rx_model::feed::Ends;
use rx_model::stored::layout::{self, LABEL};
use rx_model::stored::{Dialect, Keys, Transaction, Typed};
use rx_model::{Error, Meter, Result, shown};
use serde_json::{Map, Value as Json, json};

use crate::links::{edges_at, ends, is_visible};
use crate::triplets::{PREDICATE_MEMBERS, PROPERTIES, VERTEX_MEMBERS};

/// Beyond this many levels, an edge at the end of an edge is given by its key.
const NESTED_LEVELS: usize = 3;

pub struct Neighbourhood<'a> {
    pub host: &'a Host,
    pub user: &'a User,
    pub meter: &'a Meter,
}

fn text(bytes: &[u8]) -> Json {
    Typed::Text(bytes.into()).to_json(Dialect::Plain)
}

impl Neighbourhood<'_> {
    fn is_visible(&self, key: &[u8]) -> Result<bool> {
        is_visible(self.host, key, |vertex| {
            self.meter.tick(100).and_then(|()| self.user.access.allows(vertex, self.meter))
        })
    }

    /// None if the key is no vertex or edge.
    pub fn json(&self, key: &[u8], depth: u64) -> Result<Option<String>> {
        if !self.is_visible(key)? {
            return Ok(None);
        }
        let mut elements = IndexSet::<BString, RandomState>::default();
        self.include(key.into(), &mut elements)?;
        let mut done = 0;
        for _ in 0..depth {
            let level = done..elements.len();
            if level.is_empty() {
                break;
            }
            done = level.end;
            let mut open: Vec<BString> = elements[level].iter().rev().cloned().collect();
            while let Some(element) = open.pop() {
                for edge in edges_at(self.host, &element) {
                    if !elements.contains(&edge) && self.is_visible(&edge)? {
                        // What is said about an edge belongs with it, and takes no step.
                        open.push(edge.clone());
                        self.include(edge, &mut elements)?;
                    }
                }
            }
        }
        let (edges, vertices): (Vec<_>, Vec<_>) = elements.iter().partition(|key| layout::is_reserved(key));
        let items =
            vertices.into_iter().map(|key| self.vertex(key)).chain(edges.into_iter().map(|key| self.triplet(key, 0)));
        Ok(Some(format!(
            "[{}]",
            items.map(|item| item.map(|json| json.to_string())).collect::<Result<Vec<_>>>()?.join(",")
        )))
    }

    /// Adds an element after all that it rests on.
    fn include(&self, key: BString, elements: &mut IndexSet<BString, RandomState>) -> Result<()> {
        let mut open = IndexSet::<BString, RandomState>::from_iter([key]);
        while let Some(last) = open.last() {
            self.meter.tick(100)?;
            match ends(self.host, last)
                .into_iter()
                .flat_map(|ends| [ends.from, ends.to])
                .find(|end| !elements.contains(end) && !open.contains(end))
            {
                Some(end) => drop(open.insert(end)),
                None => elements.extend(open.pop()),
            }
        }
        Ok(())
    }

    fn add_properties(&self, key: &[u8], special: &[&str], members: &mut Map<String, Json>) -> Result<()> {
        for property in Transaction::default().properties(self.host, key) {
            self.meter.hold(640 + 2 * property.value.text().len())?;
            let name = property.name.to_str().map_err(|_| {
                Error::invalid(format!("a field name of {} is not UTF-8, which JSON cannot hold", shown(key)))
            })?;
            let value = property.value.to_json(Dialect::Plain);
            if special.contains(&name) || name == "@value" {
                members.entry(PROPERTIES).or_insert_with(|| json!({}))[name] = value;
            } else {
                members.insert(name.into(), value);
            }
        }
        Ok(())
    }

    fn vertex(&self, key: &[u8]) -> Result<Json> {
        let mut members = Map::from_iter([("iri".into(), text(key))]);
        let [label] = self.host.fields(key, [LABEL]);
        members.extend(label.filter(|label| !label.is_empty()).map(|label| ("^label".into(), text(&label))));
        self.add_properties(key, &VERTEX_MEMBERS, &mut members).map(|()| members.into())
    }

    /// A nested triplet only says which edge is meant.
    fn triplet(&self, key: &[u8], level: usize) -> Result<Json> {
        self.meter.hold(640 + 2 * key.len())?;
        let Some(Ends { from, label, to }) = ends(self.host, key).filter(|_| level <= NESTED_LEVELS) else {
            return Ok(text(key));
        };
        let mut predicate = Map::from_iter([("type".into(), text(&label))]);
        predicate.extend(
            layout::edge_id(key)
                .filter(|id| *id != layout::derived_edge_id(&from, &label, &to))
                .map(|id| ("iri".into(), text(id))),
        );
        if level == 0 {
            self.add_properties(key, &PREDICATE_MEMBERS, &mut predicate)?;
        }
        let predicate = if predicate.len() == 1 { text(&label) } else { predicate.into() };
        Ok(
            json!({"subject": self.triplet(&from, level + 1)?, "predicate": predicate, "object": self.triplet(&to, level + 1)?}),
        )
    }
}
