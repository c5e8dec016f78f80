//! IDX.CARD, IDX.LIST and IDX.INFO.

use std::collections::BTreeSet;

use rx_base::Result;
use rx_host::Reply;
use rx_index::ordered::schema::{Column, Source};
use rx_module::{Args, Task};

use super::access::{check_read, is_seen, reading, require_complete};
use super::vectors;
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, ready};

/// The most keys that IDX.INFO names for each kind of fault.
const LISTED: usize = 100;

pub async fn card(task: &Task, args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::index(args.rest()[0])).await?;
    if let Some((_, summary)) = vectors::summary(task, caller, args.rest()[0]).await? {
        return Ok(Reply::count(summary.vectors));
    }
    let mut view = VIEW.write(task)?;
    let index = view.catalog(task).get(args.rest()[0])?;
    check_read(caller, index).and_then(|()| require_complete(task, caller, index))?;
    if caller.user.access.is_all() {
        return Ok(Reply::count(index.rows.len()));
    }
    index.rows.ids().map(|id| is_seen(task, caller, index, id).map(u64::from)).sum::<Result<u64>>().map(Reply::count)
}

pub async fn list(task: &Task, _: Args<'_>) -> Result<Reply> {
    reading(task, Needs::default(), |caller| {
        let mut view = VIEW.write(task)?;
        let catalog = view.catalog(task);
        let usable = catalog.indexes.values().filter(|index| index.is_stored() && check_read(caller, index).is_ok());
        let usable: BTreeSet<_> = usable.map(|index| &index.name).chain(catalog.vectors.keys()).collect();
        Ok(Reply::lines(usable.into_iter().chain(catalog.unreadable.keys())))
    })
    .await
}

pub async fn info(task: &Task, args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::index(args.rest()[0])).await?;
    if let Some((index, summary)) = vectors::summary(task, caller, args.rest()[0]).await? {
        return caller.user.check_read_all("IDX.INFO").map(|()| vectors::info(&index, summary));
    }
    let mut view = VIEW.write(task)?;
    let index = view.catalog(task).get(args.rest()[0])?;
    let definition = &index.definition;
    match definition.source {
        Source::Raw => check_read(caller, index)?,
        _ => caller.user.check_read_all("IDX.INFO")?,
    }
    let column = |column: &Column| {
        Reply::map([
            ("name", Reply::bytes(&column.name.0)),
            ("type", Reply::bytes(column.kind.name())),
            ("nocase", Reply::Flag(column.nocase)),
        ])
    };
    let [mistyped, left_out] = [&index.mistyped, &index.left_out]
        .map(|flaws| Reply::map(flaws.iter().take(LISTED).map(|(id, flaw)| (id, Reply::bytes(flaw.problem())))));
    Ok(Reply::map([
        ("name", Reply::bytes(&index.name)),
        ("type", Reply::bytes(format!("{:?}", definition.source).to_lowercase())),
        ("prefix", Reply::optional(definition.prefix.as_ref().map(|prefix| &prefix.0))),
        ("unique", Reply::Flag(definition.unique)),
        ("columns", Reply::Array(definition.columns.iter().map(column).collect())),
        ("rows", Reply::count(index.rows.len())),
        ("duplicates", Reply::map(index.rows.duplicates().take(LISTED).map(|(id, holder)| (id, Reply::bytes(holder))))),
        ("wrong_type_count", Reply::count(index.mistyped.len())),
        ("wrong_types", mistyped),
        ("left_out", left_out),
    ]))
}
