//! XGMML, as Cytoscape writes it.

use anyhow::Result;
use rx_base::shown;
use rx_model::stored::Typed;

use super::{Element, Format, Tag, typed};
use crate::load::Summary;

pub struct Xgmml;

/// None for an `att` that has no value.
fn value(att: &Tag) -> Result<Option<Typed>> {
    let (name, text) = (att.attribute("name").unwrap_or_default(), att.attribute("value"));
    let type_name = match att.attribute("type") {
        Some("list") => {
            return Ok(Some(Typed::List(
                att.children.iter().filter_map(|item| value(item).transpose()).collect::<Result<_>>()?,
            )));
        }
        Some("boolean") => return Ok(text.map(|text| Typed::Bool(text == "1" || text.eq_ignore_ascii_case("true")))),
        Some("integer" | "real") | None => crate::export::graphml::NO_TYPE,
        Some(_) => "string",
    };
    text.map(|text| typed(type_name, text, name)).transpose()
}

impl Format for Xgmml {
    fn declare(&mut self, tag: &Tag, summary: &mut Summary) -> Result<bool> {
        if tag.name == "att" && tag.attribute("value").is_some() {
            summary.leave_out("data of the graph as a whole");
        }
        Ok(true)
    }

    fn element(&self, tag: &Tag, summary: &mut Summary) -> Result<Element> {
        let mut element = Element { label: None, properties: tag.other_attributes(&[]) };
        for child in &tag.children {
            match (&child.name[..], child.attribute("name")) {
                ("att", Some(name)) => element.properties.extend(value(child)?.map(|value| (name.into(), value))),
                (other, _) => summary.leave_out(format!("the element {}", shown(other))),
            }
        }
        element.label = (tag.name == "edge").then(|| element.text("interaction")).flatten();
        Ok(element)
    }
}
