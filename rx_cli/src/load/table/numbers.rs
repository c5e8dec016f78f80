//! Numbers and sums of money in a table, as spreadsheets write them in different countries.

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;
use rx_model::shown;
use rx_model::value::Untyped;

use super::columns::Example;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Comma {
    /// The decimal mark, as in 1.234,5
    Decimal,
    /// A mark between thousands, as in 1,234.5
    Thousands,
    /// Text that stays as it is
    Text,
}

/// What may stand before or behind the digits. Three capitals must also be a currency's code.
static UNIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[A-Z]{0,3}\p{Sc}|[A-Z]{3}|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|Rp|lei|円|元|%)$")
        .expect("the pattern is valid")
});

/// A cell, taken apart. Whether its digits are a number depends on the decimal mark.
struct Amount<'a> {
    is_negative: bool,
    /// A currency, a percent sign, or nothing.
    unit: &'a str,
    digits: &'a str,
}

impl<'a> Amount<'a> {
    fn of(cell: &'a str) -> Option<Self> {
        let is_digit = |c: char| c.is_ascii_digit();
        let (first, last) = (cell.find(is_digit).filter(|first| *first < 12)?, cell.rfind(is_digit)?);
        let first = first - usize::from(cell[..first].ends_with("$."));
        let (before, digits, after) = (&cell[..first], &cell[first..=last], &cell[last + 1..]);
        let is_bracketed = before.contains('(') && after.contains(')');
        let is_minus = |c: char| matches!(c, '-' | '−');
        let [unit_before, unit_after] = [before, after].map(|side| {
            side.trim_matches(|c: char| c.is_whitespace() || is_minus(c) || (is_bracketed && matches!(c, '(' | ')')))
        });
        let unit = if unit_before.is_empty() { unit_after } else { unit_before };
        let is_code = unit.len() == 3 && unit.bytes().all(|byte| byte.is_ascii_uppercase());
        // Codes such as ALL and TOP are also the beginnings of names like TOP-10 and CUP3.
        let is_apart = || {
            before.ends_with(char::is_whitespace)
                || after.starts_with(char::is_whitespace)
                || digits.contains(['.', ','])
        };
        let is_unit =
            || UNIT.is_match(unit) && (!is_code || (iso_currency::Currency::from_code(unit).is_some() && is_apart()));
        let signs = usize::from(is_bracketed) + before.matches(is_minus).count() + after.matches(is_minus).count();
        // Brackets, or a minus behind, make a sum negative in accounts. Elsewhere (12) and 12- are not numbers.
        let is_sum = !unit.is_empty() || digits.contains(['.', ',']);
        let is_amount = (unit.is_empty() || is_unit())
            && (unit_before.is_empty() || unit_after.is_empty())
            && (signs == 0 || (signs == 1 && (is_sum || before.contains(is_minus))))
            && (!digits.contains([' ', '\'', '’']) || is_sum || !digits.contains(' '))
            && digits.parse::<Ipv4Addr>().is_err();
        is_amount.then_some(Self { is_negative: signs == 1, unit, digits })
    }

