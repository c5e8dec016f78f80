//! Graph CSV: vertices with `~id` and `~label`, or edges with `~from`, `~to`, `~label` and perhaps `~id`. Every other
//! column is a property, headed `name` or `name:type`.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord};
use rx_model::stored::Typed;
use serde_json::Value as Json;

use super::Sink;

const SYSTEM: [&str; 4] = ["~id", "~label", "~from", "~to"];
/// How far down the header may stand, below a title or notes.
const LINES_ABOVE_HEADER: u64 = 50;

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
    names: StringRecord,
    delimiter: u8,
}

fn system_column(name: &str) -> Option<usize> {
    SYSTEM.iter().position(|known| name.split(':').next().is_some_and(|name| name.trim().eq_ignore_ascii_case(known)))
}

impl Header {
    /// The line as a header, with the delimiter that gives it the most columns.
    fn parse(line: &[u8]) -> Option<Result<Self>> {
        let split = |delimiter| {
            Some((
                ReaderBuilder::new()
                    .has_headers(false)
                    .delimiter(delimiter)
                    .from_reader(line)
                    .into_records()
                    .next()?
                    .ok()?,
                delimiter,
            ))
        };
        let is_header = |(names, _): &(StringRecord, u8)| names.iter().any(|name| system_column(name).is_some());
        let (names, delimiter) =
            b"|\t;,".iter().copied().filter_map(split).filter(is_header).max_by_key(|(names, _)| names.len())?;
        Some(Self::new(names, delimiter))
    }

    fn new(names: StringRecord, delimiter: u8) -> Result<Self> {
        let (mut system, mut columns) = ([None; 4], Vec::<Column>::new());
        for (index, heading) in names.iter().map(str::trim).enumerate().filter(|(_, heading)| !heading.is_empty()) {
            let is_repeated = match system_column(heading) {
                Some(which) => system[which].replace(index).is_some(),
                None => {
                    let column = Column::new(index, heading)?;
                    let is_repeated = columns.iter().any(|known| known.name == column.name);
                    columns.push(column);
                    is_repeated
                }
            };
            ensure!(!is_repeated, "the column {heading} stands twice");
        }
        match system.map(|index| index.is_some()) {
            [true, _, false, false] | [_, true, true, true] => Ok(Self { system, columns, names, delimiter }),
            _ => bail!("vertices need the column ~id, and edges need ~from, ~to and ~label"),
        }
    }

    fn record(&self, row: &StringRecord) -> Result<Json> {
        let is_headed = |index: usize| self.names.get(index).is_some_and(|name| !name.trim().is_empty());
        if let Some((index, cell)) =
            row.iter().enumerate().find(|(index, cell)| !cell.trim().is_empty() && !is_headed(*index))
        {
            bail!(
                "'{cell}' stands in column {}, which has no heading: quote a value that holds the delimiter",
                index + 1
            );
        }
        let [id, label, from, to] =
            self.system.map(|index| row.get(index?).map(str::trim).filter(|cell| !cell.is_empty()));
        let cells = self
            .columns
            .iter()
            .filter_map(|column| Some((column, row.get(column.index).filter(|cell| !cell.trim().is_empty())?)));
        let properties = cells
            .map(|(column, cell)| Ok((column.name.clone(), column.value(cell, self.delimiter)?)))
            .collect::<Result<_>>()?;
        Ok(match self.system[2] {
            None => super::vertex(id.context("~id is empty")?, label, properties),
            Some(_) => super::edge(
                id,
                [from.context("~from is empty")?, label.context("~label is empty")?, to.context("~to is empty")?],
                properties,
            ),
        })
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
            other => {
                let known =
                    ["string", "boolean", "byte", "short", "int", "long", "float", "double", "datetime", "uuid"];
                known.into_iter().find(|known| *known == other).with_context(|| {
                    format!("the column {heading} has an unknown type: the types are {}", known.join(", "))
                })?
            }
        };
        Ok(Self { index, name: name.trim().into(), type_name: Some(type_name), is_list: kind.ends_with("[]") })
    }

    fn value(&self, cell: &str, delimiter: u8) -> Result<Typed> {
        let Some(type_name) = self.type_name else { return Ok(Typed::untyped(cell.trim().into())) };
        let one = |text: &str| {
            // Where a comma does not part the cells it may be the decimal mark, unless it could group thousands.
            let is_decimal_comma = matches!(type_name, "float" | "double")
                && text.split_once(',').is_some_and(|(whole, fraction)| {
                    delimiter != b','
                        && (fraction.len() != 3 || whole.ends_with('0') && whole.trim_start_matches('-').len() == 1)
                });
            let hint = match type_name {
                "datetime" => ": write it in ISO 8601, as in 2024-01-31",
                "boolean" => ": write true or false",
                "string" | "uuid" => "",
                _ => ": write numbers plainly, as in 1234.5",
            };
            super::typed(type_name, &if is_decimal_comma { text.replace(',', ".") } else { text.into() })
                .with_context(|| format!("'{text}' in the column {} is no {type_name}{hint}", self.name))
        };
        if self.is_list {
            cell.split(';').map(|item| one(item.trim())).collect::<Result<_>>().map(Typed::List)
        } else {
            one(cell.trim())
        }
    }
}

/// The next line, whichever way it ends.
fn next_line(input: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    for byte in input.by_ref().take(1 << 20).bytes() {
        line.push(byte?);
        if line.ends_with(b"\n") || line.ends_with(b"\r") {
            break;
        }
    }
    if line.ends_with(b"\r") && input.fill_buf()?.starts_with(b"\n") {
        input.consume(1);
    }
    Ok(line)
}

pub fn read(mut input: impl BufRead, sink: &mut Sink) -> Result<()> {
    let mut above = 0;
    let header = loop {
        let line = next_line(&mut input)?;
        above += 1;
        ensure!(
            !line.is_empty() && above <= LINES_ABOVE_HEADER,
            "found no header with ~id, or with ~from and ~to: the file is not graph CSV, JSON or GraphML"
        );
        if let Some(header) = Header::parse(&line) {
            break header.with_context(|| format!("line {above}"))?;
        }
    };
    let mut reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(header.delimiter).from_reader(input);
    for row in reader.byte_records() {
        let row = row?;
        let line = above + row.position().map_or(0, csv::Position::line);
        let row = StringRecord::from_byte_record(row)
            .map_err(|_| anyhow!("line {line}: the text is not UTF-8: save the file as CSV UTF-8"))?;
        // Files that were joined repeat their header.
        if row.iter().all(|cell| cell.trim().is_empty()) || row == header.names {
            continue;
        }
        if row.len() < header.names.len() && row.iter().any(|cell| cell.contains('\n')) {
            bail!("line {line}: a quote is opened and not closed");
        }
        ensure!(
            row.len() > 1 || header.names.len() == 1,
            "line {line}: {:?} has one cell where the header has {}: remove a note, or add the empty cells",
            &row[0],
            header.names.len()
        );
        sink.push(("line", line), &header.record(&row).with_context(|| format!("line {line}"))?)?;
    }
    Ok(())
}
