//! The words, phrases and parameters of a query.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result};
use sjiboleth::{At, Reading};

use super::Lowering;
use crate::condition::{Condition, Words};
use crate::text::{Pattern, Spellings};

/// Matching a phrase can take its length times that of the text.
pub const MAX_PHRASE: usize = 1024;

/// Keeps scores finite, however deeply weights are nested.
const MAX_WEIGHT: f64 = 1e12;

/// Lets so many words stand between those of a phrase.
pub(super) fn with_gap(mut phrase: Condition, gap: u32) -> Result<Condition> {
    if gap as usize > MAX_PHRASE {
        return Err(Error::invalid(format!("the distance of a phrase is over the limit of {MAX_PHRASE} words")));
    }
    phrase.each_words(&mut |words| words.gap = if words.patterns.len() > 1 { gap } else { 0 });
    Ok(phrase)
}

impl Lowering<'_> {
    pub(super) fn weighted(&self, at: At, mut condition: Condition, weight: f64) -> Result<Condition> {
        let mut highest = None;
        condition.each_words(&mut |words| {
            words.weight *= weight;
            highest = Some(words.weight.max(highest.unwrap_or(0.0)));
        });
        match highest {
            None if condition != Condition::NOTHING => Err(self.error(at, "only words take a weight").into()),
            Some(weight) if weight > MAX_WEIGHT => {
                Err(self.error(at, format!("a weight is over the limit of {MAX_WEIGHT:e}")).into())
            }
            _ => Ok(condition),
        }
    }

    /// Words that follow each other in one of `fields`, or anywhere if there are none.
    fn sequence(&self, patterns: Vec<Pattern>, fields: &[BString]) -> Result<Condition> {
        if patterns.len() > MAX_PHRASE {
            return Err(Error::invalid(format!("a phrase is over the limit of {MAX_PHRASE} words")));
        }
        let within = |field: Option<&BString>, patterns: Vec<Pattern>| {
            self.meter.hold(field.map_or(0, |field| field.len()) + 64 * (1 + patterns.len()))?;
            Ok(Condition::Words(Words::new(field.into_iter().cloned().collect(), patterns)))
        };
        match fields {
            [] | [_] => within(fields.first(), patterns),
            _ => fields
                .iter()
                .map(|field| within(Some(field), patterns.clone()))
                .collect::<Result<_>>()
                .map(Condition::Or),
        }
    }

    pub(super) fn word(&self, at: At, word: &[u8], fields: &[BString]) -> Result<Condition> {
        self.refuse_inner_parameter(Some(at), word)?;
        let patterns = Pattern::parse(word, self.language).map_err(|problem| self.error(at, problem))?;
        let (text, ending) = word.split_at(word.find_byteset("*~").unwrap_or(word.len()));
        let read = |whole: &[u8]| Pattern::parse(&[whole, ending].concat(), self.language).unwrap_or_default();
        self.parts_or_whole(text, patterns, read, fields)
    }

    /// `wi-fi` finds `WiFi` too. Its own spelling meets both conditions, and so ranks first. `read` gives the patterns of
    /// the joined spelling.
    fn parts_or_whole(
        &self,
        text: &[u8],
        patterns: Vec<Pattern>,
        read: impl Fn(&[u8]) -> Vec<Pattern>,
        fields: &[BString],
    ) -> Result<Condition> {
        let whole = (patterns.len() > 1).then(|| Spellings::whole(text)).flatten().map(|whole| read(&whole));
        let parts = self.sequence(patterns, fields)?;
        let Some(whole) = whole.filter(|whole| whole.len() == 1) else { return Ok(parts) };
        let mut either = Condition::Or(vec![parts, self.sequence(whole, fields)?]);
        either.each_words(&mut |words| words.weight = 0.5);
        Ok(either)
    }

    pub(super) fn phrase(&self, at: At, phrase: &[u8], fields: &[BString]) -> Result<Condition> {
        self.refuse_inner_parameter(Some(at), phrase)?;
        let before_star =
            phrase.strip_suffix(b"*").filter(|text| text.chars().next_back().is_some_and(char::is_alphanumeric));
        self.sequence(
            before_star.map_or_else(|| Pattern::literal(phrase, None), |text| Pattern::beginning(text, None)),
            fields,
        )
    }

    /// Nothing in the parameter is an operator.
    pub(super) fn words_of_parameter(
        &self,
        at: At,
        name: &BString,
        reading: Reading,
        fields: &[BString],
    ) -> Result<Condition> {
        if reading == Reading::Phrase {
            // Without the parameter it is a phrase like any other.
            let text = if self.parameters.contains_key(name) { self.parameter(at, name)? } else { name };
            return self.sequence(Pattern::literal(text, None), fields);
        }
        let parts = self.parameter(at, name)?.fields_with(char::is_whitespace);
        let mut parts = parts.filter(|part| !Pattern::literal(part, None).is_empty()).peekable();
        let mut conditions = Vec::new();
        while let Some(part) = parts.next() {
            let is_last = parts.peek().is_none();
            let read = |text: &[u8]| match reading {
                Reading::Typos => Pattern::with_typos(text, self.language),
                Reading::Prefix if is_last => Pattern::beginning(text, self.language),
                _ => Pattern::literal(text, self.language),
            };
            conditions.push(self.parts_or_whole(part, read(part), read, fields)?);
        }
        Ok(if reading == Reading::Any || conditions.is_empty() {
            Condition::any_of(conditions)
        } else {
            Condition::all_of(conditions)
        })
    }
}
