//! Commands that Mercator runs on a user's behalf.

use bstr::{BString, ByteSlice};
use rx_model::{Error, Result, shown};

use crate::{Calling, Host, Reply};

/// The name of a data command, or PUBLISH. It does not administer the server, block or run a script.
#[derive(Clone)]
pub struct Proxy(pub String);

impl Proxy {
    pub fn new(host: &Host, name: &[u8], arguments: usize) -> Result<Self> {
        Self::describe(host, name, arguments).map(|(proxy, _)| proxy)
    }

    /// A command that only reads.
    pub fn reading(host: &Host, name: &[u8], arguments: usize) -> Result<Self> {
        match Self::describe(host, name, arguments)? {
            (proxy, true) => Ok(proxy),
            (Self(name), false) => Err(Error::invalid(format!("{name} is not a read-only command"))),
        }
    }

    /// Also says whether the command only reads.
    fn describe(host: &Host, name: &[u8], arguments: usize) -> Result<(Self, bool)> {
        let described = host.call(Calling::Read, "COMMAND", [b"INFO", name])?.into_items().into_iter().next();
        let mut info = described.map(Reply::into_items).unwrap_or_default();
        let (Some(&Reply::Integer(arity)), true) = (info.get(1), info.len() > 6 && !name.contains(&b'|')) else {
            return Err(Error::invalid(format!("unknown command {}", shown(name))));
        };
        let traits: Vec<BString> =
            [info.swap_remove(6), info.swap_remove(2)].into_iter().flat_map(Reply::into_strings).collect();
        let has_any = |names: &[&str]| traits.iter().any(|known| names.iter().any(|name| known == name));
        let name = name.to_str_lossy().to_uppercase();
        let is_own = ["RX", "RULE.", "G.", "IDX.", "REJI."].iter().any(|prefix| name.starts_with(prefix));
        let is_data = has_any(&["write", "readonly"])
            && !has_any(&["admin", "noscript", "blocking", "@dangerous", "@blocking", "@scripting"]);
        if is_own || !(is_data || name == "PUBLISH") {
            return Err(Error::invalid(format!(
                "{name} cannot be run from a query: only data commands and PUBLISH can"
            )));
        }
        let given = arguments as i64 + 1;
        if given < arity.abs() || (arity > 0 && given != arity) {
            return Err(Error::invalid(format!("wrong number of arguments for {name}")));
        }
        Ok((Self(name), has_any(&["readonly"])))
    }
}

pub(crate) fn needs_memory(host: &Host, command: &str) -> Result<bool> {
    let info =
        host.call(Calling::Read, "COMMAND", ["INFO", command])?.into_items().into_iter().flat_map(Reply::into_items);
    Ok(info.skip(2).take(1).flat_map(Reply::into_strings).any(|flag| flag == "denyoom"))
}
