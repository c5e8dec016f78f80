//! The position in the query, and the tokens that all dialects share.

use bstr::{BString, ByteSlice, ByteVec};
use nom::bytes::complete::{tag, take_while, take_while_m_n};
use nom::combinator::{map_opt, recognize, verify};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use crate::{At, SyntaxError};

pub(crate) type Parsed<T> = Result<T, SyntaxError>;

/// Opening and closing quotes. Phones and word processors type the curly ones.
const QUOTES: [(&str, &str); 5] = [("\"", "\""), ("'", "'"), ("“", "”"), ("‘", "’"), ("„", "“")];

pub(crate) struct Scanner<'a> {
    text: &'a [u8],
    pub offset: usize,
    depth: usize,
    max_depth: usize,
    /// The bytes that were looked at ahead and not taken.
    given_back: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], max_depth: usize) -> Self {
        Self { text, offset: 0, depth: 0, max_depth, given_back: 0 }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.offset..]
    }

    pub fn before(&self) -> &'a [u8] {
        &self.text[..self.offset]
    }

    /// Skips white space and gives the position of the next token.
    #[inline]
    pub fn at(&mut self) -> At {
        if self.text.get(self.offset).is_some_and(|next| !next.is_ascii_graphic()) {
            self.skip_space();
        }
        At(self.offset)
    }

    fn skip_space(&mut self) {
        self.offset += self.rest().iter().take_while(|&&byte| byte == b' ').count();
        while self.rest().first().is_some_and(|next| !next.is_ascii_graphic())
            && let (Some(c), size) = bstr::decode_utf8(self.rest())
            && (c.is_whitespace() || c == '\u{feff}')
        {
            self.offset += size;
        }
    }

    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        self.at();
        self.rest().first().copied()
    }

    #[inline]
    pub fn eat(&mut self, symbol: &str) -> bool {
        self.at();
        self.eat_adjacent(symbol)
    }

    /// Takes `symbol` only if no space comes before it.
    #[inline]
    pub fn eat_adjacent(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol.as_bytes());
        self.offset += if found { symbol.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected().hint(format!("expected '{symbol}'"))) }
    }

    /// Runs `parse`, and goes back to where it began if that finds nothing.
    pub fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.offset;
        let found = parse(self);
        if found.is_none() {
            self.go_back(start);
        }
        found
    }

    pub fn go_back(&mut self, start: usize) {
        self.given_back += std::mem::replace(&mut self.offset, start).saturating_sub(start);
    }

    /// Keeps the time linear for text that has every operand look to its end. Each level of `not(` may do so.
    pub fn check_effort(&mut self) -> Parsed<()> {
        if self.given_back > (self.max_depth + 32) * self.text.len() {
            return Err(self.error("the query is over the limit of what may be read twice").hint("quote its words"));
        }
        Ok(())
    }

    /// What `look` says of the text ahead, without taking any of it.
    pub fn ahead<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.offset;
        let seen = look(self);
        self.go_back(start);
        seen
    }

    /// The text up to white space or one of `stops`, which are no letters or digits.
    pub fn until(&mut self, stops: &[u8]) -> &'a [u8] {
        self.at();
        let rest = self.rest();
        let plain = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let end = rest[plain..]
            .char_indices()
            .find(|&(start, _, c)| c.is_whitespace() || stops.contains(&rest[plain + start]));
        let token = &rest[..end.map_or(rest.len(), |(start, ..)| plain + start)];
        self.offset += token.len();
        token
    }

    /// Takes `word`, in any letter case, if it stands alone.
    #[inline]
    pub fn keyword(&mut self, word: &str) -> bool {
        self.at();
        self.rest().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
            && self.attempt(|s| (s.until(b"()&|!=<>\"'").len() == word.len()).then_some(())).is_some()
    }

    pub fn identifier(&mut self) -> Option<&'a str> {
        self.at();
        let (_, name) = identifier(self.rest()).ok()?;
        self.offset += name.len();
        name.to_str().ok()
    }

    /// `$name`, if no other text sticks to it.
    pub fn parameter(&mut self) -> Option<BString> {
        self.attempt(|s| parameter_name(s.until(b"()&|!=<>,]}:\"")).map(BString::from))
    }

    pub fn quoted(&mut self) -> Parsed<Option<BString>> {
        let at = self.at();
        match QUOTES.iter().find(|(open, _)| self.eat_adjacent(open)) {
            Some((_, close)) => self.rest_of_string(at, close).map(Some),
            None => Ok(None),
        }
    }

    pub fn backticked(&mut self) -> Parsed<Option<BString>> {
        let at = self.at();
        if self.eat_adjacent("`") { self.rest_of_string(at, "`").map(Some) } else { Ok(None) }
    }

    /// A quote inside a string is doubled, as in SQL, or follows a backslash, as in Gremlin.
    fn rest_of_string(&mut self, opened: At, close: &str) -> Parsed<BString> {
        let mut string = BString::default();
        loop {
            let plain = self.rest().iter().take_while(|&&byte| byte != b'\\' && byte != close.as_bytes()[0]).count();
            string.extend_from_slice(&self.rest()[..plain]);
            self.offset += plain;
            if self.eat_adjacent(close) {
                if !self.eat_adjacent(close) {
                    return Ok(string);
                }
                string.push_str(close);
            } else if let Ok((rest, c)) = escape(self.rest()) {
                string.push_char(c);
                self.offset = self.text.len() - rest.len();
            } else if let Some(&byte) = self.rest().first() {
                string.push(byte);
                self.offset += 1;
            } else {
                return Err(self.error_at(opened, "unclosed quote"));
            }
        }
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.nested(|s| {
            let mut items = Vec::new();
            while !s.eat(close) {
                if !items.is_empty() && !s.eat(",") {
                    return Err(s.unexpected().hint(format!("expected ',' or '{close}'")));
                }
                items.push(item(s)?);
            }
            Ok(items)
        })
    }

    /// Every recursion of the parser passes through here.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= self.max_depth {
            return Err(self.error(format!("the query nests deeper than the limit of {} levels", self.max_depth)));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn error(&mut self, problem: impl Into<String>) -> SyntaxError {
        let at = self.at();
        self.error_at(at, problem)
    }

    /// Its column holds the offset until [`crate::parse`] counts the characters, since most errors are discarded.
    pub fn error_at(&self, at: At, problem: impl Into<String>) -> SyntaxError {
        SyntaxError { problem: problem.into(), column: at.0, hint: None }
    }

    /// Fails if there is a `hint` on how to write what `word` was meant to say.
    pub fn refuse(&self, at: At, word: &[u8], problem: &str, hint: Option<&str>) -> Parsed<()> {
        let Some(hint) = hint else { return Ok(()) };
        let problem = format!("'{}' {problem}", word.chars().take(30).collect::<String>());
        Err(self.error_at(at, problem).hint(format!("{hint}; quote it to mean the text")))
    }

    pub fn unexpected(&mut self) -> SyntaxError {
        let Some(next) = self.peek() else { return self.error("unexpected end of the query") };
        let word = self.ahead(|s| s.until(b"()[]{}&|!=<>,"));
        let token: String = if word.is_empty() { char::from(next).into() } else { word.chars().take(30).collect() };
        self.error(format!("unexpected '{token}'"))
    }
}

