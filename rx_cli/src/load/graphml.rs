//! GraphML. The keys `labelV` and `labelE` give the labels, as in TinkerPop.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use rx_model::feed::Ends;
use rx_model::shown;
use rx_model::stored::triplet::{self, Properties};
use serde_json::Value as Json;

use super::Sink;
use super::input::Source;
use crate::export::graphml::{IMPLIED, JSON_TYPE, OWN_TYPE};

type Attributes = HashMap<String, String>;

struct Key {
    name: String,
    type_name: String,
    is_label: bool,
}

/// A node or an edge that has begun.
struct Element {
    tag: &'static str,
    line: u64,
    attributes: Attributes,
    /// The texts, by the ids of their keys.
    data: IndexMap<String, String>,
}

#[derive(Default)]
struct Graph {
    /// By `node`, `edge` or `all`, and by id.
    keys: IndexMap<(String, String), Key>,
    /// By the places of their keys.
    defaults: Vec<(usize, String)>,
    /// A node may hold a graph of its own.
    open: Vec<Element>,
    /// The key of the `data` that has begun, and its text so far. None inside markup such as a drawing tool's.
    text: Option<(String, String)>,
    is_graphml: bool,
}

fn utf8(bytes: &[u8]) -> Result<String> {
    String::from_utf8(bytes.into()).map_err(|_| anyhow!("the text is not UTF-8: save the file as UTF-8"))
}

fn attributes(tag: &BytesStart) -> Result<Attributes> {
    utf8(tag)?;
    let mut attributes = Attributes::new();
    for attribute in tag.attributes() {
        let attribute = attribute?;
        attributes.insert(String::from_utf8_lossy(attribute.key.as_ref()).into(), attribute.unescape_value()?.into());
    }
    Ok(attributes)
}

pub fn read(source: &Source, sink: &mut Sink) -> Result<()> {
    let (mut reader, mut buffer, mut graph) = (Reader::from_reader(source.input()?), Vec::new(), Graph::default());
    reader.config_mut().expand_empty_elements = true;
    while !source.has_ended() {
        buffer.clear();
        let line = source.line();
        let event = reader.read_event_into(&mut buffer).map_err(|error| anyhow!("invalid XML: {error}"));
        if let Some(element) =
            event.and_then(|event| graph.take(event, line)).with_context(|| format!("line {line}"))?
        {
            source.end_record();
            sink.push_distinct(element.line, graph.record(&element))?;
        }
    }
    if graph.is_graphml { bail!("the file ends before </graphml>") } else { Ok(()) }
}

impl Graph {
    /// Gives the node or the edge that ends here.
    fn take(&mut self, event: Event, line: u64) -> Result<Option<Element>> {
        let text = match event {
            Event::Start(tag) => return self.begin(&tag, line).map(|()| None),
            Event::End(tag) => return Ok(self.end(tag.local_name().as_ref())),
            Event::Text(text) => utf8(&text)?,
            Event::CData(text) => utf8(&text)?,
            Event::GeneralRef(name) => quick_xml::escape::unescape(&format!("&{};", name.decode()?))?.into_owned(),
            _ => return Ok(None),
        };
        self.text.iter_mut().for_each(|(_, known)| known.push_str(&text));
        Ok(None)
    }

    fn begin(&mut self, tag: &BytesStart, line: u64) -> Result<()> {
        let mut attributes = attributes(tag)?;
        let mut take = |name: &str| attributes.remove(name);
        self.text = None;
        match tag.local_name().as_ref() {
            b"graphml" => self.is_graphml = true,
            _ if !self.is_graphml => bail!("the file is XML, but not GraphML"),
            b"key" => {
                let id = take("id").context("a key has no id")?;
                let (name, own_type) = (take("attr.name").unwrap_or(id.clone()), take(OWN_TYPE));
                let is_label = own_type.is_none() && matches!(&name[..], "labelV" | "labelE");
                let type_name = match take("attr.type").unwrap_or("string".into()).to_lowercase() {
                    name if name == "integer" => "int".into(),
                    name => own_type.unwrap_or(name),
                };
                self.keys.insert((take("for").unwrap_or("all".into()), id), Key { name, type_name, is_label });
            }
            b"data" if take(IMPLIED).is_some() => {}
            b"data" | b"default" => self.text = Some((take("key").unwrap_or_default(), String::new())),
            b"node" => self.open.push(Element { tag: "node", line, attributes, data: IndexMap::new() }),
            b"edge" => self.open.push(Element { tag: "edge", line, attributes, data: IndexMap::new() }),
            b"hyperedge" => bail!("hyperedges are not supported"),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, tag: &[u8]) -> Option<Element> {
        match tag {
            b"graphml" => self.is_graphml = false,
            b"default" => self.defaults.push((self.keys.len().checked_sub(1)?, self.text.take()?.1)),
            b"data" => self.open.last_mut()?.data.extend(self.text.take()),
            b"node" | b"edge" => return self.open.pop(),
            _ => {}
        }
        None
    }

    fn record(&self, element: &Element) -> Result<Json> {
        let domains = [element.tag, "all"];
        let given = element.data.iter().map(|(id, text)| {
            let key = domains.iter().find_map(|&domain| self.keys.get(&(domain.to_owned(), id.clone())));
            anyhow::Ok((key.with_context(|| format!("the key {} is not declared", shown(id)))?, text))
        });
        let defaults = self.defaults.iter().filter_map(|(at, text)| {
            let ((domain, id), key) = self.keys.get_index(*at)?;
            (domains.contains(&&domain[..]) && !element.data.contains_key(id)).then_some(Ok((key, text)))
        });
        let (mut label, mut properties) = (element.attributes.get("label"), Properties::new());
        for pair in given.chain(defaults) {
            let (Key { name, type_name, is_label }, text) = pair?;
            if *is_label {
                label = Some(text);
                continue;
            }
            // A list's text is JSON, of whatever type.
            let value = super::typed(if type_name == JSON_TYPE { "list" } else { type_name }, text);
            properties.push((
                name.clone(),
                value
                    .with_context(|| format!("{} is no {type_name}, which is the attr.type of {name}", shown(text)))?,
            ));
        }
        let attribute = |name: &str| {
            element
                .attributes
                .get(name)
                .map(String::as_bytes)
                .with_context(|| format!("the {} has no {name}", element.tag))
        };
        let label = label.map(String::as_bytes);
        if element.tag == "node" {
            return Ok(triplet::vertex(attribute("id")?, label, properties));
        }
        let ends = Ends { from: attribute("source")?, label: label.unwrap_or(b"edge"), to: attribute("target")? };
        Ok(triplet::edge_between(ends, attribute("id").ok(), properties))
    }
}
