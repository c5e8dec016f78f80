//! The commands that can give a key a unique value.

use bstr::ByteSlice;
use rx_index::ordered::schema::{Definition, Source};

use crate::declared::record::may_be_json;

#[derive(Clone, Copy)]
enum Family {
    Hash,
    String,
    Key,
}

pub const KEY_WRAPPER: &str = "rxunique.key";

pub struct Write {
    pub name: &'static str,
    family: Family,
    /// The shortest valid arguments, with `k` for a key and `f` for a field.
    pub sample: &'static [&'static str],
    /// Whether there may be more.
    is_open: bool,
}

const fn write(name: &'static str, family: Family, sample: &'static [&'static str], is_open: bool) -> Write {
    Write { name, family, sample, is_open }
}

pub const WRITES: &[Write] = &[
    write("HSET", Family::Hash, &["k", "f", "1"], true),
    write("HMSET", Family::Hash, &["k", "f", "1"], true),
    write("HSETNX", Family::Hash, &["k", "f", "1"], false),
    write("HSETEX", Family::Hash, &["k", "FIELDS", "1", "f", "1"], true),
    write("HINCRBY", Family::Hash, &["k", "f", "1"], false),
    write("HINCRBYFLOAT", Family::Hash, &["k", "f", "1"], false),
    write("SET", Family::String, &["k", "{}"], true),
    write("SETNX", Family::String, &["k", "{}"], false),
    write("GETSET", Family::String, &["k", "{}"], false),
    write("SETEX", Family::String, &["k", "1", "{}"], false),
    write("PSETEX", Family::String, &["k", "1", "{}"], false),
    write("MSET", Family::String, &["k", "{}"], true),
    write("MSETNX", Family::String, &["k", "{}"], true),
    write("MSETEX", Family::String, &["1", "k", "{}"], true),
    write("APPEND", Family::String, &["k", "{}"], false),
    write("SETRANGE", Family::String, &["k", "0", "{}"], false),
    write("SETBIT", Family::String, &["k", "0", "1"], false),
    write("BITFIELD", Family::String, &["k", "SET", "u1", "0", "1"], true),
    write("BITOP", Family::String, &["OR", "k", "k"], true),
    write("RENAME", Family::Key, &["k", "k"], false),
    write("RENAMENX", Family::Key, &["k", "k"], false),
    write("COPY", Family::Key, &["k", "k"], true),
    write("MOVE", Family::Key, &["k", "1"], false),
    write("RESTORE", Family::Key, &["k", "0", "x"], true),
];

/// The string commands whose arguments do not hold the whole new value.
const EDITS: [&str; 5] = ["APPEND", "SETRANGE", "SETBIT", "BITFIELD", "BITOP"];

pub fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    text.to_str().ok()?.parse().ok()
}

/// The keys and values of MSET and its kin, and the options after them.
pub fn pairs<'a>(name: &str, arguments: &'a [&'a [u8]]) -> (&'a [&'a [u8]], &'a [&'a [u8]]) {
    let (count, rest) = match name {
        "MSETEX" => (number(arguments[0]).unwrap_or(0), &arguments[1..]),
        _ => (arguments.len().div_ceil(2), arguments),
    };
    rest.split_at_checked(usize::saturating_mul(count, 2)).unwrap_or_default()
}

impl Write {
    pub fn find(name: &[u8]) -> Option<&'static Self> {
        WRITES.iter().find(|write| name.eq_ignore_ascii_case(write.name.as_bytes()))
    }

    /// None for a wrong number of arguments, which the server must see itself in order to abort a MULTI.
    pub fn of(command: &[&[u8]]) -> Option<&'static Self> {
        let (name, arguments) = command.split_first()?;
        Self::find(name).filter(|write| {
            arguments.len() == write.sample.len() || (write.is_open && arguments.len() > write.sample.len())
        })
    }

    /// The wrappers of hashes and strings declare the first argument as a key, so that the server checks its ACL
    /// as early as it would have.
    pub fn wrapper(&self) -> &'static str {
        match self.family {
            Family::Hash => "rxunique.hash",
            Family::String if self.sample[0] == "k" => "rxunique.string",
            _ => KEY_WRAPPER,
        }
    }

    /// The keys that get new content.
    pub fn targets<'a>(&self, arguments: &'a [&'a [u8]]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let keys = match self.name {
            "MSET" | "MSETNX" | "MSETEX" => pairs(self.name, arguments).0,
            "BITOP" | "RENAME" | "RENAMENX" | "COPY" => &arguments[1..2],
            _ => &arguments[..1],
        };
        keys.iter().step_by(2).copied()
    }

    /// The database that is written, if the command names one.
    pub fn database(&self, arguments: &[&[u8]]) -> Option<u32> {
        match self.name {
            "MOVE" => number(arguments[1]),
            "COPY" => number(arguments[2..].windows(2).rfind(|pair| pair[0].eq_ignore_ascii_case(b"DB"))?[1]),
            _ => None,
        }
    }

    pub fn concerns(&self, index: &Definition, arguments: &[&[u8]]) -> bool {
        let fields = || arguments[1..].iter().step_by(if self.name == "HSETEX" { 1 } else { 2 });
        let may_set = match (self.family, index.source) {
            (Family::Hash, Source::Hash) => fields().any(|field| index.column(field).is_some()),
            (Family::String, Source::Json) if !EDITS.contains(&self.name) => {
                arguments.iter().any(|text| may_be_json(text))
            }
            (Family::String, Source::Json) | (Family::Key, _) => true,
            _ => false,
        };
        may_set && self.targets(arguments).any(|key| index.may_cover(key))
    }
}
