//! Groups of synonyms. They count when a query is read, and so for all keys at once.
//!
//! An index has one hash for them. `group:<name>` has the terms of a group and `term:<term>` the groups of a term, each as
//! a JSON array.

use bstr::BString;
use rx_base::Result;
use rx_host::{Calling, Host, Reply};
use rx_model::layout::{SYNONYMS, prefixed};
use rx_model::stored::{Escaped, Keys};
use rx_model::text::fold_case;
use rx_module::{Args, Task};

use crate::definition::Definition;
use crate::definition::stored::{self, Unknown};
use crate::replies::lacking;

const GROUP: &[u8] = b"group:";
const TERM: &[u8] = b"term:";
/// The most terms of a group, and groups of a term.
const MOST: usize = 128;

fn parsed(json: &[u8]) -> Vec<BString> {
    serde_json::from_slice::<Vec<Escaped>>(json).unwrap_or_default().into_iter().map(|name| name.0).collect()
}

fn listed(host: &Host, index: &Definition, kind: &[u8], name: &[u8]) -> Vec<BString> {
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

pub async fn update(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    super::define::begin(task, "FT.SYNUPDATE")?;
    let (index, group) = (stored::find(task, args.bytes("the index")?, Unknown::Lower)?, args.bytes("the group")?);
    // There is no scan to skip.
    args.keyword("SKIPINITIALSCAN");
    let terms: Vec<BString> = args.rest().iter().take(MOST + 1).map(|term| fold_case(term).into()).collect();
    let entry = |kind: &[u8], name: &[u8], added: &[BString]| {
        let all: indexmap::IndexSet<BString> =
            listed(task, &index, kind, name).into_iter().chain(added.iter().cloned()).collect();
        let json = serde_json::to_vec(&all.iter().cloned().map(Escaped).collect::<Vec<_>>()).expect("names are JSON");
        let too_many = || lacking(&format!("more than {MOST} terms in a group, or groups for a term"));
        (all.len() <= MOST).then(|| [prefixed(kind, name), json.into()]).ok_or_else(too_many)
    };
    let entries = terms.iter().map(|term| entry(TERM, term, &[group.into()])).chain([entry(GROUP, group, &terms)]);
    let entries = entries.collect::<Result<Vec<_>>>()?.into_iter().flatten();
    task.call(Calling::Checked, "HSET", [prefixed(SYNONYMS, &index.name)].into_iter().chain(entries)).map(|_| Reply::Ok)
}

pub async fn dump(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let index = stored::find(task, args.bytes("the index")?, Unknown::Lower)?;
    let fields = task.all_fields(&prefixed(SYNONYMS, &index.name));
    Ok(Reply::map(
        fields.iter().filter_map(|(field, json)| Some((field.strip_prefix(TERM)?, Reply::lines(parsed(json))))),
    ))
}
