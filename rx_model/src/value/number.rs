//! A number's value, whatever its type or spelling. It is exact to 38 digits.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::digits::Digits;

/// A decimal with no more digits than this reads back unchanged from its nearest double.
pub(super) const DOUBLE_DIGITS: usize = f64::DIGITS as usize;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Number {
    Integer(i128),
    /// It stands for the shortest decimal that reads as this double, so 0.1 is one tenth. Never NaN.
    Real(f64),
    /// One with more digits than a double keeps. The parts are those of [`Digits`].
    Decimal {
        nearest: f64,
        whole: i128,
        exponent: i32,
    },
}

impl Number {
    /// Reads a decimal with an optional sign, fraction and exponent. A whole one that fits is an [`Self::Integer`].
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        if !text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E')) {
            return None;
        }
        let spelled = str::from_utf8(text).ok()?;
        if let Ok(integer) = spelled.parse::<i64>() {
            return Some(Self::Integer(integer.into()));
        }
        let nearest: f64 = spelled.parse().ok().filter(|real: &f64| real.is_finite())?;
        if text.len() <= DOUBLE_DIGITS && nearest.abs() < 1e15 {
            let integer = nearest as i64;
            return Some(if integer as f64 == nearest { Self::Integer(integer.into()) } else { Self::Real(nearest) });
        }
        let digits @ Digits { whole, exponent } = Digits::read(text).0.trimmed();
        Some(match digits.floor().filter(|_| exponent >= 0 || whole == 0) {
            Some(integer) => Self::Integer(integer),
            None if digits.count() as usize <= DOUBLE_DIGITS => Self::Real(nearest),
            None => Self::Decimal { nearest, whole, exponent },
        })
    }

    /// The nearest double.
    pub fn approximate(self) -> f64 {
        match self {
            // The conversion from 64 bits is one instruction, and that from 128 a call.
            Self::Integer(integer) => i64::try_from(integer).map_or_else(|_| integer as f64, |small| small as f64),
            Self::Real(nearest) | Self::Decimal { nearest, .. } => nearest,
        }
    }

    fn digits(self) -> Digits {
        match self {
            Self::Integer(whole) => Digits { whole, exponent: 0 },
            Self::Real(real) => Digits::read(format!("{real:e}").as_bytes()).0,
            Self::Decimal { whole, exponent, .. } => Digits { whole, exponent },
        }
    }

    /// The highest integer that is not above it once its point is moved so many places to the right, or the nearest
    /// that fits.
    pub fn floor_at(self, places: u32) -> i128 {
        let nearest = self.approximate();
        let moved = |digits: Digits| Digits { exponent: digits.exponent.saturating_add_unsigned(places), ..digits };
        nearest.is_finite().then(|| moved(self.digits()).floor()).flatten().unwrap_or(if nearest < 0.0 {
            i128::MIN
        } else {
            i128::MAX
        })
    }

    /// `count` with its point moved so many places to the left.
    pub(super) fn scaled(count: i128, places: u32) -> Self {
        let unit = 10i64.pow(places);
        match i64::try_from(count) {
            Ok(count) if count % unit == 0 => Self::Integer((count / unit).into()),
            // Up to here the doubles lie closer together than these decimals do.
            Ok(count) if count.unsigned_abs() < 1 << 51 => Self::Real(count as f64 / unit as f64),
            _ if count % i128::from(unit) == 0 => Self::Integer(count / i128::from(unit)),
            _ => Self::parse(format!("{count}e-{places}").as_bytes()).expect("it is a number"),
        }
    }

    /// Bits that sort as the numbers do, except that close numbers may tie.
    pub fn sortable_bits(self) -> u64 {
        // Adding zero turns -0.0 into 0.0.
        let bits = (self.approximate() + 0.0).to_bits();
        if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Self::Integer(a), Self::Integer(b)) = (self, other) {
            return a.cmp(b);
        }
        self.sortable_bits().cmp(&other.sortable_bits()).then_with(|| match (self, other) {
            (Self::Real(_), Self::Real(_)) => Ordering::Equal,
            (Self::Integer(_), Self::Real(real)) | (Self::Real(real), Self::Integer(_)) if real.abs() < 1e15 => {
                Ordering::Equal
            }
            _ => self.digits().compare(other.digits()),
        })
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Real(real) => real.fmt(f),
            Self::Decimal { whole, exponent, .. } => Digits { whole: *whole, exponent: *exponent }.decimal().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Number;

    fn number(text: &str) -> Number {
        Number::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn order_is_exact_across_integers_and_reals() {
        let rising = [
            "-1e300",
            "-9223372036854775808",
            "-0.5",
            "0",
            "1e-9",
            "0.1",
            "0.10000000000000000001",
            "0.99999999999999999999",
            "1",
            "9007199254740992",
            "9007199254740992.5",
            "9007199254740993.0",
            "18446744073709551615",
            "1e30",
            "1000000000000000000000000000001",
            "1e39",
            "1.0000000000000000000000000000000000001e39",
        ];
        for pair in rising.windows(2) {
            assert!(number(pair[0]) < number(pair[1]), "{pair:?}");
            assert!(number(pair[0]).sortable_bits() <= number(pair[1]).sortable_bits());
        }
        assert!(number("9007199254740993") > number("9.007199254740992e15"));
        for (a, b) in [("-0.0", "0"), ("-0e1", "0e1"), ("1e3", "1000"), ("9.50", "9.5"), ("+007", "7")] {
            assert_eq!(number(a), number(b));
        }
        assert_eq!(number("1e30"), Number::Real(1e30));
        assert_eq!(number("0.30000000000000004"), Number::Real(0.1 + 0.2));
    }

    #[test]
    fn other_text_is_no_number() {
        for text in ["", ".", "-", "nan", "inf", "1e999", "30-45", "1,5", " 1", "0x10", "e"] {
            assert_eq!(Number::parse(text.as_bytes()), None, "{text}");
        }
    }
}
