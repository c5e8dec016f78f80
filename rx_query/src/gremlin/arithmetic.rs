//! Arithmetic on typed numbers, and Gremlin's operators. A result has the wider of its operands' types.

use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive, Zero};
use rx_model::number::Number;
use rx_model::stored::Numeric;
use rx_model::{Error, Meter, Result};

use super::value::Value;

/// Whether the type has fractions, and its width in bits.
fn class(number: &Numeric) -> (bool, u32) {
    match number {
        Numeric::Byte(_) => (false, 8),
        Numeric::Short(_) => (false, 16),
        Numeric::Int(_) => (false, 32),
        Numeric::Long(_) => (false, 64),
        Numeric::BigInt(_) => (false, 128),
        Numeric::Float(_) => (true, 32),
        Numeric::Double(_) => (true, 64),
        Numeric::Decimal(_) => (true, 128),
    }
}

pub fn is_integer(number: &Numeric) -> bool {
    !class(number).0
}

/// The value of an integer type that fits.
pub fn to_i64(number: &Numeric) -> Option<i64> {
    match number {
        Numeric::Byte(value) => Some((*value).into()),
        Numeric::Short(value) => Some((*value).into()),
        Numeric::Int(value) => Some((*value).into()),
        Numeric::Long(value) => Some(*value),
        Numeric::BigInt(value) => value.to_i64(),
        _ => None,
    }
}

pub fn to_f64(number: &Numeric) -> f64 {
    match number {
        Numeric::Float(value) => (*value).into(),
        Numeric::Double(value) => *value,
        Numeric::BigInt(value) => value.to_f64().unwrap_or(f64::NAN),
        Numeric::Decimal(value) => value.to_f64().unwrap_or(f64::NAN),
        integer => to_i64(integer).unwrap_or_default() as f64,
    }
}

/// None for NaN and the infinities.
fn to_decimal(number: &Numeric) -> Option<BigDecimal> {
    match number {
        Numeric::Decimal(value) => Some((**value).clone()),
        Numeric::BigInt(value) => Some((**value).clone().into()),
        other => other.to_string().parse().ok(),
    }
}

/// None if either is NaN.
pub fn compare(a: &Numeric, b: &Numeric) -> Option<Ordering> {
    if class(a).1 == 128 || class(b).1 == 128 {
        return match (to_decimal(a), to_decimal(b)) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            (None, _) => to_f64(a).partial_cmp(&0.0),
            (_, None) => 0.0.partial_cmp(&to_f64(b)),
        };
    }
    let exact = |number| match (to_i64(number), to_f64(number)) {
        (Some(integer), _) => Some(Number::Integer(integer.into())),
        (None, real) => (!real.is_nan()).then_some(Number::Real(real)),
    };
    Some(exact(a)?.cmp(&exact(b)?))
}

fn overflow() -> Error {
    Error::invalid("arithmetic overflow")
}

/// The narrowest integer type of at least `bits` that holds `value`.
fn narrowest(value: i64, bits: u32) -> Numeric {
    let byte = i8::try_from(value).ok().filter(|_| bits <= 8).map(Numeric::Byte);
    let short = || i16::try_from(value).ok().filter(|_| bits <= 16).map(Numeric::Short);
    byte.or_else(short).unwrap_or(if bits <= 32 { Numeric::integer(value) } else { Numeric::Long(value) })
}

/// `asNumber`: a fraction is cut off, and a value that does not fit is an error.
pub fn convert(number: &Numeric, type_name: &str) -> Result<Numeric> {
    let converted = match type_name {
        "double" => Some(Numeric::Double(to_f64(number))),
        "float" => Some(to_f64(number))
            .filter(|real| !real.is_finite() || (*real as f32).is_finite())
            .map(|real| Numeric::Float(real as f32)),
        "bigdecimal" => to_decimal(number).and_then(Numeric::decimal),
        _ => to_decimal(number).and_then(|decimal| {
            Numeric::parse(type_name, &decimal.with_scale(0).into_bigint_and_exponent().0.to_string())
        }),
    };
    converted.ok_or_else(|| Error::invalid(format!("{number} does not fit the type {type_name}")))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Sum,
    Minus,
    Mult,
    Div,
    Min,
    Max,
    Assign,
    And,
    Or,
    AddAll,
    SumLong,
}

impl Operator {
    pub const NAMES: &[(&str, Self)] = &[
        ("sum", Self::Sum),
        ("minus", Self::Minus),
        ("mult", Self::Mult),
        ("div", Self::Div),
        ("min", Self::Min),
        ("max", Self::Max),
        ("assign", Self::Assign),
        ("and", Self::And),
        ("or", Self::Or),
        ("addAll", Self::AddAll),
        ("sumLong", Self::SumLong),
    ];

