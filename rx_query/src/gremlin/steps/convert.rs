//! Conversions between types, and arithmetic on dates.

use std::rc::Rc;

use bstr::ByteSlice;
use jiff::SignedDuration;
use rx_model::stored::Numeric;
use rx_model::time::Date;
use rx_model::{Error, shown};

use super::Table;
use crate::gremlin::arguments::token;
use crate::gremlin::arithmetic::{convert, is_integer, to_f64, to_i64};
use crate::gremlin::pipeline::{Built, map, map_value};
use crate::gremlin::site::Site;
use crate::gremlin::value::Value;

pub const STEPS: Table = &[
    ("asBool", as_bool),
    ("asNumber", as_number),
    ("asDate", as_date),
    ("dateAdd", date_add),
    ("dateDiff", date_difference),
];

fn unreadable(value: &Value, step: &str, wanted: &str) -> Error {
    value.as_text().map_or_else(
        || value.unfit(step, wanted),
        |text| Error::invalid(format!("{step}() cannot read {} as {wanted}", shown(text))),
    )
}

fn as_bool(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    map_value(|_, value| {
        let truth = match value {
            Value::Bool(truth) => Some(*truth),
            Value::Number(number) => Some(to_f64(number).abs() > 0.0),
            Value::Text(text) => text.trim().to_str().ok().and_then(|text| text.to_ascii_lowercase().parse().ok()),
            _ => None,
        };
        truth.map(Value::Bool).ok_or_else(|| unreadable(value, "asBool", "a Boolean"))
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
            Value::Date(date) => Some(Numeric::Long(date.instant.as_millisecond())),
            Value::Text(text) => {
                crate::gremlin::arguments::number(text.trim()).or_else(|| Numeric::inferred(text.trim().to_str().ok()?))
            }
            _ => None,
        };
        let number = number.ok_or_else(|| unreadable(value, "asNumber", "a number"))?;
        wanted.map_or(Ok(number.clone()), |name| convert(&number, name)).map(Value::Number)
    })
}

fn as_date(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    map_value(|_, value| {
        let date = match value {
            Value::Date(date) => Some(**date),
            Value::Number(number) if is_integer(number) => to_i64(number).and_then(Date::from_milliseconds),
            Value::Text(text) => Date::parse(text),
            _ => None,
        };
        date.map(|date| Value::Date(Rc::new(date)))
            .ok_or_else(|| unreadable(value, "asDate", "an ISO 8601 date or whole milliseconds"))
    })
}

fn date_add(site: &mut Site) -> Built {
    let [unit, count] = site.exactly()?;
    let seconds = token(unit, "DT", &[("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400)])
        .ok_or_else(|| site.misused())?;
    let duration = SignedDuration::from_secs(site.integer(count)?.saturating_mul(seconds));
    map_value(move |_, value| {
        let Value::Date(date) = value else { return Err(value.unfit("dateAdd", "a date")) };
        let instant = date
            .instant
            .checked_add(duration)
            .map_err(|_| Error::invalid("dateAdd() gives a date that is out of range"))?;
        Ok(Value::Date(Rc::new(Date { instant, ..**date })))
    })
}

/// In milliseconds. Null stands for the start of 1970.
fn date_difference(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let other = site.source(argument)?;
    map(move |run, traverser| match (&traverser.value, other.get(run, traverser, "dateDiff")?) {
        (Value::Date(date), Value::Date(other)) => {
            Ok(Some(Value::long(date.instant.as_millisecond() - other.instant.as_millisecond())))
        }
        (Value::Date(date), Value::Null) => Ok(Some(Value::long(date.instant.as_millisecond()))),
        (Value::Date(_), other) => Err(other.unfit("dateDiff", "a date")),
        (value, _) => Err(value.unfit("dateDiff", "a date")),
    })
}
