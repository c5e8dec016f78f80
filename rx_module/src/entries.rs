//! Reads a key together with its 2i entries, which lie in a set beside it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bstr::BString;
use rx_host::{Host, Key};
use rx_model::binary::{PLACEHOLDER, is_opaque};
use rx_model::document::{Document, Kind};
use rx_model::layout;
use rx_model::vector::VectorIndexes;

/// Until the feed has shown this module a set of entries, no read looks for one.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Whether any key may have entries.
pub fn are_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

/// Takes note of a key that the feed publishes. If it is a set of entries, gives its owner.
pub fn notice(key: &[u8]) -> Option<&[u8]> {
    layout::entries_owner(key).filter(|owner| !layout::is_reserved(owner)).inspect(|_| IS_IN_USE.store(true, Relaxed))
}

/// The name and term of each entry, sorted, or none if they have over `max_bytes`.
pub fn of(host: &Host, owner: &[u8], max_bytes: usize) -> Option<Vec<(BString, BString)>> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    if let Some(set) = host.open(&layout::entries_key(owner)).filter(|set| set.kind == Kind::Set) {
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
fn attach(host: &Host, owner: &[u8], document: &mut Document, max_bytes: usize) -> Option<usize> {
    if !are_in_use() {
        return Some(0);
    }
    let entries = of(host, owner, max_bytes)?;
    entries.iter().for_each(|(name, term)| document.attach(name, term));
    Some(entries.len())
}

/// Reads a key and its entries into `document`, with a placeholder for each opaque value and without its vectors. Gives the
/// number of elements seen, or none if that would take over `max_bytes` or the key cannot be read.
pub fn read_document(
    host: &Host,
    key: &Key,
    vectors: &VectorIndexes,
    document: &mut Document,
    max_bytes: usize,
) -> Option<usize> {
    document.reset(key.kind);
    let (mut bytes, mut elements) = (0, 0);
    key.each(|field, whole| {
        let is_opaque = is_opaque(whole);
        bytes +=
            if is_opaque { PLACEHOLDER } else { whole }.len() + if key.kind == Kind::Hash { field.len() } else { 0 };
        elements += 1;
        if bytes <= max_bytes {
            let left = vectors.take_out(key.name(), field, whole, document);
            document.push(field, if is_opaque { PLACEHOLDER } else { &left });
        }
        bytes <= max_bytes
    });
    let room = max_bytes.checked_sub(bytes).filter(|_| elements > 0 || key.kind != Kind::Json)?;
    Some(elements + attach(host, key.name(), document, room)?)
}
