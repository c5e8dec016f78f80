//! Text read as a number for the set language, where only the value counts and not its type.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Number {
    Integer(i128),
    /// Never NaN.
    Real(f64),
}

impl Number {
    /// Reads a decimal with an optional sign, fraction and exponent.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if !text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E')) {
            return None;
        }
        let text = std::str::from_utf8(text).ok()?;
        let whole = text.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|byte| byte == b'0'));
        match whole.map_or(text, |(whole, _)| whole).parse() {
            Ok(integer) => Some(Self::Integer(integer)),
            Err(_) => text.parse().ok().filter(|real: &f64| real.is_finite()).map(Self::Real),
        }
    }

    pub fn approximate(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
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
        match (*self, *other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(&b),
            (Self::Real(_), Self::Integer(_)) => other.cmp(self).reverse(),
            (Self::Integer(a), Self::Real(b)) => {
                self.sortable_bits().cmp(&other.sortable_bits()).then(a.cmp(&(b as i128)))
            }
            (Self::Real(_), Self::Real(_)) => self.sortable_bits().cmp(&other.sortable_bits()),
        }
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
            "9007199254740992",
            "9007199254740993.0",
            "18446744073709551615",
            "1e30",
        ];
        for pair in rising.windows(2) {
            assert!(number(pair[0]) < number(pair[1]), "{pair:?}");
            assert!(number(pair[0]).sortable_bits() <= number(pair[1]).sortable_bits());
        }
        assert!(number("9007199254740993") > number("9.007199254740992e15"));
        for (a, b) in [("-0.0", "0"), ("-0e1", "0e1"), ("1e3", "1000"), ("9.50", "9.5"), ("+007", "7")] {
            assert_eq!(number(a), number(b));
        }
    }

    #[test]
    fn other_text_is_no_number() {
        for text in ["", ".", "-", "nan", "inf", "1e999", "30-45", "1,5", " 1", "0x10", "e"] {
            assert_eq!(Number::parse(text.as_bytes()), None, "{text}");
        }
    }
}
