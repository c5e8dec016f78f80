//! Reads the 2i entries of a key.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bstr::BString;
use rx_model::document::{Document, Kind};
use rx_model::stored::layout;

use crate::Host;

/// Until the feed has shown this module a set of entries, no read looks for one.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Takes note of a key that the feed publishes. If it is a set of entries, gives its owner.
pub fn notice_entries(key: &[u8]) -> Option<&[u8]> {
    layout::entries_owner(key).filter(|owner| !layout::is_reserved(owner)).inspect(|_| IS_IN_USE.store(true, Relaxed))
}

impl Host {
    /// The name and term of each entry, sorted, or none if they have over `max_bytes`.
    pub fn entries(&self, owner: &[u8], max_bytes: usize) -> Option<Vec<(BString, BString)>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        if let Some(set) = self.open(&layout::entries_key(owner)).filter(|set| set.kind == Kind::Set) {
            set.each(|member, _| {
                entries.extend(layout::split_entry(member).map(|(name, term)| (name.into(), term.into())));
                bytes += member.len();
                bytes <= max_bytes
            });
        }
        entries.sort_unstable();
        entries.dedup();
        (bytes <= max_bytes).then_some(entries)
    }

    /// Adds the entries to their owner's document and counts them, unless they have over `max_bytes`.
    pub fn attach_entries(&self, owner: &[u8], document: &mut Document, max_bytes: usize) -> Option<usize> {
        if !IS_IN_USE.load(Relaxed) {
            return Some(0);
        }
        let entries = self.entries(owner, max_bytes)?;
        entries.iter().for_each(|(name, term)| document.attach(name, term));
        Some(entries.len())
    }
}
