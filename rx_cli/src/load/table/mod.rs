//! CSV and TSV as spreadsheets and people save them: with any delimiter, and perhaps a title above the header.

mod cells;
mod columns;
mod dates;
mod numbers;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cells::Syntax;
pub use columns::{Content, Reader, Survey};
pub use dates::Dates;
pub use numbers::Comma;
use rx_base::shown;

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
    /// The line after the header.
    first_row: u64,
    syntax: Syntax,
    /// Whether a row has had a number in a first column without a heading.
    is_numbered: Cell<bool>,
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

/// The next line and its number. A heading may go on over a few lines, inside its quotes.
fn next_line(source: &Source, input: &mut Input, reading: &Reading) -> Result<(u64, String)> {
    const MOST_BREAKS: usize = 8;
    let (number, mut line) = (source.line(), String::new());
    let is_open = |line: &str| {
        let opens = |(before, _): (&str, &str)| before.is_empty() || before.ends_with(DELIMITERS);
        !reading.no_quotes && line.matches('"').count() % 2 == 1 && line.rsplit_once('"').is_some_and(opens)
    };
    append_line(input, &mut line).with_context(|| format!("line {number}"))?;
    for _ in 0..MOST_BREAKS {
        if !is_open(&line) {
            break;
        }
        line = line.replace('\n', " ");
        append_line(input, &mut line).with_context(|| format!("line {number}"))?;
    }
    Ok((number, line))
}

/// The number of cells up to the last that is filled.
fn width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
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
        for _ in 0..LINES_ABOVE_HEADER {
            let (header_line, line) = next_line(source, &mut input, reading)?;
            let mut splits = splits(&line, reading);
            splits.sort_by_key(|(cells, _)| std::cmp::Reverse(cells.len()));
            match splits.iter().find(|(cells, _)| is_header(cells)).cloned() {
                // Below a line of the same width, this is a row whose value happens to be the wanted word.
                Some((row, _)) if filled(&row) > 1 && filled(&row) == filled(&above) => break,
                Some((headings, syntax)) => {
                    return Ok(Self {
                        source,
                        headings,
                        header_line,
                        first_row: source.line(),
                        syntax,
                        is_numbered: false.into(),
                    });
                }
                None => [(above, _), ..] = splits,
            }
            if filled(&above) > filled(&widest) {
                widest.clone_from(&above);
            }
        }
        Err(missing(&widest))
    }

    /// For a table of which no heading is known. The delimiter is the one that gives the most lines the same number of
    /// cells, and the header the first line that is as wide as any of those.
    pub fn guess(source: &'a Source, reading: &Reading, remarks: &mut Vec<String>) -> Result<Self> {
        let (mut input, mut lines) = (source.input()?, Vec::new());
        for _ in 0..LINES_ABOVE_HEADER {
            match next_line(source, &mut input, reading) {
                Ok((number, line)) => lines.push((number, source.line(), splits(&line, reading))),
                Err(error) if lines.is_empty() => return Err(error),
                Err(_) => break,
            }
        }
        // For each delimiter and number of cells: how many lines have it, and the widest of them.
        let mut counts: HashMap<(usize, usize), (usize, usize)> = HashMap::new();
        for (which, (cells, _)) in
            lines.iter().flat_map(|(.., splits)| splits.iter().enumerate()).filter(|(_, (cells, _))| filled(cells) > 1)
        {
            let (count, widest) = counts.entry((cells.len(), which)).or_default();
            (*count, *widest) = (*count + 1, width(cells).max(*widest));
        }
        let best = counts.into_iter().max_by_key(|&(shape, (count, _))| (count, shape));
        let (which, widest) = best.map_or((0, 1), |((_, which), (_, widest))| (which, widest));
        let mut lines = lines
            .into_iter()
            .map(|(line, next, splits)| (line, next, splits[which].clone()))
            .filter(|(.., (cells, _))| filled(cells) > 0)
            .peekable();
        let first = lines.peek().map(|(line, ..)| *line);
        // A stray cell in some row must not make that row the header.
        let is_header =
            |cells: &[String]| width(cells) >= widest || (filled(cells) > 2 && 4 * filled(cells) >= 3 * widest);
        let (header_line, first_row, (headings, syntax)) =
            lines.find(|(.., (cells, _))| is_header(cells)).context("found no header")?;
        let is_number = |heading: &String| heading.parse::<f64>().is_ok_and(f64::is_finite);
        let is_year = |heading: &String| heading.parse().is_ok_and(|year: u16| (1800..2200).contains(&year));
        ensure!(
            headings.iter().all(|heading| !is_number(heading) || is_year(heading)),
            "line {header_line} looks like a row and not a header: give each column a name"
        );
        remarks.extend(
            (first < Some(header_line))
                .then(|| format!("The header is taken to be line {header_line}. The lines above it are left out.")),
        );
        Ok(Self { source, headings, header_line, first_row, syntax, is_numbered: false.into() })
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
        (1..self.first_row).try_for_each(|_| input.skip_until(b'\n').map(drop))?;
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
            self.is_numbered.update(|known| known || !cells[0].is_empty());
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
