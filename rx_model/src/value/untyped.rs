//! Text without a recorded type, and how it stands to other values.

use std::cmp::Ordering;

use bstr::{BString, ByteSlice};

use super::{Date, Number, Numeric, time};

/// A stored value or a parameter. It has no type of its own, and is read as whatever it is compared with.
#[derive(Clone, Copy, Debug)]
pub struct Untyped<'a>(pub &'a [u8]);

/// What a value is compared with.
#[derive(Clone, Debug)]
pub enum Comparand<Text = BString> {
    Text(Text),
    Number(Number),
    Bool(bool),
    /// In Unix seconds.
    Time(Number),
    /// A parameter, or another stored value.
    Untyped(Text),
}

impl<Text: AsRef<[u8]>> Comparand<Text> {
    pub fn owned(self) -> Comparand {
        match self {
            Self::Text(text) => Comparand::Text(text.as_ref().into()),
            Self::Untyped(text) => Comparand::Untyped(text.as_ref().into()),
            Self::Number(number) => Comparand::Number(number),
            Self::Bool(truth) => Comparand::Bool(truth),
            Self::Time(seconds) => Comparand::Time(seconds),
        }
    }

    /// What an unquoted word stands for.
    pub fn of_word(word: Text) -> Self {
        let read = Untyped(word.as_ref());
        read.number().map(Self::Number).or_else(|| read.boolean().map(Self::Bool)).unwrap_or(Self::Text(word))
    }

    /// What a parameter stands for as the end of a range. It has no quotes to say that it is text, so a leading zero or
    /// plus says it: 007, +3120555.
    pub fn of_bound(parameter: Text) -> Self {
        let is_code = matches!(parameter.as_ref(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        Untyped(parameter.as_ref()).number().filter(|_| !is_code).map_or(Self::Text(parameter), Self::Number)
    }
}

impl<'a> Untyped<'a> {
    /// The spellings of false, and those of true.
    pub const BOOLEANS: [[&'static str; 4]; 2] = [["false", "False", "FALSE", "0"], ["true", "True", "TRUE", "1"]];

    #[inline]
    pub fn number(self) -> Option<Number> {
        Number::parse(self.0)
    }

    /// The number with a type to calculate in. That is a BigDecimal where a Double would change its digits.
    pub fn numeric(self) -> Option<Numeric> {
        Numeric::canonical(self.0).or_else(|| {
            let (number, text) = (self.number()?, self.0.to_str().ok()?);
            let is_whole = !text.contains(['.', 'e', 'E']);
            let exact = if is_whole { Numeric::inferred(text) } else { Numeric::parse("bigdecimal", text) };
            Some(exact.unwrap_or(Numeric::Double(number.approximate())))
        })
    }

    pub fn boolean(self) -> Option<bool> {
        let is_among = |spellings: &[&str; 4]| spellings.iter().any(|spelling| spelling.as_bytes() == self.0);
        Self::BOOLEANS.iter().position(is_among).map(|truth| truth == 1)
    }

    /// The Unix seconds of ISO 8601 text.
    #[inline]
    pub fn iso_time(self) -> Option<Number> {
        Date::parse(self.0).map(|date| date.seconds())
    }

    /// The Unix seconds of ISO 8601 text, or of a number in any unit.
    pub fn time(self) -> Option<Number> {
        self.iso_time().or_else(|| self.number().map(time::number_seconds))
    }

    /// The sign and the digits before and after the point, less the zeros that do not count. None for a code, which is
    /// a number with a leading zero, a plus sign or an exponent.
    fn plain_decimal(self) -> Option<(bool, &'a [u8], &'a [u8])> {
        let unsigned = self.0.strip_prefix(b"-").unwrap_or(self.0);
        let (whole, fraction) = unsigned.split_once_str(".").unwrap_or((unsigned, b""));
        let are_digits = whole.iter().chain(fraction).all(u8::is_ascii_digit);
        if !are_digits || whole.len() + fraction.len() == 0 || matches!(whole, [b'0', _, ..]) {
            return None;
        }
        let (whole, fraction) = (whole.strip_prefix(b"0").unwrap_or(whole), fraction.trim_end_with(|c| c == '0'));
        Some((unsigned.len() < self.0.len() && whole.len() + fraction.len() > 0, whole, fraction))
    }

    pub fn is_plain_decimal(self) -> bool {
        self.plain_decimal().is_some()
    }

    pub fn equals(self, other: &Comparand<impl AsRef<[u8]>>) -> bool {
        match other {
            Comparand::Text(text) => self.0 == text.as_ref(),
            Comparand::Untyped(text) => {
                self.0 == text.as_ref()
                    || self.plain_decimal().is_some_and(|own| Untyped(text.as_ref()).plain_decimal() == Some(own))
            }
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }

    /// None if it does not read as what the other is.
    pub fn compare(self, other: &Comparand<impl AsRef<[u8]>>) -> Option<Ordering> {
        Some(match other {
            Comparand::Number(number) => self.number()?.cmp(number),
            Comparand::Bool(truth) => self.boolean()?.cmp(truth),
            Comparand::Time(seconds) => self.time()?.cmp(seconds),
            Comparand::Text(text) => {
                let as_times = Untyped(text.as_ref()).iso_time().and_then(|seconds| Some(self.time()?.cmp(&seconds)));
                as_times.unwrap_or_else(|| self.0.cmp(text.as_ref()))
            }
            Comparand::Untyped(text) => {
                let other = Untyped(text.as_ref());
                match self.number().zip(other.number()).or_else(|| self.time().zip(other.time())) {
                    Some((own, other)) => own.cmp(&other),
                    None => self.0.cmp(other.0),
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_untyped_texts_are_equal_only_as_the_same_text_or_the_same_plain_decimal() {
        let long = "1234567890".repeat(5);
        let groups: [&[&str]; _] = [
            &["1234", "1234.0", "1234.000"],
            &["01234"],
            &["+1234"],
            &["1.234e3"],
            &["0", "-0", "0.00"],
            &["0e12345"],
            &["0.5", ".50"],
            &["-0.5"],
            &[&long],
            &[&long.replace("7890", "7891")],
            &["."],
            &[""],
        ];
        let texts = || groups.iter().enumerate().flat_map(|(group, texts)| texts.iter().map(move |text| (group, text)));
        for ((group, a), (other, b)) in texts().flat_map(|a| texts().map(move |b| (a, b))) {
            assert_eq!(Untyped(a.as_bytes()).equals(&Comparand::Untyped(b)), group == other, "{a} and {b}");
        }
    }
}