    /// The number without marks between its thousands and with a point, if it is one with this decimal mark.
    fn plain(&self, decimal: char) -> Option<String> {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let marks = [if decimal == ',' { '.' } else { ',' }, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        let (whole, fraction) =
            self.digits.split_once(decimal).map_or((self.digits, None), |(whole, fraction)| (whole, Some(fraction)));
        let groups: Vec<&str> = if whole.is_empty() { vec!["0"] } else { whole.split(marks).collect() };
        // In India the groups before the last have two digits.
        let may_be_two = decimal == '.' && (fraction.is_some() || !self.unit.is_empty());
        let is_grouped = match &groups[..] {
            [first, middle @ .., last] => {
                let are_all = |length| middle.iter().all(|group| group.len() == length);
                first.len() <= 3
                    && !first.starts_with('0')
                    && last.len() == 3
                    && (are_all(3) || (may_be_two && are_all(2)))
            }
            _ => true,
        };
        let (sign, point) = (if self.is_negative { "-" } else { "" }, if fraction.is_some() { "." } else { "" });
        (is_grouped && groups.iter().copied().chain(fraction).all(is_digits))
            .then(|| format!("{sign}{}{point}{}", groups.concat(), fraction.unwrap_or_default()))
    }
}

/// The cell as a plain number, if it is one with this decimal mark and is not written so already.
pub fn plainly(cell: &str, decimal: char) -> Option<String> {
    let is_plain = (decimal == '.' || !cell.contains('.')) && Untyped(cell.as_bytes()).number().is_some();
    if is_plain { None } else { Amount::of(cell)?.plain(decimal) }
}

/// What the other columns tell.
#[derive(Clone, Copy)]
pub struct InFile {
    /// Spreadsheets part cells by other marks where the comma is the decimal mark.
    pub commas_part_cells: bool,
    pub has_decimal_commas: bool,
}

/// The cells of a column that may be numbers.
#[derive(Default)]
pub struct Seen {
    pub count: u64,
    /// Those that are numbers only with a decimal point, and only with a decimal comma.
    with_point: Option<Example>,
    with_comma: Option<Example>,
    /// `3,5`, which may also be a list.
    with_comma_or_list: Option<Example>,
    /// `1,234` or `100,200,300`, and `1.234`.
    unclear_comma: Option<Example>,
    unclear_point: Option<Example>,
    /// Whether a cell is a list that can be no number, as `3,4,5` is.
    has_lists: bool,
    /// Whether a cell is no plain number with a decimal point.
    has_marks: bool,
    /// The first two units.
    units: Vec<String>,
}

impl Seen {
    /// Says whether the cell may be a number.
    pub fn see(&mut self, line: u64, cell: &str) -> bool {
        let is_plain = Untyped(cell.as_bytes()).number().is_some();
        if is_plain && cell.rsplit_once('.').is_none_or(|(_, fraction)| fraction.len() != 3) {
            self.count += 1;
            cell.contains('.').then(|| Example::note(&mut self.with_point, line, cell));
            return true;
        }
        let Some(amount) = Amount::of(cell) else { return false };
        let is_bare = amount.unit.is_empty() && amount.digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b',');
        // Groups that all have three digits may be a list of codes, or a telephone number.
        let are_threes = amount.unit.is_empty()
            && amount.digits.split([',', '.']).all(|group| group.len() == 3)
            && !(cell.contains(',') && cell.contains('.'));
        let kind = match (amount.plain('.'), amount.plain(',')) {
            (None, None) => {
                self.has_lists |= is_bare;
                return false;
            }
            (Some(point), Some(comma)) if point == comma => None,
            (Some(_), Some(_)) if ["$", "US$", "£", "¥", "₹"].contains(&amount.unit) => Some(&mut self.with_point),
            (Some(_), Some(_)) if amount.digits.contains('.') => Some(&mut self.unclear_point),
            (Some(_), other) if other.is_some() || (are_threes && is_bare) => Some(&mut self.unclear_comma),
            (Some(_), _) => Some(&mut self.with_point),
            (None, _) if are_threes => None,
            (None, _) if is_bare => Some(&mut self.with_comma_or_list),
            (None, _) => Some(&mut self.with_comma),
        };
        kind.into_iter().for_each(|known| Example::note(known, line, cell));
        if !amount.unit.is_empty() && self.units.len() < 2 && !self.units.iter().any(|unit| unit == amount.unit) {
            self.units.push(amount.unit.into());
        }
        (self.count, self.has_marks) = (self.count + 1, self.has_marks || !is_plain);
        true
    }

