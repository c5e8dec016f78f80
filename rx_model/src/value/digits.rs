//! Decimal digits without rounding, for what a double cannot tell apart or add up.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};

/// The number `whole` times ten to the power of `exponent`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Digits {
    pub whole: i128,
    pub exponent: i32,
}

fn power_of_ten(exponent: i32) -> Option<i128> {
    const POWERS: [i128; 39] = {
        let (mut powers, mut at) = ([1; 39], 1);
        while at < powers.len() {
            powers[at] = 10 * powers[at - 1];
            at += 1;
        }
        powers
    };
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

impl Digits {
    /// Reads text that is known to be a number. It also says whether that had no more than the 38 digits that are kept.
    pub fn read(text: &[u8]) -> (Self, bool) {
        const FULL: i128 = 10i128.pow(37);
        let (mantissa, power) = text.split_at(text.iter().position(|byte| byte | 32 == b'e').unwrap_or(text.len()));
        let (mut digits, mut in_fraction, mut is_exact) = (Self::default(), false, true);
        for &byte in mantissa {
            match byte {
                b'.' => in_fraction = true,
                b'+' | b'-' => {}
                _ if digits.whole < FULL => {
                    digits.whole = 10 * digits.whole + i128::from(byte - b'0');
                    digits.exponent = digits.exponent.saturating_sub(in_fraction.into());
                }
                _ => (digits.exponent, is_exact) = (digits.exponent + i32::from(!in_fraction), false),
            }
        }
        if let Some(power) = power.get(1..).and_then(|power| str::from_utf8(power).ok()?.parse::<f64>().ok()) {
            digits.exponent = digits.exponent.saturating_add(power as i32);
        }
        digits.whole *= if text.starts_with(b"-") { -1 } else { 1 };
        (digits, is_exact)
    }

    /// Without the zeros at its end.
    pub fn trimmed(mut self) -> Self {
        while self.whole != 0 && self.whole % 10 == 0 {
            self = Self { whole: self.whole / 10, exponent: self.exponent.saturating_add(1) };
        }
        self
    }

    /// The number of digits in `whole`.
    pub fn count(self) -> u32 {
        self.whole.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1)
    }

    /// What `whole` would be under an exponent that is no higher.
    #[inline]
    fn whole_at(self, exponent: i32) -> Option<i128> {
        if self.whole == 0 || self.exponent == exponent {
            return Some(self.whole);
        }
        self.whole.checked_mul(power_of_ten(self.exponent.checked_sub(exponent)?)?)
    }

    /// The highest integer that is not above it, if that fits.
    pub fn floor(self) -> Option<i128> {
        if self.exponent >= 0 {
            return self.whole_at(0);
        }
        Some(self.whole.div_euclid(power_of_ten(self.exponent.saturating_neg()).unwrap_or(i128::MAX)))
    }

    pub fn decimal(self) -> BigDecimal {
        BigDecimal::new(self.whole.into(), -i64::from(self.exponent))
    }

    #[inline]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        Some(Self { whole: self.whole_at(exponent)?.checked_add(other.whole_at(exponent)?)?, exponent })
    }

    pub fn compare(self, other: Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match (self.whole_at(exponent), other.whole_at(exponent)) {
            (Some(a), Some(b)) => a.cmp(&b),
            // The one that does not fit is the further from zero.
            (None, _) => self.whole.cmp(&0),
            (_, None) => 0.cmp(&other.whole),
        }
    }
}
