//! Times: ISO 8601, or a number in any of the usual units. To compare them, both become Unix seconds.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bstr::ByteSlice;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::Number;
use crate::value::Interval;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const NANOSECONDS: i128 = 1_000_000_000;

/// A time as a clock showed it, with that clock's offset. It is no `Timestamp`, whose range ends a day before the year
/// 9999 does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    local: DateTime,
    offset: Offset,
}

impl Date {
    /// Reads a date that begins `YYYY-MM-DD`. Without a time it is midnight, and without an offset UTC.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        matches!(text, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..]).then(|| Self::read(text)).flatten()
    }

    fn read(text: &[u8]) -> Option<Self> {
        // Databases print the zone behind a space, and Go prints both an offset and UTC.
        let text = text.strip_suffix(b" UTC").or_else(|| text.strip_suffix(b" GMT")).unwrap_or(text);
        let joined;
        let pieces = match text.iter().skip(11).position(|&byte| byte == b' ').map(|at| text.split_at(11 + at)) {
            Some((time, [_, zone @ ..])) if matches!(zone, [b'+' | b'-' | b'Z', ..]) && time.contains_str(":") => {
                joined = [time, zone].concat();
                Pieces::parse(&joined)
            }
            _ => Pieces::parse(text),
        };
        // The name of a zone says nothing here without its offset.
        let pieces =
            pieces.ok().filter(|pieces| pieces.offset().is_some() || pieces.time_zone_annotation().is_none())?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        Some(Self { local, offset: pieces.to_numeric_offset().unwrap_or(Offset::UTC) })
    }

    pub fn from_milliseconds(milliseconds: i64) -> Option<Self> {
        Self { local: EPOCH, offset: Offset::UTC }.later(SignedDuration::from_millis(milliseconds))
    }

    pub fn from_seconds(seconds: Number) -> Option<Self> {
        Self::from_milliseconds(0)?.later(SignedDuration::from_micros(microseconds(seconds).try_into().ok()?))
    }

    pub fn later(self, duration: SignedDuration) -> Option<Self> {
        Some(Self { local: self.local.checked_add(duration).ok()?, ..self })
    }

    /// Since the start of 1970. Two dates are the same instant if these are equal.
    pub fn nanoseconds(self) -> i128 {
        self.local.duration_since(EPOCH).as_nanos() - NANOSECONDS * i128::from(self.offset.seconds())
    }

    pub fn milliseconds(self) -> i64 {
        self.nanoseconds().div_euclid(1_000_000) as i64
    }

    pub fn seconds(self) -> Number {
        let since = self.local.duration_since(EPOCH);
        match since.subsec_nanos() {
            0 => Number::Integer((since.as_secs() - i64::from(self.offset.seconds())).into()),
            _ => from_nanoseconds(self.nanoseconds()),
        }
    }
}

impl std::fmt::Display for Date {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pieces = Pieces::from(self.local);
        if self.offset == Offset::UTC { write!(f, "{pieces}Z") } else { pieces.with_offset(self.offset).fmt(f) }
    }
}

/// A fraction is kept to the microsecond.
fn from_nanoseconds(count: i128) -> Number {
    Number::scaled(count.div_euclid(1000), 6)
}

fn microseconds(seconds: Number) -> i128 {
    seconds.floor_at(6)
}

/// The units finer than a second. Each has the least size of a number in it, and how many of it make a second. In
/// seconds the first size would be the year 5138, and in milliseconds it is 1973.
const FINER_UNITS: [(i128, i128); 3] =
    [(10i128.pow(11), 1000), (10i128.pow(14), 1_000_000), (10i128.pow(17), NANOSECONDS)];

/// The Unix seconds of a number that is taken as a time. Its size tells its unit.
pub fn number_seconds(number: Number) -> Number {
    let reaches = |least: i128| number >= Number::Integer(least) || number <= Number::Integer(-least);
    match (FINER_UNITS.into_iter().take_while(|&(least, _)| reaches(least)).last(), number) {
        (None, _) => number,
        (Some((_, unit)), Number::Integer(count)) => from_nanoseconds(count.saturating_mul(NANOSECONDS / unit)),
        (Some((_, unit)), _) => from_nanoseconds(number.floor_at(9 - unit.ilog10())),
    }
}

