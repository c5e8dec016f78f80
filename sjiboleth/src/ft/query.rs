//! Queries. The dialects differ mainly in how tightly things bind.
//!
//! From dialect 2 on, `-`, `~` and `@field:` take one word, then comes AND, and OR last. In dialect 1 a run of words is one
//! thing, OR binds more tightly than AND, and `-` and `~` take nearly all that follows them.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bstr::ByteSlice;

use super::cursor::{Cursor, Parsed, is_of_a_word, unescaped};
use super::{Nearest, Node, Problem, Query, Setting, Text, Word};

/// What a query's text leaves open.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub dialect: u8,
    /// Names and values in turn.
    pub parameters: &'a [&'a [u8]],
    pub max_depth: usize,
}

/// What may follow an operand.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    End,
    Tilde,
    Quote,
    Minus,
    Operand,
    Bar,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    context: Context<'a>,
    is_in_field: bool,
}

pub fn parse_query<'a>(text: &'a [u8], context: Context<'a>) -> Result<Query<'a>, Problem> {
    let mut parser = Parser { cursor: Cursor::new(text, context.max_depth), context, is_in_field: false };
    let filter = match parser.ahead() {
        [] => Node::And(Vec::new()),
        _ if text.trim_ascii() == b"*" => return Ok(Query { filter: Node::All, nearest: None }),
        _ => parser.expression(0)?,
    };
    let nearest = (!parser.is_old() && parser.cursor.eat("=>")).then(|| parser.nearest()).transpose()?;
    if parser.ahead().is_empty() { Ok(Query { filter, nearest }) } else { Err(parser.cursor.error()) }
}

fn joined<'a>(left: Node<'a>, right: Node<'a>, is_or: bool, is_open: bool) -> Node<'a> {
    let mut operands = match left {
        Node::Or(operands) if is_or && is_open => operands,
        Node::And(operands) if !is_or && is_open => operands,
        other => vec![other],
    };
    operands.push(right);
    if is_or { Node::Or(operands) } else { Node::And(operands) }
}

impl<'a> Parser<'a> {
    fn is_old(&self) -> bool {
        self.context.dialect == 1
    }

