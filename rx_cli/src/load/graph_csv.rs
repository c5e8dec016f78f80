//! Graph CSV: vertices with `~id` and `~label`, or edges with `~from`, `~to`, `~label` and perhaps `~id`. Every other
//! column is a property, headed `name` or `name:type`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use rx_model::feed::Ends;
use rx_model::shown;
use rx_model::stored::{Typed, triplet};
use serde_json::Value as Json;

use super::input::Source;
use super::numbers::Numbers;
use super::table::{self, Table};
use super::{Reading, Sink};

const SYSTEM: [&str; 4] = ["~id", "~label", "~from", "~to"];
const TYPES: [&str; 10] = ["string", "boolean", "byte", "short", "int", "long", "float", "double", "datetime", "uuid"];

struct Column {
    index: usize,
    name: String,
    /// Without one, a cell is read as a plain HSET of it would be.
    type_name: Option<&'static str>,
    /// Whether a cell holds several values, with `;` between them.
    is_list: bool,
}

struct Header {
    /// The index of each of [`SYSTEM`].
    system: [Option<usize>; 4],
    columns: Vec<Column>,
    numbers: Numbers,
}

fn system_column(name: &str) -> Option<usize> {
    SYSTEM.iter().position(|known| name.split(':').next().is_some_and(|name| name.trim().eq_ignore_ascii_case(known)))
}

impl Header {
    fn new(table: &Table, reading: &Reading) -> Result<Self> {
        let (mut system, mut columns) = ([None; 4], Vec::new());
        // Names of properties have their case, unless `~ID` or the like shows that the whole header is in another.
        let is_recased =
            |heading: &String| system_column(heading).is_some_and(|which| !heading.starts_with(SYSTEM[which]));
        let keeps_case = reading.keep_case || !table.headings.iter().any(is_recased);
        for (index, heading) in table.headings.iter().enumerate().filter(|(_, heading)| !heading.is_empty()) {
            match system_column(heading) {
                Some(which) => {
                    ensure!(system[which].replace(index).is_none(), "the column {} stands twice", shown(heading))
                }
                None if keeps_case => columns.push(Column::new(index, heading)?),
                None => columns.push(Column::new(index, &table::field_name(heading))?),
            }
        }
        match system.map(|index| index.is_some()) {
            [true, _, false, false] | [_, true, true, true] => {
                Ok(Self { system, columns, numbers: table.numbers(reading) })
            }
            _ => bail!("vertices need the column ~id, and edges need ~from, ~to and ~label"),
        }
    }

    fn record(&self, row: &[&str]) -> Result<Json> {
        let [id, label, from, to] =
            self.system.map(|index| Some(row[index?].trim().as_bytes()).filter(|cell| !cell.is_empty()));
        let filled = self.columns.iter().filter(|column| !row[column.index].is_empty());
        let properties = filled
            .map(|column| Ok((column.name.clone(), column.value(row[column.index], &self.numbers)?)))
            .collect::<Result<_>>()?;
        if self.system[2].is_none() {
            return Ok(triplet::vertex(id.context("~id is empty")?, label, properties));
        }
        let (from, label, to) =
            (from.context("~from is empty")?, label.context("~label is empty")?, to.context("~to is empty")?);
        Ok(triplet::edge_between(Ends { from, label, to }, id, properties))
    }
}

impl Column {
    fn new(index: usize, heading: &str) -> Result<Self> {
        ensure!(!heading.starts_with('~'), "unknown column {heading}: those with ~ are {}", SYSTEM.join(", "));
        let Some((name, kind)) = heading.rsplit_once(':') else {
            return Ok(Self { index, name: heading.into(), type_name: None, is_list: false });
        };
        let kind = kind.trim().to_lowercase();
        let type_name = match kind.split(['[', '(']).next().unwrap_or_default() {
            "bool" => "boolean",
            "integer" => "int",
            "date" => "datetime",
            other => TYPES.into_iter().find(|known| *known == other).with_context(|| {
                format!("the column {heading} has an unknown type: the types are {}", TYPES.join(", "))
            })?,
        };
        Ok(Self { index, name: name.trim().into(), type_name: Some(type_name), is_list: kind.ends_with("[]") })
    }

    fn value(&self, cell: &str, numbers: &Numbers) -> Result<Typed> {
        let Some(type_name) = self.type_name else {
            return numbers.plainly(cell, &self.name).map(|text| Typed::Untyped(text.as_bytes().into()));
        };
        let one = |cell: &str| {
            let (text, hint) = match type_name {
                "datetime" => (cell.into(), ": write it in ISO 8601, as in 2024-01-31"),
                "boolean" => (cell.into(), ": write true or false"),
                "string" | "uuid" => (cell.into(), ""),
                _ => (numbers.plainly(cell, &self.name)?, ": write numbers plainly, as in 1234.5"),
            };
            super::typed(type_name, &text)
                .with_context(|| format!("{} in the column {} is no {type_name}{hint}", shown(cell), self.name))
        };
        if self.is_list {
            cell.split(';').map(|item| one(item.trim())).collect::<Result<_>>().map(Typed::List)
        } else {
            one(cell)
        }
    }
}

pub fn read(source: &Source, reading: &Reading, sink: &mut Sink) -> Result<()> {
    let missing =
        |_: &_| anyhow!("found no header with ~id, or with ~from and ~to: to load plain records, pass --key COLUMN");
    let table = Table::find(source, reading, |heading| system_column(heading).is_some(), missing)?;
    let header = Header::new(&table, reading).with_context(|| format!("line {}", table.header_line))?;
    table.check_distinct(&header.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>())?;
    table.rows(|line, row| sink.push_distinct(line, header.record(row)))
}