/// The ranges of the numbers that, taken as times, lie in this range of Unix seconds. There is one for each unit and
/// sign that can.
pub fn numbers_within((low, high): Interval<Number>) -> impl Iterator<Item = Interval<Number>> {
    // A finer number counts to the microsecond, so the range runs from one microsecond up to before another.
    let next = |seconds| microseconds(seconds).saturating_add(1);
    let first = |seconds| {
        if Number::scaled(microseconds(seconds), 6) == seconds { microseconds(seconds) } else { next(seconds) }
    };
    let from = match low {
        Included(seconds) => Some(first(seconds)),
        Excluded(seconds) => Some(next(seconds)),
        Unbounded => None,
    };
    let to = match high {
        Included(seconds) => Some(next(seconds)),
        Excluded(seconds) => Some(first(seconds)),
        Unbounded => None,
    };
    let size = |least: i128| Number::Integer(least);
    let finer = FINER_UNITS.into_iter().enumerate().flat_map(move |(index, (least, unit))| {
        let counted = |microseconds: i128| Number::scaled(microseconds.saturating_mul(1000), 9 - unit.ilog10());
        let wanted = (from.map(counted).map_or(Unbounded, Included), to.map(counted).map_or(Unbounded, Excluded));
        let end = |sign: i128| FINER_UNITS.get(index + 1).map_or(Unbounded, |(next, _)| Excluded(size(sign * next)));
        [(end(-1), Included(size(-least))), (Included(size(least)), end(1))].map(|sizes| overlap(wanted, sizes))
    });
    let in_seconds = (Excluded(size(-FINER_UNITS[0].0)), Excluded(size(FINER_UNITS[0].0)));
    [overlap((low, high), in_seconds)].into_iter().chain(finer).flatten()
}

fn overlap(a: Interval<Number>, b: Interval<Number>) -> Option<Interval<Number>> {
    let number =
        |bound: Bound<Number>| if let Included(number) | Excluded(number) = bound { Some(number) } else { None };
    let tighter = |a, b, is_low: bool| match (number(a), number(b)) {
        (None, _) => b,
        (Some(x), Some(y)) if (x == y && matches!(b, Excluded(_))) || (x != y && (y > x) == is_low) => b,
        _ => a,
    };
    match (tighter(a.0, b.0, true), tighter(a.1, b.1, false)) {
        (Included(low), Included(high)) if low == high => Some((Included(low), Included(high))),
        (low, high) => number(low).zip(number(high)).is_none_or(|(low, high)| low < high).then_some((low, high)),
    }
}

#[cfg(test)]
mod tests {
    use std::ops::RangeBounds;

    use super::*;

    #[test]
    fn a_date_is_written_with_its_offset_up_to_the_end_of_9999() {
        for text in ["9999-12-31T23:59:59Z", "2024-02-29T10:00:00.25+05:30", "1969-12-31T23:59:59.999-01:00"] {
            assert_eq!(Date::parse(text.as_bytes()).unwrap().to_string(), text);
        }
    }

    #[test]
    fn the_ranges_of_a_time_hold_exactly_the_numbers_that_read_as_within_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut number = || {
            let near = [0, 100_000_000, 1_705_311_000, 100_000_000_000][rng.usize(..4)] * 1000i128.pow(rng.u32(..4));
            Number::Integer([1, -1][rng.usize(..2)] * near + rng.i128(-2..3) * [1, 999][rng.usize(..2)])
        };
        for round in 0..20_000 {
            let mut bound = |kind: usize| [Included, Excluded, |_| Unbounded][kind % 3](number_seconds(number()));
            let (times, number) = ((bound(round), bound(round / 3)), number());
            let ranges = numbers_within(times).filter(|range| range.contains(&number)).count();
            assert_eq!(ranges, usize::from(times.contains(&number_seconds(number))), "{number} in {times:?}");
        }
    }
}
