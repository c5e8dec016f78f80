//! What a column holds. One cell cannot tell whether `4,180` is a number or a title, so the whole column is read first.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Result, ensure};
use rx_base::shown;

use super::dates::{self, Order};
use super::{Table, numbers};
use crate::load::Reading;
use crate::text::counted;

/// What people and programs put where there is no value. Such a cell says nothing about its column.
const PLACEHOLDERS: [&str; 12] = ["", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"];

/// What the header says of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Unknown,
    Text,
    Integers,
    Numbers,
    Dates,
}

/// A cell that shows something about its column, for a message.
#[derive(Clone)]
pub struct Example {
    line: u64,
    cell: String,
}

impl Example {
    /// Keeps the first.
    pub fn note(known: &mut Option<Self>, line: u64, cell: &str) {
        known.get_or_insert_with(|| Self { line, cell: cell.into() });
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on line {}", shown(&self.cell), self.line)
    }
}

/// How the cells of a column are stored.
#[derive(Clone, Copy)]
pub enum Reader {
    AsItIs,
    /// With this decimal mark.
    Numbers(char),
    Dates(Order),
}

impl Reader {
    /// A number is written plainly, and a date in ISO 8601. Any other cell stays as it is.
    pub fn read(self, cell: &str) -> Cow<'_, str> {
        let read = match self {
            Self::AsItIs => None,
            Self::Numbers(mark) => numbers::plainly(cell, mark),
            Self::Dates(order) => dates::in_iso(cell, order),
        };
        read.map_or(cell.into(), Cow::Owned)
    }
}

/// What has been seen of one column.
pub struct Survey {
    name: String,
    content: Content,
    filled: u64,
    numbers: numbers::Seen,
    dates: dates::Seen,
}

impl Survey {
    pub fn new(name: &str, content: Content, reading: &Reading) -> Self {
        let content = if reading.text.iter().any(|text| is_same(text, name)) { Content::Text } else { content };
        Self { name: name.into(), content, filled: 0, numbers: Default::default(), dates: Default::default() }
    }

    pub fn see(&mut self, line: u64, cell: &str) {
        if self.content == Content::Text || PLACEHOLDERS.iter().any(|empty| cell.eq_ignore_ascii_case(empty)) {
            return;
        }
        self.filled += 1;
        let is_number = self.content != Content::Dates && self.numbers.see(line, cell);
        if !is_number {
            self.dates.see(line, cell);
        }
    }

    /// A column holds what most of its cells are. If just half are, and they are ambiguous, it is text.
    fn reader(&self, reading: &Reading, file: numbers::InFile) -> Result<Reader> {
        let (dates, numbers) = (self.dates.count(reading.dates), self.numbers.count());
        // An integer has no decimal comma.
        let comma = reading.comma.or((self.content == Content::Integers).then_some(numbers::Comma::Thousands));
        let (count, reader) =
            match self.content == Content::Dates || (self.content == Content::Unknown && dates > numbers) {
                true => (dates, self.dates.order(&self.name, reading.dates).map(|order| order.map(Reader::Dates))),
                false => (numbers, self.numbers.mark(&self.name, comma, file).map(|mark| mark.map(Reader::Numbers))),
            };
        let reader = match self.content {
            Content::Text => None,
            Content::Unknown if 2 * count < self.filled => None,
            Content::Unknown if 2 * count == self.filled => reader.unwrap_or_default(),
            _ => reader?,
        };
        Ok(reader.unwrap_or(Reader::AsItIs))
    }

    /// What the user should know of how it is stored.
    fn remark(&self, reader: Reader, reading: &Reading, file: numbers::InFile) -> Option<String> {
        let name = shown(&self.name);
        let warning = |what: String| format!("The column {name} has {what}.");
        let (count, what) = match reader {
            Reader::AsItIs if reading.dates.is_some() || reading.comma.is_some() => return None,
            Reader::AsItIs => {
                return self.dates.unread(self.filled).or_else(|| self.numbers.unread(self.filled)).map(warning);
            }
            Reader::Numbers(mark) => {
                (self.numbers.count(), self.numbers.remark(mark, file, self.numbers.count() < self.filled)?)
            }
            Reader::Dates(order) => match self.dates.remark(order) {
                Some(remark) => (self.dates.count(reading.dates), remark),
                None => return self.dates.unread(0).map(warning),
            },
        };
        let others = match self.filled.saturating_sub(count) {
            0 => String::new(),
            others => format!(" {} as text.", counted(others, "other cell stays", "other cells stay")),
        };
        Some(format!("The column {name} holds {}.{others}", what.trim_end_matches('.')))
    }
}

fn is_same(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

impl Table<'_> {
    /// Reads the table once, to find out how to read each column. `see` shows a row's cells to their surveys.
    pub fn survey(
        &self,
        reading: &Reading,
        mut surveys: Vec<Survey>,
        remarks: &mut Vec<String>,
        mut see: impl FnMut(u64, &[&str], &mut [Survey]),
    ) -> Result<Vec<Reader>> {
        for name in &reading.text {
            ensure!(
                surveys.iter().any(|survey| is_same(&survey.name, name)),
                "--text names {}, which is no column",
                shown(name)
            );
        }
        // A fault in the file is met again when it is loaded, after the rows before it.
        _ = self.rows(|line, row| {
            see(line, row, &mut surveys);
            Ok(())
        });
        let mut file = numbers::InFile { commas_part_cells: self.syntax.delimiter == ',', has_decimal_commas: false };
        file.has_decimal_commas =
            surveys.iter().any(|survey| matches!(survey.reader(reading, file), Ok(Reader::Numbers(','))));
        let readers: Vec<Reader> = surveys.iter().map(|survey| survey.reader(reading, file)).collect::<Result<_>>()?;
        remarks
            .extend(surveys.iter().zip(&readers).filter_map(|(survey, reader)| survey.remark(*reader, reading, file)));
        remarks.extend(
            self.is_numbered
                .get()
                .then(|| "The numbers in the first column are left out, since it has no heading.".into()),
        );
        Ok(readers)
    }
}