    /// Punctuation that means nothing only parts words.
    fn ahead(&mut self) -> &'a [u8] {
        let is_old = self.is_old();
        self.cursor.skip(|rest| match rest {
            [b'=', b'>', ..] => false,
            [b'\'', rest @ ..] => is_old || Cursor::length_before(rest, b"'").is_none(),
            [b'@' | b'$', rest @ ..] => !rest.first().is_some_and(|next| is_of_a_word(*next)),
            [b'<' | b'>', ..] => is_old,
            _ => !is_of_a_word(rest[0]) && !b"|()\"-~*%{}[]:;".contains(&rest[0]),
        })
    }

    fn next(&mut self) -> Next {
        match self.ahead() {
            [] | [b')' | b'=', ..] => Next::End,
            [b'|', ..] => Next::Bar,
            [b'~', ..] => Next::Tilde,
            [b'"', ..] => Next::Quote,
            [b'-', ..] if !self.cursor.is_at_number() => Next::Minus,
            _ => Next::Operand,
        }
    }

    /// Takes all that binds more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Parsed<Node<'a>> {
        self.cursor.enter()?;
        let (mut left, mut is_open) = (self.operand()?, false);
        loop {
            let next = self.next();
            let (binding, right_floor) = match next {
                Next::End => break,
                _ if self.is_old() => (next as u8, if next == Next::Bar { Next::Bar } else { Next::Operand } as u8),
                Next::Bar => (1, 1),
                _ => (2, 2),
            };
            if binding <= floor {
                break;
            }
            let is_or = self.cursor.eat("|");
            (left, is_open) = (joined(left, self.expression(right_floor)?, is_or, is_open), true);
        }
        self.cursor.leave();
        Ok(left)
    }

    /// What a prefix applies to. In dialect 1 it binds as this does.
    fn after(&mut self, prefix: Next) -> Parsed<Box<Node<'a>>> {
        self.expression(if self.is_old() { prefix as u8 } else { 2 }).map(Box::new)
    }

    fn operand(&mut self) -> Parsed<Node<'a>> {
        let node = match (self.next(), self.cursor.rest()) {
            (Next::Minus, _) => (self.cursor.take(1), Node::Not(self.after(Next::Minus)?)).1,
            (Next::Tilde, _) => (self.cursor.take(1), Node::Optional(self.after(Next::Tilde)?)).1,
            (_, [b'(', ..]) => {
                self.cursor.take(1);
                let inner = self.expression(0)?;
                self.cursor.expect(")").map(|()| inner)?
            }
            (_, [b'@', ..]) if self.is_old() || !self.is_in_field => self.field()?,
            (_, [b'"' | b'\'', ..]) => {
                let text = unescaped(self.cursor.quoted()?);
                if self.star() { Node::Word(Word::Affix(text, [false, true])) } else { Node::Phrase(text) }
            }
            (_, [b'*', rest @ ..])
                if !self.is_old() && !rest.first().is_some_and(|&next| next == b'$' || is_of_a_word(next)) =>
            {
                (self.cursor.take(1), Node::All).1
            }
            _ if !self.is_old() && self.cursor.eat("ismissing(") => {
                self.cursor.expect("@")?;
                let field = self.cursor.name()?;
                self.cursor.expect(")").map(|()| Node::Missing(field))?
            }
            _ => self.words()?,
        };
        let has_settings =
            self.ahead().strip_prefix(b"=>").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"));
        if has_settings { self.settings().map(|settings| Node::With(node.into(), settings)) } else { Ok(node) }
    }

    /// Takes a star that comes right here.
    fn star(&mut self) -> bool {
        self.cursor.rest().starts_with(b"*") && self.cursor.eat("*")
    }

    /// One word, or in dialect 1 a run of plain ones.
    fn words(&mut self) -> Parsed<Node<'a>> {
        let mut words = vec![self.word()?];
        while self.is_old()
            && matches!(words.last(), Some(Word::Plain(_)))
            && (self.ahead().first().is_some_and(|next| is_of_a_word(*next)) || self.cursor.is_at_number())
        {
            let rest = self.cursor.rest();
            if rest.iter().find(|byte| !is_of_a_word(**byte)) == Some(&b'*') {
                break;
            }
            words.push(self.word()?);
        }
        let mut nodes: Vec<_> = words.into_iter().map(Node::Word).collect();
        Ok(if nodes.len() == 1 { nodes.remove(0) } else { Node::And(nodes) })
    }

    fn word(&mut self) -> Parsed<Word<'a>> {
        if !self.is_old() && self.cursor.rest().starts_with(b"w'") {
            self.cursor.take(1);
            let pattern = self.cursor.quoted()?;
            return pattern
                .strip_prefix(b"$")
                .map_or(Ok(pattern.into()), |name| self.parameter(name))
                .map(Word::Wildcard);
        }
        let edits = (0..3).take_while(|_| self.cursor.eat("%")).count();
        let (front, text) = (edits == 0 && self.star(), self.value()?);
        (0..edits).try_for_each(|_| self.cursor.expect("%"))?;
        Ok(match [front, edits == 0 && self.star()] {
            _ if edits > 0 => Word::Fuzzy(text, edits as u8),
            [false, false] => Word::Plain(text),
            stars => Word::Affix(text, stars),
        })
    }

    fn parameter(&self, name: &[u8]) -> Parsed<Text<'a>> {
        let given = self.context.parameters.chunks_exact(2).find(|pair| pair[0] == name);
        given.map(|pair| pair[1].into()).ok_or_else(|| format!("No such parameter `{}`", name.as_bstr()))
    }

    /// A word, a number, or the value of a parameter.
    fn value(&mut self) -> Parsed<Text<'a>> {
        if !self.is_old() && self.cursor.eat("$") {
            return self.cursor.name().and_then(|name| self.parameter(&name));
        }
        self.cursor.ahead();
        self.cursor.word()
    }

    /// All that begins with `@`.
    fn field(&mut self) -> Parsed<Node<'a>> {
        self.cursor.take(1);
        let mut names = vec![self.cursor.name()?];
        if !self.is_old()
            && let Some(mark) = [">=", "<=", "==", "!=", ">", "<"].into_iter().find(|mark| self.cursor.eat(mark))
        {
            return self.comparison(names.remove(0), mark);
        }
        while self.cursor.eat("|") {
            self.cursor.ahead();
            names.push(self.cursor.name()?);
        }
        self.cursor.expect(":")?;
        if names.len() == 1 && self.cursor.eat("{") {
            return self.tags().map(|tags| Node::Tags(names.remove(0), tags));
        } else if names.len() == 1 && self.cursor.eat("[") {
            let node = self.bracketed(names.remove(0))?;
            return self.cursor.expect("]").map(|()| node);
        }
        let was_in_field = std::mem::replace(&mut self.is_in_field, true);
        let inner = self.after(Next::Operand)?;
        self.is_in_field = was_in_field;
        Ok(Node::InFields(names, inner))
    }

    fn comparison(&mut self, field: Text<'a>, mark: &str) -> Parsed<Node<'a>> {
        let (number, _) = self.number()?;
        let bound = if mark.ends_with('=') { Included(number) } else { Excluded(number) };
        Ok(match mark {
            ">" | ">=" => Node::Range(field, [bound, Unbounded]),
            "<" | "<=" => Node::Range(field, [Unbounded, bound]),
            "==" => Node::Range(field, [bound.clone(), bound]),
            _ => Node::Not(Node::Range(field, [bound.clone(), bound]).into()),
        })
    }

    /// As it is written, and as a double.
    fn number(&mut self) -> Parsed<(Text<'a>, f64)> {
        self.cursor.eat("+");
        let (is_negated, mut text) = (self.cursor.eat("-"), self.value()?);
        if is_negated {
            text = text.strip_prefix(b"-").map_or_else(|| [b"-", &text[..]].concat(), <[u8]>::to_vec).into();
        }
        let number = text.to_str().ok().and_then(|text| text.parse().ok()).filter(|number: &f64| !number.is_nan());
        number.map(|number| (text, number)).ok_or_else(|| format!("{}: expected a number", self.cursor.error()))
    }

    /// A number in square brackets.
    fn bound(&mut self) -> Parsed<(Bound<Text<'a>>, f64)> {
        let (is_open, (text, number)) = (self.cursor.eat("("), self.number()?);
        self.cursor.eat(",");
        Ok((if is_open { Excluded(text) } else { Included(text) }, number))
    }

    fn bracketed(&mut self, field: Text<'a>) -> Parsed<Node<'a>> {
        if !self.is_old() && self.cursor.eat("VECTOR_RANGE") {
            return Ok(Node::VectorRange(field, self.number()?.1, self.value()?));
        } else if let Some(relation) =
            ["WITHIN", "CONTAINS", "INTERSECTS", "DISJOINT"].into_iter().find(|name| self.cursor.eat(name))
        {
            return Ok(Node::Shape(field, relation.as_bytes().into(), self.value()?));
        }
        let (low, lon) = self.bound()?;
        if self.cursor.ahead().starts_with(b"]") && matches!(low, Included(_)) && !self.is_old() {
            return Ok(Node::Range(field, [low.clone(), low]));
        }
        let (high, lat) = self.bound()?;
        if self.cursor.ahead().starts_with(b"]") {
            return Ok(Node::Range(field, [low, high]));
        }
        Ok(Node::Circle(field, [lon, lat, self.bound()?.1], self.value()?))
    }

    /// What follows `{`. All up to a bar or the closing brace is one tag, so punctuation in it may go without a backslash.
    fn tags(&mut self) -> Parsed<Vec<Word<'a>>> {
        let mut tags = Vec::new();
        loop {
            let is_wildcard = !self.is_old() && self.cursor.ahead().starts_with(b"w'");
            tags.push(if is_wildcard { self.word()? } else { self.tag()? });
            if !self.cursor.eat("|") {
                return self.cursor.expect("}").map(|()| tags);
            }
        }
    }

    fn tag(&mut self) -> Parsed<Word<'a>> {
        let front = self.cursor.eat("*");
        let text = match self.cursor.rest() {
            [b'"' | b'\'', ..] if !self.is_old() => unescaped(self.cursor.quoted()?),
            [b'$', ..] if !self.is_old() => self.value()?,
            rest => {
                let length = Cursor::length_before(rest, b"|}*{").ok_or_else(|| self.cursor.error())?;
                let trimmed = rest[..length].trim_ascii_end();
                let escapes = trimmed.iter().rev().take_while(|byte| **byte == b'\\').count();
                let text = self.cursor.take(trimmed.len() + escapes % 2);
                Some(text).filter(|text| !text.is_empty()).map(unescaped).ok_or_else(|| self.cursor.error())?
            }
        };
        Ok(match [front, self.star()] {
            [false, false] => Word::Plain(text),
            stars => Word::Affix(text, stars),
        })
    }

    /// `=>{$name: value; …}`
    fn settings(&mut self) -> Parsed<Vec<Setting<'a>>> {
        let mut settings = Vec::new();
        self.cursor.expect("=>").and_then(|()| self.cursor.expect("{"))?;
        while self.cursor.eat("$") {
            let name = self.cursor.name()?;
            settings.push((name, self.cursor.expect(":").and_then(|()| self.value())?));
            self.cursor.eat(";");
        }
        self.cursor.expect("}").map(|()| settings)
    }

    /// What follows `=>`.
    fn nearest(&mut self) -> Parsed<Nearest<'a>> {
        self.cursor.expect("[").and_then(|()| self.cursor.expect("KNN"))?;
        let count = self.value()?;
        self.cursor.expect("@")?;
        let (field, vector, mut settings) = (self.cursor.name()?, self.value()?, Vec::new());
        while !self.cursor.eat("]") {
            let name = self.cursor.name()?;
            let name = if name.eq_ignore_ascii_case(b"AS") { b"yield_distance_as"[..].into() } else { name };
            settings.push((name, self.value()?));
        }
        if self.cursor.ahead().starts_with(b"=>") {
            settings.extend(self.settings()?);
        }
        Ok(Nearest { count, field, vector, settings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, dialect: u8) -> Result<Query<'_>, Problem> {
        parse_query(text.as_bytes(), Context { dialect, parameters: &[b"p", b"a | b"], max_depth: 20 })
    }

    #[test]
    fn each_dialect_binds_in_its_own_way() {
        for (dialect, text, bracketed) in [
            (1, "x y|z -u w", "((x y)|z) (-(u w))"),
            (1, "@t:u|w z @g:{a}", "(@t:(u|(w z))) (@g:{a})"),
            (1, "-@g:{a} x", "-((@g:{a}) (x))"),
            (2, "x y|z -u w", "((x) (y))|((z) (-u) (w))"),
            (2, "@t:x y", "(@t:x) (y)"),
            (2, "a.b, c's", "a b c s"),
        ] {
            assert_eq!(parsed(text, dialect).unwrap(), parsed(bracketed, dialect).unwrap(), "{text}");
        }
    }

    #[test]
    fn a_parameter_is_one_value() {
        let word = Word::Plain(b"a | b"[..].into());
        assert_eq!(parsed("$p", 2).unwrap().filter, Node::Word(word.clone()));
        assert_eq!(parsed("@g:{$p}", 2).unwrap().filter, Node::Tags(b"g"[..].into(), vec![word]));
        assert_eq!(parsed("$q", 2), Err("No such parameter `q`".into()));
        assert!(parsed("$p", 1).is_err() && parsed(&"-(".repeat(30), 2).unwrap_err().contains("overflow"));
    }

    proptest::proptest! {
        #[test]
        fn no_text_panics(text in r#"([-a1 e.|()"'~*%@{}\[\]:;$\\<é]|=>|w'|KNN ){0,14}"#, dialect in 1..3u8) {
            _ = (parsed(&text, dialect), super::super::parse_formula(text.as_bytes(), 20));
        }
    }
}
