//! Conversions between types, and arithmetic on dates.

use std::rc::Rc;

use bstr::ByteSlice;
use jiff::SignedDuration;
use rx_base::Error;
use rx_model::value::{Date, Numeric};

use super::Table;
use crate::plan::arguments::token;
use crate::plan::literal;
use crate::plan::site::Site;
use crate::run::arithmetic::{convert, is_integer};
use crate::run::pipeline::{Built, map, map_value};
use crate::run::value::Value;

pub const STEPS: Table = &[
    ("asBool", as_bool),
    ("asNumber", as_number),
    ("asDate", as_date),
    ("dateAdd", date_add),
    ("dateDiff", date_difference),
];

fn as_bool(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    map_value(|_, value| {
        let truth = match value {
            Value::Bool(truth) => Some(*truth),
            _ => value
                .real()
                .map(|real| real.abs() > 0.0)
                .or_else(|| value.as_text()?.trim().to_str().ok()?.to_ascii_lowercase().parse().ok()),
        };
        truth.map(Value::Bool).ok_or_else(|| value.unreadable("asBool", "a Boolean"))
    })
}

fn as_number(site: &mut Site) -> Built {
    let wanted = match site.arguments() {
        [] => None,
        [name] => Some(site.type_name(name)?),
        _ => return Err(site.misused()),
    };
    map_value(move |_, value| {
        let number = match value {
            Value::Null => return Ok(Value::Null),
            Value::Number(number) => Some(number.clone()),
            Value::Date(date) => Some(Numeric::Long(date.milliseconds())),
            // Unlike in a literal, a leading zero does not make it octal.
            _ => value.as_text().and_then(|text| {
                Numeric::inferred(text.trim().to_str().ok()?).or_else(|| literal::number(text.trim()))
            }),
        };
        let number = number.ok_or_else(|| value.unreadable("asNumber", "a number"))?;
        wanted.map_or(Ok(number.clone()), |name| convert(&number, name)).map(Value::Number)
    })
}

fn as_date(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    map_value(|_, value| {
        let date = match value {
            Value::Number(number) if is_integer(number) => number.to_i64().and_then(Date::from_milliseconds),
            Value::Text(text) | Value::Id(text) => Date::parse(text),
            _ => value.date(),
        };
        date.map(|date| Value::Date(Rc::new(date)))
            .ok_or_else(|| value.unreadable("asDate", "an ISO 8601 date or whole milliseconds"))
    })
}

fn date_add(site: &mut Site) -> Built {
    let [unit, count] = site.exactly()?;
    let seconds = token(unit, "DT", &[("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400)])
        .ok_or_else(|| site.misused())?;
    let duration = SignedDuration::from_secs(site.integer(count)?.saturating_mul(seconds));
    map_value(move |_, value| {
        let date = value.date().ok_or_else(|| value.unfit("dateAdd", "a date"))?;
        let later =
            date.later(duration).ok_or_else(|| Error::invalid("dateAdd() gives a date that is out of range"))?;
        Ok(Value::Date(Rc::new(later)))
    })
}

/// In milliseconds. Null stands for the start of 1970.
fn date_difference(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let other = site.source(argument)?;
    let milliseconds =
        |value: &Value| value.date().map(Date::milliseconds).ok_or_else(|| value.unfit("dateDiff", "a date"));
    map(move |run, traverser| {
        let (own, other) = (milliseconds(&traverser.value)?, other.get(run, traverser, "dateDiff")?);
        Ok(Some(Value::long(own - if let Value::Null = other { 0 } else { milliseconds(&other)? })))
    })
}
