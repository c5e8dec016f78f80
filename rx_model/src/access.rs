//! Which keys a caller may read, and which keys the automatic index covers.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::cluster::Share;
use crate::glob::Glob;
use crate::plain::any;
use crate::stored::layout::is_reserved;
use crate::{Meter, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Access {
    /// None where the caller may read all keys.
    patterns: Option<Vec<Glob>>,
    /// In a cluster, the keys that this shard answers for.
    pub share: Option<Box<Share>>,
}

impl Access {
    /// Reads a user's rules as ACL LIST prints them. As in the server's own key check, every selector counts.
    pub fn from_rules(rules: &[u8]) -> Self {
        let readable = rules.split_str(" ").filter_map(|rule| {
            let rule = rule.strip_prefix(b"(").unwrap_or(rule);
            [&b"~"[..], b"%R~", b"%RW~"].iter().find_map(|mark| rule.strip_prefix(*mark))
        });
        let reads_all = readable.clone().any(|pattern| pattern == b"*");
        Self { patterns: (!reads_all).then(|| readable.map(Glob::redis).collect()), share: None }
    }

    pub fn permits_all(&self) -> bool {
        self.patterns.is_none()
    }

    pub fn is_all(&self) -> bool {
        self.permits_all() && self.share.is_none()
    }

    /// Whether the caller may read the key.
    pub fn permits(&self, key: &[u8], meter: &Meter) -> Result<bool> {
        let Some(patterns) = &self.patterns else { return Ok(true) };
        any(patterns, |pattern| meter.tick(3).and_then(|()| pattern.matches(key, meter)))
    }

    pub fn shares(&self, key: &[u8]) -> bool {
        self.share.as_ref().is_none_or(|share| share.contains(key))
    }

    /// Whether the key can be part of the answer.
    pub fn allows(&self, key: &[u8], meter: &Meter) -> Result<bool> {
        Ok(self.shares(key) && self.permits(key, meter)?)
    }
}

/// The keys that words, comparisons, `!` and rules range over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// Empty means all keys.
    pub prefixes: Vec<BString>,
    pub exclude: Vec<BString>,
}

impl Scope {
    pub fn covers(&self, key: &[u8]) -> bool {
        let under = |prefixes: &[BString]| prefixes.iter().any(|prefix| key.starts_with(prefix));
        !is_reserved(key) && (self.prefixes.is_empty() || under(&self.prefixes)) && !under(&self.exclude)
    }
}
