//! Plain records, from a table or from JSON. Each becomes the hash that an HSET of its texts would make.

use anyhow::{Context, Result, anyhow, bail, ensure};
use rx_base::shown;
use rx_model::stored::{Typed, triplet};
use serde_json::{Map, Value as Json};

use super::input::Source;
use super::table::{self, Content, Survey, Table};
use super::{Reading, Sink, json};

/// The parts of a key, and fields with their texts.
type Record = (Vec<String>, Vec<(String, String)>);

fn push(sink: &mut Sink, reading: &Reading, line: u64, record: Result<Record>) -> Result<()> {
    reading.numbered.update(|count| count + 1);
    let vertex = record.map(|(parts, fields)| {
        let key = if reading.number_rows { reading.numbered.get().to_string() } else { parts.join(":") };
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

pub fn from_table(source: &Source, reading: &Reading, sink: &mut Sink) -> Result<()> {
    let lacking = |cells: &[String]| reading.key.iter().find(|key| position(cells.iter(), key).is_none());
    let missing = |cells: &[String]| {
        let key = lacking(cells).or(reading.key.first()).map(shown).unwrap_or_default();
        anyhow!("found no header with the column {key}, only {}", listed(cells))
    };
    let table = match reading.number_rows {
        true => Table::guess(source, reading, &mut sink.summary.remarks)?,
        false => Table::find(source, reading, |cells| lacking(cells).is_none(), missing)?,
    };
    let name = |heading: &String| if reading.keep_case { heading.clone() } else { table::field_name(heading) };
    let names: Vec<String> = table.headings.iter().map(name).collect();
    table.check_distinct(&names)?;
    let keys: Vec<usize> = reading.key.iter().filter_map(|key| position(table.headings.iter(), key)).collect();
    let survey = |(index, name): (usize, &String)| {
        Survey::new(name, if keys == [index] { Content::Text } else { Content::Unknown }, reading)
    };
    let see = |line, row: &[&str], surveys: &mut [Survey]| {
        surveys.iter_mut().zip(row).for_each(|(survey, cell)| survey.see(line, cell))
    };
    let readers =
        table.survey(reading, names.iter().enumerate().map(survey).collect(), &mut sink.summary.remarks, see)?;
    let record = |row: &[&str]| {
        let text = |index: usize| readers[index].read(json::without_object_id(row[index])).into_owned();
        if let Some(&empty) = keys.iter().find(|&&index| row[index].is_empty()) {
            bail!("the key's column {} is empty", shown(&names[empty]));
        }
        let fields =
            (0..row.len()).filter(|&index| !row[index].is_empty()).map(|index| (names[index].clone(), text(index)));
        Ok((keys.iter().map(|&index| text(index).trim().to_owned()).collect(), fields.collect()))
    };
    table.rows(|line, row| push(sink, reading, line, record(row)))
}

fn json_record(members: &Map<String, Json>, keys: &[String]) -> Result<Record> {
    let text = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    let part = |key: &String| {
        let Some(value) = position(members.keys(), key).and_then(|at| members.values().nth(at)) else {
            let holder = members.iter().find(|(_, value)| value.get(0).is_some_and(Json::is_object));
            let hint = holder.map(|(name, _)| format!(". If the records are in {0}, pass --within {0}", shown(name)));
            bail!(
                "the record has no member {}, only {}{}",
                shown(key),
                listed(members.keys()),
                hint.unwrap_or_default()
            );
        };
        // MongoDB's id may be made of several values.
        if let Some(parts) = value.as_object().filter(|parts| key == json::MONGO_ID && !parts.is_empty()) {
            return Ok(parts.values().map(text).collect::<Vec<_>>().join(":"));
        }
        ensure!(
            (value.is_string() && value != "") || value.is_number(),
            "the key {} must be a number or some text",
            shown(key)
        );
        Ok(text(value))
    };
    let fields = members.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), text(value)));
    Ok((keys.iter().map(part).collect::<Result<_>>()?, fields.collect()))
}

pub fn from_json(source: &Source, keys: &[String], reading: &Reading, sink: &mut Sink) -> Result<()> {
    sink.summary.is_plain = true;
    let within = reading.within.as_deref();
    let shape = if within.is_some() { json::Shape::Within(within.as_slice()) } else { json::Shape::Records };
    json::each_record(source, shape, &mut |line, mut record| {
        json::unwrap_mongo_types(&mut record);
        let members = record.as_object().context("a record must be an object");
        push(sink, reading, line, members.and_then(|members| json_record(members, keys)))
    })
}
