//! What follows a field name: comparisons and the SQL predicates.

use crate::foreign::misread_value;
use crate::scanner::{Parsed, Scanner};
use crate::{At, Comparator, List, Operand, Predicate, TimeFunction};

const VALUE_STOPS: &[u8] = b"()&|!";
const ITEM_STOPS: &[u8] = b"(),";

/// Longer spellings come before their prefixes.
pub(crate) const COMPARATORS: [(&str, Comparator); 11] = [
    ("==", Comparator::Equal),
    ("=", Comparator::Equal),
    ("!=", Comparator::NotEqual),
    ("<>", Comparator::NotEqual),
    ("<=", Comparator::LessOrEqual),
    ("<", Comparator::Less),
    (">=", Comparator::GreaterOrEqual),
    (">", Comparator::Greater),
    ("≠", Comparator::NotEqual),
    ("≤", Comparator::LessOrEqual),
    ("≥", Comparator::GreaterOrEqual),
];

impl Scanner<'_> {
    pub fn comparator(&mut self) -> Option<Comparator> {
        self.peek().filter(|next| b"=!<>".contains(next) || !next.is_ascii())?;
        COMPARATORS.iter().find(|(symbol, _)| self.eat(symbol)).map(|(_, comparator)| *comparator)
    }

    /// SQL's words are operators only in their full shapes. In any other place this takes nothing.
    pub fn predicate(&mut self) -> Parsed<Option<Predicate>> {
        if let Some(comparator) = self.comparator() {
            let is_bound = !matches!(comparator, Comparator::Equal | Comparator::NotEqual);
            return Ok(Some(Predicate::Order(comparator, self.value(VALUE_STOPS, is_bound)?)));
        }
        let null = self.attempt(|s| {
            let negated = s.keyword("is").then(|| s.keyword("not"))?;
            s.keyword("null").then_some(Predicate::Null { negated })
        });
        if null.is_some() {
            return Ok(null);
        }
        let start = self.offset;
        let negated = self.keyword("not");
        if self.attempt(|s| (s.keyword("in") && s.eat("(")).then_some(())).is_some() {
            let values = List::Written(self.list(")", |s| s.value(ITEM_STOPS, false))?);
            return Ok(Some(Predicate::In { negated, values }));
        }
        if let Some(values) =
            self.attempt(|s| s.keyword("in").then(|| s.at()).and_then(|at| Some(List::Parameter(at, s.parameter()?))))
        {
            return Ok(Some(Predicate::In { negated, values }));
        }
        if let Some((at, low)) = self.attempt(Self::between_low_and) {
            let low = self.checked(at, low, true)?;
            return Ok(Some(Predicate::Between { negated, low, high: self.value(VALUE_STOPS, true)? }));
        }
        let like = self.attempt(|s| {
            let ignore_case = s.keyword("ilike");
            let pattern = (ignore_case || s.keyword("like")).then(|| s.plain_operand(VALUE_STOPS))?.ok()?;
            let is_word = matches!(&pattern, Operand::Bare(word) if !word.contains(&b'%'));
            (!is_word).then_some(Predicate::Like { negated, ignore_case, pattern })
        });
        if like.is_none() {
            self.offset = start;
        }
        Ok(like)
    }

    fn between_low_and(&mut self) -> Option<(At, Operand)> {
        if !self.keyword("between") || self.peek().is_none_or(|next| b"()&|!=<>".contains(&next)) {
            return None;
        }
        let low = (self.at(), self.operand(VALUE_STOPS).ok()?);
        self.keyword("and").then_some(low)
    }

    /// What a field is compared with. `is_bound` says that it is the end of a range.
    fn value(&mut self, stops: &[u8], is_bound: bool) -> Parsed<Operand> {
        let (at, operand) = (self.at(), self.operand(stops)?);
        self.checked(at, operand, is_bound)
    }

    fn checked(&self, at: At, operand: Operand, is_bound: bool) -> Parsed<Operand> {
        if let Operand::Bare(word) = &operand {
            self.refuse(at, word, "would be compared as text", misread_value(word, is_bound))?;
        }
        Ok(operand)
    }

    fn operand(&mut self, stops: &[u8]) -> Parsed<Operand> {
        let at = self.at();
        let operand = self.plain_operand(stops)?;
        let Operand::Bare(word) = &operand else { return Ok(operand) };
        if word == "TEXT" && self.eat_adjacent("(") {
            let text = match self.plain_operand(ITEM_STOPS)? {
                Operand::Parameter(at, name) => Operand::Text(at, name),
                Operand::Bare(text) => Operand::Quoted(text),
                quoted => quoted,
            };
            return self.expect(")").map(|()| text);
        }
        let after_clock = word.strip_prefix(b"NOW").or_else(|| word.strip_prefix(b"TODAY"));
        if after_clock.is_some_and(|rest| {
            matches!(rest, [b'*' | b'/' | b'+' | b'-'] | [b'*' | b'/' | b'+' | b'-', b'0'..=b'9' | b'$', ..])
        }) {
            return Err(self
                .error_at(at, "a value takes no arithmetic")
                .hint("write TIME_SUB(NOW, HOURS(1)) or the like"));
        }
        let called = self.rest().starts_with(b"(");
        let Some(&(function, name, arity)) = TimeFunction::ALL.iter().find(|(_, name, _)| word == name) else {
            let hint = "TEXT and the time functions are upper case; quote a value that holds brackets";
            return if called { Err(self.error_at(at, "unknown function").hint(hint)) } else { Ok(operand) };
        };
        if arity > 0 && self.peek() != Some(b'(') {
            return Ok(operand);
        }
        let arguments = if self.eat("(") { self.list(")", |s| s.operand(ITEM_STOPS))? } else { Vec::new() };
        if arguments.len() != arity {
            return Err(self.error_at(at, format!("{name} takes {arity} arguments")));
        }
        Ok(Operand::Time(at, function, arguments))
    }

    pub fn plain_operand(&mut self, stops: &[u8]) -> Parsed<Operand> {
        let at = self.at();
        if let Some(string) = self.quoted()? {
            return Ok(Operand::Quoted(string));
        }
        if let Some(name) = self.parameter() {
            return Ok(Operand::Parameter(at, name));
        }
        match self.until(stops) {
            [] | [b'=' | b'<' | b'>', ..] => {
                self.offset = at.0;
                Err(self.unexpected().hint("expected a value"))
            }
            word => Ok(Operand::Bare(word.into())),
        }
    }
}
