//! What a property of a result holds.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rx_host::Reply;

use crate::arguments::parsed_number;

#[derive(Clone, Debug, Default)]
pub enum Value {
    /// The result does not show the property at all.
    #[default]
    Missing,
    Null,
    Number(f64),
    Text(Arc<[u8]>),
    List(Arc<[Value]>),
}

/// A whole number in full, and any other with twelve digits, as C's `%.12g` has it.
pub fn digits(number: f64) -> String {
    const DIGITS: i32 = 12;
    if number == (number as i64) as f64 {
        return (number as i64).to_string();
    } else if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let scientific = format!("{:.*e}", DIGITS as usize - 1, number);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse().unwrap_or(0) {
        -4..DIGITS => scientific.parse().unwrap_or(number).to_string(),
        exponent => format!("{}e{exponent:+03}", mantissa.trim_end_matches('0').trim_end_matches('.')),
    }
}

impl Value {
    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self::Text(text.as_ref().into())
    }

    pub fn truth(truth: bool) -> Self {
        Self::Number(truth.into())
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }

    #[inline]
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => parsed_number(text),
            _ => None,
        }
    }

    /// That of a text or a number.
    pub fn bytes(&self) -> Option<Arc<[u8]>> {
        match self {
            Self::Number(number) => Some(digits(*number).as_bytes().into()),
            Self::Text(text) => Some(text.clone()),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Null => false,
            Self::Number(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
        }
    }

    /// The elements of a list, or else the value itself.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// For sorting: absent values, numbers, texts and lists, in that order.
    pub fn order(&self, other: &Self) -> Ordering {
        let rank = |value: &Self| match value {
            Self::Missing | Self::Null => 0,
            Self::Number(_) => 1,
            Self::Text(_) => 2,
            Self::List(_) => 3,
        };
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => {
                let first = a.iter().zip(b.iter()).map(|(a, b)| a.order(b)).find(|order| order.is_ne());
                first.unwrap_or(a.len().cmp(&b.len()))
            }
            _ => rank(self).cmp(&rank(other)),
        }
    }

    /// For formulas, where text is read as a number against one.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            _ if self.is_absent() != other.is_absent() => None,
            (Self::Number(_), _) | (_, Self::Number(_)) => match self.number().zip(other.number()) {
                Some((a, b)) => a.partial_cmp(&b),
                None => Some(self.bytes()?.cmp(&other.bytes()?)),
            },
            _ => Some(self.order(other)),
        }
    }

    /// About the memory that it takes in a reply.
    pub fn size(&self) -> usize {
        48 + match self {
            Self::Text(text) => text.len(),
            Self::List(items) => items.iter().map(Self::size).sum(),
            _ => 0,
        }
    }

    pub fn reply(&self) -> Reply {
        match self {
            Self::Missing | Self::Null => Reply::Null,
            Self::Number(number) => Reply::Bytes(digits(*number).into()),
            Self::Text(text) => Reply::bytes(text),
            Self::List(items) => Reply::Array(items.iter().map(Self::reply).collect()),
        }
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        if let (Self::Text(a), Self::Text(b)) = (self, other) {
            Arc::ptr_eq(a, b) || a == b
        } else {
            self.order(other).is_eq()
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Missing | Self::Null => {}
            Self::Number(number) => (number + 0.0).to_bits().hash(state),
            Self::Text(text) => state.write(text),
            Self::List(items) => items.hash(state),
        }
    }
}