    pub fn apply(self, a: Value, b: Value, meter: &Meter) -> Result<Value> {
        let wanted = if self == Self::Min { Ordering::Less } else { Ordering::Greater };
        Ok(match (self, a, b) {
            (Self::Assign, _, b) => b,
            (Self::Sum | Self::Minus | Self::Mult | Self::Div, Value::Null, _) => Value::Null,
            (_, Value::Null, other) | (_, other, Value::Null) => other,
            (Self::And, Value::Bool(a), Value::Bool(b)) => Value::Bool(a && b),
            (Self::Or, Value::Bool(a), Value::Bool(b)) => Value::Bool(a || b),
            (Self::AddAll, Value::Map(a), Value::Map(b)) => {
                Value::map(a.iter().chain(b.iter()).map(|(key, value)| (key.clone(), value.clone())).collect(), meter)?
            }
            (Self::AddAll, Value::Set(a), b) => {
                Value::set(a.iter().cloned().chain(b.unfolded(meter)?).collect(), meter)?
            }
            (Self::AddAll, Value::List(a), b) => {
                Value::list(a.iter().cloned().chain(b.unfolded(meter)?).collect(), meter)?
            }
            (Self::Min | Self::Max, Value::Text(a), Value::Text(b)) => {
                Value::Text(if b.cmp(&a) == wanted { b } else { a })
            }
            (Self::Min | Self::Max, Value::Bool(a), Value::Bool(b)) => {
                Value::Bool(if b.cmp(&a) == wanted { b } else { a })
            }
            (Self::Min | Self::Max, Value::Uuid(a), Value::Uuid(b)) => {
                Value::Uuid(if b.cmp(&a) == wanted { b } else { a })
            }
            (Self::Min | Self::Max, Value::Date(a), Value::Date(b)) => {
                Value::Date(if b.instant.cmp(&a.instant) == wanted { b } else { a })
            }
            (Self::Min | Self::Max, Value::Number(a), Value::Number(b)) => {
                let takes_b = compare(&b, &a).map_or(to_f64(&a).is_nan(), |order| order == wanted);
                let (kept, other) = if takes_b { (b, a) } else { (a, b) };
                let zero = convert(&Numeric::Byte(0), other.type_name())?;
                Value::Number(Self::Sum.numbers(&kept, &zero)?)
            }
            (Self::Sum | Self::Minus | Self::Mult | Self::Div | Self::SumLong, Value::Number(a), Value::Number(b)) => {
                Value::Number(self.numbers(&a, &b)?)
            }
            (_, a, b) => {
                let name = Self::NAMES[self as usize].0;
                return Err(Error::invalid(format!(
                    "{name} cannot combine values of the types {} and {}",
                    a.type_name(),
                    b.type_name()
                )));
            }
        })
    }

    /// Only for the four basic operations.
    pub fn numbers(self, a: &Numeric, b: &Numeric) -> Result<Numeric> {
        macro_rules! calculate {
            ($a:expr, $b:expr) => {
                match self {
                    Self::Minus => $a - $b,
                    Self::Mult => $a * $b,
                    Self::Div => $a / $b,
                    _ => $a + $b,
                }
            };
        }
        let (has_fraction, bits) = (class(a).0 || class(b).0, class(a).1.max(class(b).1));
        let decimals = (bits == 128).then(|| to_decimal(a).zip(to_decimal(b))).flatten();
        if self == Self::Div && (!has_fraction || decimals.is_some()) && to_decimal(b).is_some_and(|b| b.is_zero()) {
            return Err(Error::invalid("division by zero"));
        }
        match (has_fraction, decimals, to_i64(a).zip(to_i64(b))) {
            (true, Some((a, b)), _) => Numeric::decimal(calculate!(a, b)).ok_or_else(overflow),
            (false, Some((a, b)), _) => {
                let [a, b]: [BigInt; 2] = [a, b].map(|decimal| decimal.with_scale(0).into_bigint_and_exponent().0);
                Some(calculate!(a, b))
                    .filter(|big| big.bits() < 3 * Numeric::MAX_DIGITS as u64)
                    .map(|big| Numeric::BigInt(big.into()))
                    .ok_or_else(overflow)
            }
            (false, _, Some((a, b))) => {
                Ok(narrowest(calculate!(i128::from(a), i128::from(b)).try_into().map_err(|_| overflow())?, bits))
            }
            _ => {
                let real = calculate!(to_f64(a), to_f64(b));
                let is_float = bits <= 32 && (!real.is_finite() || (real as f32).is_finite());
                Ok(if is_float { Numeric::Float(real as f32) } else { Numeric::Double(real) })
            }
        }
    }
}
