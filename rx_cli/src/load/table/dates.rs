//! Dates in a table, as people and spreadsheets spell them.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use regex::Regex;
use rx_model::shown;
use rx_model::value::Untyped;

use super::columns::Example;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Dates {
    /// The day, so that it is in February
    Dmy,
    /// The month, so that it is in January
    Mdy,
    /// Nothing: dates stay as they are written
    Text,
}

/// For a date that is all numbers and ends with its year.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// Takes a cell apart. What the parts mean, and whether they are a date at all, is left to jiff.
static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi) ^
        (?: (?:mon|tue|wed|thu|fri|sat|sun)[a-z]* \.? ,? \s+ )?
        (\d{1,4}|\p{L}{3,10}) (?:st|nd|rd|th)? ([-/.\x20]) \s* (?:of\s+)?
        (\d{1,2}|\p{L}{3,10}) (?:st|nd|rd|th)? ([-/.,\x20]) [,\s]*
        (\d{1,4})
        (?: (?:[T,:\s]+|\s+at\s+) (\d{1,2}(?::\d\d(?::\d\d(?:\.\d+)?)?)?) \s* (?:([ap])\.?m\.?)? \s* ([a-z]{1,4})? ([+-]\d\d:?\d\d)? )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A cell that has the shape of a date.
struct Spelled<'a>(regex::Captures<'a>);

impl<'a> Spelled<'a> {
    fn of(cell: &'a str) -> Option<Self> {
        let spelled = Self(PARTS.captures(Some(cell).filter(|cell| cell.len() < 64)?)?);
        let [first, second, last] = spelled.parts();
        let (mark, has_name) =
            (spelled.part(2), [first, second].iter().any(|part| part.starts_with(char::is_alphabetic)));
        // With a short year, 1.2.24 is more likely a version and 12-10-34 a code.
        let has_year = first.len() == 4
            || last.len() == 4
            || (last.len() == 2 && (has_name || mark == "/" || (mark == "." && first.len() + second.len() == 4)));
        (has_year && (has_name || (mark == spelled.part(4) && mark != " "))).then_some(spelled)
    }

    fn part(&self, group: usize) -> &'a str {
        self.0.get(group).map_or("", |part| part.as_str())
    }

    fn parts(&self) -> [&'a str; 3] {
        [1, 3, 5].map(|group| self.part(group))
    }

    fn is_year_first(&self) -> bool {
        self.part(1).len() == 4 && self.part(1).starts_with(|first: char| first.is_ascii_digit())
    }

    fn has_short_year(&self) -> bool {
        !self.is_year_first() && self.part(5).len() == 2
    }

    fn date(&self, order: Order) -> Option<Date> {
        let is_name = |part: &str| part.starts_with(char::is_alphabetic);
        let (year, month, day) = match self.parts() {
            [year, month, day] if self.is_year_first() => (year, month, day),
            [month, day, year] if is_name(month) || (order == Order::MonthFirst && !is_name(day)) => (year, month, day),
            [day, month, year] => (year, month, day),
        };
        let month = if month.eq_ignore_ascii_case("sept") { "sep" } else { month };
        let month_format = if !is_name(month) {
            "%m"
        } else if month.len() == 3 {
            "%b"
        } else {
            "%B"
        };
        let year_format = if year.len() == 2 { "%y" } else { "%Y" };
        Date::strptime(format!("{year_format} {month_format} %d"), format!("{year} {month} {day}")).ok()
    }

    /// The rest of the ISO 8601 text, which is empty if the cell has no time.
    fn time(&self) -> Option<String> {
        let (clock, half, zone, offset) = (self.part(6), self.part(7), self.part(8), self.part(9));
        if clock.is_empty() {
            return Some(String::new());
        }
        let rest = ["", ":%M", ":%M:%S%.f"][clock.matches(':').count()];
        let time = match half {
            "" if rest.is_empty() => return None,
            "" => Time::strptime(format!("%H{rest}"), clock),
            _ => Time::strptime(format!("%I{rest} %p"), format!("{clock} {half}M")),
        };
        let is_utc = ["", "Z", "UTC", "GMT"].iter().any(|name| zone.eq_ignore_ascii_case(name));
        let offset = match offset {
            // Other names of zones, such as CST, mean several things.
            _ if !is_utc => return None,
            "" => if zone.is_empty() { "" } else { "Z" }.to_owned(),
            _ => strtime::parse("%z", offset.replace(':', "")).ok()?.to_string("%:z").ok()?,
        };
        Some(format!("T{}{offset}", time.ok()?))
    }

    fn in_iso(&self, order: Order) -> Option<String> {
        Some(format!("{}{}", self.date(order)?, self.time()?))
    }
}

/// The cell in ISO 8601, if it is a date and is not written so already.
pub fn in_iso(cell: &str, order: Order) -> Option<String> {
    if Untyped(cell.as_bytes()).iso_time().is_some() { None } else { Spelled::of(cell)?.in_iso(order) }
}

