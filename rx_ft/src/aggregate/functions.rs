//! The functions of formulas. Each gives none, and so null, for arguments that it cannot take.

use std::ops::RangeInclusive;

use bstr::ByteSlice;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use rx_base::Result;
use rx_model::place::Point;
use rx_model::text::fold_case;

use crate::arguments::parsed_number;
use crate::replies::{lacking, named, refusal};
use crate::value::Value;

/// Each use of a parameter copies it.
pub const LONGEST_PARAMETER: usize = 1024;
/// A field of a time's format may be hundreds of times as long as its name.
const LONGEST_TIME_FORMAT: usize = 256;

type Function = fn(&[Value]) -> Option<Value>;

pub fn find(name: &[u8], arguments: usize) -> Result<Function> {
    let (counts, function): (RangeInclusive<usize>, Function) = match name {
        b"exists" => (1..=1, |given| Some(Value::truth(!given[0].is_absent()))),
        b"case" => (3..=3, |given| Some(given[if given[0].is_true() { 1 } else { 2 }].clone())),
        b"to_number" => (1..=1, |given| reckoned(given, |number| number)),
        b"to_str" => (1..=1, |given| given[0].bytes().map(Value::Text)),
        b"abs" => (1..=1, |given| reckoned(given, f64::abs)),
        b"ceil" => (1..=1, |given| reckoned(given, f64::ceil)),
        b"floor" => (1..=1, |given| reckoned(given, f64::floor)),
        b"sqrt" => (1..=1, |given| reckoned(given, f64::sqrt)),
        b"exp" => (1..=1, |given| reckoned(given, f64::exp)),
        b"log" => (1..=1, |given| reckoned(given, f64::ln)),
        b"log2" => (1..=1, |given| reckoned(given, f64::log2)),
        b"upper" => (1..=1, |given| Some(Value::text(text(&given[0])?.to_uppercase()))),
        b"lower" => (1..=1, |given| Some(Value::text(fold_case(text(&given[0])?)))),
        b"strlen" => (1..=1, |given| Some(Value::Number(text(&given[0])?.len() as f64))),
        b"startswith" => (2..=2, |given| Some(Value::truth(text(&given[0])?.starts_with(text(&given[1])?)))),
        b"contains" => {
            (2..=2, |given| Some(Value::Number(text(&given[0])?.find_iter(text(&given[1])?).count() as f64)))
        }
        b"substr" => (3..=3, part),
        b"format" => (1..=usize::MAX, formatted),
        b"split" => (1..=3, split),
        b"timefmt" => (1..=2, |given| {
            let format = given.get(1).map_or(Some(&b"%FT%TZ"[..]), time_format)?;
            strtime::format(format, TimeZone::UTC.to_timestamp(time(given)?).ok()?).ok().map(Value::text)
        }),
        b"parsetime" => (2..=2, |given| {
            let parsed = strtime::parse(time_format(&given[1])?, text(&given[0])?).ok()?;
            parsed
                .to_timestamp()
                .ok()
                .map(|time| Value::Number(time.as_second() as f64))
                .or_else(|| seconds(parsed.to_datetime().ok()?))
        }),
        b"minute" => (1..=1, |given| reckoned(given, |seconds| seconds.div_euclid(60.0) * 60.0)),
        b"hour" => (1..=1, |given| reckoned(given, |seconds| seconds.div_euclid(3600.0) * 3600.0)),
        b"day" => (1..=1, |given| seconds(time(given)?.start_of_day())),
        b"month" => (1..=1, |given| seconds(time(given)?.first_of_month().start_of_day())),
        b"year" => (1..=1, |given| Some(Value::Number(time(given)?.year().into()))),
        b"monthofyear" => (1..=1, |given| Some(Value::Number((time(given)?.month() - 1).into()))),
        b"dayofyear" => (1..=1, |given| Some(Value::Number((time(given)?.day_of_year() - 1).into()))),
        b"dayofmonth" => (1..=1, |given| Some(Value::Number(time(given)?.day().into()))),
        b"dayofweek" => (1..=1, |given| Some(Value::Number(time(given)?.weekday().to_sunday_zero_offset().into()))),
        b"geodistance" => (2..=4, distance),
        b"matched_terms" => return Err(lacking("matched_terms()")),
        _ => return Err(refusal(format!("Unknown function name '{}'", named(name)))),
    };
    counts
        .contains(&arguments)
        .then_some(function)
        .ok_or_else(|| refusal(format!("Invalid arguments for function '{}'", named(name))))
}

