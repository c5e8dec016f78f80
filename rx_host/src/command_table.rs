//! What the server's own table says of its commands.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result, shown};

use crate::{Calling, Host, Reply};

/// What COMMAND says of a command.
pub struct CommandInfo {
    /// Its own, also if it has been renamed.
    pub name: BString,
    /// The number of its words, or below zero the least number.
    pub arity: i64,
    /// Its flags, and its ACL categories with their `@`.
    traits: Vec<BString>,
    pub has_subcommands: bool,
}

impl CommandInfo {
    fn read(reply: Reply) -> Option<Self> {
        let mut parts = reply.into_items().into_iter();
        let (Reply::Bytes(name), Reply::Integer(arity), flags) = (parts.next()?, parts.next()?, parts.next()?) else {
            return None;
        };
        let traits = [flags, parts.nth(3)?].into_iter().flat_map(Reply::into_strings).collect();
        Some(Self {
            name,
            arity,
            traits,
            has_subcommands: parts.nth(2).is_some_and(|subs| !subs.into_items().is_empty()),
        })
    }

    pub fn has_any(&self, traits: &[&str]) -> bool {
        self.traits.iter().any(|known| traits.iter().any(|name| known == name))
    }

    /// Whether it is one of Mercator's.
    pub fn is_own(&self) -> bool {
        ["rx", "rule.", "g.", "idx.", "reji.", "ft."]
            .iter()
            .any(|start| self.name.to_ascii_lowercase().starts_with_str(start))
    }
}

impl Host {
    pub fn commands(&self) -> Result<Vec<CommandInfo>> {
        Ok(self
            .call(Calling::Read, "COMMAND", [""; 0])?
            .into_items()
            .into_iter()
            .filter_map(CommandInfo::read)
            .collect())
    }

    /// The keys of a command, given with its arguments, that it may give new content.
    pub fn written_keys(&self, command: &[&[u8]]) -> Result<Vec<BString>> {
        let keys = self.call(Calling::Read, "COMMAND", [&b"GETKEYSANDFLAGS"[..]].iter().chain(command))?;
        let written = |key: Reply| match <[Reply; 2]>::try_from(key.into_items()).ok()? {
            [Reply::Bytes(key), flags] => flags.into_strings().all(|flag| flag != "RO" && flag != "RM").then_some(key),
            _ => None,
        };
        Ok(keys.into_items().into_iter().filter_map(written).collect())
    }

    pub fn describe_command(&self, name: &[u8]) -> Result<CommandInfo> {
        let described = self.call(Calling::Read, "COMMAND", [b"INFO", name])?.into_items().into_iter().next();
        let info = described.and_then(CommandInfo::read).filter(|_| !name.contains(&b'|'));
        info.ok_or_else(|| Error::invalid(format!("unknown command {}", shown(name))))
    }
}
