//! How the scenarios write values: `d[29].i`, `v[marko]`, `l[a,b]`, `m[{"name": "marko"}]`.

use anyhow::{Context, Result};
use serde_json::Value as Json;

use super::typed::Typed;
use crate::Client;

/// Looks up the elements that a scenario names, and remembers them, since the traversal may change or drop them.
#[derive(Default)]
pub struct Names(std::collections::HashMap<String, String>);

/// The items of a list, which may hold lists.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    };
    if text.is_empty() { Vec::new() } else { text.split(is_separator).collect() }
}

impl Names {
    fn id(&mut self, traversal: String, client: &mut Client) -> String {
        self.0
            .entry(traversal)
            .or_insert_with_key(|traversal| {
                client.query(&format!("{traversal}.id()"))[0].as_str().unwrap_or("no such element").to_owned()
            })
            .clone()
    }

    pub fn parse(&mut self, text: &str, client: &mut Client) -> Result<Typed> {
        let Some((kind, (inner, suffix))) =
            text.split_once('[').and_then(|(kind, rest)| Some((kind, rest.rsplit_once(']')?)))
        else {
            return Ok(match text {
                "null" => Typed::Null,
                "true" | "false" => Typed::Bool(text == "true"),
                _ => Typed::Text(text.into()),
            });
        };
        let mut all =
            |this: &mut Self| items(inner).into_iter().map(|item| this.parse(item, client)).collect::<Result<Vec<_>>>();
        let element =
            |make: fn(String) -> Typed, id: String| if suffix.is_empty() { make(id) } else { Typed::Text(id) };
        Ok(match kind {
            "str" => Typed::Text(inner.into()),
            "d" => Typed::Number(suffix.chars().nth(1), inner.into()),
            "dt" => Typed::date(inner),
            "uuid" => Typed::Literal(format!("UUID('{inner}')")),
            "t" => Typed::Literal(format!("T.{inner}")),
            "M" => Typed::Literal(format!("Merge.{inner}")),
            "D" => Typed::Literal(format!("Direction.{}", inner.replace("from", "OUT").replace("to", "IN"))),
            "l" => Typed::List(all(self)?),
            "s" => Typed::Set(all(self)?),
            "p" => Typed::Path(all(self)?),
            "m" => {
                self.of_json(&serde_json::from_str(inner).with_context(|| format!("cannot read {text}"))?, client)?
            }
            "v" => element(Typed::Vertex, self.id(format!("g.V().has('name', '{inner}')"), client)),
            "e" | "vp" => {
                let (from, (label, to)) = inner
                    .split_once('-')
                    .and_then(|(from, rest)| Some((from, rest.split_once("->")?)))
                    .with_context(|| format!("cannot read {text}"))?;
                match kind {
                    "vp" => Typed::Property(label.into(), Box::new(self.parse(to, client)?)),
                    _ => element(
                        Typed::Edge,
                        self.id(
                            format!("g.V().has('name', '{from}').outE('{label}').where(inV().has('name', '{to}'))"),
                            client,
                        ),
                    ),
                }
            }
            _ => Typed::Text(text.into()),
        })
    }

    fn of_json(&mut self, json: &Json, client: &mut Client) -> Result<Typed> {
        Ok(match json {
            Json::Null => Typed::Null,
            Json::Bool(truth) => Typed::Bool(*truth),
            Json::Number(number) => Typed::Number(None, number.to_string()),
            Json::String(text) => self.parse(text, client)?,
            Json::Array(items) => {
                Typed::List(items.iter().map(|item| self.of_json(item, client)).collect::<Result<_>>()?)
            }
            Json::Object(members) => Typed::Map(
                members
                    .iter()
                    .map(|(key, value)| Ok((self.parse(key, client)?, self.of_json(value, client)?)))
                    .collect::<Result<_>>()?,
            ),
        })
    }

    /// A tree drawn with `|--` and indentation, as nested maps.
    pub fn tree(&mut self, drawing: &str, client: &mut Client) -> Result<Typed> {
        let lines = drawing
            .lines()
            .filter_map(|line| line.split_once("|--"))
            .map(|(indent, text)| Ok((indent.len(), self.parse(text.trim(), client)?)));
        fn branches(lines: &[(usize, Typed)]) -> Typed {
            let top = lines.first().map_or(0, |(indent, _)| *indent);
            Typed::Map(
                lines
                    .chunk_by(|_, (indent, _)| *indent > top)
                    .map(|branch| (branch[0].1.clone(), branches(&branch[1..])))
                    .collect(),
            )
        }
        Ok(branches(&lines.collect::<Result<Vec<_>>>()?))
    }
}

/// The traversal with each parameter's literal in the place of its name.
pub fn substitute(traversal: &str, parameters: &[(String, String)]) -> String {
    let mut quote = None;
    let piece = |piece: &str| {
        let name = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        let literal =
            parameters.iter().find(|(known, _)| known == name && quote.is_none()).map_or(name, |(_, literal)| literal);
        match (quote, piece.chars().last().filter(|c| matches!(c, '"' | '\''))) {
            (None, opening) => quote = opening,
            (open, closing) if open == closing => quote = None,
            _ => {}
        }
        format!("{literal}{}", &piece[name.len()..])
    };
    traversal.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').map(piece).collect()
}