    /// The column's decimal mark, or none if it is text.
    pub fn mark(&self, name: &str, comma: Option<Comma>, file: InFile) -> Result<Option<char>> {
        let (name, options) = (shown(name), "pass --comma decimal, thousands or text");
        let decimal_comma = self.with_comma.as_ref().or(self.with_comma_or_list.as_ref());
        let has_commas = decimal_comma.is_some() || self.unclear_comma.is_some();
        if comma == Some(Comma::Text) && (has_commas || (self.has_marks && self.units.is_empty())) {
            return Ok(None);
        } else if let [one, other] = &self.units[..] {
            bail!(
                "the column {name} has both {one} and {other}, which do not compare: pass --text {name} to keep it as it is"
            );
        }
        Ok(Some(match (comma, &self.with_point, decimal_comma) {
            (Some(Comma::Decimal), ..) => ',',
            (Some(_), ..) => '.',
            _ if self.has_lists && self.with_comma.is_none() && self.units.is_empty() => return Ok(None),
            (_, Some(point), Some(comma)) => {
                bail!("the column {name} has a decimal point in {point} and a decimal comma in {comma}: {options}")
            }
            (_, Some(_), _) => '.',
            (_, _, Some(_)) if self.with_comma.is_some() || !file.commas_part_cells => ',',
            _ => match (decimal_comma.or(self.unclear_comma.as_ref()), &self.unclear_point) {
                (Some(comma), _) => bail!("the comma of {comma} in the column {name} is ambiguous: {options}"),
                (_, Some(point)) if file.has_decimal_commas || self.units.iter().any(|unit| unit != "%") => {
                    bail!(
                        "the point of {point} in the column {name} may stand between thousands: pass --comma decimal if it does, or else --comma text"
                    )
                }
                _ => '.',
            },
        }))
    }

    /// What the column holds, if more than its marks is left out.
    pub fn remark(&self) -> Option<String> {
        self.units.first().map(|unit| format!("numbers, stored without their {unit}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cells as they are stored, or none if the column is ambiguous.
    fn column(delimiter: char, comma: Option<Comma>, cells: &str) -> Option<String> {
        let mut seen = Seen::default();
        cells.split('|').for_each(|cell| _ = seen.see(1, cell));
        let mark =
            seen.mark("n", comma, InFile { commas_part_cells: delimiter == ',', has_decimal_commas: false }).ok()?;
        let read = |cell: &str| mark.and_then(|mark| plainly(cell, mark)).unwrap_or(cell.into());
        Some(cells.split('|').map(read).collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn a_mark_is_read_only_where_its_column_lets_it_mean_one_thing() {
        for (delimiter, comma, cells, expected) in [
            (';', None, "-1,75|0,125|1.234,5|1.234|1,234", Some("-1.75|0.125|1234.5|1234|1.234")),
            (';', None, "1.234", Some("1.234")),
            (';', None, "1,234", None),
            (';', None, "1,5|2.5", None),
            (';', None, "1,2|3,4,5", Some("1,2|3,4,5")),
            (';', None, "1\u{a0}234,5|1 234,50", Some("1234.5|1234.50")),
            (';', Some(Comma::Decimal), "1,234|1.234|192.168.100.200", Some("1.234|1234|192.168.100.200")),
            (',', None, "1,234.5|4,180|1'000.50|1,23,456.00", Some("1234.5|4180|1000.50|123456.00")),
            (',', None, "12,345,678|1,234", Some("12345678|1234")),
            (',', None, "3,5", None),
            (',', None, "100,200,300", None),
            (',', Some(Comma::Thousands), "100,200,300", Some("100200300")),
            (',', Some(Comma::Text), "1,234", Some("1,234")),
            (',', None, "$1,020|-$5|$-5|($8.00)|$ (8.00)|$.99|$3.50-", Some("1020|-5|-5|-8.00|-8.00|0.99|-3.50")),
            (',', None, "3,50 €|1.020 €|−2 €", Some("3.50|1020|-2")),
            (',', None, "USD 12|3.5 USD", Some("12|3.5")),
            (',', None, "12.5%|3 %", Some("12.5|3")),
            (',', None, "$5|€5", None),
            (',', None, "1.020 €", None),
        ] {
            assert_eq!(column(delimiter, comma, cells).as_deref(), expected, "{cells}");
        }
        let texts = "120 123 456|912.345.678|007|+31|1e3|12, Main Street|52.1,4.3|(12)|12-|30-45|TOP-10|CUP3|ABC 12|1.2.3|$5-$9";
        assert_eq!(column(';', None, texts).as_deref(), Some(texts));
    }
}
