//! The commands that Mercator runs on a user's behalf, as `RXFOREACH` and `redis()` do.

use bstr::ByteSlice;
use rx_base::{Error, Result};
use rx_host::Host;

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
        let (info, name) = (host.describe_command(name)?, name.to_str_lossy().to_uppercase());
        let is_data = info.has_any(&["write", "readonly"])
            && !info.has_any(&["admin", "noscript", "blocking", "@dangerous", "@blocking", "@scripting"]);
        if info.is_own() || !(is_data || name == "PUBLISH") {
            return Err(Error::invalid(format!(
                "{name} cannot be run from a query: only data commands and PUBLISH can"
            )));
        }
        let given = arguments as i64 + 1;
        if given < info.arity.abs() || (info.arity > 0 && given != info.arity) {
            return Err(Error::invalid(format!("wrong number of arguments for {name}")));
        }
        Ok((Self(name), info.has_any(&["readonly"])))
    }
}