/// The name, if the whole of `text` is `$name`.
pub(crate) fn parameter_name(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"$").filter(|name| identifier(name).is_ok_and(|(rest, _)| rest.is_empty()))
}

fn identifier(input: &[u8]) -> IResult<&[u8], &[u8]> {
    let name = recognize(take_while(|byte: u8| byte.is_ascii_alphanumeric() || byte == b'_'));
    verify(name, |name: &[u8]| name.first().is_some_and(|first| !first.is_ascii_digit())).parse(input)
}

/// A backslash before any other character stays, so that `\%` reaches LIKE and `\d` a regular expression.
fn escape(input: &[u8]) -> IResult<&[u8], char> {
    let unit = |input| {
        let digits = take_while_m_n(4, 4, |byte: u8| byte.is_ascii_hexdigit());
        let number = |digits: &[u8]| u16::from_str_radix(digits.to_str().ok()?, 16).ok();
        preceded(tag("\\u"), map_opt(digits, number)).parse(input)
    };
    let single = map_opt(unit, |unit| char::from_u32(unit.into()));
    let pair = map_opt((unit, unit), |(high, low)| char::decode_utf16([high, low]).next()?.ok());
    let letter = map_opt(preceded(tag("\\"), nom::number::complete::u8), |byte| match byte {
        b'n' => Some('\n'),
        b'r' => Some('\r'),
        b't' => Some('\t'),
        b'\\' | b'\'' | b'"' | b'`' | b'$' => Some(char::from(byte)),
        _ => None,
    });
    letter.or(single).or(pair).parse(input)
}
