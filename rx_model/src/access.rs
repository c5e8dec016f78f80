//! Which keys a caller may read, and which keys the automatic index covers.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::glob::Glob;
use crate::stored::layout::is_reserved;
use crate::{Meter, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Access {
    #[default]
    All,
    Patterns(Vec<Glob>),
}

impl Access {
    /// Reads a user's rules as ACL LIST prints them. As in the server's own key check, every selector counts.
    pub fn from_rules(rules: &[u8]) -> Self {
        let readable = rules.split_str(" ").filter_map(|rule| {
            let rule = rule.strip_prefix(b"(").unwrap_or(rule);
            [&b"~"[..], b"%R~", b"%RW~"].iter().find_map(|mark| rule.strip_prefix(*mark))
        });
        if readable.clone().any(|pattern| pattern == b"*") {
            return Self::All;
        }
        Self::Patterns(readable.map(Glob::redis).collect())
    }

    pub fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }

    pub fn allows(&self, key: &[u8], meter: &Meter) -> Result<bool> {
        let Self::Patterns(patterns) = self else { return Ok(true) };
        for pattern in patterns {
            meter.tick(3)?;
            if pattern.matches(key, meter)? {
                return Ok(true);
            }
        }
        Ok(false)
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
