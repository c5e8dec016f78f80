//! Graph CSV: a row for each vertex or edge. Some columns give its id, labels and ends, and the others its properties.

mod gathered;
mod heading;

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use gathered::Gathered;
use heading::{Dialect, Heading, Role};
use rx_base::shown;
use rx_model::layout;
use rx_model::layout::Ends;
use rx_model::stored::Typed;
use rx_model::stored::triplet::{self, Properties};
use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_64;

use super::input::Source;
use super::table::{self, Content, Reader, Survey, Table};
use super::{EDGE_LABEL, Reading, Sink};
use crate::text::counted;

/// The properties of a plain edge list that may give an edge its label, the best first.
const EDGE_LABELS: [&str; 6] = ["label", "interaction", "relation", "relationship", "kind", "type"];
/// In Gephi, an edge's `Type` is one of these.
const DIRECTIONS: [&str; 3] = ["directed", "undirected", "mixed"];

type Values<'h> = Vec<(&'h Heading, Typed)>;

struct Vertex<'h> {
    key: String,
    labels: Vec<String>,
    values: Values<'h>,
}

fn properties(values: Values) -> Properties {
    values.into_iter().map(|(heading, value)| (heading.name.clone(), value)).collect()
}

impl Vertex<'_> {
    fn json(self) -> Json {
        triplet::vertex(self.key, Some(&layout::joined_labels(self.labels)), properties(self.values))
    }
}

/// The values of a list. A semicolon in one is written `\;`.
fn items(cell: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for piece in cell.split(';') {
        match items.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => last.replace_range(last.len() - 1.., &format!(";{piece}")),
            None => items.push(piece.into()),
        }
    }
    items.iter().map(|item| item.trim().into()).collect()
}

struct Header<'a> {
    dialect: Dialect,
    /// One for each column.
    headings: Vec<Heading>,
    reading: &'a Reading,
}

impl<'a> Header<'a> {
    fn new(table: &Table, reading: &'a Reading) -> Result<Self> {
        let dialect = Dialect::of(&table.headings).context("the header is gone")?;
        // Names of properties have their case, unless `~ID` or `Source` shows that the whole header is in another.
        let is_recased = |heading: &String| {
            dialect != Dialect::Neo4j
                && dialect.role(heading).is_some()
                && heading.split(':').next().is_some_and(|name| name.contains(char::is_uppercase))
        };
        let keeps_case = reading.keep_case || !table.headings.iter().any(is_recased);
        let heading = |text: &String| dialect.heading(&if keeps_case { text.clone() } else { table::field_name(text) });
        let header = Self { dialect, headings: table.headings.iter().map(heading).collect::<Result<_>>()?, reading };
        let count = |role| header.headings.iter().filter(|heading| heading.role == Some(role)).count();
        let is_single =
            |role| count(role) < 2 || dialect == Dialect::Neo4j || (dialect == Dialect::Apoc && role == Role::Label);
        ensure!(
            [Role::Id, Role::Label, Role::From, Role::To].into_iter().all(is_single),
            "a column of ids, labels or ends stands twice"
        );
        ensure!(
            (count(Role::From) > 0) == (count(Role::To) > 0),
            "edges need a column for each end, such as ~from and ~to"
        );
        Ok(header)
    }

    fn cells<'r>(&self, role: Role, row: &'r [&str]) -> impl Iterator<Item = (&Heading, &'r str)> {
        let cells = self.headings.iter().zip(row).map(|(heading, cell)| (heading, cell.trim()));
        cells.filter(move |(heading, cell)| heading.role == Some(role) && !cell.is_empty())
    }

    /// An id or an end. Several columns are joined by colons, behind the id space.
    fn name(&self, role: Role, row: &[&str]) -> Option<String> {
        let space = self.cells(role, row).next()?.0.space.as_deref();
        Some(space.into_iter().chain(self.cells(role, row).map(|(_, cell)| cell)).collect::<Vec<_>>().join(":"))
    }

    fn is_edge(&self, row: &[&str]) -> bool {
        let has_ends = self.headings.iter().any(|heading| matches!(heading.role, Some(Role::From | Role::Ends)));
        has_ends && (self.dialect != Dialect::Apoc || self.cells(Role::From, row).next().is_some())
    }

    fn values(&self, row: &[&str], readers: &[Reader]) -> Result<Values<'_>> {
        let columns = self.headings.iter().zip(row).zip(readers);
        let filled = columns.filter(|((heading, cell), _)| !heading.name.is_empty() && !cell.is_empty());
        filled.map(|((heading, cell), reader)| Ok((heading, value(heading, cell, *reader)?))).collect()
    }

    fn vertex(&self, row: &[&str], readers: &[Reader]) -> Result<Vertex<'_>> {
        let of_cell = |(_, cell): (_, &str)| {
            if self.dialect == Dialect::Apoc { cell.split(':').map(String::from).collect() } else { items(cell) }
        };
        let of_file = self.headings.iter().filter_map(|heading| heading.label.clone());
        let mut labels: Vec<String> =
            of_file.chain(self.cells(Role::Label, row).flat_map(of_cell)).filter(|label| !label.is_empty()).collect();
        labels.extend(self.reading.label.clone().filter(|_| labels.is_empty()));
        Ok(Vertex {
            key: self.name(Role::Id, row).context("the id is empty")?,
            labels,
            values: self.values(row, readers)?,
        })
    }

    fn edge(&self, row: &[&str], readers: &[Reader]) -> Result<Json> {
        let named = |name: &str| {
            let (_, cell) = self.headings.iter().zip(row).find(|(heading, _)| {
                matches!(self.dialect, Dialect::Plain(_) | Dialect::Cytoscape { .. })
                    && heading.name.eq_ignore_ascii_case(name)
            })?;
            Some(cell.trim()).filter(|cell| {
                !cell.is_empty() && !DIRECTIONS.iter().any(|direction| cell.eq_ignore_ascii_case(direction))
            })
        };
        let label = self
            .cells(Role::Label, row)
            .next()
            .map(|(_, cell)| cell)
            .or_else(|| EDGE_LABELS.into_iter().find_map(named));
        let label = label.or(self.reading.label.as_deref()).unwrap_or(EDGE_LABEL);
        let around_label = |(_, name): (_, &str)| {
            name.split_once(&format!(" ({label}) ")).map(|(from, to)| (from.to_owned(), to.to_owned()))
        };
        let ends = self
            .name(Role::From, row)
            .zip(self.name(Role::To, row))
            .or_else(|| self.cells(Role::Ends, row).find_map(around_label));
        let (from, to) = ends.context("the row does not name both ends of an edge")?;
        let (id, values) = (self.name(Role::Id, row), self.values(row, readers)?);
        Ok(triplet::edge_between(
            Ends { from: &from[..], label, to: &to },
            id.as_deref().map(str::as_bytes),
            properties(values),
        ))
    }
}

