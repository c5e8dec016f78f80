//! IDX.INSERT and IDX.DEL, which change the list of an index's rows.

use bstr::BString;
use rx_host::{Args, Host, Reply, Turn};
use rx_base::{Error, Result, shown};
use rx_index::ordered::schema::Source;

use super::caller::{Caller, Needs, when_ready};
use crate::declared::catalog::Catalog;
use crate::declared::index::{Index, remove_rows, store_row};
use crate::declared::record::Row;
use crate::declared::unique::{Trial, violation};
use crate::declared::view::VIEW;

fn owned(arguments: &[&[u8]]) -> Vec<BString> {
    arguments.iter().map(|&argument| argument.into()).collect()
}

/// Changes the list of rows, with no other change to it pending in the feed, so that the index knows its own.
pub fn edit(host: &Host, change: impl FnOnce(&mut Catalog) -> Result<()>) -> Result<()> {
    let outcome = change(VIEW.write(host)?.catalog(host));
    host.sync(Turn::First, false).and(outcome)
}

/// Applies a command of the primary or of the log, which is never refused and never waits.
fn replay(
    host: &Host,
    name: &[u8],
    in_index: impl FnOnce(&mut Index) -> Result<()>,
    in_keys: impl FnOnce() -> Result<()>,
) -> Result<Reply> {
    if host.is_loading() || host.sync(Turn::First, false).is_err() {
        return in_keys().map(|()| Reply::Ok);
    }
    edit(host, |catalog| catalog.get_mut(name).map_or_else(|_| in_keys(), in_index)).map(|()| Reply::Ok)
}

fn listed<'a>(host: &Host, caller: &Caller, catalog: &'a Catalog, name: &[u8], ids: &[&[u8]]) -> Result<&'a Index> {
    let index = catalog.get(name)?;
    if !index.is_listed() {
        return Err(Error::invalid(format!("the index {} follows its keys: write those instead", shown(name))));
    }
    host.claim(name)?;
    let owners = if index.definition.source == Source::Raw { &[name] } else { ids };
    owners.iter().try_for_each(|owner| host.claim(owner).and_then(|()| caller.check_write(host, owner))).map(|()| index)
}

pub fn insert(host: &Host, args: Args) -> Result<Reply> {
    let (name, id) = (args.rest()[0], args.rest()[1]);
    if host.is_loading() || host.is_replicated() {
        let values = owned(&args.rest()[2..]);
        return replay(
            host,
            name,
            |index| index.insert(host, id, &values),
            || store_row(host, name, id, &values).map(drop),
        );
    }
    when_ready(host, args, Needs::index(name).writing(), |host, caller, args| {
        let (name, id, values) = (args.rest()[0], args.rest()[1], &args.rest()[2..]);
        let checked = |catalog: &mut Catalog| {
            let index = listed(host, caller, catalog, name, &[id])?;
            if index.definition.source == Source::Raw {
                check_row(index, id, values)?
            } else {
                check_member(host, catalog, index, id, values)?
            }
            catalog.get_mut(name)?.insert(host, id, &owned(values))
        };
        edit(host, checked).map(|()| Reply::Ok)
    })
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

fn check_member(host: &Host, catalog: &Catalog, index: &Index, key: &[u8], values: &[&[u8]]) -> Result<()> {
    if !values.is_empty() || !index.definition.may_cover(key) {
        return Err(Error::invalid("a hash index takes its values from the hash: give only a key, or use IDX.INTO"));
    }
    let mut trial = Trial::new(host, catalog, host.db());
    trial.joining = Some(&index.name);
    trial.stage(key, trial.read(key));
    trial.verify()
}

pub fn delete(host: &Host, args: Args) -> Result<Reply> {
    let name = args.rest()[0];
    if host.is_loading() || host.is_replicated() {
        let ids = owned(&args.rest()[1..]);
        return replay(host, name, |index| index.remove(host, &ids), || remove_rows(host, name, &ids).map(drop));
    }
    when_ready(host, args, Needs::index(name).writing(), |host, caller, args| {
        let (name, ids) = (args.rest()[0], &args.rest()[1..]);
        let checked = |catalog: &mut Catalog| {
            listed(host, caller, catalog, name, ids)?;
            catalog.get_mut(name)?.remove(host, &owned(ids))
        };
        edit(host, checked).map(|()| Reply::Ok)
    })
}
