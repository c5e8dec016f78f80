//! GEXF, which is Gephi's own format.

use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexMap;
use regex::Regex;
use rx_base::shown;
use rx_model::stored::Typed;

use super::{Element, Format, Tag, typed};
use crate::load::Summary;

static ITEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\s*(?:"[^"]*"|'[^']*'|[^,]+)"#).expect("the pattern is valid"));

struct Attribute {
    title: String,
    type_name: String,
    default: Option<String>,
}

#[derive(Default)]
pub struct Gexf {
    /// By `node` or `edge`, and by id.
    attributes: IndexMap<(String, String), Attribute>,
}

impl Attribute {
    fn values(&self, text: &str) -> Result<Vec<Typed>> {
        let one = |type_name: &str, text: &str| match type_name {
            "integer" => typed("int", text, &self.title),
            "biginteger" => typed("bigint", text, &self.title),
            "boolean" | "byte" | "short" | "long" | "float" | "double" | "bigdecimal" => {
                typed(type_name, text, &self.title)
            }
            _ => typed("string", text, &self.title),
        };
        let Some(item_type) = self.type_name.strip_prefix("list") else { return Ok(vec![one(&self.type_name, text)?]) };
        // Version 1.3 writes `[a, b]`, and those before it `a|b`.
        let items: Vec<&str> = match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inside) => ITEM.find_iter(inside).map(|item| item.as_str()).collect(),
            None => text.split('|').collect(),
        };
        items
            .into_iter()
            .map(|item| item.trim().trim_matches(['"', '\'']))
            .filter(|item| !item.is_empty())
            .map(|item| one(item_type, item))
            .collect()
    }
}

impl Format for Gexf {
    fn declare(&mut self, tag: &Tag, summary: &mut Summary) -> Result<bool> {
        match &tag.name[..] {
            "attributes" => {
                for child in &tag.children {
                    let (id, default) =
                        (child.required("id")?, child.child("default").map(|default| default.text.clone()));
                    let (title, type_name) = (
                        child.attribute("title").unwrap_or(id).into(),
                        child.attribute("type").unwrap_or("string").to_lowercase(),
                    );
                    self.attributes
                        .insert((tag.required("class")?.into(), id.into()), Attribute { title, type_name, default });
                }
            }
            "meta" => summary.leave_out("data of the graph as a whole"),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn element(&self, tag: &Tag, summary: &mut Summary) -> Result<Element> {
        let mut element = Element { label: None, properties: tag.other_attributes(&[]) };
        let mut values: IndexMap<usize, Vec<Typed>> = IndexMap::new();
        for child in &tag.children {
            match &child.name[..] {
                "attvalues" => {}
                "nodes" | "edges" => continue,
                other => summary.leave_out(format!("the element {}", shown(other))),
            }
            for given in child.children.iter().filter(|given| given.name == "attvalue") {
                let id = given.attribute("for").map_or_else(|| given.required("id"), Ok)?;
                let text = given.required("value")?;
                match self.attributes.get_full(&(tag.name.clone(), id.to_owned())) {
                    Some((index, _, attribute)) => values.entry(index).or_default().extend(attribute.values(text)?),
                    // A weight that changes with time needs no declaration.
                    None => element.properties.push((id.into(), Typed::Untyped(text.into()))),
                }
                if given.attributes.len() > 2 {
                    summary.leave_out("the time for which a value holds");
                }
            }
        }
        for (index, ((class, _), attribute)) in self.attributes.iter().enumerate() {
            let default = attribute.default.as_ref().filter(|_| *class == tag.name).map(|text| attribute.values(text));
            let Some(mut values) = values.swap_remove(&index).map(Ok).or(default).transpose()? else { continue };
            let is_single = values.len() == 1 && !attribute.type_name.starts_with("list");
            element
                .properties
                .push((attribute.title.clone(), if is_single { values.remove(0) } else { Typed::List(values) }));
        }
        element.label = (tag.name == "edge").then(|| element.text("label").or_else(|| element.text("kind"))).flatten();
        Ok(element)
    }
}
