//! JSON with one object for each node and each edge: that of Cytoscape, Gephi, APOC, networkx and d3.

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use rx_base::shown;
use rx_model::layout;
use rx_model::layout::Ends;
use rx_model::stored::Typed;
use rx_model::stored::triplet::{self, Properties};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value as Json};

use super::{Shape, each_record};
use crate::load::input::Source;
use crate::load::{EDGE_LABEL, Sink, Summary};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Node,
    Edge,
}

/// The members that hold nodes and edges, in the order in which they are read.
const ARRAYS: [(&str, Kind); 4] =
    [("nodes", Kind::Node), ("edges", Kind::Edge), ("links", Kind::Edge), ("rels", Kind::Edge)];

/// The names of an object's members. An array has none.
struct Names(IndexMap<String, Option<Names>>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(IndexMap::new()))
    }
}

impl<'de> Visitor<'de> for Names {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    /// Only Cytoscape's `elements` is looked into.
    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            let inner = if name == "elements" {
                Some(members.next_value()?)
            } else {
                members.next_value().map(|IgnoredAny| None)?
            };
            self.0.insert(name, inner);
        }
        Ok(self)
    }
}

/// Reads a file that is one object with the nodes and the edges in it. Says whether it is one.
pub fn read(source: &Source, sink: &mut Sink) -> Result<bool> {
    if source.first_byte()? != Some(b'{') {
        return Ok(false);
    }
    let mut parser = serde_json::Deserializer::from_reader(source.input()?);
    let Ok(Names(top)) = source.skipping(|| Names::deserialize(&mut parser)) else { return Ok(false) };
    let has = |name: &str| top.contains_key(name);
    if has("iri") || has("subject") || !(has("nodes") || has("elements")) {
        return Ok(false);
    }
    ensure!(!has("adjacency"), "lists of neighbours cannot be read: write the graph with node_link_data");
    let (holder, names) =
        top.get("elements").and_then(Option::as_ref).map_or((None, &top), |Names(inner)| (Some("elements"), inner));
    let mut paths: Vec<(Vec<&str>, Option<Kind>)> = ARRAYS
        .iter()
        .filter(|(name, _)| names.contains_key(*name))
        .map(|&(name, kind)| (holder.into_iter().chain([name]).collect(), Some(kind)))
        .collect();
    paths.extend(holder.filter(|_| names.is_empty()).map(|holder| (vec![holder], None)));
    let mut nodes = Nodes::default();
    for (path, kind) in &paths {
        each_record(source, Shape::Within(path), &mut |line, record| {
            let kind = kind.or_else(|| kind_of(&record)).context("an element has no data");
            let element = kind.and_then(|kind| nodes.element(record, kind, &mut sink.summary));
            sink.push_distinct(line, element)
        })?;
    }
    let others: Vec<String> =
        top.keys().filter(|name| paths.iter().all(|(path, _)| path[0] != *name)).take(20).map(shown).collect();
    sink.summary.remarks.extend(
        (!others.is_empty())
            .then(|| format!("Left out what the file says of the graph as a whole: {}.", others.join(", "))),
    );
    Ok(true)
}

fn is_from_apoc(record: &Json) -> bool {
    let has_its_members = ["labels", "properties", "start"].iter().any(|name| record.get(name).is_some());
    has_its_members && record.get("id").is_some() && (record["type"] == "node" || record["type"] == "relationship")
}

/// For the records that say themselves what they are, as those of APOC and Cytoscape do.
pub fn kind_of(record: &Json) -> Option<Kind> {
    let data = &record["data"];
    let is_edge = match record["group"].as_str() {
        _ if record.get("iri").is_some() => return None,
        _ if is_from_apoc(record) => record["type"] == "relationship",
        _ if data.get("id").or(data.get("source")).is_none() => return None,
        Some(group) => group == "edges",
        None => data.get("source").and(data.get("target")).is_some(),
    };
    Some(if is_edge { Kind::Edge } else { Kind::Node })
}

