//! Numbers in a table, as spreadsheets write them in different countries.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::Ipv4Addr;

use anyhow::{Result, bail, ensure};
use rx_model::shown;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Comma {
    /// The decimal mark, as in 1.234,5
    Decimal,
    /// A mark between thousands, as in 1,234.5
    Thousands,
    /// Text that stays as it is
    Text,
}

pub struct Numbers {
    /// Spreadsheets part cells by other marks where the comma is the decimal mark.
    may_have_decimal_commas: bool,
    comma: Option<Comma>,
    /// Whether a cell has had a decimal comma, and whether one has had a point that could stand between thousands.
    seen: Cell<(bool, bool)>,
    /// For a column with commas between digits, whether they were decimal marks. Otherwise they part a list.
    columns: RefCell<HashMap<String, bool>>,
}

/// The number without marks between its thousands and with a point, if the cell is one with these marks.
fn number(cell: &str, group: char, decimal: char) -> Option<String> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let marks = [group, '\u{a0}', '\u{202f}'];
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, "0"));
    let groups: Vec<&str> = whole.strip_prefix('-').unwrap_or(whole).split(marks).collect();
    let is_grouped =
        groups[0].len() <= 3 && !groups[0].starts_with('0') && groups[1..].iter().all(|group| group.len() == 3);
    (groups.iter().all(|group| is_digits(group)) && is_digits(fraction) && (groups.len() == 1 || is_grouped))
        .then(|| cell.replace(marks, "").replace(decimal, "."))
}

impl Numbers {
    pub fn new(delimiter: char, comma: Option<Comma>) -> Self {
        Self { may_have_decimal_commas: delimiter != ',', comma, seen: Cell::default(), columns: RefCell::default() }
    }

    /// The cell, with a number in it written plainly. A mark that could mean several things is an error.
    pub fn plainly<'a>(&self, cell: &'a str, column: &str) -> Result<Cow<'a, str>> {
        if !cell.starts_with(|first: char| first.is_ascii_digit() || first == '-') || cell.parse::<Ipv4Addr>().is_ok() {
            return Ok(cell.into());
        }
        let (mut commas, mut points) = self.seen.get();
        let number = match (self.comma, number(cell, '.', ','), number(cell, ',', '.')) {
            (Some(Comma::Decimal), number, _) | (Some(Comma::Thousands), _, number) => number,
            (Some(Comma::Text), ..) | (None, None, None) => None,
            (None, grouped, number) if !cell.contains(',') => {
                (points |= grouped.is_some() && cell.contains('.'), number).1
            }
            (None, Some(number), None) if self.may_have_decimal_commas => (commas = true, Some(number)).1,
            (None, None, Some(number)) if cell.contains('.') => Some(number),
            _ => bail!(
                "the comma of {} in the column {} is ambiguous: pass --comma decimal, thousands or text",
                shown(cell),
                shown(column)
            ),
        };
        if self.comma.is_none() && cell.contains(',') && cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')
        {
            ensure!(
                *self.columns.borrow_mut().entry(column.into()).or_insert(number.is_some()) == number.is_some(),
                "the column {} has both lists and what may be decimals: load it again with --comma text or decimal",
                shown(column)
            );
        }
        self.seen.set((commas, points));
        ensure!(
            !(commas && points),
            "with {}, the file has both decimal commas and numbers like 1.234: load it again with --comma decimal if such a \
             point stands between thousands, or else with --comma text",
            shown(cell)
        );
        Ok(number.map_or(cell.into(), Cow::Owned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_is_read_only_where_it_can_mean_one_thing() {
        for (delimiter, comma, cell, expected) in [
            (';', None, "-1,75", Some("-1.75")),
            (';', None, "0,125", Some("0.125")),
            (';', None, "1.234,5", Some("1234.5")),
            (';', None, "1.234", Some("1.234")),
            (';', None, "1,234", None),
            (';', Some(Comma::Decimal), "1,234", Some("1.234")),
            (';', Some(Comma::Decimal), "1.234", Some("1234")),
            (',', None, "1,234.5", Some("1234.5")),
            (',', None, "3,5", None),
            (',', None, "100,200,300", None),
            (',', Some(Comma::Thousands), "100,200,300", Some("100200300")),
            (',', Some(Comma::Text), "1,234", Some("1,234")),
            (';', Some(Comma::Decimal), "192.168.100.200", Some("192.168.100.200")),
            (';', None, "1\u{a0}234,5", Some("1234.5")),
            (',', None, "1\u{202f}234", Some("1234")),
            (',', None, "020 123 456", Some("020 123 456")),
            (',', None, "007", Some("007")),
            (',', None, "1,2,3", Some("1,2,3")),
            (',', None, "12, Main Street", Some("12, Main Street")),
            (',', None, "52.1,4.3", Some("52.1,4.3")),
        ] {
            assert_eq!(Numbers::new(delimiter, comma).plainly(cell, "n").ok().as_deref(), expected, "{cell}");
        }
    }
}