fn value(heading: &Heading, cell: &str, reader: Reader) -> Result<Typed> {
    let Some(type_name) = heading.type_name else { return Ok(Typed::Untyped(reader.read(cell).as_bytes().into())) };
    let one = |cell: &str| {
        let hint = match type_name {
            "datetime" => ": write it in ISO 8601, as in 2024-01-31",
            "boolean" => ": write true or false",
            "string" | "uuid" => "",
            _ => ": write numbers plainly, as in 1234.5",
        };
        super::typed(type_name, &reader.read(cell))
            .with_context(|| format!("{} in the column {} is no {type_name}{hint}", shown(cell), heading.name))
    };
    match heading.is_list {
        true => items(cell).iter().map(|item| one(item)).collect::<Result<_>>().map(Typed::List),
        false if heading.gathers => one(&cell.replace("\\;", ";")),
        false => one(cell),
    }
}

fn content(heading: &Heading) -> Content {
    match heading.type_name {
        _ if heading.role.is_some() => Content::Text,
        None => Content::Unknown,
        Some("datetime") => Content::Dates,
        Some("string" | "boolean" | "uuid") => Content::Text,
        Some("byte" | "short" | "int" | "long") => Content::Integers,
        Some(_) => Content::Numbers,
    }
}

pub fn read(source: &Source, reading: &Reading, sink: &mut Sink) -> Result<()> {
    let missing = |_: &_| {
        anyhow!(
            "found no header of a graph, such as ~id, :ID or source and target: to load plain records, pass --key COLUMN or --number-rows"
        )
    };
    let table = Table::find(source, reading, |cells| Dialect::of(cells).is_some(), missing)?;
    let header = Header::new(&table, reading).with_context(|| format!("line {}", table.header_line))?;
    // APOC has one column for the vertices and one for the edges, and a row fills only one of them.
    if header.dialect != Dialect::Apoc {
        table.check_distinct(&header.headings.iter().map(|heading| heading.name.clone()).collect::<Vec<_>>())?;
    }

    // Only the vertices that stand in several rows are held in memory.
    let (mut seen, mut repeated) = (HashSet::new(), HashSet::new());
    let see = |line, row: &[&str], surveys: &mut [Survey]| {
        let key =
            (!header.is_edge(row)).then(|| header.name(Role::Id, row)).flatten().map(|key| xxh3_64(key.as_bytes()));
        repeated.extend(key.filter(|key| !seen.insert(*key)));
        for ((survey, heading), cell) in surveys.iter_mut().zip(&header.headings).zip(row) {
            if heading.is_list {
                cell.split(';').for_each(|item| survey.see(line, item.trim()))
            } else {
                survey.see(line, cell)
            }
        }
    };
    let surveys = header.headings.iter().map(|heading| Survey::new(&heading.name, content(heading), reading)).collect();
    let readers = table.survey(reading, surveys, &mut sink.summary.remarks, see)?;
    drop(seen);

    let mut gathered = Gathered::default();
    table.rows(|line, row| {
        header.cells(Role::Ignored, row).for_each(|_| sink.summary.leave_out("a cell under :IGNORE"));
        if header.is_edge(row) {
            return sink.push_distinct(line, header.edge(row, &readers));
        }
        match header.vertex(row, &readers) {
            Ok(vertex) if repeated.contains(&xxh3_64(vertex.key.as_bytes())) => {
                gathered.add(line, vertex, reading.merge).with_context(|| format!("line {line}"))
            }
            vertex => sink.push(line, vertex.map(Vertex::json)),
        }
    })?;
    if !gathered.0.is_empty() {
        let count = counted(gathered.0.len(), "vertex stands", "vertices stand");
        sink.summary.remarks.push(format!("{count} in several rows, which are taken together."));
    }
    gathered.0.into_values().try_for_each(|(line, vertex)| sink.push(line, Ok(vertex.json())))
}
