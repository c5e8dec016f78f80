//! Numbers and sums of money in a table, as spreadsheets write them in different countries.

use std::borrow::Cow;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;
use rx_base::shown;
use rx_model::value::Untyped;
use unicode_normalization::UnicodeNormalization;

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
    /// With its `E`.
    exponent: &'a str,
}

fn is_minus(c: char) -> bool {
    matches!(c, '-' | '−')
}

impl<'a> Amount<'a> {
    fn of(cell: &'a str) -> Option<Self> {
        let is_digit = |c: char| c.is_ascii_digit();
        let Some(first) = cell.find(is_digit) else {
            // In accounts a dash beside the currency is zero.
            let unit = cell.get(..cell.len().min(24))?.trim_matches(|c: char| c.is_whitespace() || is_minus(c));
            let is_zero = cell.matches(is_minus).count() == 1 && unit.chars().count() < 3 && UNIT.is_match(unit);
            return is_zero.then_some(Self { is_negative: false, unit, digits: "0", exponent: "" });
        };
        let last = cell.rfind(is_digit).filter(|_| first < 12)?;
        let is_bare_point =
            cell[..first].strip_suffix('.').is_some_and(|before| !before.ends_with(char::is_alphabetic));
        let first = first - usize::from(is_bare_point);
        let (before, digits, after) = (&cell[..first], &cell[first..=last], &cell[last + 1..]);
        let (digits, exponent) = digits.split_at(
            digits
                .find('E')
                .filter(|&at| digits[at + 1..].parse::<i16>().is_ok() && digits.contains(','))
                .unwrap_or(digits.len()),
        );
        let is_bracketed = before.contains('(') && after.contains(')');
        let [unit_before, unit_after] = [before, after].map(|side| {
            side.trim_matches(|c: char| {
                c.is_whitespace() || is_minus(c) || c == '+' || (is_bracketed && matches!(c, '(' | ')'))
            })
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
        let minuses = usize::from(is_bracketed) + before.matches(is_minus).count() + after.matches(is_minus).count();
        // Brackets, or a minus behind, make a sum negative in accounts. But 12- is no number, nor is +31 612 345.
        let is_sum = !unit.is_empty() || digits.contains(['.', ',']);
        let has_odd_sign = after.contains(is_minus) || before.contains('+');
        let is_amount = (unit.is_empty() || is_unit())
            && (unit_before.is_empty() || unit_after.is_empty())
            && minuses + before.matches('+').count() <= 1
            && !after.contains('+')
            && (is_sum || !has_odd_sign)
            && digits.parse::<Ipv4Addr>().is_err();
        is_amount.then_some(Self { is_negative: minuses == 1, unit, digits, exponent })
    }

    /// The number without marks between its thousands and with a point, if it is one with this decimal mark.
    fn plain(&self, decimal: char) -> Option<String> {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let marks = [if decimal == ',' { '.' } else { ',' }, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        let (whole, fraction) =
            self.digits.split_once(decimal).map_or((self.digits, None), |(whole, fraction)| (whole, Some(fraction)));
        let groups: Vec<&str> = if whole.is_empty() { vec!["0"] } else { whole.split(marks).collect() };
        // In India the groups before the last have two digits.
        let may_be_two = decimal == '.' && whole.contains(',');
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
            .then(|| format!("{sign}{}{point}{}{}", groups.concat(), fraction.unwrap_or_default(), self.exponent))
    }
}

/// With ASCII for the full-width digits and marks of East Asian keyboards.
fn narrowed(cell: &str) -> Cow<'_, str> {
    if cell.contains(|c| ('０'..='９').contains(&c)) { cell.nfkc().collect::<String>().into() } else { cell.into() }
}

/// The cell as a plain number, if it is one with this decimal mark and is not written so already.
pub fn plainly(cell: &str, decimal: char) -> Option<String> {
    let is_plain = (decimal == '.' || !cell.contains('.')) && Untyped(cell.as_bytes()).number().is_some();
    if is_plain { None } else { Amount::of(&narrowed(cell))?.plain(decimal) }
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
    count: u64,
    /// Those that are only groups of digits between points or spaces, as telephone numbers are too. With the fewest and the
    /// most groups in one.
    grouped: (u64, Option<(usize, usize)>),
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
    /// One that is no plain number with a decimal point, and whether one differs from that by more than a decimal comma.
    marked: Option<Example>,
    has_other_marks: bool,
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
        let narrow = narrowed(cell);
        let Some(amount) = Amount::of(&narrow) else { return false };
        let is_only = |marks: &[char]| {
            amount.unit.is_empty() && amount.digits.chars().all(|c| c.is_ascii_digit() || marks.contains(&c))
        };
        let (is_bare, groups) = (is_only(&[',']), amount.digits.split([',', '.', ' ']));
        let is_grouped =
            (is_only(&['.']) && groups.clone().count() > 2) || (is_only(&[' ']) && groups.clone().count() > 1);
        let kind = match (amount.plain('.'), amount.plain(',')) {
            (None, None) => {
                self.has_lists |= is_bare;
                return false;
            }
            (point, comma) if point == comma || is_grouped => None,
            (Some(_), Some(_)) if amount.digits.contains('.') => Some(&mut self.unclear_point),
            (Some(_), Some(_)) if ["$", "US$", "£", "¥", "₹"].contains(&amount.unit) => Some(&mut self.with_point),
            // Groups that all have three digits may be a list of codes.
            (Some(_), other) if other.is_some() || (is_bare && groups.clone().all(|group| group.len() == 3)) => {
                Some(&mut self.unclear_comma)
            }
            (Some(_), _) => Some(&mut self.with_point),
            (None, _) if is_bare && !cell.starts_with('+') => Some(&mut self.with_comma_or_list),
            (None, _) => Some(&mut self.with_comma),
        };
        kind.into_iter().for_each(|known| Example::note(known, line, cell));
        if !amount.unit.is_empty() && self.units.len() < 2 && !self.units.iter().any(|unit| unit == amount.unit) {
            self.units.push(amount.unit.into());
        }
        if !is_plain {
            Example::note(&mut self.marked, line, cell);
            self.has_other_marks |= amount.plain(',').is_none_or(|plain| plain != cell.replace(',', "."));
        }
        if is_grouped {
            let (count, (fewest, most)) = (groups.count(), self.grouped.1.unwrap_or((usize::MAX, 0)));
            self.grouped = (self.grouped.0 + 1, Some((fewest.min(count), most.max(count))));
        }
        self.count += u64::from(!is_grouped);
        true
    }

    /// Groups of digits are numbers only beside other numbers, or if one has two groups and another more. A column of codes
    /// has neither.
    pub fn count(&self) -> u64 {
        let are_numbers = self.count > 0 || self.grouped.1.is_some_and(|(fewest, most)| fewest == 2 && most > 2);
        self.count + if are_numbers { self.grouped.0 } else { 0 }
    }

    /// The column's decimal mark, or none if it is text. Its own cells count for more than the option.
    pub fn mark(&self, name: &str, comma: Option<Comma>, file: InFile) -> Result<Option<char>> {
        let (name, options) = (shown(name), "pass --comma decimal, thousands or text");
        let decimal_comma = self.with_comma.as_ref().or(self.with_comma_or_list.as_ref());
        let has_commas = decimal_comma.is_some() || self.unclear_comma.is_some();
        if self.count() == 0
            || (comma == Some(Comma::Text) && (has_commas || (self.marked.is_some() && self.units.is_empty())))
        {
            return Ok(None);
        } else if let [one, other] = &self.units[..] {
            bail!(
                "the column {name} has both {one} and {other}, which do not compare: pass --text {name} to keep it as it is"
            );
        }
        Ok(Some(match (comma, &self.with_point, decimal_comma) {
            (_, Some(_), None) => '.',
            (Some(Comma::Decimal), ..) => ',',
            (Some(_), None, _) if self.with_comma.is_some() => ',',
            (Some(_), ..) => '.',
            _ if self.has_lists && self.with_comma.is_none() && self.units.is_empty() => return Ok(None),
            (_, Some(point), Some(comma)) => {
                bail!("the column {name} has a decimal point in {point} and a decimal comma in {comma}: {options}")
            }
            (_, _, Some(_)) if self.with_comma.is_some() || !file.commas_part_cells => ',',
            _ => match (decimal_comma.or(self.unclear_comma.as_ref()), &self.unclear_point) {
                (Some(comma), _) => bail!("the comma of {comma} in the column {name} is ambiguous: {options}"),
                // Beside 1.234.567 it can mean one thing.
                _ if self.grouped.0 > 0 => ',',
                (_, Some(point)) if file.has_decimal_commas || self.units.iter().any(|unit| unit != "%") => {
                    bail!(
                        "the point of {point} in the column {name} may stand between thousands: pass --comma decimal if it does, or else --comma text"
                    )
                }
                _ => '.',
            },
        }))
    }

    /// What the column holds, if there is more to say than that its decimal commas become points.
    pub fn remark(&self, mark: char, file: InFile, has_others: bool) -> Option<String> {
        let is_guessed = mark == '.' && self.with_point.is_none() && !file.commas_part_cells;
        Some(match (self.units.first(), &self.marked, &self.unclear_point) {
            (Some(unit), ..) => format!("numbers, stored without their {unit}"),
            (_, Some(marked), _) if self.has_other_marks || has_others || mark == '.' => {
                format!("numbers such as {marked}, stored plainly")
            }
            (_, _, Some(point)) if is_guessed => {
                format!("numbers such as {point}. If that point stands between thousands, pass --comma decimal")
            }
            _ if has_others => "numbers".into(),
            _ => return None,
        })
    }

    /// For a column of text: a warning, if over a third of so many cells could have been numbers.
    pub fn unread(&self, cells: u64) -> Option<String> {
        let marked = self.marked.as_ref().filter(|_| 3 * self.count > cells)?;
        Some(format!("some numbers, such as {marked}, among other text. All stay text, and do not compare as numbers"))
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
            (',', None, "１２３４．５|￥１，２００", Some("1234.5|1200")),
            (',', None, "USD 12|3.5 USD", Some("12|3.5")),
            (',', None, "12.5%|3 %", Some("12.5|3")),
            (';', None, "+12,50|-50,00|1,5E-05", Some("12.50|-50.00|1.5E-05")),
            (';', None, "1 200|15|2 350 000", Some("1200|15|2350000")),
            (';', None, "1.200|1.200.000", Some("1200|1200000")),
            (';', None, "$1.500|$990", None),
            (';', Some(Comma::Decimal), "52.123|4.5", Some("52.123|4.5")),
            (',', None, "+$5.00|$ -|1,200.50|(500)", Some("5.00|0|1200.50|-500")),
            (',', None, "$5|€5", None),
            (',', None, "1.020 €", None),
        ] {
            assert_eq!(column(delimiter, comma, cells).as_deref(), expected, "{cells}");
        }
        for texts in [
            "120 123 456|912.345.678|1.800.555.123|+31 612 345",
            "007|+31|1e3|12, Main Street|52.1,4.3|12-|30-45|TOP-10|CUP3|ABC 12|1.2.3|$5-$9|18+",
        ] {
            assert_eq!(column(';', None, texts).as_deref(), Some(texts));
        }
    }
}
