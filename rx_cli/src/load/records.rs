//! Plain records, from a table or from JSON. Each becomes the hash that an HSET of its texts would make.

use anyhow::{Context, Result, anyhow, bail, ensure};
use rx_model::shown;
use rx_model::stored::{Typed, triplet};
use serde_json::{Map, Value as Json};

use super::input::Source;
use super::table::{self, Table};
use super::{Reading, Sink, json};

/// A key, and fields with their texts.
type Record = (String, Vec<(String, String)>);

fn push(sink: &mut Sink, reading: &Reading, line: u64, record: Result<Record>) -> Result<()> {
    let vertex = record.map(|(key, fields)| {
        let example = || format!("{}{key}, with {}", reading.prefix, listed(fields.iter().map(|(name, _)| name)));
        sink.summary.example.get_or_insert_with(example);
        triplet::vertex(key, None, fields.into_iter().map(|(name, text)| (name, Typed::Untyped(text.into()))).collect())
    });
    sink.push_distinct(line, vertex)
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const MOST: usize = 12;
    let names: Vec<&str> = names.into_iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    let text: String = names[..names.len().min(MOST)].join(", ").chars().take(300).collect();
    if names.len() > MOST { format!("{text} and {} more", names.len() - MOST) } else { text }
}

/// Where the key's name stands: as it was typed, or else in another case.
fn position<'a>(mut names: impl Iterator<Item = &'a String> + Clone, key: &str) -> Option<usize> {
    names
        .clone()
        .position(|name| name == key)
        .or_else(|| names.position(|name| name.to_lowercase() == key.to_lowercase()))
}

pub fn from_table(source: &Source, key: &str, reading: &Reading, sink: &mut Sink) -> Result<()> {
    let missing = |cells: &[String]| anyhow!("found no header with the column {}, only {}", shown(key), listed(cells));
    let table = Table::find(source, reading, |heading| heading.to_lowercase() == key.to_lowercase(), missing)?;
    let name = |heading: &String| if reading.keep_case { heading.clone() } else { table::field_name(heading) };
    let names: Vec<String> = table.headings.iter().map(name).collect();
    table.check_distinct(&names)?;
    let (column, numbers) =
        (position(table.headings.iter(), key).context("the key's column is gone")?, table.numbers(reading));
    let record = |row: &[&str]| {
        ensure!(!row[column].is_empty(), "the key's column {} is empty", shown(&names[column]));
        let field = |index: usize| {
            let text = if index == column { row[index].into() } else { numbers.plainly(row[index], &names[index])? };
            anyhow::Ok((names[index].clone(), text.into_owned()))
        };
        let filled = (0..row.len()).filter(|&index| !row[index].is_empty());
        Ok((row[column].trim().to_owned(), filled.map(field).collect::<Result<_>>()?))
    };
    table.rows(|line, row| push(sink, reading, line, record(row)))
}

fn json_record(members: &Map<String, Json>, key: &str) -> Result<Record> {
    let text = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    let Some(value) = position(members.keys(), key).and_then(|at| members.values().nth(at)) else {
        let holder = members.iter().find(|(_, value)| value.get(0).is_some_and(Json::is_object));
        let hint = holder.map(|(name, _)| format!(". If the records are in {0}, pass --within {0}", shown(name)));
        bail!("the record has no member {}, only {}{}", shown(key), listed(members.keys()), hint.unwrap_or_default());
    };
    ensure!(
        (value.is_string() && value != "") || value.is_number(),
        "the key {} must be a number or some text",
        shown(key)
    );
    let fields = members.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), text(value)));
    Ok((text(value), fields.collect()))
}

pub fn from_json(source: &Source, key: &str, reading: &Reading, sink: &mut Sink) -> Result<()> {
    let shape = reading.within.as_deref().map_or(json::Shape::Records, json::Shape::Within);
    json::each_record(source, shape, &mut |line, record| {
        let members = record.as_object().context("a record must be an object");
        push(sink, reading, line, members.and_then(|members| json_record(members, key)))
    })
}
