//! Creating and dropping indexes.

use std::sync::Arc;
use std::time::Instant;

use bstr::BString;
use rx_host::{Args, Calling, Host, Reply, SLICE, Turn};
use rx_model::cluster::cross_slot;
use rx_model::stored::layout::{INDEX_DEFINITIONS, rows_key, unreserved};
use rx_base::{Error, Result, shown};
use rx_index::ordered::schema::{Column, Definition, Escaped, Source, Type};

use super::caller::{Caller, Needs, is_ready, may_write};
use crate::declared::index::{Index, Standing};
use crate::declared::unique;
use crate::declared::view::VIEW;

/// IDX.CREATE
pub fn create(host: &Host, mut args: Args) -> Result<Reply> {
    let name = args.bytes("the name")?;
    let (mut source, mut prefix, mut is_unique) = (Source::Raw, None, false);
    loop {
        if args.keyword("TYPE") {
            source = args.expect("HASH").map(|()| Source::Hash)?;
        } else if args.keyword("PREFIX") {
            prefix = Some(args.prefix("the prefix")?);
        } else if args.keyword("UNIQUE") {
            is_unique = true;
        } else {
            break args.expect("SCHEMA")?;
        }
    }
    let mut columns = Vec::new();
    while !args.is_empty() {
        let name = if source == Source::Raw {
            format!("${}", columns.len() + 1).into()
        } else {
            args.bytes("a field")?.into()
        };
        let kind =
            Type::parse(args.bytes(&format!("the type of {}", shown(&name)))?).map_err(|error| match source {
                Source::Raw => Error::Server(format!("{error}. Named fields need TYPE HASH")),
                _ => error,
            })?;
        columns.push(Column { name: Escaped(name), kind, nocase: args.keyword("NOCASE") });
    }
    build(host, name, Definition::new(source, prefix, is_unique, columns), |index| {
        let pairs = index.rows.duplicates().take(5).map(|(id, holder)| format!("{} and {}", shown(holder), shown(id)));
        match pairs.collect::<Vec<_>>().join("; ") {
            pairs if pairs.is_empty() => Ok(Reply::Ok),
            pairs => {
                Err(Error::Server(format!("{} (keys with the same value: {pairs})", unique::violation(&index.name))))
            }
        }
    })
}

fn check_permission(host: &Host, caller: &Caller, name: &[u8], source: Option<Source>) -> Result<()> {
    if source == Some(Source::Raw) {
        caller.check_write(host, name)
    } else {
        caller.user.check_all_keys(host, "defining an index of keys")
    }
}

/// Builds an index while only its client waits, and stores its definition if `conclude` accepts it.
pub fn build(host: &Host, name: &[u8], definition: Definition, conclude: fn(&Index) -> Result<Reply>) -> Result<Reply> {
    let caller = Caller::new(host)?;
    check_permission(host, &caller, name, Some(definition.source))?;
    definition.validate()?;
    if unreserved(name, "an index")?.is_empty() {
        return Err(Error::invalid("an index needs a name"));
    }
    let anchor = Index::anchor(name, &definition);
    if rx_host::is_cluster() && definition.unique && anchor.is_none() {
        return Err(cross_slot("a UNIQUE index whose prefix has no hash tag would compare keys"));
    }
    host.claim(anchor.unwrap_or(name))?;
    if definition.checks_writes() {
        unique::check_grants(host, &definition)?;
    }
    let (name, definition, client) = (BString::from(name), Arc::new(definition), Arc::new(()));
    let mut transactions: Option<Vec<u64>> = None;
    host.run_task(move |host, turn| {
        if !is_ready(host, turn, &Needs::default())? || !may_write(host, turn)? {
            return Ok(None);
        }
        let mut view = VIEW.write(host)?;
        let catalog = view.catalog(host);
        let is_own =
            |index: &Index| matches!(&index.standing, Standing::Draft(owner) if owner.as_ptr() == Arc::as_ptr(&client));
        catalog.drop_abandoned();
        let index = catalog
            .indexes
            .entry(name.clone())
            .or_insert_with(|| Index::new(name.clone(), definition.clone(), Standing::Draft(Arc::downgrade(&client))));
        if !is_own(index) || catalog.unreadable.contains_key(&name) {
            return Err(Error::Server("Index already exists".into()));
        }
        host.rouse()?;
        if definition.checks_writes() {
            if transactions.is_none() {
                unique::watch(host, &view.catalogs)?;
            }
            let open = unique::open_transactions(host, transactions.as_deref());
            let open = transactions.insert(open);
            if !open.is_empty() {
                let problem = "another client has a MULTI open, whose writes a new unique index could not check";
                let can_wait = turn != Turn::Inline && caller.meter.check_time().is_ok();
                return if can_wait { Ok(None) } else { Err(Error::Server(format!("TRYAGAIN {problem}"))) };
            }
        }
        let catalog = view.catalog(host);
        // The feed gives turns only to the builds that it knows of.
        catalog.build(host, Instant::now() + SLICE);
        let index = &catalog.indexes[&name];
        if index.build.is_some() {
            rx_host::wake();
            return Ok(None);
        }
        let stored = caller.require_complete(index).and_then(|()| conclude(index)).and_then(|reply| {
            host.call(Calling::Checked, "HSET", [INDEX_DEFINITIONS, &name, definition.text().as_bytes()]).map(|_| reply)
        });
        let reply = stored.inspect_err(|_| _ = catalog.indexes.remove(&name))?;
        drop(view);
        host.sync(Turn::First, false).map(|_| Some(reply))
    })
}

/// IDX.DROP and REJI.DROP
pub fn drop_index(host: &Host, mut args: Args) -> Result<Reply> {
    let name = args.bytes("the name")?;
    host.claim(name)?;
    host.sync(Turn::First, false)?;
    let source = {
        let mut view = VIEW.write(host)?;
        let catalog = view.catalog(host);
        if catalog.unreadable.contains_key(bstr::BStr::new(name)) {
            None
        } else {
            Some(catalog.get(name)?.definition.source)
        }
    };
    check_permission(host, &Caller::new(host)?, name, source)?;
    host.call(Calling::Checked, "HDEL", [INDEX_DEFINITIONS, name])?;
    host.call(Calling::Consequence, "UNLINK", [rows_key(name)])?;
    host.sync(Turn::First, false).map(|_| Reply::Ok)
}
