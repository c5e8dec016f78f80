//! Replies, as values.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result};
use rx_model::protocol;
use rx_model::search::KeyList;

use crate::string::one_line;
use crate::{Host, api};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Reply {
    Ok,
    Null,
    Bool(bool),
    /// 0 or 1 on every protocol.
    Flag(bool),
    Integer(i64),
    Double(f64),
    /// A double as it was written, which is how RESP2 gets it.
    Digits(BString),
    Bytes(BString),
    Array(Vec<Reply>),
    /// An array of strings.
    Keys(KeyList),
    /// A flat array on RESP2.
    Map(Vec<(Reply, Reply)>),
    /// An error among the elements of an array.
    Failed(Box<Error>),
    /// The client is blocked and gets its reply later.
    Later,
}

impl Reply {
    pub fn bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bytes(bytes.as_ref().into())
    }

    pub fn count(count: impl TryInto<i64>) -> Self {
        Self::Integer(count.try_into().unwrap_or(i64::MAX))
    }

    pub fn optional(bytes: Option<impl AsRef<[u8]>>) -> Self {
        bytes.map_or(Self::Null, Self::bytes)
    }

    pub fn map(entries: impl IntoIterator<Item = (impl AsRef<[u8]>, Self)>) -> Self {
        Self::Map(entries.into_iter().map(|(name, value)| (Self::bytes(name), value)).collect())
    }

    pub fn lines(lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::Keys(lines.into_iter().collect())
    }

    /// A part's answer in a form that only its lead reads.
    pub fn packed(value: &impl serde::Serialize) -> Self {
        Self::Bytes(protocol::encode(value).into())
    }

    pub fn unpack<T: serde::de::DeserializeOwned>(self) -> Result<T> {
        protocol::decode(if let Self::Bytes(bytes) = &self { bytes } else { b"" })
    }

    /// Adds up the numbers of two replies of one shape, and joins the maps and the lists of names in them. Of two
    /// texts it keeps the first in order, which of a rule's states is the worse.
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a + b),
            (Self::Bytes(a), Self::Bytes(b)) => Self::Bytes(a.min(b)),
            (Self::Null, other) => other,
            (Self::Array(a), Self::Array(b)) => Self::Array(a.into_iter().zip(b).map(|(a, b)| a.plus(b)).collect()),
            (Self::Keys(mut keys), Self::Keys(more)) => {
                keys.extend(more.iter());
                Self::Keys(keys)
            }
            (Self::Map(a), Self::Map(b)) => {
                let mut entries: indexmap::IndexMap<Vec<u8>, (Self, Self)> = indexmap::IndexMap::new();
                for (name, value) in a.into_iter().chain(b) {
                    let (_, sum) = entries.entry(protocol::encode(&name)).or_insert((name, Self::Null));
                    *sum = std::mem::replace(sum, Self::Null).plus(value);
                }
                Self::Map(entries.into_values().collect())
            }
            (first, _) => first,
        }
    }

    pub fn sum(parts: Vec<Self>) -> Self {
        parts.into_iter().fold(Self::Null, Self::plus)
    }

    /// About the memory that it takes.
    pub fn size(&self) -> usize {
        64 + match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Array(items) => items.iter().map(Self::size).sum(),
            _ => 0,
        }
    }

    /// About the bytes that it takes in the client's buffer.
    pub(crate) fn wire_size(&self) -> usize {
        const FRAME: usize = 8;
        FRAME
            + match self {
                Self::Bytes(bytes) => bytes.len(),
                Self::Array(items) => items.iter().map(Self::wire_size).sum(),
                Self::Keys(keys) => keys.bytes() + 4 * keys.len(),
                Self::Map(entries) => entries.iter().map(|(key, value)| key.wire_size() + value.wire_size()).sum(),
                _ => 0,
            }
    }

    /// The elements of an array, or the keys and values of a map in turn.
    pub fn into_items(self) -> Vec<Self> {
        match self {
            Self::Array(items) => items,
            Self::Keys(keys) => keys.iter().map(Self::bytes).collect(),
            Self::Map(entries) => entries.into_iter().flat_map(<[Self; 2]>::from).collect(),
            _ => Vec::new(),
        }
    }

    /// The strings of an array.
    pub fn into_strings(self) -> impl Iterator<Item = BString> {
        self.into_items().into_iter().filter_map(|item| if let Self::Bytes(bytes) = item { Some(bytes) } else { None })
    }
}

