//! Dates in a table, as people and spreadsheets spell them.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use jiff::civil::{Date, Time};
use regex::Regex;
use rx_base::shown;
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

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Takes a cell apart. What the parts mean, and whether they are a date at all, is left to jiff.
static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?xi) ^
        (?: (?:mon|tue|wed|thu|fri|sat|sun)[a-z]* \.? ,? \s+ )?
        ([0-9]{1,4}|\p{L}{3,10}) (?:st|nd|rd|th)? ([-/.\x20年]) \s* (?:of\s+)?
        ([0-9]{1,2}|\p{L}{3,10}) (?:st|nd|rd|th)? ([-/.,\x20月]) [,\s]*
        ([0-9]{1,4}) 日?
        (?: (?:[T,:\s]+|\s+at\s+) ([0-9]{1,2}(?:[:.][0-9]{2}(?:[:.][0-9]{2}(?:\.[0-9]+)?)?)?) \s* (?:([ap])\.?m\.?)? \s*
            ([a-z]{1,4})? (?:([+-][0-9]{1,2}?) :? ([0-9]{2})?)? (?:\s\(.*\))? )? $",
    )
});

/// C's `ctime`, which has the year last.
static YEAR_LAST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^((?:[A-Z][a-z]{2} +){1,2}[0-9]{1,2}) ([0-9]{2}:.*) ([0-9]{4})$"));

/// Text that has a month and a year in it, and little else.
static HAS_MONTH: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^.{0,16}\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t?ember|ober)?\W+.{0,4}[0-9]{4}\b.{0,24}$",
    )
});

fn with_year_before_time(cell: &str) -> Cow<'_, str> {
    if cell.starts_with(char::is_uppercase) && cell.contains(':') {
        YEAR_LAST.replace(cell, "$1 $3 $2")
    } else {
        cell.into()
    }
}

/// A cell that has the shape of a date.
struct Spelled<'a>(regex::Captures<'a>);

impl<'a> Spelled<'a> {
    fn of(cell: &'a str) -> Option<Self> {
        let spelled = Self(PARTS.captures(Some(cell).filter(|cell| cell.len() < 100)?)?);
        let (marks, has_year) =
            ([spelled.part(2), spelled.part(4)], spelled.is_year_first() || matches!(spelled.part(5).len(), 2 | 4));
        let are_alike = marks == ["年", "月"] || (marks[0] == marks[1] && marks[0] != " ");
        (has_year && (spelled.has_name() || are_alike)).then_some(spelled)
    }

    fn has_name(&self) -> bool {
        self.parts().iter().any(|part| part.starts_with(char::is_alphabetic))
    }

    /// With a short year, 1.2.24 may as well be a version and 12-10-34 a code.
    fn is_doubtful(&self) -> bool {
        let is_padded = self.part(1).len() + self.part(3).len() == 4;
        self.has_short_year()
            && !self.has_name()
            && self.part(6).is_empty()
            && (self.part(2) == "-" || (self.part(2) == "." && !is_padded))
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
        if order == Order::MonthFirst && self.part(2) == "." && self.has_short_year() && !self.has_name() {
            return None;
        }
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
        let (clock, half, zone) = (&self.part(6).replacen(['.', ':'], ":", 2), self.part(7), self.part(8));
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
        let offset = match (self.part(9).parse::<i8>(), self.part(10)) {
            // Other names of zones, such as CST, mean several things.
            _ if !is_utc => return None,
            (Err(_), _) => if zone.is_empty() { "" } else { "Z" }.to_owned(),
            (Ok(hours), minutes) => {
                format!("{}{:02}:{minutes:0>2}", &self.part(9)[..1], Some(hours.abs()).filter(|hours| *hours < 24)?)
            }
        };
        Some(format!("T{}{offset}", time.ok()?))
    }

    fn in_iso(&self, order: Order) -> Option<String> {
        Some(format!("{}{}", self.date(order)?, self.time()?))
    }
}

/// The cell in ISO 8601, if it is a date and is not written so already.
pub fn in_iso(cell: &str, order: Order) -> Option<String> {
    if Untyped(cell.as_bytes()).iso_time().is_some() {
        None
    } else {
        Spelled::of(&with_year_before_time(cell))?.in_iso(order)
    }
}

