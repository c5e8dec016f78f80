//! IDX.INSERT and IDX.DEL, which change the list of an index's rows.

use bstr::BString;
use rx_base::{Error, Result, shown};
use rx_host::Reply;
use rx_index::ordered::schema::Source;
use rx_module::{Args, Caller, Task};

use super::access::check_write;
use crate::declared::catalog::Catalog;
use crate::declared::index::{Index, remove_rows, store_row};
use crate::declared::record::Row;
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, ready};
use crate::unique::{Trial, violation};

fn owned(arguments: &[&[u8]]) -> Vec<BString> {
    arguments.iter().map(|&argument| argument.into()).collect()
}

/// Changes the list of rows, with no other change to it pending in the feed, so that the index knows its own.
pub fn edit(task: &Task, change: impl FnOnce(&mut Catalog) -> Result<()>) -> Result<()> {
    let outcome = change(VIEW.write(task)?.catalog(task));
    task.publish().and(outcome)
}

/// Applies a command of the primary or of the log, which is never refused and never waits.
fn replay(
    task: &Task,
    name: &[u8],
    in_index: impl FnOnce(&mut Index) -> Result<()>,
    in_keys: impl FnOnce() -> Result<()>,
) -> Result<Reply> {
    if task.is_loading() || task.publish().is_err() {
        return in_keys().map(|()| Reply::Ok);
    }
    edit(task, |catalog| catalog.get_mut(name).map_or_else(|_| in_keys(), in_index)).map(|()| Reply::Ok)
}

fn listed<'a>(task: &Task, caller: &Caller, catalog: &'a Catalog, name: &[u8], ids: &[&[u8]]) -> Result<&'a Index> {
    let index = catalog.get(name)?;
    if !index.is_listed() {
        return Err(Error::invalid(format!("the index {} follows its keys: write those instead", shown(name))));
    }
    task.claim(name)?;
    let owners = if index.definition.source == Source::Raw { &[name] } else { ids };
    owners
        .iter()
        .try_for_each(|owner| task.claim(owner).and_then(|()| check_write(caller, task, owner)))
        .map(|()| index)
}

pub async fn insert(task: &Task, args: Args<'_>) -> Result<Reply> {
    let (name, id) = (args.rest()[0], args.rest()[1]);
    if task.is_loading() || task.is_replicated() {
        let values = owned(&args.rest()[2..]);
        return replay(
            task,
            name,
            |index| index.insert(task, id, &values),
            || store_row(task, name, id, &values).map(drop),
        );
    }
    let caller = &ready(task, Needs::index(name).writing()).await?;
    let values = &args.rest()[2..];
    let checked = |catalog: &mut Catalog| {
        let index = listed(task, caller, catalog, name, &[id])?;
        if index.definition.source == Source::Raw {
            check_row(index, id, values)?
        } else {
            check_member(task, catalog, index, id, values)?
        }
        catalog.get_mut(name)?.insert(task, id, &owned(values))
    };
    edit(task, checked).map(|()| Reply::Ok)
}

fn check_row(index: &Index, id: &[u8], values: &[&[u8]]) -> Result<()> {
    let columns = index.definition.columns.len();
    if values.len() != columns {
        return Err(Error::invalid(format!(
            "the index {} takes {columns} values for each id, not {}",
            shown(&index.name),
            values.len()
        )));
    }
    match Row::of_values(&index.definition, values.iter().copied().map(Some)) {
        Row { flaw: Some(flaw), .. } => Err(flaw),
        row if index.definition.unique
            && index.rows.holders(&row.tuples[0]).next().is_some_and(|holder| holder != id) =>
        {
            Err(violation(&index.name))
        }
        _ => Ok(()),
    }
}

fn check_member(task: &Task, catalog: &Catalog, index: &Index, key: &[u8], values: &[&[u8]]) -> Result<()> {
    if !values.is_empty() || !index.definition.may_cover(key) {
        return Err(Error::invalid("a hash index takes its values from the hash: give only a key, or use IDX.INTO"));
    }
    let mut trial = Trial::new(task, catalog, task.db());
    trial.joining = Some(&index.name);
    trial.stage(key, trial.read(key));
    trial.verify()
}

pub async fn delete(task: &Task, args: Args<'_>) -> Result<Reply> {
    let name = args.rest()[0];
    if task.is_loading() || task.is_replicated() {
        let ids = owned(&args.rest()[1..]);
        return replay(task, name, |index| index.remove(task, &ids), || remove_rows(task, name, &ids).map(drop));
    }
    let caller = &ready(task, Needs::index(name).writing()).await?;
    let ids = &args.rest()[1..];
    let checked = |catalog: &mut Catalog| {
        listed(task, caller, catalog, name, ids)?;
        catalog.get_mut(name)?.remove(task, &owned(ids))
    };
    edit(task, checked).map(|()| Reply::Ok)
}
