//! JSON with one object for each node and each edge: that of Cytoscape, Gephi, APOC, networkx and d3.

use anyhow::{Context, Result, anyhow};
use rx_model::feed::Ends;
use rx_model::stored::{Typed, layout, triplet};
use serde_json::{Map, Value as Json};

use crate::load::{EDGE_LABEL, Summary};

/// APOC writes such records without a graph around them.
pub fn is_from_apoc(record: &Json) -> bool {
    record.get("iri").is_none()
        && record.get("id").is_some()
        && (record["type"] == "node" || record["type"] == "relationship")
}

/// An id, or an object with one.
fn take_name(members: &mut Map<String, Json>, names: &[&str]) -> Option<String> {
    let found = names.iter().find_map(|name| members.shift_remove(*name))?;
    triplet::read_name(found.get("id").unwrap_or(&found)).map(|name| name.to_string())
}

pub fn element(record: Json, summary: &mut Summary) -> Result<Json> {
    let is_from_apoc = is_from_apoc(&record);
    let Json::Object(mut members) = record else { return Err(anyhow!("a node or an edge must be an object")) };
    // Cytoscape has all that is not about the drawing in `data`.
    if members.get("data").is_some_and(|data| data.get("id").or(data.get("source")).is_some())
        && let Some(Json::Object(data)) = members.shift_remove("data")
    {
        std::mem::replace(&mut members, data)
            .keys()
            .for_each(|name| summary.leave_out(format!("the drawing's {}", rx_model::shown(name))));
    }
    let id = take_name(&mut members, &["id", "key"]);
    let [from, to] = if is_from_apoc { ["start", "end"] } else { ["source", "target"] };
    let ends = (members.contains_key(from) && members.contains_key(to))
        .then(|| [from, to].map(|end| take_name(&mut members, &[end])));
    let own_label = match is_from_apoc {
        true => {
            members.shift_remove("type").and(members.shift_remove("labels").or_else(|| members.shift_remove("label")))
        }
        false => None,
    };
    for holder in ["properties", "attributes"] {
        if let Some(inner) = members.get(holder).and_then(Json::as_object).cloned() {
            members.shift_remove(holder);
            members.extend(inner);
        }
    }
    let typed = |(name, json): (&String, &Json)| {
        Ok((name.clone(), Typed::from_json(json).map_err(|problem| anyhow!(problem))?))
    };
    let properties = members.iter().map(typed).collect::<Result<_>>()?;
    let Some([from, to]) = ends else {
        let labels = own_label.iter().filter_map(Json::as_array).flatten().filter_map(Json::as_str);
        return Ok(triplet::vertex(id.context("a node has no id")?, Some(&layout::joined_labels(labels)), properties));
    };
    let labels = [own_label.as_ref(), members.get("label"), members.get("interaction")];
    let label =
        labels.into_iter().flatten().filter_map(Json::as_str).find(|label| !label.is_empty()).unwrap_or(EDGE_LABEL);
    let (from, to) = from.zip(to).context("an end of the edge is no id")?;
    Ok(triplet::edge_between(Ends { from: &from[..], label, to: &to }, id.as_deref().map(str::as_bytes), properties))
}
