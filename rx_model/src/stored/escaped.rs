//! Names in the definitions of indexes.

use bstr::{BString, ByteSlice, ByteVec};
use serde::{Deserialize, Serialize};

/// Bytes that JSON can hold: all but printable UTF-8 is written as `\xNN`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Escaped(pub BString);

impl From<String> for Escaped {
    fn from(text: String) -> Self {
        Self(Vec::unescape_bytes(text).into())
    }
}

impl From<Escaped> for String {
    fn from(Escaped(bytes): Escaped) -> Self {
        bytes.escape_bytes().to_string()
    }
}
