//! Creating, altering and dropping indexes and aliases. An index has its keys at once, since the automatic index has them.

use std::sync::Arc;

use bstr::BString;
use rx_base::Result;
use rx_host::{Calling, Reply};
use rx_model::condition::Condition;
use rx_model::layout::{FT_DEFINITIONS, INDEX_DEFINITIONS, SYNONYMS, prefixed};
use rx_model::search::Page;
use rx_model::stored::Keys;
use rx_module::{Args, Lead, Slotwise, Task};

use crate::definition::stored::{self, ALIAS, INDEX, Unknown};
use crate::definition::{Attribute, Definition};
use crate::replies::{cannot_skip_the_scan, lacking, named, refusal};
use crate::session::Session;

const MOST_BYTES: usize = 256 << 10;

/// In a cluster, one shard makes all changes to the definitions, since each rewrites their hash.
pub fn begin(task: &Task, action: &str) -> Result<()> {
    task.user()?.check_all_keys(task, action)?;
    task.claim(FT_DEFINITIONS)
}

/// Stores a definition, with the vector indexes of its attributes from this one on.
fn store(task: &Task, name: &[u8], arguments: Vec<BString>, known: usize) -> Result<Reply> {
    if arguments.iter().map(|argument| 4 + argument.len()).sum::<usize>() > MOST_BYTES {
        return Err(lacking("a definition of more than 256 KiB"));
    }
    let index = Definition::parse(name, arguments)?;
    let vectors: Vec<_> = index.attributes[known..].iter().filter_map(Attribute::vector_index).collect();
    if let Some(taken) = vectors.iter().find(|vectors| task.fields(INDEX_DEFINITIONS, [&vectors.name]) != [None]) {
        return Err(refusal(format!("Index already exists: {}", named(&taken.name))));
    }
    task.call(Calling::Checked, "HSET", [FT_DEFINITIONS, &prefixed(INDEX, name), stored::text(&index).as_bytes()])?;
    for vectors in vectors {
        task.call(Calling::Consequence, "HSET", [INDEX_DEFINITIONS, &vectors.name, vectors.text().as_bytes()])?;
    }
    Ok(Reply::Ok)
}

pub async fn create(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    begin(task, "FT.CREATE")?;
    let name = args.bytes("the name")?;
    if stored::entry(task, INDEX, name).is_some() {
        return Err(refusal("Index already exists"));
    }
    store(task, name, args.rest().iter().map(|&argument| argument.into()).collect(), 0)
}

pub async fn alter(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    begin(task, "FT.ALTER")?;
    let index = stored::find(task, args.bytes("the index")?, Unknown::Lower)?;
    if args.keyword("SKIPINITIALSCAN") {
        return Err(cannot_skip_the_scan());
    }
    args.expect("SCHEMA").and_then(|()| args.expect("ADD"))?;
    let arguments = index.arguments.iter().cloned().chain(args.rest().iter().map(|&argument| argument.into()));
    store(task, &index.name, arguments.collect(), index.attributes.len())
}

/// Each shard deletes its own, a slice at a time.
async fn delete_keys(session: &Session<'_>, index: &Definition) -> Result<Reply> {
    const AT_ONCE: usize = 64;
    let (task, user) = (session.task, &session.caller.user);
    user.check_all_keys(task, "deleting the keys of an index")?;
    let keys = session.find(index, &Condition::All, &Page::all_keys()).await?.keys;
    task.limit_time(u64::MAX);
    let mut until = task.slice_end()?;
    for (number, key) in keys.iter().enumerate() {
        if number % AT_ONCE == 0 && (std::time::Instant::now() > until || task.is_paused()) && task.can_wait() {
            task.next_slice("").await.and(task.unpaused().await)?;
            until = task.slice_end()?;
        }
        user.call(task, "UNLINK", [key])?;
    }
    Ok(Reply::Ok)
}

fn forget(task: &Task, index: &Definition) -> Result<Reply> {
    let aliases = stored::entries(task, ALIAS).into_iter().filter(|(_, name)| *name == index.name);
    let fields = aliases.map(|(alias, _)| prefixed(ALIAS, &alias)).chain([prefixed(INDEX, &index.name)]);
    task.call(Calling::Checked, "HDEL", [FT_DEFINITIONS.into()].into_iter().chain(fields))?;
    for vectors in index.attributes.iter().filter_map(Attribute::vector_index) {
        task.call(Calling::Consequence, "HDEL", [INDEX_DEFINITIONS, &vectors.name])?;
    }
    task.call(Calling::Consequence, "UNLINK", [prefixed(SYNONYMS, &index.name)]).map(|_| Reply::Ok)
}

/// The index, and whether its keys go too. `by_default` says that they do unless the arguments say otherwise.
fn doomed(task: &Task, mut args: Args, by_default: bool) -> Result<(Arc<Definition>, bool)> {
    let index = stored::find(task, args.bytes("the index")?, Unknown::Capital)?;
    let with_keys = if by_default { !args.keyword("KEEPDOCS") } else { args.keyword("DD") };
    // Some clients send an empty argument in the place of the option.
    args.keyword("");
    args.finish().map(|()| (index, with_keys))
}

async fn drop_here(task: &Task, args: Args<'_>, by_default: bool) -> Result<Reply> {
    let (session, (index, with_keys)) = (Session::new(task)?, doomed(task, args, by_default)?);
    match task.input::<bool>()? {
        Some(true) => return delete_keys(&session, &index).await,
        None if with_keys => _ = delete_keys(&session, &index).await?,
        _ => begin(task, "FT.DROPINDEX")?,
    }
    forget(task, &index)
}

pub async fn drop_index(task: &Task, args: Args<'_>) -> Result<Reply> {
    drop_here(task, args, false).await
}

pub async fn drop_with_keys(task: &Task, args: Args<'_>) -> Result<Reply> {
    drop_here(task, args, true).await
}

/// Its input tells a shard whether to delete its keys, or else the definition.
pub async fn lead_drop(lead: Lead<'_>, by_default: bool) -> Result<Reply> {
    if doomed(lead.task, Args::new(&lead.arguments()), by_default)?.1 {
        lead.gather(Slotwise::Once, &true).await?;
    }
    lead.define(&false).await
}

fn set_alias(task: &Task, mut args: Args, may_exist: bool) -> Result<Reply> {
    begin(task, "an alias")?;
    let (alias, name) = (args.bytes("the alias")?, args.bytes("the index")?);
    if stored::entry(task, INDEX, name).is_none() {
        return Err(refusal("Unknown index name (or name is an alias itself)"));
    } else if !may_exist && stored::entry(task, ALIAS, alias).is_some() {
        return Err(refusal("Alias already exists"));
    }
    task.call(Calling::Checked, "HSET", [FT_DEFINITIONS, &prefixed(ALIAS, alias), name]).map(|_| Reply::Ok)
}

pub async fn add_alias(task: &Task, args: Args<'_>) -> Result<Reply> {
    set_alias(task, args, false)
}

pub async fn move_alias(task: &Task, args: Args<'_>) -> Result<Reply> {
    set_alias(task, args, true)
}

pub async fn delete_alias(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    begin(task, "an alias")?;
    match task.call(Calling::Checked, "HDEL", [FT_DEFINITIONS, &prefixed(ALIAS, args.bytes("the alias")?)])? {
        Reply::Integer(0) => Err(refusal("Alias does not exist")),
        _ => Ok(Reply::Ok),
    }
}
