//! Values as bytes that sort as the values do.
//!
//! A cell is a tag and a value. An entry is the cells of a row, [`END`], and the row's id. No cell begins with
//! another, so comparing two entries compares them column by column and then by id.

use bstr::ByteSlice;
use rx_model::value::Number;

pub const NULL: u8 = 0;
const NUMBER: u8 = 1;
const TEXT: u8 = 2;
/// Sorts after every cell.
pub const END: u8 = 3;
/// After some cells, sorts behind every entry that begins with them.
pub const PAST: u8 = 0xFF;

/// The nearest double, and in halves how far the number lies from it. Between two integers that is an odd count.
const NUMBER_BYTES: usize = 10;

pub fn push_number(cells: &mut Vec<u8>, number: Number) {
    let nearest = number.approximate();
    let rest = match number {
        Number::Integer(integer) => 2 * (integer - nearest as i128),
        Number::Decimal { .. } if nearest.fract() == 0.0 => {
            number.floor_at(0).saturating_sub(nearest as i128).saturating_mul(2) | 1
        }
        _ => 0,
    };
    let rest = rest.clamp(i16::MIN.into(), i16::MAX.into());
    cells.push(NUMBER);
    cells.extend(number.sortable_bits().to_be_bytes());
    cells.extend((rest as u16 ^ 1 << 15).to_be_bytes());
}

pub fn push_text(cells: &mut Vec<u8>, text: &[u8]) {
    cells.push(TEXT);
    if text.contains(&0) {
        text.replace_into([0], [0, PAST], cells)
    } else {
        cells.extend_from_slice(text)
    }
    cells.extend([0, 0]);
}

pub fn texts(parts: &[&[u8]]) -> Vec<u8> {
    let mut cells = Vec::new();
    parts.iter().for_each(|text| push_text(&mut cells, text));
    cells
}

pub fn past(cells: &[u8]) -> Vec<u8> {
    [cells, &[PAST]].concat()
}

/// The first bytes that do not begin with `prefix`, unless all later ones do.
pub fn successor(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != 0xFF)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

/// Takes the first cell off `bytes`, if they begin with one.
pub fn take_cell<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *bytes.first()? {
        NULL => 1,
        NUMBER => 1 + NUMBER_BYTES,
        TEXT => bytes.windows(2).position(|pair| pair == [0, 0])? + 2,
        _ => return None,
    };
    bytes.split_off(..length)
}

pub fn cells(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || take_cell(&mut bytes))
}

/// An entry's cells with [`END`], and its id.
pub fn split(entry: &[u8]) -> (&[u8], &[u8]) {
    entry.split_at(cells(entry).map(<[u8]>::len).sum::<usize>() + 1)
}

pub fn has_null(tuple: &[u8]) -> bool {
    cells(tuple).any(|cell| cell == [NULL])
}

#[derive(Debug, PartialEq)]
pub enum Value {
    Null,
    Number(Number),
    Text(Vec<u8>),
}

pub fn value(cell: &[u8]) -> Value {
    match cell {
        [TEXT, text @ .., 0, 0] => Value::Text(text.replace([0, PAST], [0])),
        [NUMBER, bits @ .., high, low] => {
            let bits = bits.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let real = f64::from_bits(if bits >> 63 == 1 { bits ^ 1 << 63 } else { !bits });
            let rest = (u16::from_be_bytes([*high, *low]) ^ 1 << 15) as i16;
            let is_whole = real.fract() == 0.0 && real.abs() < 1e20;
            Value::Number(if is_whole {
                Number::Integer(real as i128 + i128::from(rest >> 1))
            } else {
                Number::Real(real)
            })
        }
        _ => Value::Null,
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(&rx_base::shown(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_sort_as_their_values_and_read_back() {
        let numbers = ["-1e300", "-9223372036854775808", "-9223372036854775807", "-0.5", "0", "9007199254740992"];
        let numbers = numbers.into_iter().chain(["9007199254740993", "18446744073709551614", "18446744073709551615"]);
        let texts = [&b""[..], b"\0", b"\0\0", b"\0\xff", b"\x01", b"a", b"a\0", b"a\0b", b"ab", b"\xff"];
        let rising: Vec<Value> = [Value::Null]
            .into_iter()
            .chain(numbers.map(|text| Value::Number(rx_model::value::Untyped(text.as_bytes()).number().unwrap())))
            .chain(texts.map(|text| Value::Text(text.to_vec())))
            .collect();
        let mut previous = Vec::new();
        for expected in rising {
            let mut cell = Vec::new();
            match &expected {
                Value::Null => cell.push(NULL),
                Value::Number(number) => push_number(&mut cell, *number),
                Value::Text(text) => push_text(&mut cell, text),
            }
            let entry = [&cell[..], &[END, 0xFF, 0, 0]].concat();
            assert!(previous <= cell && entry < past(&cell), "{expected:?}");
            assert_eq!((value(&cell), split(&entry).1), (expected, &[0xFF, 0, 0][..]));
            previous = past(&cell);
        }
    }
}