/// The cells of a column that may be dates.
#[derive(Default)]
pub struct Seen {
    count: u64,
    /// Those that may be something else, which count only beside other dates or if an order is given.
    doubtful: (u64, Option<Example>),
    /// Whether one of them is not in ISO 8601, is all numbers with its year last, and has a year of two digits.
    are_spelled: bool,
    have_order: bool,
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
        if !cell.bytes().take(100).any(|byte| byte.is_ascii_digit()) {
            return;
        }
        let text = with_year_before_time(cell);
        let mut unread = || {
            self.unread.0 += 1;
            Example::note(&mut self.unread.1, line, cell);
        };
        let Some(spelled) = Spelled::of(&text) else {
            (cell.len() < 100 && HAS_MONTH.is_match(cell)).then(unread);
            return;
        };
        let kind = match [Order::DayFirst, Order::MonthFirst].map(|order| spelled.in_iso(order)) {
            [None, None] if spelled.has_short_year() && spelled.part(6).is_empty() => return,
            [None, None] => return unread(),
            // Only a long year makes points a sure sign of a date.
            [Some(_), None]
                if spelled.part(2) == "."
                    && spelled.has_short_year()
                    && spelled.part(1).parse().is_ok_and(|day: u8| day <= 12)
                    && !spelled.has_name() =>
            {
                Some(&mut self.either)
            }
            [day_first, month_first] if day_first == month_first => None,
            [Some(_), Some(_)] => Some(&mut self.either),
            [Some(_), None] => Some(&mut self.day_first),
            [None, Some(_)] => Some(&mut self.month_first),
        };
        self.have_points |= kind.is_some() && spelled.part(2) == "." && !spelled.has_short_year();
        kind.into_iter().for_each(|known| Example::note(known, line, cell));
        self.have_short_years |= spelled.has_short_year();
        self.have_order |= !spelled.has_name() && !spelled.is_year_first();
        self.are_spelled = true;
        if spelled.is_doubtful() {
            self.doubtful.0 += 1;
            Example::note(&mut self.doubtful.1, line, cell);
        } else {
            self.count += 1;
        }
    }

    pub fn count(&self, given: Option<Dates>) -> u64 {
        self.count + if given.is_some() || 4 * self.count >= self.doubtful.0 { self.doubtful.0 } else { 0 }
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
            _ if !self.have_order => "",
            Order::DayFirst => " with the day first",
            Order::MonthFirst => " with the month first",
        };
        let years = if self.have_short_years { ", with years of two digits as 1969 to 2068" } else { "" };
        self.are_spelled.then(|| format!("dates{order}, stored in ISO 8601{years}"))
    }

    /// A warning, if at least half of so many cells look like dates that are not read.
    pub fn unread(&self, cells: u64) -> Option<String> {
        let [unread, doubtful] =
            [&self.unread, &self.doubtful].map(|(count, example)| example.as_ref().filter(|_| 2 * count >= cells));
        let unread = unread.map(|example| {
            format!("dates that cannot be read, such as {example}. They stay text, and do not compare as times")
        });
        unread.or(doubtful.map(|example| {
            format!("cells such as {example}, which stay text. If they are dates, pass --dates dmy or mdy")
        }))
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
            ("2024/01/05 3:04:05 PM GMT+1", "2024-01-05T15:04:05+01:00"),
            ("Wed Oct 10 20:19:24 +0000 2018", "2018-10-10T20:19:24+00:00"),
            ("Wed Oct 10 2018 20:19:24 GMT+0530 (India Standard Time)", "2018-10-10T20:19:24+05:30"),
            ("05-JAN-24 10.30.00.250000 AM", "2024-01-05T10:30:00.25"),
            ("2024年1月5日", "2024-01-05"),
            ("10/Oct/2000:13:55:36 -0700", "2000-10-10T13:55:36-07:00"),
        ] {
            assert_eq!(in_iso(cell, Order::DayFirst).as_deref(), Some(iso), "{cell}");
        }
        for cell in ["2024-01-05", "10.15.17", "31/02/2024", "1 2 2024", "Route 6 2024", "1/2/2024 9:00 CST", "1/2/3"] {
            assert_eq!(in_iso(cell, Order::DayFirst), None, "{cell}");
        }
    }
}
