//! CSV and TSV as spreadsheets and people save them: the delimiter, the header below a title, and numbers with commas.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, StringRecord};
use rx_model::shown;

use super::Reading;
use super::input::{Input, Source};

/// How far down the header may stand, below a title or notes.
const LINES_ABOVE_HEADER: u64 = 50;
const NOT_UTF8: &str = "the text is not UTF-8: save the file as CSV UTF-8";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Comma {
    /// The decimal mark, as in 1.234,5
    Decimal,
    /// A mark between thousands, as in 1,234.5
    Thousands,
    /// Text that stays as it is
    Text,
}

pub struct Table<'a> {
    source: &'a Source,
    input: Input<'a>,
    /// Trimmed. One that is empty heads no column.
    pub headings: Vec<String>,
    pub header_line: u64,
    pub cells: Cells,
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
        reading: &Reading,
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
                let cells = Cells { delimiter: *delimiter, comma: reading.comma };
                return Ok(Self { source, input, headings: headings.clone(), header_line, cells });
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
        let (mut reader, mut raw) = (reader(self.cells.delimiter).from_reader(self.input), ByteRecord::new());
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

/// Reads numbers as this table writes them.
#[derive(Clone, Copy)]
pub struct Cells {
    delimiter: u8,
    comma: Option<Comma>,
}

/// The number without marks between its thousands and with a point, if the cell is one with these marks.
fn number(cell: &str, group: char, decimal: char) -> Option<String> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, "0"));
    let groups: Vec<&str> = whole.strip_prefix('-').unwrap_or(whole).split(group).collect();
    let is_grouped =
        groups[0].len() <= 3 && !groups[0].starts_with('0') && groups[1..].iter().all(|group| group.len() == 3);
    (groups.iter().all(|group| is_digits(group)) && is_digits(fraction) && (groups.len() == 1 || is_grouped))
        .then(|| cell.replace(group, "").replace(decimal, "."))
}

impl Cells {
    /// The cell, with a number in it written plainly. A comma that could mean several things is an error.
    pub fn plainly<'a>(&self, cell: &'a str, column: &str) -> Result<Cow<'a, str>> {
        if !cell.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
            return Ok(cell.into());
        }
        let (decimal, thousands) = (number(cell, '.', ','), number(cell, ',', '.'));
        let number = match (self.comma, decimal, thousands) {
            (Some(Comma::Decimal), number, _) | (Some(Comma::Thousands), _, number) => number,
            (Some(Comma::Text), ..) | (None, None, None) => None,
            _ if !cell.contains(',') => None,
            // Spreadsheets part cells by other marks where the comma is the decimal mark.
            (None, Some(number), None) if self.delimiter != b',' => Some(number),
            (None, None, Some(number)) if cell.contains('.') => Some(number),
            _ => bail!(
                "the comma of {} in the column {} is ambiguous: pass --comma decimal, thousands or text",
                shown(cell),
                shown(column)
            ),
        };
        Ok(number.map_or(cell.into(), Cow::Owned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_is_read_only_where_it_can_mean_one_thing() {
        for (delimiter, comma, cell, expected) in [
            (b';', None, "-1,75", Some("-1.75")),
            (b';', None, "0,125", Some("0.125")),
            (b';', None, "1.234,5", Some("1234.5")),
            (b';', None, "1.234", Some("1.234")),
            (b';', None, "1,234", None),
            (b';', Some(Comma::Decimal), "1,234", Some("1.234")),
            (b';', Some(Comma::Decimal), "1.234", Some("1234")),
            (b',', None, "1,234.5", Some("1234.5")),
            (b',', None, "3,5", None),
            (b',', None, "100,200,300", None),
            (b',', Some(Comma::Thousands), "100,200,300", Some("100200300")),
            (b',', Some(Comma::Text), "1,234", Some("1,234")),
            (b',', None, "1,2,3", Some("1,2,3")),
            (b',', None, "12, Main Street", Some("12, Main Street")),
            (b',', None, "52.1,4.3", Some("52.1,4.3")),
        ] {
            assert_eq!(Cells { delimiter, comma }.plainly(cell, "n").ok().as_deref(), expected, "{cell}");
        }
    }
}
