//! GraphSON 3: one vertex with its edges on each line, or a whole graph as `vertices` and `edges`.

use anyhow::{Context, Result, anyhow};
use rx_model::stored::Typed;
use serde_json::Value as Json;

use super::{Place, Sink};

/// What a `{"@type": …, "@value": …}` wraps.
fn content(json: &Json) -> &Json {
    json.get("@value").unwrap_or(json)
}

fn items(json: &Json) -> impl Iterator<Item = &Json> {
    content(json).as_array().into_iter().flatten().map(content)
}

fn members(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

pub fn recognises(record: &Json) -> bool {
    let record = content(record);
    record.get("iri").is_none()
        && (record.get("vertices").is_some() || (record.get("id").is_some() && record.get("label").is_some()))
}

fn vertices_of(record: &Json) -> Vec<&Json> {
    content(record).get("vertices").map_or_else(|| vec![content(record)], |vertices| items(vertices).collect())
}

fn value(json: &Json) -> Result<Typed> {
    Typed::from_json(json).map_err(|problem| anyhow!(problem))
}

fn name(element: &Json, member: &str) -> Result<String> {
    Ok(value(element.get(member).with_context(|| format!("an element has no {member}"))?)?.text().to_string())
}

/// Several values for one name become a list. A value that has properties of its own becomes a map with them.
fn vertex_property(values: &Json) -> Result<Typed> {
    let one = |property: &Json| {
        let own = members(&property["properties"])
            .map(|(name, json)| Ok((Typed::Text(name.as_str().into()), value(json)?)))
            .collect::<Result<Vec<_>>>()?;
        let value = value(&property["value"])?;
        Ok(if own.is_empty() {
            value
        } else {
            Typed::Map([(Typed::Text("value".into()), value)].into_iter().chain(own).collect())
        })
    };
    let mut values = items(values).map(one).collect::<Result<Vec<_>>>()?;
    Ok(if values.len() == 1 { values.remove(0) } else { Typed::List(values) })
}

pub fn vertices(record: &Json, place: Place, sink: &mut Sink) -> Result<()> {
    let convert = |vertex: &Json| {
        let properties = members(&vertex["properties"])
            .map(|(name, values)| Ok((name.clone(), vertex_property(values)?)))
            .collect::<Result<_>>()?;
        anyhow::Ok(super::vertex(&name(vertex, "id")?, Some(&name(vertex, "label")?), properties))
    };
    vertices_of(record)
        .into_iter()
        .try_for_each(|vertex| sink.push(place, &convert(vertex).with_context(|| format!("record {}", place.1))?))
}

fn edge(edge: &Json, from: &str, label: &str) -> Result<Json> {
    let unwrapped = |json: &'_ Json| value(if json["@type"] == "g:Property" { &content(json)["value"] } else { json });
    let properties =
        members(&edge["properties"]).map(|(name, json)| Ok((name.clone(), unwrapped(json)?))).collect::<Result<_>>()?;
    Ok(super::edge(name(edge, "id").ok().as_deref(), [from, label, &name(edge, "inV")?], properties))
}

pub fn edges(record: &Json, place: Place, sink: &mut Sink) -> Result<()> {
    let listed = items(&content(record)["edges"]).map(|json| edge(json, &name(json, "outV")?, &name(json, "label")?));
    let at_vertices = vertices_of(record).into_iter().flat_map(|vertex| {
        members(&vertex["outE"])
            .flat_map(move |(label, edges)| items(edges).map(move |json| edge(json, &name(vertex, "id")?, label)))
    });
    listed
        .chain(at_vertices)
        .try_for_each(|edge| sink.push(place, &edge.with_context(|| format!("record {}", place.1))?))
}
