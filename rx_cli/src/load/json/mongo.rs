//! MongoDB's Extended JSON, which wraps what JSON cannot say in objects such as `{"$oid": …}`.

use base64::prelude::{BASE64_STANDARD, Engine};
use rx_model::value::Date;
use serde_json::Value as Json;
use uuid::Uuid;

use super::{Shape, each_record};
use crate::load::input::Source;

/// The member that is a document's key.
pub const MONGO_ID: &str = "_id";

/// Whether the first record is a document, and no part of a graph.
pub fn is_from_mongo(source: &Source) -> bool {
    let mut is_document = false;
    // The error is the way to stop after one record.
    _ = each_record(source, Shape::Graph, &mut |_, record| {
        is_document = record.get(MONGO_ID).is_some() && record.get("iri").is_none();
        anyhow::bail!("seen")
    });
    is_document
}

/// In CSV, mongoexport writes an id as `ObjectId(…)`.
pub fn without_object_id(cell: &str) -> &str {
    cell.strip_prefix("ObjectId(").and_then(|rest| rest.strip_suffix(')')).map_or(cell, |id| id.trim_matches('"'))
}

/// Ids become their digits, times ISO 8601 and numbers plain, at any depth. Other wrappers stay as they are.
pub fn unwrap_mongo_types(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(unwrap_mongo_types),
        Json::Object(members) => {
            members.values_mut().for_each(unwrap_mongo_types);
            if let Some(plain) =
                members.iter().next().filter(|_| members.len() == 1).and_then(|(name, value)| unwrapped(name, value))
            {
                *json = plain;
            }
        }
        _ => {}
    }
}

fn unwrapped(wrapper: &str, value: &Json) -> Option<Json> {
    Some(match (wrapper, value) {
        ("$oid" | "$uuid" | "$symbol" | "$date", Json::String(_)) => value.clone(),
        ("$binary", _) if value["subType"] == "04" => {
            Uuid::from_slice(&BASE64_STANDARD.decode(value["base64"].as_str()?).ok()?).ok()?.to_string().into()
        }
        ("$date", _) => Date::from_milliseconds(value.as_i64()?)?.to_string().into(),
        ("$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal", Json::String(digits)) => {
            digits.parse().map_or_else(|_| value.clone(), Json::Number)
        }
        _ => return None,
    })
}
