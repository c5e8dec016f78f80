//! A value as what a step needs: a number, a date, a list. A typed value is only what its type says. An untyped one is
//! whatever [`rx_model::value`] reads it as.

use std::borrow::Cow;
use std::rc::Rc;

use bstr::ByteSlice;
use rx_base::{Meter, Result};
use rx_model::MAX_DEPTH;
use rx_model::stored::{Typed, parse_json};
use rx_model::value::{Comparand, Date, Number, Numeric, Untyped};
use serde_json::Value as Json;

use super::token::qualified_token;
use super::value::Value;

/// The integer that an id spells.
pub fn id_number(id: &[u8]) -> Option<i64> {
    Numeric::canonical(id)?.to_i64()
}

/// Whether text without a recorded type may be anything but a string.
pub fn may_read_as_more(text: &[u8]) -> bool {
    let may_be_uuid = text.len() == 36 && text[8] == b'-';
    matches!(text.trim_ascii_start(), [b'0'..=b'9' | b'+' | b'-' | b'.' | b'[' | b'{', ..])
        || may_be_uuid
        || Untyped(text).boolean().is_some()
}

impl Value {
    /// Text without a recorded type. Most of it can only be a string, and becomes one at once.
    pub fn untyped(text: &[u8]) -> Self {
        if may_read_as_more(text) { Self::Untyped(text.into()) } else { Self::text(text) }
    }

    pub fn as_untyped(&self) -> Option<Untyped<'_>> {
        if let Self::Untyped(text) = self { Some(Untyped(text)) } else { None }
    }

    /// For where a value must have a type, as in a reply. See [`Typed::settled`].
    pub fn settled(&self) -> Cow<'_, Self> {
        match self {
            Self::Untyped(text) => {
                Cow::Owned(Numeric::canonical(text).map_or_else(|| Self::Text(text.clone()), Self::Number))
            }
            Self::Id(text) => Cow::Owned(Self::Text(text.clone())),
            _ => Cow::Borrowed(self),
        }
    }

    /// The typed value in whose place it sorts. That is the order of SORTBY: numbers, ISO 8601 times, other text.
    pub fn sort_key(&self) -> Cow<'_, Self> {
        let (text, read) = match self {
            Self::Id(id) => (id, id_number(id).map(Self::long)),
            Self::Untyped(text) => (
                text,
                match Untyped(text).number() {
                    // These two are much quicker to compare than a BigDecimal.
                    Some(Number::Integer(integer)) if i64::try_from(integer).is_ok() => {
                        Some(Self::long(integer as i64))
                    }
                    Some(Number::Real(real)) => Some(Self::double(real)),
                    Some(_) => Untyped(text).numeric().map(Self::Number),
                    None => Date::parse(text).map(|date| Self::Date(Rc::new(date))),
                },
            ),
            _ => return Cow::Borrowed(self),
        };
        Cow::Owned(read.unwrap_or_else(|| Self::Text(text.clone())))
    }

    pub fn number(&self) -> Option<Numeric> {
        if let Self::Number(number) = self { Some(number.clone()) } else { self.as_untyped()?.numeric() }
    }

    pub fn real(&self) -> Option<f64> {
        if let Self::Number(number) = self {
            Some(number.to_f64())
        } else {
            self.as_untyped()?.number().map(Number::approximate)
        }
    }

    pub fn truth(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { self.as_untyped()?.boolean() }
    }

    pub fn date(&self) -> Option<Date> {
        let Some(text) = self.as_untyped() else {
            return if let Self::Date(date) = self { Some(**date) } else { None };
        };
        Date::parse(text.0).or_else(|| Date::from_seconds(text.time()?))
    }

    /// What it is to untyped text that is compared with it.
    pub fn comparand(&self) -> Option<Comparand<&[u8]>> {
        Some(match self {
            Self::Text(text) | Self::Id(text) => Comparand::Text(text),
            Self::Untyped(text) => Comparand::Untyped(text),
            Self::Number(number) => Comparand::Number(number.value()?),
            Self::Bool(truth) => Comparand::Bool(*truth),
            Self::Date(date) => Comparand::Time(date.seconds()),
            _ => return None,
        })
    }

    /// For a step that needs a list or a map: untyped text that is a JSON array or object is one. Its numbers stay untyped,
    /// and a name such as `T.id` is that token.
    pub fn opened(&self, meter: &Meter) -> Result<Cow<'_, Self>> {
        let Some(Untyped(text)) = self.as_untyped().filter(|text| matches!(text.0.trim_start(), [b'[' | b'{', ..]))
        else {
            return Ok(Cow::Borrowed(self));
        };
        meter.tick(text.len() / 4)?;
        meter.afford(64 * text.len())?;
        let mut documents = parse_json(text, MAX_DEPTH / 2);
        let (Some(Ok(json)), None) = (documents.next(), documents.next()) else { return Ok(Cow::Borrowed(self)) };
        Self::from_json(&json, meter).map(Cow::Owned)
    }

    fn from_json(json: &Json, meter: &Meter) -> Result<Self> {
        let entry = |(name, json): (&String, &Json)| {
            Ok((
                qualified_token(name.as_bytes()).map_or_else(|| Self::text(name), Self::Token),
                Self::from_json(json, meter)?,
            ))
        };
        match json {
            Json::Number(number) => Ok(Self::untyped(number.as_str().as_bytes())),
            Json::Array(items) => {
                Self::list(items.iter().map(|item| Self::from_json(item, meter)).collect::<Result<_>>()?, meter)
            }
            Json::Object(members) if !members.contains_key("@value") => {
                Self::map(members.iter().map(entry).collect::<Result<_>>()?, meter)
            }
            _ => Self::from_typed(
                Typed::from_json(json).unwrap_or_else(|_| Typed::Untyped(json.to_string().into())),
                meter,
            ),
        }
    }

    /// The items of a list, a set, a path or untyped text that is a JSON array.
    pub fn listed(&self, meter: &Meter) -> Result<Option<Vec<Self>>> {
        Ok(self.opened(meter)?.items())
    }
}
