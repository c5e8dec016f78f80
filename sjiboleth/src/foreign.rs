//! What is syntax in Lucene, RediSearch or SQL, and none here. Each function gives the hint for an error.
//!
//! Such text would parse, as something that its writer cannot have meant. Punctuation only parts words, so `-pie` would
//! find the very keys that are to be left out, and `n > 1,000` would compare bytes.

use bstr::ByteSlice;

/// For an unquoted word with such an operator at its edge: how that is written here.
pub(crate) fn our_spelling(word: &[u8]) -> Option<&'static str> {
    let is_number = |text: &[u8]| matches!(text, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
    let before_number = word.trim_end_with(|c| c.is_ascii_digit() || c == '.');
    Some(match word {
        [b'-' | b'+', rest @ ..] if is_number(rest) => return None,
        b"-" | b"+" => "write a ! b for a without b, a & b for both, and TIME_SUB or TIME_ADD to reckon with a time",
        [b'-', ..] => "write a ! b for a without b",
        _ if word.chars().next() == Some('–') && !is_number(&word['–'.len_utf8()..]) => {
            "write a ! b for a without b"
        }
        [b'+', ..] => "write a & b for both",
        [.., b'a'..=b'z' | b'A'..=b'Z', b':'] => "write @field:word, or field = value",
        [b'~', ..] => "write a b for either word, and \"a b\"~2 for words near each other",
        [.., b'0'..=b'9', b'%'] if is_number(word) => return None,
        [b'%', ..] | [.., b'%'] => "write word~ for typos, and wor* or field LIKE 'wor%' for a pattern",
        [b'?', ..] | [.., b'?'] => "write wor* for a pattern",
        _ if word.starts_with(b"[") || (word.ends_with(b"]") && !word.contains(&b'[')) => {
            "write a range as field BETWEEN a AND b"
        }
        [b'/', inner @ .., b'/'] if !inner.contains(&b'/') => "write has(field, regex('…')) for a regular expression",
        _ if before_number.ends_with(b"^") && word.len() > 1 => "write one weight right behind its words, as in a^2",
        _ if before_number.ends_with(b"~") && word.len() > before_number.len() + 1 => "write word~ or word~2 for typos",
        _ => return None,
    })
}

/// For an unquoted value of a comparison. `is_bound` says that it is the end of a range.
pub fn misread_value(word: &[u8], is_bound: bool) -> Option<&'static str> {
    if word.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let is_any = |names: &[&str]| names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()));
    let digits = word.trim_with(|c| "$€£¥%+-kKM".contains(c));
    let is_made_of = |marks: &[u8]| {
        digits.first().is_some_and(u8::is_ascii_digit)
            && digits.iter().all(|byte| byte.is_ascii_digit() || marks.contains(byte))
    };
    let is_decorated = digits.len() + usize::from(matches!(word, [b'+' | b'-', ..])) < word.len();
    Some(match word {
        _ if is_any(&["null"]) => "write field IS NULL",
        [.., b';' | b','] => "leave out the mark at its end",
        [b'`', .., b'`'] => "backticks are for the names of fields",
        [b'<' | b'>' | b'=', ..] | [b'!', b'=', ..] => "write field > 5, or has(field, gt(5))",
        [b'*', ..] | [.., b'*'] | [b'%' | b'~', _, ..] | [.., b'a'..=b'z' | b'A'..=b'Z', b'%'] => {
            "write field LIKE 'wor%' for a pattern"
        }
        _ if is_made_of(b".") && digits.contains_str("..") => "write a range as field BETWEEN a AND b",
        _ if !is_bound => return None,
        _ if is_any(&["now", "today", "yesterday", "tomorrow", "current_date", "current_timestamp"]) => {
            "write a time as in at > NOW or at > TIME_SUB(TODAY, DAYS(1)), and in a traversal put that in .( )"
        }
        [b'@', ..] => "a field is compared only with a value; in a traversal, where() compares two",
        _ if is_any(&["inf", "+inf", "-inf"]) => "leave that end of the range out",
        _ if is_made_of(b"-")
            && matches!(
                digits.split_str("-").map(<[u8]>::len).collect::<Vec<_>>()[..],
                [4, 1, _] | [4, 2, 1] | [1 | 2, 1 | 2, 4]
            ) =>
        {
            "write a date as 2024-01-31"
        }
        _ if is_made_of(b"/") && digits.find_byte(b'/').is_some_and(|at| at < 3) => "write a date as 2024-01-31",
        _ if is_made_of(b".,_'*+") && (is_decorated || !is_made_of(b".")) => "write a number plainly, as in 1234.5",
        _ => return None,
    })
}

/// For a word between two others. It counts only in capitals, and behind a word that is not.
pub(crate) fn misread_keyword(before: &[u8], word: &[u8]) -> Option<&'static str> {
    Some(match word {
        _ if !before.iter().any(u8::is_ascii_lowercase) => return None,
        b"IS" => "write field IS NOT NULL, field = value or field != value",
        b"IN" => "write field IN (a, b)",
        b"BETWEEN" => "write field BETWEEN a AND b",
        b"LIKE" | b"ILIKE" => "quote the pattern, as in field LIKE 'wor%'",
        b"STARTS" | b"ENDS" => "write field LIKE 'wor%'",
        b"REGEXP" => "write has(field, regex('…'))",
        b"CONTAINS" | b"MATCHES" => "write @field:word",
        b"NEAR" | [b'N', b'E', b'A', b'R', b'/', ..] => "write \"a b\"~2",
        b"SORTBY" | b"ORDER" | b"LIMIT" => "SORTBY and LIMIT are arguments of their own, behind the query",
        _ => return None,
    })
}
