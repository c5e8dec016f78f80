//! JSON files: one value, an array of them, or one on each line. Only one record is in memory at a time.

use std::io::{BufRead, Read};

use anyhow::{Result, anyhow};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

use super::{Sink, graphson};

/// Passes on an object, or each item of an array.
struct Records<'a>(&'a mut dyn FnMut(Json) -> bool);

impl<'de> DeserializeSeed<'de> for Records<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or an array of objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<(), A::Error> {
        if (self.0)(Json::deserialize(MapAccessDeserializer::new(members))?) {
            Ok(())
        } else {
            Err(A::Error::custom("stopped"))
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !(self.0)(item) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

fn each_record(input: impl Read, mut visit: impl FnMut(u64, Json) -> Result<()>) -> Result<()> {
    let (mut parser, mut count, mut outcome) = (serde_json::Deserializer::from_reader(input), 0, Ok(()));
    while parser.end().is_err() {
        let mut take = |record| {
            count += 1;
            outcome = visit(count, record);
            outcome.is_ok()
        };
        if let Err(error) = Records(&mut take).deserialize(&mut parser) {
            return outcome.and(Err(anyhow!("invalid JSON: {error}")));
        }
    }
    Ok(())
}

/// GraphSON is read twice, so that its vertices are made in their order and before the edges that name them.
pub fn read<Again: BufRead>(
    input: impl Read,
    open_again: impl FnOnce() -> Result<Again>,
    sink: &mut Sink,
) -> Result<()> {
    let mut is_graphson = None;
    each_record(input, |number, record| match *is_graphson.get_or_insert_with(|| graphson::recognises(&record)) {
        true => graphson::vertices(&record, ("record", number), sink),
        false => sink.push(("record", number), &record),
    })?;
    if is_graphson == Some(true) {
        each_record(open_again()?, |number, record| graphson::edges(&record, ("record", number), sink))
    } else {
        Ok(())
    }
}
