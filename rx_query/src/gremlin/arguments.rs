//! What an argument means: a name, a literal, a token or a traversal.

use std::rc::Rc;

use bstr::ByteSlice;
use rx_model::Result;
use rx_model::stored::{Numeric, Typed};
use rx_model::time::Date;
use sjiboleth::{Argument, ArgumentKind, Call, Step};
use uuid::Uuid;

use super::arithmetic::to_i64;
use super::by::By;
use super::compile::Compiler;
use super::pipeline::Traversal;
use super::run::Run;
use super::traverser::Traverser;
use super::value::{Text, Token, Value};

pub const T: &[(&str, Token)] =
    &[("id", Token::Id), ("label", Token::Label), ("key", Token::Key), ("value", Token::Value)];
pub const DIRECTION: &[(&str, Token)] =
    &[("OUT", Token::Out), ("IN", Token::In), ("BOTH", Token::Both), ("from", Token::Out), ("to", Token::In)];
pub const MERGE_END: &[(&str, Token)] = &[("outV", Token::OutV), ("inV", Token::InV)];

/// The properties in which the algorithms leave their results.
pub const PAGE_RANK: &[u8] = b"gremlin.pageRankVertexProgram.pageRank";
pub const COMPONENT: &[u8] = b"gremlin.connectedComponentVertexProgram.component";

/// The meaning of a bare word that is one of `names`, with or without `family.` before it.
pub fn token<Meaning: Copy>(argument: &Argument, family: &str, names: &[(&str, Meaning)]) -> Option<Meaning> {
    let ArgumentKind::Bare(word) = &argument.kind else { return None };
    let name = word.strip_prefix(family.as_bytes()).and_then(|rest| rest.strip_prefix(b".")).unwrap_or(word);
    names.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, meaning)| *meaning)
}

fn any_token(argument: &Argument) -> Option<Token> {
    token(argument, "T", T)
        .or_else(|| token(argument, "Direction", DIRECTION))
        .or_else(|| token(argument, "Merge", MERGE_END))
}

pub fn is_null(argument: &Argument) -> bool {
    matches!(&argument.kind, ArgumentKind::Bare(word) if word == "null")
}

/// A Gremlin number: `12`, `1_000L`, `0x1F`, `1.5f`, `-Infinity`. With a leading zero, as in `007`, it is a string.
pub fn number(word: &[u8]) -> Option<Numeric> {
    let word = word.to_str().ok()?;
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    if matches!(unsigned, "NaN" | "Infinity") {
        return Numeric::parse("double", word);
    }
    if let Some(digits) = unsigned.strip_prefix("0x") {
        let magnitude = i64::from_str_radix(digits.trim_end_matches(['l', 'L']), 16).ok()?;
        let value = if word.starts_with('-') { -magnitude } else { magnitude };
        return Some(if digits.ends_with(['l', 'L']) { Numeric::Long(value) } else { Numeric::integer(value) });
    }
    if !matches!(unsigned.as_bytes(), [b'0'..=b'9', ..]) || matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let digits = word.replace('_', "");
    let suffixes = [
        ('b', "byte"),
        ('s', "short"),
        ('i', "int"),
        ('l', "long"),
        ('n', "bigint"),
        ('f', "float"),
        ('d', "double"),
        ('m', "bigdecimal"),
    ];
    let typed = suffixes
        .iter()
        .find_map(|(suffix, name)| Some((*name, digits.strip_suffix([*suffix, suffix.to_ascii_uppercase()])?)));
    typed.map_or_else(|| Numeric::inferred(&digits), |(name, digits)| Numeric::parse(name, digits))
}

/// A value, or a traversal that gives one for each traverser.
pub enum Source {
    Constant(Value),
    Traversal(Traversal),
}

