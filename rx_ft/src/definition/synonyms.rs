//! Groups of synonyms. They count when a query is read, and so for all keys at once.
//!
//! An index has one hash for them. `group:<name>` has the terms of a group and `term:<term>` the groups of a term, each as
//! a JSON array.

use bstr::BString;
use rx_host::Host;
use rx_model::layout::{SYNONYMS, prefixed};
use rx_model::stored::{Escaped, Keys};
use rx_model::text::fold_case;

use super::Definition;

pub const GROUP: &[u8] = b"group:";
pub const TERM: &[u8] = b"term:";

pub fn parsed(json: &[u8]) -> Vec<BString> {
    serde_json::from_slice::<Vec<Escaped>>(json).unwrap_or_default().into_iter().map(|name| name.0).collect()
}

pub fn listed(host: &Host, index: &Definition, kind: &[u8], name: &[u8]) -> Vec<BString> {
    let [json] = host.fields(&prefixed(SYNONYMS, &index.name), [&prefixed(kind, name)]);
    json.map(|json| parsed(&json)).unwrap_or_default()
}

/// The other terms of a word's groups.
pub fn of(host: &Host, index: &Definition, word: &[u8]) -> Vec<BString> {
    let word = fold_case(word);
    let mut terms: Vec<BString> =
        listed(host, index, TERM, &word).iter().flat_map(|group| listed(host, index, GROUP, group)).collect();
    terms.retain(|term| *term != word);
    terms.sort_unstable();
    terms.dedup();
    terms
}
