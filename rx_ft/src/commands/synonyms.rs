//! FT.SYNUPDATE and FT.SYNDUMP.

use bstr::BString;
use rx_base::Result;
use rx_host::{Calling, Reply};
use rx_model::layout::{SYNONYMS, prefixed};
use rx_model::stored::{Escaped, Keys};
use rx_model::text::fold_case;
use rx_module::{Args, Task};

use crate::definition::stored::{self, Unknown};
use crate::definition::synonyms::{GROUP, TERM, listed, parsed};
use crate::replies::lacking;

/// The most terms of a group, and groups of a term.
const MOST: usize = 128;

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
