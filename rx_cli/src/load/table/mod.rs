//! CSV and TSV as spreadsheets and people save them: with any delimiter, and perhaps a title above the header.

mod cells;
mod columns;
mod dates;
mod numbers;

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cells::Syntax;
pub use columns::{Content, Reader, Survey};
pub use dates::Dates;
pub use numbers::Comma;
use rx_model::shown;

use super::Reading;
use super::input::{Input, Source};

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
/// How far down the header may stand, below a title or notes.
const LINES_ABOVE_HEADER: u64 = 50;
const NOT_UTF8: &str = "the text is not UTF-8: save the file as CSV UTF-8, or unpack it if it is compressed";

pub struct Table<'a> {
    source: &'a Source,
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

/// The cells of a line under each delimiter.
fn splits(line: &str, reading: &Reading) -> [(Vec<String>, Syntax); 4] {
    DELIMITERS.map(|delimiter| {
        let syntax = Syntax { delimiter, has_quotes: !reading.no_quotes };
        let cells = syntax.cells(line.into(), &mut |_| Ok(false)).unwrap_or_default();
        (cells.iter().map(|cell| cell.trim().to_owned()).collect(), syntax)
    })
}

fn next_line(input: &mut Input, number: u64) -> Result<String> {
    let mut line = String::new();
    append_line(input, &mut line).map(|_| line).with_context(|| format!("line {number}"))
}

impl<'a> Table<'a> {
    /// The header is the first line that `is_header`, split so as to give the most columns. If there is none, `missing`
    /// says why, given the cells of the widest line.
    pub fn find(
        source: &'a Source,
        reading: &Reading,
        is_header: impl Fn(&[String]) -> bool,
        missing: impl FnOnce(&[String]) -> anyhow::Error,
    ) -> Result<Self> {
        let (mut input, mut widest, mut above) = (source.input()?, Vec::new(), Vec::new());
        for header_line in 1..=LINES_ABOVE_HEADER {
            let mut splits = splits(&next_line(&mut input, header_line)?, reading);
            splits.sort_by_key(|(cells, _)| std::cmp::Reverse(cells.len()));
            match splits.iter().find(|(cells, _)| is_header(cells)).cloned() {
                // Below a line of the same width, this is a row whose value happens to be the wanted word.
                Some((row, _)) if filled(&row) > 1 && filled(&row) == filled(&above) => break,
                Some((headings, syntax)) => return Ok(Self { source, headings, header_line, syntax }),
                None => [(above, _), ..] = splits,
            }
            if filled(&above) > filled(&widest) {
                widest.clone_from(&above);
            }
        }
        Err(missing(&widest))
    }

    /// For a table of which no heading is known. The delimiter is the one that gives the most lines one width, and the
    /// header the first line that fills most of that width.
    pub fn guess(source: &'a Source, reading: &Reading) -> Result<Self> {
        let mut input = source.input()?;
        let first = next_line(&mut input, 1)?;
        let others = (2..=LINES_ABOVE_HEADER).map_while(|number| next_line(&mut input, number).ok());
        let lines: Vec<_> = [first].into_iter().chain(others).map(|line| splits(&line, reading)).collect();
        let mut counts: HashMap<(usize, usize), usize> = HashMap::new();
        for (which, (cells, _)) in lines.iter().flat_map(|splits| splits.iter().enumerate()) {
            *counts.entry((cells.len(), which)).or_default() += usize::from(filled(cells) > 1);
        }
        let rank = |&((width, which), count): &((usize, usize), usize)| (count, width, which);
        let (width, which) =
            counts.into_iter().filter(|(_, count)| *count > 0).max_by_key(rank).map_or((1, 0), |(best, _)| best);
        let mut numbered = (1..).zip(lines).map(|(number, splits)| (number, splits[which].clone()));
        let is_header = |cells: &[String]| cells.len() >= width && filled(cells) > width / 2;
        let (header_line, (headings, syntax)) =
            numbered.find(|(_, (cells, _))| is_header(cells)).context("found no header")?;
        let has_number = headings.iter().any(|heading| heading.parse::<f64>().is_ok_and(f64::is_finite));
        let has_word_first = headings
            .iter()
            .find(|heading| !heading.is_empty())
            .is_some_and(|first| first.contains(char::is_alphabetic));
        ensure!(
            has_word_first || !has_number,
            "line {header_line} looks like a row and not a header: add a line that names the columns"
        );
        Ok(Self { source, headings, header_line, syntax })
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
    pub fn rows(&self, mut visit: impl FnMut(u64, &[&str]) -> Result<()>) -> Result<()> {
        let (mut input, mut follows_number) = (self.source.input()?, false);
        (1..=self.header_line).try_for_each(|number| next_line(&mut input, number).map(drop))?;
        while !self.source.has_ended() {
            let line = self.source.line();
            let Some(row) = self.row(&mut input, follows_number).with_context(|| format!("line {line}"))? else {
                continue;
            };
            follows_number = row[0].ends_with(|last: char| last.is_ascii_digit());
            visit(line, &row.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn row(&self, input: &mut Input, follows_number: bool) -> Result<Option<Vec<String>>> {
        let mut text = String::new();
        self.source.end_record();
        append_line(input, &mut text)?;
        // Files that were joined repeat their header, and its byte order mark.
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let mut cells = self.syntax.cells(text, &mut |text| append_line(input, text))?;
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