impl Source {
    pub fn get(&self, run: &Run, traverser: &Traverser, step: &str) -> Result<Value> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Traversal(traversal) => traversal
                .first(run, traverser)?
                .ok_or_else(|| rx_model::Error::invalid(format!("the traversal in {step}() yields nothing"))),
        }
    }
}

impl Compiler<'_> {
    /// A string: a key, a label or the name of a property. Any bare word is one here.
    pub fn name(&self, argument: &Argument) -> Result<Text> {
        match &argument.kind {
            ArgumentKind::Bare(word) if word == "PageRank.pageRank" => Ok(PAGE_RANK.into()),
            ArgumentKind::Bare(word) if word == "ConnectedComponent.component" => Ok(COMPONENT.into()),
            ArgumentKind::Quoted(text) | ArgumentKind::Bare(text) => Ok(text[..].into()),
            ArgumentKind::Parameter(name) => Ok(self.lowering.parameter(argument.at, name)?[..].into()),
            _ => Err(self.error(argument.at, "expected a string")),
        }
    }

    pub fn optional_name(&self, argument: &Argument) -> Result<Option<Text>> {
        if is_null(argument) { Ok(None) } else { self.name(argument).map(Some) }
    }

    pub fn names(&self, arguments: &[Argument]) -> Result<Vec<Text>> {
        arguments.iter().map(|argument| self.name(argument)).collect()
    }

    pub fn integer(&self, argument: &Argument) -> Result<i64> {
        let integer = if let Some(Value::Number(number)) = self.literal(argument)? { to_i64(&number) } else { None };
        integer.ok_or_else(|| self.error(argument.at, "expected an integer"))
    }

    pub fn value(&self, argument: &Argument) -> Result<Value> {
        self.literal(argument)?.ok_or_else(|| self.error(argument.at, "expected a value"))
    }

    /// The values of the arguments, or the items of a single collection.
    pub fn flattened(&self, arguments: &[Argument]) -> Result<Vec<Value>> {
        let values = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>>>()?;
        Ok(if let [only] = &values[..] { only.items().unwrap_or(values) } else { values })
    }

    /// Ids are strings. A number means its digits, and a collection its items.
    pub fn ids(&self, arguments: &[Argument]) -> Result<Vec<Text>> {
        let mut ids = Vec::new();
        for argument in arguments.iter().filter(|argument| !is_null(argument)) {
            match &argument.kind {
                ArgumentKind::List(items) | ArgumentKind::Set(items) => ids.extend(self.ids(items)?),
                // `1L` is an id of Gremlin's, but `12b` and `1e5` are more likely keys.
                ArgumentKind::Bare(word) if word.ends_with(b"L") && number(word).is_some() => {
                    ids.push(word[..word.len() - 1].into())
                }
                ArgumentKind::Chain(_) => ids.push(self.value(argument)?.to_typed()?.text()[..].into()),
                _ => ids.push(self.name(argument)?),
            }
        }
        Ok(ids)
    }

    /// None for a traversal or a predicate.
    pub fn literal(&self, argument: &Argument) -> Result<Option<Value>> {
        let meter = self.lowering.meter;
        let all = |items: &[Argument]| items.iter().map(|item| self.value(item)).collect::<Result<Vec<_>>>();
        Ok(Some(match &argument.kind {
            ArgumentKind::Quoted(text) => Value::text(text),
            ArgumentKind::Bare(word) => match word.as_bytes() {
                b"null" => Value::Null,
                b"true" | b"false" => Value::Bool(word == "true"),
                _ => number(word)
                    .map(Value::Number)
                    .or_else(|| any_token(argument).filter(|_| word.contains(&b'.')).map(Value::Token))
                    .unwrap_or_else(|| Value::text(word)),
            },
            ArgumentKind::Parameter(name) => {
                Value::from_typed(Typed::untyped(self.lowering.parameter(argument.at, name)?.clone()), meter)?
            }
            ArgumentKind::Field(_) => {
                return Err(
                    self.error(argument.at, "@field stands only in addE() and redis(); quote it to mean the text")
                );
            }
            ArgumentKind::List(items) => Value::list(all(items)?, meter)?,
            ArgumentKind::Set(items) => Value::set(all(items)?.into_iter().collect(), meter)?,
            ArgumentKind::Map(entries) => Value::map(
                entries
                    .iter()
                    .map(|(key, value)| Ok((self.map_key(key)?, self.value(value)?)))
                    .collect::<Result<_>>()?,
                meter,
            )?,
            ArgumentKind::Chain(chain) => return self.function(&chain.steps),
        }))
    }

    /// As in Gremlin, a word that is not a qualified token is a string here, even `id`.
    fn map_key(&self, key: &Argument) -> Result<Value> {
        let is_bracketed = self.lowering.text[..key.at.0].trim_ascii_end().ends_with(b"(");
        any_token(key).filter(|_| is_bracketed).map_or_else(|| self.value(key), |token| Ok(Value::Token(token)))
    }

    fn function(&self, steps: &[Step]) -> Result<Option<Value>> {
        let call: &Call = match steps {
            [Step::Call(call)] => call,
            [Step::Call(family), Step::Call(call)] if family.name == "Cardinality" => call,
            _ => return Ok(None),
        };
        let date = |date: Option<Date>| date.map(|date| Value::Date(Rc::new(date)));
        let (value, wanted) = match (call.name.to_ascii_lowercase().as_str(), &call.arguments[..]) {
            ("datetime", []) => (date(Date::from_milliseconds(self.now(call.at)?)), "a date"),
            ("datetime", [text]) => (date(Date::parse(&self.name(text)?)), "an ISO 8601 date"),
            ("uuid", []) => (
                Some(Value::Uuid(uuid::Builder::from_random_bytes(self.random(call.at)?.to_le_bytes()).into_uuid())),
                "a UUID",
            ),
            ("uuid", [text]) => (Uuid::try_parse_ascii(&self.name(text)?).ok().map(Value::Uuid), "a UUID"),
            ("single", [value]) => (Some(self.value(value)?), "a value"),
            _ => return Ok(None),
        };
        value.map(Some).ok_or_else(|| self.error(call.at, format!("expected {wanted}")))
    }

    pub fn child(&mut self, argument: &Argument) -> Result<Traversal> {
        match &argument.kind {
            ArgumentKind::Chain(chain) if !chain.rooted => self.traversal(&chain.steps, false),
            ArgumentKind::Chain(_) => Err(self
                .lowering
                .error(argument.at, "a traversal inside a step cannot begin with g.")
                .hint("leave the g. out")
                .into()),
            _ => Err(self.error(argument.at, "expected a traversal")),
        }
    }

    pub fn children(&mut self, arguments: &[Argument]) -> Result<Vec<Traversal>> {
        arguments.iter().map(|argument| self.child(argument)).collect()
    }

    pub fn source(&mut self, argument: &Argument) -> Result<Source> {
        self.literal(argument)?
            .map_or_else(|| self.child(argument).map(Source::Traversal), |value| Ok(Source::Constant(value)))
    }

    /// Like [`Self::source`], where a bare word is always a string.
    pub fn name_source(&mut self, argument: &Argument) -> Result<Source> {
        if let ArgumentKind::Chain(_) = argument.kind {
            self.source(argument)
        } else {
            Ok(Source::Constant(Value::Text(self.name(argument)?)))
        }
    }

    pub fn by(&mut self, argument: &Argument) -> Result<By> {
        if let Some(token) = token(argument, "T", T) {
            return Ok(By::Token(token));
        }
        match (token(argument, "Column", &[("keys", true), ("values", false)]), &argument.kind) {
            (Some(keys), _) => Ok(if keys { By::Keys } else { By::Values }),
            (None, ArgumentKind::Chain(_)) => self.child(argument).map(By::Traversal),
            (None, _) => self.name(argument).map(By::Name),
        }
    }
}
