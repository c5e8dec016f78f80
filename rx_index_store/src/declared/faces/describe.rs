//! IDX.CARD, IDX.LIST and IDX.INFO.

use rx_host::{Args, Host, Reply};
use rx_base::Result;
use rx_index::ordered::schema::{Column, Source};

use super::caller::{Needs, when_ready};
use crate::declared::view::VIEW;

/// The most keys that IDX.INFO names for each kind of fault.
const LISTED: usize = 100;

pub fn card(host: &Host, args: Args) -> Result<Reply> {
    let needs = Needs::index(args.rest()[0]);
    when_ready(host, args, needs, |host, caller, args| {
        let mut view = VIEW.write(host)?;
        let index = view.catalog(host).get(args.rest()[0])?;
        caller.check_read(index).and_then(|()| caller.require_complete(index))?;
        if caller.user.access.is_all() {
            return Ok(Reply::count(index.rows.len()));
        }
        index.rows.ids().map(|id| caller.sees(index, id).map(u64::from)).sum::<Result<u64>>().map(Reply::count)
    })
}

pub fn list(host: &Host, args: Args) -> Result<Reply> {
    when_ready(host, args, Needs::default(), |host, caller, _| {
        let mut view = VIEW.write(host)?;
        let catalog = view.catalog(host);
        let usable = catalog.indexes.values().filter(|index| index.is_stored() && caller.check_read(index).is_ok());
        Ok(Reply::lines(usable.map(|index| &index.name).chain(catalog.unreadable.keys())))
    })
}

pub fn info(host: &Host, args: Args) -> Result<Reply> {
    let needs = Needs::index(args.rest()[0]);
    when_ready(host, args, needs, |host, caller, args| {
        let mut view = VIEW.write(host)?;
        let index = view.catalog(host).get(args.rest()[0])?;
        let definition = &index.definition;
        match definition.source {
            Source::Raw => caller.check_read(index)?,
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
            (
                "duplicates",
                Reply::map(index.rows.duplicates().take(LISTED).map(|(id, holder)| (id, Reply::bytes(holder)))),
            ),
            ("wrong_type_count", Reply::count(index.mistyped.len())),
            ("wrong_types", mistyped),
            ("left_out", left_out),
        ]))
    })
}
