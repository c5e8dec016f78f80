//! Whether the views may write as soon as the present write is over.
//!
//! Newer servers run a module's job at the end of each unit of work, in the same transaction. After a client's command
//! that is the best moment there is. But the server also ends a unit for each key that it expires, evicts or drops with
//! its slot, in the middle of its walk over those keys. A write from there can free what the walk is about to read.
//! The API does not say which kind of unit is running, so this follows it from the commands and the events. In doubt
//! there is no job, and the views write before the event loop sleeps, which is still before any reply goes out.

use bstr::BString;
use rx_host::{Calling, Host, Incoming};

/// What has happened since a client's last command arrived.
#[derive(Default, PartialEq)]
enum Since {
    #[default]
    Nothing,
    /// This key has expired, in that command or in the server's walk.
    Expiry(BString),
    /// The server is trimming slots, or a module has run a command after an expiry.
    Doubt,
}

#[derive(Default)]
pub struct Moments {
    since: Since,
    /// In a cluster, the key that has been deleted last.
    deleted: Option<BString>,
}

impl Moments {
    pub fn hear_command(&mut self, incoming: &Incoming) {
        if self.since != Since::Nothing {
            self.since = if incoming.is_from_a_connection() { Since::Nothing } else { Since::Doubt };
        }
    }

    /// Says whether the event shows that a client's command is running.
    pub fn is_of_a_command(&mut self, host: &Host, key: &[u8], event: &[u8]) -> bool {
        match (event, &self.since) {
            (b"expired" | b"hexpired", _) => self.since = Since::Expiry(key.into()),
            (b"key_trimmed", _) => self.since = Since::Doubt,
            // The command for which the server evicts comes next. Eviction holds on to nothing from one key to the next.
            (b"evicted", _) => {}
            (_, Since::Nothing) => {
                if event == b"del" && rx_host::is_cluster() {
                    self.deleted = Some(key.into());
                }
                return true;
            }
            _ if host.is_in_transaction() => return true,
            // A command expires its own key and then writes it. A deletion may be the end of a hash whose last field
            // has expired.
            (_, Since::Expiry(expired)) => return expired == key && event != b"del",
            (_, Since::Doubt) => {}
        }
        false
    }

    pub fn take_deleted(&mut self) -> Option<BString> {
        self.deleted.take()
    }
}

/// For the job: whether a deleted key lay in a slot that the node has lost, which only the server itself empties. It
/// refuses a call on such a slot.
pub fn went_with_its_slot(host: &Host, key: &[u8]) -> bool {
    host.call_as_named(Calling::Read, "EXISTS", key).is_err()
}
