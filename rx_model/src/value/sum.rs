//! Exact sums of stored numbers.

use bigdecimal::{BigDecimal, ToPrimitive, Zero};

use super::digits::Digits;
use super::number::DOUBLE_DIGITS;
use super::{Numeric, Untyped};

/// A sum in which 0.1 and 0.2 make 0.3.
#[derive(Default)]
pub struct Sum {
    /// The sum is these two together. The large one takes what the small one has no room for.
    small: Digits,
    large: BigDecimal,
    /// Whether a term was written with a point or an exponent.
    has_fraction: bool,
    /// Whether one of those was not written as a Double is, like 9.50.
    has_decimal: bool,
    /// Whether a Double used all its digits, and so is itself the result of rounding.
    is_rounded: bool,
}

impl Sum {
    /// Adds the term so many times, and says whether it is a number.
    pub fn add(&mut self, term: Untyped, times: i64) -> bool {
        let Some(number) = term.numeric() else { return false };
        let (digits, is_exact) = Digits::read(term.0);
        self.has_fraction |= matches!(number, Numeric::Double(_) | Numeric::Decimal(_));
        self.has_decimal |= matches!(number, Numeric::Decimal(_));
        self.is_rounded |= matches!(number, Numeric::Double(_)) && digits.count() as usize > DOUBLE_DIGITS;
        let product = digits.whole.checked_mul(times.into()).filter(|_| is_exact && digits.exponent.abs_diff(0) < 38);
        match product.and_then(|whole| self.small.checked_add(Digits { whole, ..digits })) {
            Some(sum) => self.small = sum,
            None => self.large += number.to_decimal().unwrap_or_default() * times,
        }
        true
    }

    /// An integer for integers, a Double for Doubles if that loses nothing, and else a BigDecimal with as many places as
    /// the terms have. None if it has too many digits.
    pub fn total(&self) -> Option<Numeric> {
        if let Some(integer) =
            i64::try_from(self.small.whole).ok().filter(|_| !self.has_fraction && self.large.is_zero())
        {
            return Some(Numeric::integer(integer));
        }
        let exact = self.small.decimal() + &self.large;
        if !self.has_fraction {
            return exact.to_i64().map(Numeric::integer).or_else(|| Numeric::parse("bigint", &exact.to_plain_string()));
        }
        let nearest = Numeric::Double(exact.to_scientific_notation().parse().ok()?);
        let is_double = !self.has_decimal && (self.is_rounded || nearest.to_decimal().as_ref() == Some(&exact));
        if is_double { Some(nearest) } else { Numeric::decimal(exact) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_exact_and_keeps_the_type_of_its_terms() {
        for (terms, total, type_name) in [
            ("9.50 18.00 4", "31.50", "bigdecimal"),
            ("0.1 0.2", "0.3", "double"),
            ("0.25 0.25", "0.5", "double"),
            ("007 +3", "10", "int"),
            ("9223372036854775807 1", "9223372036854775808", "bigint"),
            ("1e40 0.50 -1e40", "0.50", "bigdecimal"),
            ("99999999999999.9 0.001", "99999999999999.901", "bigdecimal"),
            ("0.30000000000000004 100", "100.3", "double"),
            ("1e-999999999999 1.5", "1.5", "double"),
        ] {
            let mut sum = Sum::default();
            assert!(terms.split(' ').all(|term| sum.add(Untyped(term.as_bytes()), 1)));
            let sum = sum.total().unwrap();
            assert_eq!((&sum.to_string()[..], sum.type_name()), (total, type_name), "{terms}");
        }
        assert!(!Sum::default().add(Untyped(b"n/a"), 1));
    }
}