/// The form that INFO shows.
impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let joined = |parts: Vec<String>| parts.join(",");
        match self {
            Self::Ok | Self::Null | Self::Later => Ok(()),
            Self::Failed(error) => error.fmt(f),
            Self::Bool(truth) | Self::Flag(truth) => u8::from(*truth).fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Double(number) => number.fmt(f),
            Self::Bytes(bytes) | Self::Digits(bytes) => bytes.fmt(f),
            Self::Array(items) => joined(items.iter().map(Self::to_string).collect()).fmt(f),
            Self::Keys(keys) => joined(keys.iter().map(|key| key.as_bstr().to_string()).collect()).fmt(f),
            Self::Map(entries) => joined(entries.iter().map(|(key, value)| format!("{key}={value}")).collect()).fmt(f),
        }
    }
}

// SAFETY, for each call in this block: the context is valid, and the server copies what it is given.
impl Host {
    pub(crate) fn send(&self, result: &Result<Reply>) {
        match result {
            Ok(reply) => self.send_reply(reply),
            Err(error) => self.send_error(error),
        }
    }

    fn send_error(&self, error: &Error) {
        unsafe { api!(RedisModule_ReplyWithError)(self.context(), one_line(&error.to_string()).as_ptr()) };
    }

    fn send_bytes(&self, bytes: &[u8]) {
        unsafe { api!(RedisModule_ReplyWithStringBuffer)(self.context(), bytes.as_ptr().cast(), bytes.len()) };
    }

    fn send_reply(&self, reply: &Reply) {
        let context = self.context();
        unsafe {
            match reply {
                Reply::Later => 0,
                Reply::Failed(error) => return self.send_error(error),
                Reply::Ok => api!(RedisModule_ReplyWithSimpleString)(context, c"OK".as_ptr()),
                Reply::Null => api!(RedisModule_ReplyWithNull)(context),
                Reply::Bool(truth) => api!(RedisModule_ReplyWithBool)(context, (*truth).into()),
                Reply::Flag(truth) => api!(RedisModule_ReplyWithLongLong)(context, (*truth).into()),
                Reply::Integer(number) => api!(RedisModule_ReplyWithLongLong)(context, *number),
                // Redis 7.0 would print 17 digits.
                Reply::Double(number) if number.is_finite() && !self.is_resp3() => {
                    return self.send_bytes(format!("{number:?}").as_bytes());
                }
                Reply::Double(number) => api!(RedisModule_ReplyWithDouble)(context, *number),
                Reply::Digits(digits) if self.is_resp3() => {
                    api!(RedisModule_ReplyWithDouble)(context, digits.to_str_lossy().parse().unwrap_or(f64::NAN))
                }
                Reply::Bytes(bytes) | Reply::Digits(bytes) => return self.send_bytes(bytes),
                Reply::Array(items) => api!(RedisModule_ReplyWithArray)(context, items.len() as _),
                Reply::Keys(keys) => api!(RedisModule_ReplyWithArray)(context, keys.len() as _),
                Reply::Map(entries) => api!(RedisModule_ReplyWithMap)(context, entries.len() as _),
            }
        };
        match reply {
            Reply::Array(items) => items.iter().for_each(|item| self.send_reply(item)),
            Reply::Keys(keys) => keys.iter().for_each(|key| self.send_bytes(key)),
            Reply::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| self.send_reply(part))
            }
            _ => {}
        }
    }
}
