//! Patterns with wildcards: SQL's LIKE, `*` in words, and the key patterns of ACLs.

use serde::{Deserialize, Serialize};

use crate::{Meter, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Token {
    Byte(u8),
    /// One UTF-8 character, or one byte that is not part of any.
    Character,
    /// One byte, as 256 bits.
    Class(Box<[u64; 4]>),
    Star,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Glob(Vec<Token>);

impl Glob {
    /// `%`, `_`, and a backslash before either.
    pub fn like(pattern: &[u8]) -> Self {
        let mut bytes = pattern.iter().copied().peekable();
        Self::new(std::iter::from_fn(|| {
            Some(match bytes.next()? {
                b'%' => Token::Star,
                b'_' => Token::Character,
                b'\\' => Token::Byte(bytes.next_if(|next| b"%_\\".contains(next)).unwrap_or(b'\\')),
                byte => Token::Byte(byte),
            })
        }))
    }

    /// `*`, `?`, and a backslash before any byte.
    pub fn wildcards(pattern: &[u8]) -> Self {
        let mut bytes = pattern.iter().copied();
        Self::new(std::iter::from_fn(|| {
            Some(match bytes.next()? {
                b'*' => Token::Star,
                b'?' => Token::Character,
                b'\\' => Token::Byte(bytes.next().unwrap_or(b'\\')),
                byte => Token::Byte(byte),
            })
        }))
    }

    /// The text, with anything in front of it and anything behind it as far as `open` says.
    pub fn around(text: &[u8], open: [bool; 2]) -> Self {
        let [front, back] = open.map(|is_open| is_open.then_some(Token::Star));
        Self::new(front.into_iter().chain(text.iter().copied().map(Token::Byte)).chain(back))
    }

    /// Only `*` is special.
    pub fn word(pattern: &[u8]) -> Self {
        Self::new(pattern.iter().map(|&byte| if byte == b'*' { Token::Star } else { Token::Byte(byte) }))
    }

    /// The dialect of KEYS and ACLs.
    pub fn redis(mut pattern: &[u8]) -> Self {
        Self::new(std::iter::from_fn(|| {
            let token;
            (token, pattern) = match pattern {
                [] => return None,
                [b'*', rest @ ..] => (Token::Star, rest),
                [b'?', rest @ ..] => (Token::Class(Box::new([u64::MAX; 4])), rest),
                [b'[', b'^', rest @ ..] => class(rest, u64::MAX),
                [b'[', rest @ ..] => class(rest, 0),
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Token::Byte(*byte), rest),
            };
            Some(token)
        }))
    }

    fn new(tokens: impl Iterator<Item = Token>) -> Self {
        let mut tokens: Vec<Token> = tokens.collect();
        tokens.dedup_by(|a, b| *a == Token::Star && *b == Token::Star);
        Self(tokens)
    }

    /// The bytes that every match begins with.
    pub fn prefix(&self) -> Vec<u8> {
        self.0.iter().map_while(|token| if let Token::Byte(byte) = token { Some(*byte) } else { None }).collect()
    }

    /// The runs of bytes that every match has.
    pub fn pieces(&self) -> impl Iterator<Item = Vec<u8>> {
        let byte = |token: &Token| if let Token::Byte(byte) = token { Some(*byte) } else { None };
        self.0.split(move |token| byte(token).is_none()).map(move |run| run.iter().filter_map(byte).collect())
    }

    /// The least length of a match, in bytes.
    pub fn shortest(&self) -> usize {
        self.0.iter().filter(|token| **token != Token::Star).count()
    }

    /// Whether it matches nothing but [`Self::prefix`].
    pub fn is_literal(&self) -> bool {
        self.0.iter().all(|token| matches!(token, Token::Byte(_)))
    }

    /// Whether all text that begins with [`Self::prefix`] matches.
    pub fn is_prefix(&self) -> bool {
        matches!(self.0.split_last(), Some((Token::Star, start)) if start.iter().all(|token| matches!(token, Token::Byte(_))))
    }

    pub fn matches(&self, text: &[u8], meter: &Meter) -> Result<bool> {
        let character = |at: usize| bstr::decode_utf8(&text[at..]).1;
        let (mut token, mut at) = (0, 0);
        // Only the last star ever needs to take more text.
        let mut retry = None;
        loop {
            let taken = match (self.0.get(token), text.get(at)) {
                (None, None) => return Ok(true),
                (Some(Token::Star), _) if token + 1 == self.0.len() => return Ok(true),
                (Some(Token::Star), _) => {
                    retry = Some((token + 1, at));
                    Some(0)
                }
                (Some(Token::Byte(wanted)), Some(byte)) => (wanted == byte).then_some(1),
                (Some(Token::Character), Some(_)) => Some(character(at)),
                (Some(Token::Class(bits)), Some(&byte)) => {
                    (bits[usize::from(byte / 64)] >> (byte % 64) & 1 == 1).then_some(1)
                }
                _ => None,
            };
            match (taken, retry) {
                (Some(taken), _) => (token, at) = (token + 1, at + taken),
                (None, Some((after_star, from))) if from < text.len() => {
                    meter.tick(1 + (at - from) / 4)?;
                    let by_character = self.0.get(after_star) == Some(&Token::Character);
                    (token, at) = (after_star, from + if by_character { character(from) } else { 1 });
                    retry = Some((token, at));
                }
                (None, _) => return Ok(false),
            }
        }
    }
}

/// In the dialect of KEYS, for plans.
impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let byte = |token: &Token| match token {
            Token::Byte(byte) => *byte,
            Token::Star => b'*',
            _ => b'?',
        };
        f.write_str(&crate::shown(self.0.iter().map(byte).collect::<Vec<_>>()))
    }
}

fn class(mut pattern: &[u8], flip: u64) -> (Token, &[u8]) {
    let mut bits = [0u64; 4];
    loop {
        let (a, b);
        (a, b, pattern) = match pattern {
            [] | [b']', ..] => {
                return (Token::Class(Box::new(bits.map(|word| word ^ flip))), pattern.get(1..).unwrap_or_default());
            }
            [b'\\', byte, rest @ ..] => (*byte, *byte, rest),
            [a, b'-', b, rest @ ..] => (*a, *b, rest),
            [byte, rest @ ..] => (*byte, *byte, rest),
        };
        for byte in a.min(b)..=a.max(b) {
            bits[usize::from(byte / 64)] |= 1 << (byte % 64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Limits};

    #[test]
    fn like_counts_characters() {
        for (pattern, text, expected) in [
            ("b%", "bob", true),
            ("%o", "bob", false),
            ("_", "é", true),
            ("%__", "東", false),
            ("100\\%", "100%", true),
            ("100\\%", "1000", false),
            ("%a%b_", "xaabbé", true),
            ("", "", true),
        ] {
            assert_eq!(
                Glob::like(pattern.as_bytes()).matches(text.as_bytes(), &Meter::unlimited()),
                Ok(expected),
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_quadratic_match_reports_its_work() {
        let meter = Meter::new(Limits::new(u64::MAX, 0));
        meter.allow(100_000);
        let glob = Glob::like(format!("%{}b", "a".repeat(10_000)).as_bytes());
        assert_eq!(glob.matches(&[b'a'; 100_000], &meter), Err(Error::Costly));
    }
}