/// The cells of a column that may be dates.
#[derive(Default)]
pub struct Seen {
    pub count: u64,
    /// Whether one of them is not in ISO 8601, and whether one has a year of two digits.
    are_spelled: bool,
    have_short_years: bool,
    /// Those that are dates only with the day first, only with the month first, and both ways.
    day_first: Option<Example>,
    month_first: Option<Example>,
    either: Option<Example>,
    /// Whether one has points between its numbers, which is how dates with the day first are written.
    have_points: bool,
    /// The cells that have the shape of a date with a whole year, and cannot be read.
    unread: (u64, Option<Example>),
}

impl Seen {
    pub fn see(&mut self, line: u64, cell: &str) {
        if Untyped(cell.as_bytes()).iso_time().is_some() {
            return self.count += 1;
        }
        let Some(spelled) = Spelled::of(cell) else { return };
        let kind = match [Order::DayFirst, Order::MonthFirst].map(|order| spelled.in_iso(order)) {
            [None, None] if spelled.has_short_year() => return,
            [None, None] => {
                self.unread.0 += 1;
                return Example::note(&mut self.unread.1, line, cell);
            }
            [day_first, month_first] if day_first == month_first => None,
            [Some(_), Some(_)] => Some(&mut self.either),
            [Some(_), None] => Some(&mut self.day_first),
            [None, Some(_)] => Some(&mut self.month_first),
        };
        self.have_points |= kind.is_some() && spelled.part(2) == "." && !spelled.has_short_year();
        kind.into_iter().for_each(|known| Example::note(known, line, cell));
        (self.count, self.are_spelled) = (self.count + 1, true);
        self.have_short_years |= spelled.has_short_year();
    }

    /// The order of day and month, or none if the column is to stay text.
    pub fn order(&self, name: &str, given: Option<Dates>) -> Result<Option<Order>> {
        let name = shown(name);
        Ok(Some(match (given, &self.day_first, &self.month_first, &self.either) {
            (Some(Dates::Text), ..) => return Ok(None),
            (_, Some(day), Some(month), _) => {
                bail!(
                    "the column {name} has the day first in {day} and the month first in {month}: mend it, or pass --text {name}"
                )
            }
            // A column's own cells count for more, since a file may have columns of both kinds.
            (_, Some(_), ..) => Order::DayFirst,
            (_, _, Some(_), _) | (Some(Dates::Mdy), ..) => Order::MonthFirst,
            (None, _, _, Some(either)) if !self.have_points => {
                bail!(
                    "the day and the month of {either} in the column {name} could be either way round: pass --dates dmy, mdy or text"
                )
            }
            _ => Order::DayFirst,
        }))
    }

    /// What the column holds, if that is stored otherwise than it is written.
    pub fn remark(&self, order: Order) -> Option<String> {
        let order = match order {
            _ if self.either.is_none() => "",
            Order::DayFirst => " with the day first",
            Order::MonthFirst => " with the month first",
        };
        let years = if self.have_short_years { ", with years of two digits as 1969 to 2068" } else { "" };
        self.are_spelled.then(|| format!("dates{order}, stored in ISO 8601{years}"))
    }

    /// A warning, if at least half of so many cells look like dates that cannot be read.
    pub fn unread(&self, name: &str, cells: u64) -> Option<String> {
        let example = self.unread.1.as_ref().filter(|_| 2 * self.unread.0 >= cells)?;
        Some(format!(
            "The column {} has dates that cannot be read, such as {example}. They stay text, and do not compare as times.",
            shown(name)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_as_people_spell_it() {
        for (cell, iso) in [
            ("September 25, 2021", "2021-09-25"),
            ("Sept. 3rd, 2019", "2019-09-03"),
            ("Monday, 4 March 2024", "2024-03-04"),
            ("1st of MAY 2020", "2020-05-01"),
            ("05-Jan-24", "2024-01-05"),
            ("2024/1/5", "2024-01-05"),
            ("31.12.1999 23:59", "1999-12-31T23:59:00"),
            ("3/2/2024 12:05:09 AM", "2024-02-03T00:05:09"),
            ("Jan 5, 2024 at 3 p.m.", "2024-01-05T15:00:00"),
            ("2024-01-05 3:04 PM", "2024-01-05T15:04:00"),
            ("Fri, 05 Jan 2024 10:00:00 GMT", "2024-01-05T10:00:00Z"),
            ("10/Oct/2000:13:55:36 -0700", "2000-10-10T13:55:36-07:00"),
        ] {
            assert_eq!(in_iso(cell, Order::DayFirst).as_deref(), Some(iso), "{cell}");
        }
        for cell in
            ["2024-01-05", "1.2.24", "12-10-34", "31/02/2024", "1 2 2024", "Route 6 2024", "1/2/2024 9:00 CST", "1/2/3"]
        {
            assert_eq!(in_iso(cell, Order::DayFirst), None, "{cell}");
        }
    }
}
