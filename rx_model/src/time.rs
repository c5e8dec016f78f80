//! ISO 8601 text as an instant.

use jiff::Timestamp;
use jiff::civil::Time;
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
    /// Reads a date that begins `YYYY-MM-DD`. Without a time it is midnight, and without an offset UTC.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if !matches!(text, [_, _, _, _, b'-', _, _, b'-', _, _, ..]) {
            return None;
        }
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
        let instant = offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()))).ok()?;
        Some(Self { instant, offset })
    }

    pub fn from_milliseconds(milliseconds: i64) -> Option<Self> {
        Some(Self { instant: Timestamp::from_millisecond(milliseconds).ok()?, offset: Offset::UTC })
    }

    pub fn seconds(self) -> Number {
        match self.instant.subsec_nanosecond() {
            0 => Number::Integer(self.instant.as_second().into()),
            _ => Number::Real(self.instant.as_microsecond() as f64 / 1e6),
        }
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

/// The Unix seconds of ISO 8601 text.
pub fn iso_seconds(text: &[u8]) -> Option<Number> {
    Date::parse(text).map(Date::seconds)
}
