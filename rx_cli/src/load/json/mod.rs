//! JSON files: one value, an array of them, or one on each line. Only one record is in memory at a time.

mod graphson;
mod mongo;
mod node_link;

use std::collections::HashSet;

use anyhow::{Result, anyhow};
pub use mongo::{MONGO_ID, is_from_mongo, unwrap_mongo_types, without_object_id};
use rx_base::shown;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value as Json};

use super::Sink;
use super::input::Source;

/// Where the records stand in an outermost object.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    /// It is a record.
    Records,
    /// In the member at the end of this path.
    Within(&'a [&'a str]),
    /// It is a record, unless it begins as a whole graph does in GraphSON.
    Graph,
}

type Visit<'a> = &'a mut dyn FnMut(u64, Json) -> Result<()>;

struct Walk<'a> {
    source: &'a Source,
    visit: Visit<'a>,
    /// What has stopped the parser, if the JSON itself is good.
    failure: Option<anyhow::Error>,
}

impl Walk<'_> {
    fn pass<E: Error>(&mut self, line: u64, record: Json) -> Result<(), E> {
        self.source.end_record();
        self.failure = (self.visit)(line, record).err();
        if self.failure.is_some() { Err(E::custom("stopped")) } else { Ok(()) }
    }
}

/// An item of an array. The parser has read its first byte.
impl<'de> DeserializeSeed<'de> for &mut Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.pass(self.source.line(), Json::deserialize(deserializer)?)
    }
}

/// A value that is a record or holds records.
struct Holder<'a, 'b>(&'a mut Walk<'b>, Shape<'a>);

impl<'de> DeserializeSeed<'de> for Holder<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Holder<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self.0)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Self(walk, shape) = self;
        let (line, mut record, mut has_descended) = (walk.source.line(), Map::new(), false);
        while let Some(name) = members.next_key::<String>()? {
            let wraps =
                |kinds: &[&str]| record.get("@type").is_some_and(|kind| kinds.iter().any(|known| kind == known));
            let inner = match (shape, &name[..]) {
                (Shape::Within([wanted]), _) => (name == *wanted).then_some(Shape::Records),
                (Shape::Within([wanted, further @ ..]), _) => (name == *wanted).then_some(Shape::Within(further)),
                (Shape::Graph, "@value") if wraps(&["tinker:graph", "g:List"]) => Some(shape),
                (Shape::Graph, "vertices" | "edges") if record.is_empty() => Some(shape),
                _ => None,
            };
            match (inner, shape) {
                (Some(inner), _) => members.next_value_seed(Holder(walk, inner)).map(|()| has_descended = true)?,
                (None, Shape::Within(_)) => _ = walk.source.skipping(|| members.next_value::<IgnoredAny>())?,
                (None, _) if has_descended => return Err(A::Error::custom(format!("a graph has no {}", shown(name)))),
                (None, _) => _ = record.insert(name, members.next_value()?),
            }
        }
        match shape {
            _ if has_descended => Ok(()),
            Shape::Within(path) => Err(A::Error::custom(format!("the object has no member {}", shown(path[0])))),
            _ => walk.pass(line, record.into()),
        }
    }
}

/// Visits each record with the line at which it begins.
pub fn each_record(source: &Source, shape: Shape, visit: &mut dyn FnMut(u64, Json) -> Result<()>) -> Result<()> {
    let (mut parser, mut walk) =
        (serde_json::Deserializer::from_reader(source.input()?), Walk { source, visit, failure: None });
    while parser.end().is_err() {
        if let Err(error) = Holder(&mut walk, shape).deserialize(&mut parser) {
            let kind = if error.is_syntax() || error.is_eof() { "invalid JSON: " } else { "" };
            return Err(walk.failure.unwrap_or_else(|| anyhow!("{kind}{error}")));
        }
    }
    Ok(())
}

/// GraphSON is read twice, so that its vertices are made in their order and before the edges that name them.
pub fn graph(source: &Source, sink: &mut Sink) -> Result<()> {
    if node_link::read(source, sink)? {
        return Ok(());
    }
    let (mut is_graphson, mut vertices) = (None, HashSet::new());
    each_record(source, Shape::Graph, &mut |line, record| {
        if let Some(kind) = node_link::kind_of(&record) {
            let element = node_link::Nodes::default().element(record, kind, &mut sink.summary);
            sink.push_distinct(line, element)
        } else if *is_graphson.get_or_insert_with(|| graphson::recognises(&record)) {
            vertices.extend(graphson::vertex_hash(&record));
            graphson::vertex(&record).into_iter().try_for_each(|vertex| sink.push(line, vertex))
        } else if ["iri", "subject", "predicate", "object"].iter().all(|member| record.get(member).is_none()) {
            sink.push(
                line,
                Err(anyhow!(
                    "the record has no iri and no subject: to load plain records, pass --key MEMBER or --number-rows"
                )),
            )
        } else {
            sink.push(line, Ok(record))
        }
    })?;
    if is_graphson != Some(true) {
        return Ok(());
    }
    each_record(source, Shape::Graph, &mut |line, record| {
        graphson::edges(&record, &vertices).try_for_each(|edge| sink.push(line, edge))
    })
}
