//! Prints a reply as tables, as JSON or as CSV.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use comfy_table::{ContentArrangement, Table, presets};
use rx_model::stored::{Dialect, Typed};
use rx_model::value::Numeric;

use super::request::Request;
use super::rows::Rows;
use crate::text::{counted, printable, printable_json};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Table,
    Json,
    Csv,
}

fn table(rows: &Rows, out: &mut dyn Write) -> io::Result<()> {
    if rows.headings.is_empty() {
        return Ok(());
    }
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(rows.headings.iter().map(printable).collect::<Vec<_>>());
    table.add_rows(rows.cells().map(|row| row.map(printable).collect::<Vec<_>>()));
    writeln!(out, "{table}")
}

/// A spreadsheet runs a cell that begins like a formula, and shows one that begins with an apostrophe.
fn inert(cell: &[u8]) -> Vec<u8> {
    let is_number = str::from_utf8(cell).ok().and_then(Numeric::inferred).is_some() && cell[0] != b'+';
    let is_formula =
        matches!(cell.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..]) || matches!(cell, [b'\t' | b'\r', ..]);
    [if is_formula && !is_number { &b"'"[..] } else { b"" }, cell].concat()
}

fn csv(rows: &Rows, out: &mut dyn Write) -> io::Result<()> {
    if rows.headings.is_empty() {
        return Ok(());
    }
    let is_terminal = io::stdout().is_terminal();
    let text = |cell: &[u8]| if is_terminal { printable(inert(cell)).into() } else { inert(cell) };
    // With quotes around every cell, a spreadsheet that parts cells by semicolons finds no formula inside one.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(rows.headings.iter().map(|heading| text(heading)))?;
    rows.cells().try_for_each(|row| writer.write_record(row.map(text)))?;
    out.write_all(&writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

impl Format {
    pub fn print(self, reply: Typed, request: &Request, out: &mut dyn Write) -> Result<()> {
        let (results, summary) = match &reply {
            _ if self == Self::Json => return Ok(writeln!(out, "{}", printable_json(&reply.to_json(Dialect::Plain)))?),
            Typed::List(results) => (&results[..], &[][..]),
            Typed::Map(parts) => match part(parts, "results") {
                Some(Typed::List(results)) => (&results[..], &parts[..]),
                _ => (std::slice::from_ref(&reply), &[][..]),
            },
            count if self == Self::Csv => return Ok(writeln!(out, "\"count\"\n\"{}\"", count.text())?),
            count => return Ok(writeln!(out, "{}", count.text())?),
        };
        let gives_values = request.gives_values();
        // For people, a map or a list that stands alone reads better downwards.
        let rows = match (results, self == Self::Table && gives_values) {
            ([Typed::Map(entries)], true) => Rows::of_entries(["key".into(), "value".into()], entries),
            ([Typed::List(items)], true) => Rows::of_results(items, true),
            _ => Rows::of_results(results, gives_values),
        };
        if self == Self::Table {
            return Ok(table(&rows, out).and_then(|()| footer(results.len(), summary, out))?);
        }
        csv(&rows, out)?;
        if !summary.is_empty() {
            out.flush().and_then(|()| footer(results.len(), summary, &mut io::stderr()))?;
        }
        Ok(())
    }
}

fn part<'a>(summary: &'a [(Typed, Typed)], name: &str) -> Option<&'a Typed> {
    summary.iter().find(|(key, _)| key.text() == name).map(|(_, value)| value).filter(|value| **value != Typed::Null)
}

fn footer(count: usize, summary: &[(Typed, Typed)], out: &mut dyn Write) -> io::Result<()> {
    let total = part(summary, "total").map(|total| format!(" of {}", total.text())).unwrap_or_default();
    let next =
        part(summary, "next").map(|token| format!(". The next page is AFTER {}", token.text())).unwrap_or_default();
    writeln!(out, "{}{total}{next}", counted(count, "result", "results"))?;
    let Some(Typed::Map(facets)) = part(summary, "facets") else { return Ok(()) };
    facets.iter().try_for_each(|facet| match facet {
        (field, Typed::Map(counts)) => table(&Rows::of_entries([field.text(), "count".into()], counts), out),
        _ => Ok(()),
    })
}
