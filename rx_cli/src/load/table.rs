//! CSV and TSV as spreadsheets and people save them: with any delimiter, and perhaps a title above the header.

use std::collections::HashSet;
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, StringRecord};
use rx_model::shown;

use super::Reading;
use super::input::{Input, Source};
use super::numbers::Numbers;

/// How far down the header may stand, below a title or notes.
const LINES_ABOVE_HEADER: u64 = 50;
const NOT_UTF8: &str = "the text is not UTF-8: save the file as CSV UTF-8";

pub struct Table<'a> {
    source: &'a Source,
    input: Input<'a>,
    /// Trimmed. One that is empty heads no column.
    pub headings: Vec<String>,
    pub header_line: u64,
    delimiter: u8,
}

fn reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder
}

/// A heading with a capital first is one that was typed for people, and becomes a field name in lower case.
pub fn field_name(heading: &str) -> String {
    if heading.starts_with(char::is_uppercase) { heading.to_lowercase() } else { heading.into() }
}

impl<'a> Table<'a> {
    /// The header is the first line that has a heading which `is_wanted`, split so as to give the most columns. If there
    /// is none, `missing` says why, given the cells of the widest line.
    pub fn find(
        source: &'a Source,
        is_wanted: impl Fn(&str) -> bool,
        missing: impl FnOnce(&[String]) -> anyhow::Error,
    ) -> Result<Self> {
        let (mut input, mut widest) = (source.input()?, Vec::new());
        for header_line in 1..=LINES_ABOVE_HEADER {
            let mut line = Vec::new();
            input.read_until(b'\n', &mut line)?;
            let split = |delimiter| {
                let cells = reader(delimiter).from_reader(&line[..]).into_byte_records().next()?.ok()?;
                let heading = |cell| String::from_utf8_lossy(cell).trim().to_owned();
                Some((cells.iter().map(heading).collect::<Vec<_>>(), delimiter))
            };
            let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
            let mut splits: Vec<_> = b",;\t|".iter().copied().filter_map(split).collect();
            splits.sort_by_key(|(cells, _)| std::cmp::Reverse(cells.len()));
            if let Some((headings, delimiter)) =
                splits.iter().find(|(cells, _)| cells.iter().any(|cell| is_wanted(cell)))
            {
                ensure!(str::from_utf8(&line).is_ok(), "line {header_line}: {NOT_UTF8}");
                return Ok(Self { source, input, headings: headings.clone(), header_line, delimiter: *delimiter });
            }
            widest = splits
                .into_iter()
                .map(|(cells, _)| cells)
                .take(1)
                .find(|cells| filled(cells) > filled(&widest))
                .unwrap_or(widest);
        }
        Err(missing(&widest))
    }

    pub fn numbers(&self, reading: &Reading) -> Numbers {
        Numbers::new(self.delimiter, reading.comma)
    }

    /// Refuses a header whose columns, under these names, cannot be told apart.
    pub fn check_distinct(&self, names: &[String]) -> Result<()> {
        let mut seen = HashSet::new();
        match names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            Some(name) => bail!("line {}: the column {} stands twice", self.header_line, shown(name)),
            None => Ok(()),
        }
    }

    /// Visits each row that holds anything, with its line and a trimmed cell for each heading.
    pub fn rows(self, mut visit: impl FnMut(u64, &[&str]) -> Result<()>) -> Result<()> {
        let (mut reader, mut raw) = (reader(self.delimiter).from_reader(self.input), ByteRecord::new());
        let mut follows_number = false;
        while reader.read_byte_record(&mut raw)? {
            self.source.end_record();
            let breaks = raw.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
            let line = self.header_line + reader.position().line() - breaks - u64::from(!self.source.has_ended());
            let length = reader.position().byte() - raw.position().map_or(0, csv::Position::byte);
            let is_misquoted = breaks > 0 && (raw.len() < self.headings.len() || length < least_length(&raw));
            ensure!(!is_misquoted && !self.source.has_ended(), "line {line}: a quote is opened and not closed");
            let row = StringRecord::from_byte_record(raw).map_err(|_| anyhow!("line {line}: {NOT_UTF8}"))?;
            let mut cells: Vec<&str> = row.iter().map(str::trim).collect();
            // Files that were joined repeat their header.
            let is_header = cells.iter().map(|cell| cell.trim_start_matches('\u{feff}')).eq(&self.headings);
            if !is_header && cells.iter().any(|cell| !cell.is_empty()) {
                check_width(&cells, &self.headings).with_context(|| format!("line {line}"))?;
                let is_total =
                    ["total", "totals", "grand total"].contains(&&cells[0].trim_end_matches(':').to_lowercase()[..]);
                ensure!(!(is_total && follows_number), "line {line}: this looks like a row of totals: remove it");
                follows_number = cells[0].ends_with(|last: char| last.is_ascii_digit());
                cells.resize(self.headings.len(), "");
                visit(line, &cells)?;
            }
            raw = row.into_byte_record();
        }
        Ok(())
    }
}

/// The bytes that the row takes if it is quoted rightly. The reader lets a later quote end an open one, which takes fewer.
fn least_length(row: &ByteRecord) -> u64 {
    let quotes =
        |cell: &[u8]| if cell.contains(&b'\n') { 2 + cell.iter().filter(|&&byte| byte == b'"').count() } else { 0 };
    row.iter().map(|cell| (cell.len() + quotes(cell) + 1) as u64).sum()
}

fn check_width(cells: &[&str], headings: &[String]) -> Result<()> {
    let is_stray = |&index: &usize| !cells[index].is_empty() && headings.get(index).is_none_or(String::is_empty);
    if let Some(index) = (0..cells.len()).find(is_stray) {
        bail!(
            "{} stands in column {}, which has no heading: name the column, or quote a value that holds the delimiter",
            shown(cells[index]),
            index + 1
        );
    }
    ensure!(
        cells.len() > 1 || headings.len() == 1,
        "{} is one cell where the header has {}: remove a note, or add the empty cells",
        shown(cells[0]),
        headings.len()
    );
    Ok(())
}
