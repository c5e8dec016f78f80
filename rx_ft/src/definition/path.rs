//! JSON paths, such as `$.lines[*].sku`.

use bstr::{BString, ByteSlice};
use rx_base::{Meter, Result};
use rx_model::document::VALUE_FIELD;
use serde_json::Value as Json;

use crate::replies::{lacking, named};

#[derive(Clone, PartialEq)]
enum Step {
    Member(String),
    /// `[*]`
    Elements,
    /// `.*`
    Members,
    /// Below zero it counts from the end.
    Element(isize),
    /// `..`, which is the value and all that is inside it.
    Descent,
}

#[derive(Clone, PartialEq)]
pub struct Path(Vec<Step>);

fn children(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten().chain(json.as_object().into_iter().flat_map(|members| members.values()))
}

impl Path {
    /// The `$.` at its start may be left out.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let unfit = || lacking(&format!("the JSON path {}", named(text)));
        let whole = text.to_str().map_err(|_| unfit())?;
        let (mut rest, mut steps) = (whole.strip_prefix('$').unwrap_or(whole), Vec::new());
        while !rest.is_empty() {
            steps.extend(rest.starts_with("..").then_some(Step::Descent));
            rest = rest.trim_start_matches('.');
            let (step, after) = match rest.as_bytes() {
                [] => break,
                [b'[', quote @ (b'"' | b'\''), ..] => {
                    let (name, after) = rest[2..].split_once(&format!("{}]", char::from(*quote))).ok_or_else(unfit)?;
                    (Step::Member(name.into()), after)
                }
                [b'[', ..] => match rest[1..].split_once(']').ok_or_else(unfit)? {
                    ("*", after) => (Step::Elements, after),
                    (place, after) => (Step::Element(place.parse().map_err(|_| unfit())?), after),
                },
                _ => match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                    ("*", after) => (Step::Members, after),
                    (name, after) => (Step::Member(name.into()), after),
                },
            };
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of the field that has its values in the index, if there is one.
    pub fn dotted(&self) -> Option<BString> {
        let names = self.0.iter().filter(|step| **step != Step::Elements);
        let names: Vec<&String> =
            names.map(|step| if let Step::Member(name) = step { Some(name) } else { None }).collect::<Option<_>>()?;
        Some(if names.is_empty() { VALUE_FIELD.into() } else { bstr::join(".", names).into() })
    }

    pub fn select<'j>(&self, root: &'j Json, meter: &Meter) -> Result<Vec<&'j Json>> {
        self.0.iter().try_fold(vec![root], |mut found, step| {
            meter.tick(2 * found.len())?;
            let each = found.iter().copied();
            Ok(match step {
                Step::Member(name) => each.filter_map(|json| json.as_object()?.get(name)).collect(),
                Step::Elements | Step::Members => each.flat_map(children).collect(),
                Step::Element(place) => {
                    let at = |items: &'j Vec<Json>| {
                        items.get(if *place < 0 { items.len().checked_add_signed(*place)? } else { *place as usize })
                    };
                    each.filter_map(|json| at(json.as_array()?)).collect()
                }
                Step::Descent => {
                    for at in 0.. {
                        let Some(json) = found.get(at).copied() else { break };
                        meter.tick(2)?;
                        children(json).try_for_each(|child| meter.push(&mut found, child))?;
                    }
                    found
                }
            })
        })
    }
}
