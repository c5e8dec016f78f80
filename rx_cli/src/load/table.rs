//! CSV and TSV as spreadsheets and people save them: with any delimiter, and perhaps a title above the header.

use std::collections::HashSet;
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rx_model::shown;

use super::Reading;
use super::cells::Syntax;
use super::input::{Input, Source};
use super::numbers::Numbers;

/// How far down the header may stand, below a title or notes.
const LINES_ABOVE_HEADER: u64 = 50;
const NOT_UTF8: &str = "the text is not UTF-8: save the file as CSV UTF-8, or unpack it if it is compressed";

pub struct Table<'a> {
    source: &'a Source,
    input: Input<'a>,
    /// One that is empty heads no column.
    pub headings: Vec<String>,
    pub header_line: u64,
    syntax: Syntax,
}

/// A heading with a capital first is one that was typed for people, and becomes a field name in lower case.
pub fn field_name(heading: &str) -> String {
    if heading.starts_with(char::is_uppercase) { heading.to_lowercase() } else { heading.into() }
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// Says whether there was a line.
fn append_line(input: &mut Input, text: &mut String) -> Result<bool> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line)?;
    text.push_str(str::from_utf8(&line).map_err(|_| anyhow!(NOT_UTF8))?);
    Ok(!line.is_empty())
}

impl<'a> Table<'a> {
    /// The header is the first line that has a heading which `is_wanted`, split so as to give the most columns. If there
    /// is none, `missing` says why, given the cells of the widest line.
    pub fn find(
        source: &'a Source,
        reading: &Reading,
        is_wanted: impl Fn(&str) -> bool,
        missing: impl FnOnce(&[String]) -> anyhow::Error,
    ) -> Result<Self> {
        let (mut input, mut widest, mut above) = (source.input()?, Vec::new(), Vec::new());
        for header_line in 1..=LINES_ABOVE_HEADER {
            let mut line = String::new();
            append_line(&mut input, &mut line).with_context(|| format!("line {header_line}"))?;
            let split = |delimiter| {
                let syntax = Syntax { delimiter, has_quotes: !reading.no_quotes };
                let cells = syntax.cells(line.clone(), &mut |_| Ok(false)).unwrap_or_default();
                (cells.iter().map(|cell| cell.trim().to_owned()).collect::<Vec<_>>(), syntax)
            };
            let mut splits = [',', ';', '\t', '|'].map(split);
            splits.sort_by_key(|(cells, _)| std::cmp::Reverse(cells.len()));
            match splits.iter().find(|(cells, _)| cells.iter().any(|cell| is_wanted(cell))).cloned() {
                // Below a line of the same width, this is a row whose value happens to be the wanted word.
                Some((row, _)) if filled(&row) > 1 && filled(&row) == filled(&above) => break,
                Some((headings, syntax)) => return Ok(Self { source, input, headings, header_line, syntax }),
                None => [(above, _), ..] = splits,
            }
            if filled(&above) > filled(&widest) {
                widest.clone_from(&above);
            }
        }
        Err(missing(&widest))
    }

    pub fn numbers(&self, reading: &Reading) -> Numbers {
        Numbers::new(self.syntax.delimiter, reading.comma)
    }

    /// Refuses a header whose columns, under these names, cannot be told apart.
    pub fn check_distinct(&self, names: &[String]) -> Result<()> {
        let mut seen = HashSet::new();
        match names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            Some(name) => bail!("line {}: the column {} stands twice", self.header_line, shown(name)),
            None => Ok(()),
        }
    }

    /// Visits each row that holds anything, with its line and a cell for each heading.
    pub fn rows(mut self, mut visit: impl FnMut(u64, &[&str]) -> Result<()>) -> Result<()> {
        let mut follows_number = false;
        while !self.source.has_ended() {
            let line = self.source.line();
            let Some(row) = self.row(follows_number).with_context(|| format!("line {line}"))? else { continue };
            follows_number = row[0].ends_with(|last: char| last.is_ascii_digit());
            visit(line, &row.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn row(&mut self, follows_number: bool) -> Result<Option<Vec<String>>> {
        let mut text = String::new();
        self.source.end_record();
        append_line(&mut self.input, &mut text)?;
        // Files that were joined repeat their header, and its byte order mark.
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let mut cells = self.syntax.cells(text, &mut |text| append_line(&mut self.input, text))?;
        if filled(&cells) == 0 || cells == self.headings {
            return Ok(None);
        }
        check_width(&cells, &self.headings)?;
        let is_total = ["total", "totals", "grand total"].contains(&&cells[0].trim_end_matches(':').to_lowercase()[..]);
        ensure!(!(is_total && follows_number), "this looks like a row of totals: remove it");
        // pandas numbers the rows in a first column without a heading.
        if self.headings[0].is_empty() {
            cells[0].clear();
        }
        cells.resize(self.headings.len(), String::new());
        Ok(Some(cells))
    }
}

fn check_width(cells: &[String], headings: &[String]) -> Result<()> {
    let is_row_number = |index: usize| index == 0 && cells[0].parse::<u64>().is_ok();
    let is_stray = |&index: &usize| {
        !cells[index].is_empty() && headings.get(index).is_none_or(String::is_empty) && !is_row_number(index)
    };
    if let Some(index) = (0..cells.len()).find(is_stray) {
        bail!(
            "{} stands in column {}, which has no heading: name the column, or quote a value that holds the delimiter",
            shown(&cells[index]),
            index + 1
        );
    }
    ensure!(
        cells.len() > 1 || headings.len() == 1,
        "{} is one cell where the header has {}: remove a note, or add the empty cells",
        shown(&cells[0]),
        headings.len()
    );
    Ok(())
}
