//! The documents of RedisJSON and of valkey-json. Both call their type ReJSON-RL, and `JSON.GET` reads either.

use bstr::BString;
use parking_lot::Mutex;

use crate::{Calling, Host, Reply};

/// The address of each module's type that has been met, and whether it is that of JSON. A module with a type stays loaded.
static TYPES: Mutex<Vec<(usize, bool)>> = Mutex::new(Vec::new());

impl Host {
    /// Whether a key is a JSON document, by the address of its type. The first key of each type takes a command. Where
    /// the server refuses that, the key may be one, and counts as a document whose text is not known yet.
    pub(crate) fn is_json(&self, key: &[u8], address: usize) -> bool {
        let known = TYPES.lock().iter().find(|(known, _)| *known == address).map(|(_, is_json)| *is_json);
        let ask = || {
            let Ok(Reply::Bytes(name)) = self.call_as_named(Calling::Read, "TYPE", key) else {
                return Some(self.has_json());
            };
            (name != "none").then(|| name == "ReJSON-RL").inspect(|&is_json| TYPES.lock().push((address, is_json)))
        };
        known.or_else(|| (!self.is_forked).then(ask)?).unwrap_or(false)
    }

    /// None where the server refuses the command, as a node of a cluster does for a slot that it does not serve.
    pub(crate) fn json_text(&self, key: &[u8]) -> Option<BString> {
        let reply = (!self.is_forked).then(|| self.call_as_named(Calling::Read, "JSON.GET", key))?;
        if let Ok(Reply::Bytes(text)) = reply { Some(text) } else { None }
    }

    /// Whether a module with such documents is loaded.
    pub(crate) fn has_json(&self) -> bool {
        !self.places_of_keys(&[b"JSON.GET", b"k"]).is_empty()
    }
}
