//! The one error type. Its text is the RESP error that the client sees.

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use sjiboleth::SyntaxError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an operator can do when the index has given way.
pub const WAYS_OUT: &str = "Choose a scope with rx_indexer.prefixes or rx_indexer.exclude, grant room with \
    rx_indexer.max-memory, or use an index server with rx_indexer.store";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error("ERR {0}")]
    Syntax(#[from] SyntaxError),
    #[error("ERR {0}")]
    Invalid(String),
    #[error("ERR {what} is over the limit of {limit} ({setting})")]
    Limit { what: String, limit: u64, setting: String },
    #[error("ERR timeout after {milliseconds} ms{} (rx_query.timeout-ms or TIMEOUT)", during.as_ref().map(|during| format!(" {during}")).unwrap_or_default())]
    Timeout { milliseconds: u64, during: Option<String> },
    #[error("ERR this needs the {0} module, which is not loaded")]
    MissingModule(String),
    #[error("ERR the index server is unavailable: {0}")]
    Link(String),
    #[error("ERR the automatic index has given way for lack of memory. {WAYS_OUT}")]
    GivenWay,
    #[error("ERR {what} is over the {bytes} bytes that maxmemory leaves it: ask for less, or raise maxmemory")]
    NoRoom { what: String, bytes: u64 },
    #[error("NOPERM {0}")]
    Denied(String),
    #[error("WRONGTYPE key {key} is not a {wanted}")]
    WrongType { key: String, wanted: String },
    /// The server's own error with its code, or one whose whole text clients rely on.
    #[error("{0}")]
    Server(String),
    #[error("ERR internal error: {0}")]
    Internal(String),
    #[error("TRYAGAIN the slot is being moved")]
    Unsettled,
    /// A shard cannot answer until the node that leads the query has found out what this message asks for.
    #[error("ERR this needs keys of other shards")]
    Needs(Vec<u8>),
    /// Work on the main thread ran out of its allowance and starts over on another thread.
    #[error("ERR the query is too costly for the main thread")]
    Costly,
    /// What a command has found out so far no longer holds, and it starts again. No client sees this.
    #[error("TRYAGAIN the keys have changed")]
    Outdated,
}

impl Error {
    pub fn invalid(problem: impl Into<String>) -> Self {
        Self::Invalid(problem.into())
    }

    pub fn limit(what: &str, limit: u64, setting: &str) -> Self {
        Self::Limit { what: what.into(), limit, setting: setting.into() }
    }

    pub fn out_of_memory() -> Self {
        Self::Server("OOM command not allowed when used memory > 'maxmemory'.".into())
    }

    pub fn unreadable(key: &[u8]) -> Self {
        Self::Denied(format!("this user may not read the key {}", shown(key)))
    }

    pub fn wrong_type(key: &[u8], wanted: &str) -> Self {
        Self::WrongType { key: shown(key), wanted: wanted.into() }
    }

    /// The text without the general code `ERR`, for where the error is part of another message.
    pub fn problem(&self) -> String {
        self.to_string().trim_start_matches("ERR ").into()
    }

    /// For a query that reads the keys since the index has given way. If a limit ends it, that is the cause.
    pub fn without_index(self) -> Self {
        match self {
            Self::Timeout { .. } | Self::Limit { .. } | Self::NoRoom { .. } => {
                Self::Server(format!("{}. Testing the keys one by one failed: {}", Self::GivenWay, self.problem()))
            }
            other => other,
        }
    }

    /// Says what a timeout or a limit interrupted. Other errors pass unchanged.
    pub fn during(self, activity: impl FnOnce() -> String) -> Self {
        match self {
            Self::Timeout { milliseconds, during: None } => Self::Timeout { milliseconds, during: Some(activity()) },
            Self::Limit { what, limit, setting } => {
                Self::Limit { what: format!("{what} {}", activity()), limit, setting }
            }
            Self::NoRoom { what, bytes } => Self::NoRoom { what: format!("{what} {}", activity()), bytes },
            other => other,
        }
    }
}

/// A user's bytes as they appear in a message: quoted, escaped and short.
pub fn shown(bytes: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 100;
    let bytes = bytes.as_ref();
    let cut = if bytes.len() > LONGEST { "..." } else { "" };
    let words = bytes[..bytes.len().min(LONGEST)].split_str(" ").map(|word| word.escape_bytes().to_string());
    format!("'{}{cut}'", words.collect::<Vec<_>>().join(" "))
}