fn take(members: &mut Map<String, Json>, names: &[&str]) -> Option<Json> {
    names.iter().find_map(|name| members.shift_remove(*name))
}

/// All members, with those in `properties` and `attributes` among them.
fn properties(members: Map<String, Json>, summary: &mut Summary) -> Result<Properties> {
    let flattened = members.into_iter().flat_map(|(name, json)| match json {
        Json::Object(inner) if name == "properties" || name == "attributes" => inner.into_iter().collect(),
        json => vec![(name, json)],
    });
    let typed = flattened.map(|(name, json)| Ok((name, Typed::from_json(&json).map_err(|problem| anyhow!(problem))?)));
    Ok(summary.tell_apart(typed.collect::<Result<_>>()?))
}

fn vertex(key: &[u8], labels: Option<Json>, members: Map<String, Json>, summary: &mut Summary) -> Result<Json> {
    let labels = layout::joined_labels(labels.iter().filter_map(Json::as_array).flatten().filter_map(Json::as_str));
    Ok(triplet::vertex(key, Some(&labels), properties(members, summary)?))
}

/// The keys of the nodes so far. In d3 an end may be the place of its node, if no node has a number for an id.
#[derive(Default)]
pub struct Nodes {
    keys: Vec<Json>,
    have_numbers: bool,
}

impl Nodes {
    /// A key, or in APOC's files a whole node.
    fn end(&self, end: Json, summary: &mut Summary) -> Result<Json> {
        match end {
            Json::Object(mut members) => {
                let key = members
                    .shift_remove("id")
                    .as_ref()
                    .and_then(triplet::read_name)
                    .context("an end of the edge has no id")?;
                vertex(&key, members.shift_remove("labels"), members, summary)
            }
            _ => Ok(end
                .as_u64()
                .filter(|_| !self.have_numbers)
                .and_then(|place| self.keys.get(place as usize))
                .cloned()
                .unwrap_or(end)),
        }
    }

    pub fn element(&mut self, record: Json, kind: Kind, summary: &mut Summary) -> Result<Json> {
        let (is_from_apoc, has_data) =
            (is_from_apoc(&record), kind_of(&record).is_some() && record["data"].is_object());
        let Json::Object(mut members) = record else { bail!("a node or an edge must be an object") };
        // Cytoscape has all that is not about the drawing in `data`.
        if has_data && let Some(Json::Object(data)) = members.shift_remove("data") {
            let others = std::mem::replace(&mut members, data);
            others
                .keys()
                .filter(|name| *name != "group")
                .for_each(|name| summary.leave_out(format!("the drawing's {}", shown(name))));
        }
        let id = take(&mut members, &["id", "key"]);
        let own_label = is_from_apoc
            .then(|| members.shift_remove("type").and_then(|_| take(&mut members, &["labels", "label"])))
            .flatten();
        if kind == Kind::Node {
            self.have_numbers |=
                id.as_ref().and_then(triplet::read_name).is_some_and(|id| id.iter().all(u8::is_ascii_digit));
            let id = id.or_else(|| members.get("name").cloned()).unwrap_or_else(|| self.keys.len().into());
            let key = triplet::read_name(&id).context("the id of a node must be a number or some text")?;
            self.keys.push(id);
            return vertex(&key, own_label, members, summary);
        }
        let mut end = |names: &[&str]| {
            self.end(take(&mut members, names).with_context(|| format!("the edge has no {}", names[0]))?, summary)
        };
        let (from, to) = (end(&["source", "from", "start"])?, end(&["target", "to", "end"])?);
        let properties = properties(members, summary)?;
        let named = |wanted: &str| {
            properties
                .iter()
                .find(|(name, value)| name == wanted && !value.text().is_empty())
                .map(|(_, value)| triplet::name(value.text()))
        };
        let label = own_label.or_else(|| named("label")).or_else(|| named("interaction")).unwrap_or(EDGE_LABEL.into());
        Ok(triplet::edge(
            Ends { from, label, to },
            id.as_ref().and_then(triplet::read_name).as_deref().map(Vec::as_slice),
            properties,
        ))
    }
}
