//! Graphs in XML: GraphML, Gephi's GEXF and Cytoscape's XGMML. Each node or edge is read whole, and then let go.

mod gexf;
mod graphml;
mod xgmml;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use rx_base::shown;
use rx_model::layout::Ends;
use rx_model::stored::Typed;
use rx_model::stored::triplet::{self, Properties};
use serde_json::Value as Json;

use super::input::Source;
use super::{EDGE_LABEL, Sink, Summary};

const MAX_DEPTH: usize = 256;
/// The property of a node that stands inside another, as in a group. It holds the id of that one.
const PARENT: &str = "parent";

/// An element with all that is inside it, less the nodes and edges there.
#[derive(Default)]
pub struct Tag {
    /// Without its namespace.
    name: String,
    line: u64,
    attributes: IndexMap<String, String>,
    text: String,
    children: Vec<Tag>,
}

impl Tag {
    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }

    fn required(&self, name: &str) -> Result<&str> {
        self.attribute(name).with_context(|| format!("the {} has no {name}", self.name))
    }

    fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    /// Visits it and all inside it.
    fn each<'t>(&'t self, visit: &mut impl FnMut(&'t Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.each(visit));
    }

    /// The attributes that are not among those that give the element its shape, as untyped properties.
    fn other_attributes(&self, known: &[&str]) -> Properties {
        let is_other =
            |name: &str| !["id", "source", "target"].contains(&name) && !known.contains(&name) && !name.contains(':');
        let others = self.attributes.iter().filter(|(name, _)| is_other(name));
        others.map(|(name, text)| (name.clone(), Typed::Untyped(text[..].into()))).collect()
    }
}

/// What a format makes of a node or an edge.
#[derive(Default)]
struct Element {
    label: Option<String>,
    properties: Properties,
}

impl Element {
    /// The text of a property, unless that is empty.
    fn text(&self, name: &str) -> Option<String> {
        let found = self.properties.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.text().to_string()).filter(|text| !text.trim().is_empty())
    }
}

trait Format {
    /// Takes an element outside the nodes and edges that has ended, and says whether it is done with it.
    fn declare(&mut self, tag: &Tag, summary: &mut Summary) -> Result<bool>;

    fn element(&self, tag: &Tag, summary: &mut Summary) -> Result<Element>;
}

fn typed(type_name: &str, text: &str, name: &str) -> Result<Typed> {
    super::typed(type_name, text)
        .with_context(|| format!("{} is no {type_name}, which is the type of {name}", shown(text)))
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| anyhow!("the text is not UTF-8: save the file as UTF-8"))
}

fn begun(start: &BytesStart, line: u64) -> Result<Tag> {
    utf8(start)?;
    let mut tag = Tag { name: utf8(start.local_name().as_ref())?.into(), line, ..Tag::default() };
    for attribute in start.attributes() {
        let attribute = attribute?;
        tag.attributes.insert(utf8(attribute.key.as_ref())?.into(), attribute.unescape_value()?.into());
    }
    Ok(tag)
}

fn record(format: &dyn Format, tag: &Tag, parent: Option<&Tag>, summary: &mut Summary) -> Result<Json> {
    let mut element = format.element(tag, summary)?;
    element.properties = summary.tell_apart(element.properties);
    if tag.name == "node" {
        let parent = parent.and_then(|parent| parent.attribute("id")).filter(|_| element.text(PARENT).is_none());
        element.properties.extend(parent.map(|id| (PARENT.into(), Typed::Untyped(id.into()))));
        return Ok(triplet::vertex(
            tag.required("id")?,
            element.label.as_deref().map(str::as_bytes),
            element.properties,
        ));
    }
    let label = element.label.as_deref().filter(|label| !label.is_empty()).unwrap_or(EDGE_LABEL);
    let ends = Ends { from: tag.required("source")?, label, to: tag.required("target")? };
    Ok(triplet::edge_between(ends, tag.attribute("id").map(str::as_bytes), element.properties))
}

/// The document as far as it has been read.
#[derive(Default)]
struct Document {
    format: Option<Box<dyn Format>>,
    /// The elements that have begun and not ended.
    open: Vec<Tag>,
}

impl Document {
    /// Gives the element that ends here.
    fn take(&mut self, event: Event, line: u64) -> Result<Option<Tag>> {
        let text = match &event {
            Event::Start(start) => return self.begin(begun(start, line)?).map(|()| None),
            Event::End(_) => return Ok(self.open.pop()),
            Event::Text(text) => utf8(text)?.to_owned(),
            Event::CData(text) => utf8(text)?.to_owned(),
            Event::GeneralRef(name) => quick_xml::escape::unescape(&format!("&{};", name.decode()?))?.into_owned(),
            _ => return Ok(None),
        };
        // The spaces between the nodes of a graph would add up.
        let keeps = |tag: &&mut Tag| !["graph", "nodes", "edges"].contains(&&tag.name[..]);
        self.open.last_mut().filter(keeps).into_iter().for_each(|tag| tag.text.push_str(&text));
        Ok(None)
    }

    fn begin(&mut self, tag: Tag) -> Result<()> {
        ensure!(self.open.len() < MAX_DEPTH, "the XML nests deeper than {MAX_DEPTH} levels");
        ensure!(tag.name != "hyperedge", "hyperedges are not supported");
        if self.open.is_empty() {
            self.format = Some(match &tag.name[..] {
                "graphml" => Box::<graphml::GraphMl>::default(),
                "gexf" => Box::<gexf::Gexf>::default(),
                "graph" => Box::new(xgmml::Xgmml),
                _ => bail!("the file is XML, but not GraphML, GEXF or XGMML"),
            });
        }
        self.open.push(tag);
        Ok(())
    }

    fn end(&mut self, tag: Tag, source: &Source, sink: &mut Sink) -> Result<()> {
        let Some(format) = &mut self.format else { return Ok(()) };
        let is_element = |tag: &Tag| tag.name == "node" || tag.name == "edge";
        let is_listed =
            self.open.last().is_some_and(|holder| ["graphml", "graph", "nodes", "edges"].contains(&&holder.name[..]));
        let parent = self.open.iter().rfind(|tag| is_element(tag));
        if is_element(&tag) && is_listed {
            source.end_record();
            let record = record(&**format, &tag, parent, &mut sink.summary);
            return sink.push_distinct(tag.line, record);
        }
        let is_done = parent.is_none()
            && format.declare(&tag, &mut sink.summary).with_context(|| format!("line {}", tag.line))?;
        if let Some(holder) = self.open.last_mut().filter(|_| !is_done) {
            holder.children.push(tag);
        }
        Ok(())
    }
}

pub fn read(source: &Source, sink: &mut Sink) -> Result<()> {
    let (mut reader, mut buffer, mut document) =
        (Reader::from_reader(source.input()?), Vec::new(), Document::default());
    reader.config_mut().expand_empty_elements = true;
    while !source.has_ended() {
        buffer.clear();
        let line = source.line();
        let event = reader.read_event_into(&mut buffer).map_err(|error| anyhow!("invalid XML: {error}"));
        if let Some(tag) = event.and_then(|event| document.take(event, line)).with_context(|| format!("line {line}"))? {
            document.end(tag, source, sink)?;
        }
    }
    document.open.first().map_or(Ok(()), |root| bail!("the file ends before </{}>", root.name))
}
