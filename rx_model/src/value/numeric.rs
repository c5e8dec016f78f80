//! Numbers that have a type, as Gremlin knows them.

use std::fmt;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive};

use super::Number;
use super::number::DOUBLE_DIGITS;

#[derive(Clone, Debug, PartialEq)]
pub enum Numeric {
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    BigInt(Box<BigInt>),
    Float(f32),
    Double(f64),
    Decimal(Box<BigDecimal>),
}

impl Numeric {
    /// The most digits, and the largest exponent, of a number of arbitrary precision.
    pub const MAX_DIGITS: usize = 4096;

    /// The narrowest of Int and Long.
    pub fn integer(value: i64) -> Self {
        i32::try_from(value).map_or(Self::Long(value), Self::Int)
    }

    /// The Int, Long or Double that is written exactly so. Such a value is stored without a recorded type.
    pub fn canonical(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if !matches!(unsigned, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]) || text.len() > 400 {
            return None;
        }
        let text = str::from_utf8(text).ok()?;
        if let Ok(integer) = text.parse() {
            return (text != "-0").then(|| Self::integer(integer));
        }
        let real: f64 = text.parse().ok().filter(|real: &f64| real.is_finite())?;
        let is_shortest = if text.len() <= DOUBLE_DIGITS && !text.contains(['e', 'E']) {
            text.ends_with(".0") || !text.ends_with(['0', '.'])
        } else {
            format!("{real:?}") == text || (text.contains('.') && real.to_string() == text)
        };
        is_shortest.then_some(Self::Double(real))
    }

    /// A number written without a type, as in JSON.
    pub fn inferred(text: &str) -> Option<Self> {
        if text.contains(['.', 'e', 'E']) {
            return text.parse().ok().filter(|real: &f64| real.is_finite()).map(Self::Double);
        }
        text.parse().ok().map(Self::integer).or_else(|| Self::parse("bigint", text))
    }

    /// The value of an integer type that fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self {
            Self::Byte(value) => Some((*value).into()),
            Self::Short(value) => Some((*value).into()),
            Self::Int(value) => Some((*value).into()),
            Self::Long(value) => Some(*value),
            Self::BigInt(value) => value.to_i64(),
            _ => None,
        }
    }

    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Float(value) => (*value).into(),
            Self::Double(value) => *value,
            Self::BigInt(value) => value.to_f64().unwrap_or(f64::NAN),
            Self::Decimal(value) => value.to_f64().unwrap_or(f64::NAN),
            integer => integer.to_i64().unwrap_or_default() as f64,
        }
    }

    /// None for NaN and the infinities.
    pub fn to_decimal(&self) -> Option<BigDecimal> {
        match self {
            Self::Decimal(value) => Some((**value).clone()),
            Self::BigInt(value) => Some((**value).clone().into()),
            other => other.to_string().parse().ok(),
        }
    }

    /// The value that its digits spell, so 0.1f is one tenth. None for NaN.
    pub fn value(&self) -> Option<Number> {
        let spelled = match self {
            Self::Double(_) => None,
            _ => self
                .to_i64()
                .map(|integer| Number::Integer(integer.into()))
                .or_else(|| Number::parse(self.to_string().as_bytes())),
        };
        spelled.or_else(|| Some(self.to_f64()).filter(|real| !real.is_nan()).map(Number::Real))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Byte(_) => "byte",
            Self::Short(_) => "short",
            Self::Int(_) => "int",
            Self::Long(_) => "long",
            Self::BigInt(_) => "bigint",
            Self::Float(_) => "float",
            Self::Double(_) => "double",
            Self::Decimal(_) => "bigdecimal",
        }
    }

    pub fn parse(type_name: &str, text: &str) -> Option<Self> {
        if text.len() > Self::MAX_DIGITS {
            return None;
        }
        Some(match type_name {
            "byte" => Self::Byte(text.parse().ok()?),
            "short" => Self::Short(text.parse().ok()?),
            "int" => Self::Int(text.parse().ok()?),
            "long" => Self::Long(text.parse().ok()?),
            "bigint" => Self::BigInt(Box::new(text.parse().ok()?)),
            "float" => Self::Float(text.parse().ok()?),
            "double" => Self::Double(text.parse().ok()?),
            "bigdecimal" => Self::decimal(text.parse().ok()?)?,
            _ => return None,
        })
    }

    /// None if the number is beyond [`Self::MAX_DIGITS`].
    pub fn decimal(value: BigDecimal) -> Option<Self> {
        let size = value.digits().saturating_add(value.fractional_digit_count().unsigned_abs());
        (size < Self::MAX_DIGITS as u64).then(|| Self::Decimal(Box::new(value)))
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let infinity = |negative| if negative { "-Infinity" } else { "Infinity" };
        match self {
            Self::Byte(value) => value.fmt(f),
            Self::Short(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::BigInt(value) => value.fmt(f),
            Self::Float(value) if value.is_infinite() => f.write_str(infinity(*value < 0.0)),
            Self::Double(value) if value.is_infinite() => f.write_str(infinity(*value < 0.0)),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Decimal(value) => value.fmt(f),
        }
    }
}
