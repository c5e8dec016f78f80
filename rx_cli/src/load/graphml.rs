//! GraphML. The keys `labelV` and `labelE` give the labels, as in TinkerPop.

use std::collections::HashMap;
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use rx_model::stored::Typed;

use super::Sink;

type Attributes = HashMap<String, String>;

struct Key {
    id: String,
    name: String,
    type_name: String,
    /// `node`, `edge` or `all`.
    domain: String,
    default: Option<String>,
}

/// A node or an edge that has begun.
struct Element {
    tag: &'static str,
    attributes: Attributes,
    /// The texts, by the ids of their keys.
    data: Vec<(String, String)>,
}

#[derive(Default)]
struct Graph {
    keys: Vec<Key>,
    /// A node may hold a graph of its own.
    open: Vec<Element>,
    /// The key of the `data` that has begun, and its text so far. None inside markup such as a drawing tool's.
    text: Option<(String, String)>,
    counts: HashMap<&'static str, u64>,
    is_graphml: bool,
}

fn attributes(tag: &BytesStart) -> Result<Attributes> {
    tag.attributes()
        .map(|attribute| {
            attribute.map_err(Into::into).and_then(|attribute| {
                Ok((
                    String::from_utf8_lossy(attribute.key.as_ref()).into_owned(),
                    attribute.unescape_value()?.into_owned(),
                ))
            })
        })
        .collect()
}

pub fn read(input: impl BufRead, sink: &mut Sink) -> Result<()> {
    let (mut reader, mut buffer, mut graph) = (Reader::from_reader(input), Vec::new(), Graph::default());
    reader.config_mut().expand_empty_elements = true;
    loop {
        buffer.clear();
        let event = reader
            .read_event_into(&mut buffer)
            .map_err(|error| anyhow!("invalid XML at byte {}: {error}", reader.error_position()))?;
        let text = match event {
            Event::Start(tag) => graph.begin(&tag).map(|()| String::new()),
            Event::End(tag) => graph.end(tag.local_name().as_ref(), sink).map(|()| String::new()),
            Event::Text(text) => Ok(text.xml10_content()?.into_owned()),
            Event::CData(text) => Ok(text.xml10_content()?.into_owned()),
            Event::GeneralRef(name) => Ok(quick_xml::escape::unescape(&format!("&{};", name.decode()?))?.into_owned()),
            Event::Eof if graph.is_graphml => bail!("the file ends before </graphml>"),
            Event::Eof => return Ok(()),
            _ => continue,
        }?;
        graph.text.iter_mut().for_each(|(_, known)| known.push_str(&text));
    }
}

impl Graph {
    fn begin(&mut self, tag: &BytesStart) -> Result<()> {
        let mut attributes = attributes(tag)?;
        let mut take = |name: &str| attributes.remove(name);
        self.text = None;
        match tag.local_name().as_ref() {
            b"graphml" => self.is_graphml = true,
            _ if !self.is_graphml => bail!("the file is XML, but not GraphML"),
            b"key" => {
                let id = take("id").context("a key has no id")?;
                let (type_name, domain) =
                    (take("attr.type").unwrap_or("string".into()).to_lowercase(), take("for").unwrap_or("all".into()));
                self.keys.push(Key {
                    name: take("attr.name").unwrap_or(id.clone()),
                    id,
                    type_name,
                    domain,
                    default: None,
                });
            }
            b"data" | b"default" => self.text = Some((take("key").unwrap_or_default(), String::new())),
            b"node" => self.open.push(Element { tag: "node", attributes, data: Vec::new() }),
            b"edge" => self.open.push(Element { tag: "edge", attributes, data: Vec::new() }),
            b"hyperedge" => bail!("hyperedges are not supported"),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, tag: &[u8], sink: &mut Sink) -> Result<()> {
        match tag {
            b"graphml" => self.is_graphml = false,
            b"default" => {
                self.keys.last_mut().into_iter().for_each(|key| key.default = self.text.take().map(|(_, text)| text))
            }
            b"data" => self.open.last_mut().into_iter().for_each(|element| element.data.extend(self.text.take())),
            b"node" | b"edge" => {
                let element = self.open.pop().context("an element ends that has not begun")?;
                let count = self.counts.entry(element.tag).or_default();
                *count += 1;
                let place = (element.tag, *count);
                sink.push(place, &self.record(&element).with_context(|| format!("{} {}", place.0, place.1))?)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn record(&self, element: &Element) -> Result<serde_json::Value> {
        let applies = |key: &&Key| key.domain == element.tag || key.domain == "all";
        let given = element.data.iter().map(|(id, text)| {
            Ok((
                self.keys
                    .iter()
                    .filter(applies)
                    .find(|key| key.id == *id)
                    .with_context(|| format!("the key '{id}' is not declared"))?,
                text,
            ))
        });
        let defaults = self
            .keys
            .iter()
            .filter(applies)
            .filter(|key| element.data.iter().all(|(id, _)| *id != key.id))
            .filter_map(|key| Some(Ok((key, key.default.as_ref()?))));
        let (mut label, mut properties): (_, Vec<(String, Typed)>) = (element.attributes.get("label"), Vec::new());
        for pair in given.chain(defaults) {
            match pair as Result<(&Key, &String)> {
                Ok((key, text)) if matches!(key.name.as_str(), "labelV" | "labelE") => label = Some(text),
                Ok((key, text)) => properties.push((
                    key.name.clone(),
                    super::typed(&key.type_name, text)
                        .with_context(|| format!("'{text}' is no {} for {}", key.type_name, key.name))?,
                )),
                Err(error) => return Err(error),
            }
        }
        let attribute =
            |name: &str| element.attributes.get(name).map(String::as_str).with_context(|| format!("it has no {name}"));
        Ok(match element.tag {
            "node" => super::vertex(attribute("id")?, label.map(String::as_str), properties),
            _ => super::edge(
                attribute("id").ok(),
                [attribute("source")?, label.map_or("edge", String::as_str), attribute("target")?],
                properties,
            ),
        })
    }
}
