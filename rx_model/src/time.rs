//! Text as an instant: ISO 8601, or a number in any of the usual units.

use std::borrow::Cow;

use bstr::ByteSlice;
use jiff::Timestamp;
use jiff::civil::{Date as Day, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use crate::number::Number;

/// An instant, with the offset that it was written in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    pub instant: Timestamp,
    pub offset: Offset,
}

impl Date {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (local, offset) = read(text)?;
        Some(Self { instant: offset.to_timestamp(local).ok()?, offset })
    }

    pub fn from_milliseconds(milliseconds: i64) -> Option<Self> {
        Some(Self { instant: Timestamp::from_millisecond(milliseconds).ok()?, offset: Offset::UTC })
    }
}

impl std::fmt::Display for Date {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.offset == Offset::UTC {
            self.instant.fmt(f)
        } else {
            self.instant.display_with_offset(self.offset).fmt(f)
        }
    }
}

/// Reads a date that begins `YYYY-MM-DD`. Without a time it is midnight, and without an offset UTC.
fn read(text: &[u8]) -> Option<(DateTime, Offset)> {
    if !matches!(text, [_, _, _, _, b'-', _, _, b'-', _, _, ..]) {
        return None;
    }
    // Databases print the zone behind a space, and Go prints both an offset and UTC.
    let text = text.strip_suffix(b" UTC").or_else(|| text.strip_suffix(b" GMT")).unwrap_or(text);
    let joined = match text.rsplit_once_str(" ") {
        Some((time, zone @ [b'+' | b'-' | b'Z', ..])) if time.contains(&b':') => Cow::Owned([time, zone].concat()),
        _ => Cow::Borrowed(text),
    };
    let pieces = Pieces::parse(&joined).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    Some((local, pieces.to_numeric_offset().unwrap_or(Offset::UTC)))
}

const NANOSECONDS: i128 = 1_000_000_000;

/// A fraction is kept to the microsecond.
fn from_nanoseconds(count: i128) -> Number {
    if count % NANOSECONDS == 0 {
        Number::Integer(count / NANOSECONDS)
    } else {
        Number::Real((count / 1000) as f64 / 1e6)
    }
}

/// The Unix seconds of ISO 8601 text. It does not go by [`Date`], whose range ends a day before the year 9999 does.
pub fn iso_seconds(text: &[u8]) -> Option<Number> {
    let (local, offset) = read(text)?;
    let since = local.duration_since(Day::constant(1970, 1, 1).at(0, 0, 0, 0)) - offset.duration_since(Offset::UTC);
    Some(from_nanoseconds(since.as_nanos()))
}

/// From here on a time is not in seconds. That is the year 5138, or 1973 in milliseconds.
pub const FIRST_FINER: i128 = 100_000_000_000;

/// The Unix seconds of a number that is too large to be in seconds.
pub fn finer_seconds(number: Number) -> Option<Number> {
    let is_from =
        |times: i128| number >= Number::Integer(times * FIRST_FINER) || number <= Number::Integer(-times * FIRST_FINER);
    let per_second = [1_000_000, 1000, 1].into_iter().find(|&times| is_from(times))? * 1000;
    Some(match number {
        Number::Integer(count) => from_nanoseconds(count.saturating_mul(NANOSECONDS / per_second)),
        Number::Real(count) => Number::Real(count / per_second as f64),
    })
}

/// The Unix seconds of a number that is taken as a time. Its size tells its unit.
pub fn number_seconds(number: Number) -> Number {
    finer_seconds(number).unwrap_or(number)
}

/// The Unix seconds of any text that is taken as a time.
pub fn seconds(text: &[u8]) -> Option<Number> {
    Number::parse(text).map(number_seconds).or_else(|| iso_seconds(text))
}

/// Text that [`seconds`] reads back as the same time.
pub fn spell(seconds: Number) -> String {
    match finer_seconds(seconds) {
        Some(_) => (seconds.approximate() as i128).saturating_mul(NANOSECONDS).to_string(),
        None => seconds.to_string(),
    }
}