fn reckoned(given: &[Value], reckon: fn(f64) -> f64) -> Option<Value> {
    given[0].number().map(reckon).map(Value::Number)
}

fn text(value: &Value) -> Option<&[u8]> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

fn time_format(value: &Value) -> Option<&[u8]> {
    text(value).filter(|format| format.len() <= LONGEST_TIME_FORMAT)
}

/// From Unix seconds, in UTC.
fn time(given: &[Value]) -> Option<DateTime> {
    Some(TimeZone::UTC.to_datetime(Timestamp::from_second(given[0].number()?.floor() as i64).ok()?))
}

fn seconds(time: DateTime) -> Option<Value> {
    Some(Value::Number(TimeZone::UTC.to_timestamp(time).ok()?.as_second() as f64))
}

/// An offset below zero counts from the end, and a length below zero says how much of the end to leave out.
fn part(given: &[Value]) -> Option<Value> {
    let (text, offset, length) = (text(&given[0])?, given[1].number()?, given[2].number()?);
    let rest = &text[(if offset < 0.0 { text.len() as f64 + offset } else { offset } as usize).min(text.len())..];
    Some(Value::text(
        &rest[..(if length < 0.0 { rest.len() as f64 + length } else { length } as usize).min(rest.len())],
    ))
}

fn formatted(given: &[Value]) -> Option<Value> {
    let (mut rest, mut values, mut outcome) = (text(&given[0])?, given[1..].iter(), Vec::new());
    while let Some((before, after)) = rest.split_once_str("%") {
        outcome.extend_from_slice(before);
        match after.first()? {
            b'%' => outcome.push(b'%'),
            b's' => outcome.extend_from_slice(values.next()?.bytes().as_deref().unwrap_or(b"(null)")),
            _ => return None,
        }
        rest = &after[1..];
    }
    Some(Value::text([&outcome, rest].concat()))
}

/// At any of some bytes, and without some bytes around each part.
fn split(given: &[Value]) -> Option<Value> {
    let set = |at: usize, usual: &'static [u8]| {
        let mut set = [false; 256];
        given
            .get(at)
            .map_or(Some(usual), text)
            .map(|bytes| bytes.iter().for_each(|&byte| set[usize::from(byte)] = true))
            .map(|()| set)
    };
    let (separators, padding) = (set(1, b",")?, set(2, b" ")?);
    let parts = text(&given[0])?.split(|&byte| separators[usize::from(byte)]);
    let trimmed = |part: &[u8]| {
        let is_kept = |&byte: &u8| !padding[usize::from(byte)];
        Some(Value::text(&part[part.iter().position(is_kept)?..=part.iter().rposition(is_kept)?]))
    };
    Some(Value::List(parts.filter_map(trimmed).collect()))
}

/// In metres, between two points that are each `lon,lat` or two numbers.
fn distance(given: &[Value]) -> Option<Value> {
    let numbers = |value: &Value| match text(value).and_then(|text| text.split_once_str(",")) {
        Some((lon, lat)) => vec![parsed_number(lon.trim_ascii()), parsed_number(lat.trim_ascii())],
        None => vec![value.number()],
    };
    let [Some(lon), Some(lat), Some(other_lon), Some(other_lat)] =
        given.iter().flat_map(numbers).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let metres = Point::new(lon, lat)?.metres_to()(Point::new(other_lon, other_lat)?);
    Some(Value::Number((100.0 * metres).round() / 100.0))
}
