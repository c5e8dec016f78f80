//! Creating and dropping indexes.

use std::sync::Arc;
use std::time::Instant;

use bstr::BString;
use rx_base::{Error, Result, shown};
use rx_host::{Calling, Reply};
use rx_index::ordered::schema::{Column, Definition, Source, Type};
use rx_model::cluster::cross_slot;
use rx_model::layout::{INDEX_DEFINITIONS, rows_key};
use rx_model::stored::Escaped;
use rx_module::{Args, Caller, FeedExt, SLICE, Task};

use super::access::{check_name, check_write, require_complete};
use super::vectors;
use crate::declared::index::{Index, Standing};
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, is_ready, may_write};
use crate::unique;

/// IDX.CREATE
pub async fn create(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let index_name = args.bytes("the name")?;
    let (mut source, mut prefix, mut is_unique) = (Source::Raw, None, false);
    loop {
        if args.keyword("TYPE") {
            source = if args.keyword("JSON") { Source::Json } else { args.expect("HASH").map(|()| Source::Hash)? };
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
            // RedisJSON spells a path from its root.
            let field = args.bytes("a field")?;
            field.strip_prefix(b"$.").filter(|_| source == Source::Json).unwrap_or(field).into()
        };
        if args.keyword("VECTOR") {
            let has_company = is_unique || !columns.is_empty();
            return vectors::create(task, vectors::definition(index_name, source, prefix, name, has_company, args)?)
                .await;
        }
        let kind =
            Type::parse(args.bytes(&format!("the type of {}", shown(&name)))?).map_err(|error| match source {
                Source::Raw => Error::Server(format!("{error}. Named fields need TYPE HASH")),
                _ => error,
            })?;
        columns.push(Column { name: Escaped(name), kind, nocase: args.keyword("NOCASE") });
    }
    build(task, index_name, Definition::new(source, prefix, is_unique, columns), |index| {
        let pairs = index.rows.duplicates().take(5).map(|(id, holder)| format!("{} and {}", shown(holder), shown(id)));
        match pairs.collect::<Vec<_>>().join("; ") {
            pairs if pairs.is_empty() => Ok(Reply::Ok),
            pairs => {
                Err(Error::Server(format!("{} (keys with the same value: {pairs})", unique::violation(&index.name))))
            }
        }
    })
    .await
}

fn check_permission(task: &Task, caller: &Caller, name: &[u8], source: Option<Source>) -> Result<()> {
    if source == Some(Source::Raw) {
        check_write(caller, task, name)
    } else {
        caller.user.check_all_keys(task, "defining an index of keys")
    }
}

/// Builds an index while only its client waits, and stores its definition if `conclude` accepts it.
pub async fn build(
    task: &Task,
    name: &[u8],
    definition: Definition,
    conclude: fn(&Index) -> Result<Reply>,
) -> Result<Reply> {
    let caller = Caller::new(task)?;
    // A build takes as long as there are keys.
    task.limit_time(u64::MAX);
    check_permission(task, &caller, name, Some(definition.source))?;
    definition.validate()?;
    check_name(name)?;
    let anchor = Index::anchor(name, &definition);
    if rx_host::is_cluster() && definition.unique && anchor.is_none() {
        return Err(cross_slot("a UNIQUE index whose prefix has no hash tag would compare keys"));
    }
    task.claim(anchor.unwrap_or(name))?;
    if definition.checks_writes() {
        unique::check_grants(task, &definition)?;
    }
    let draft = Draft { task, name: name.into(), definition: Arc::new(definition), client: Arc::new(()) };
    if draft.definition.checks_writes() {
        draft.keep().await?;
        unique::watch(task, &VIEW.read(task)?.catalogs)?;
        draft.outwait_transactions(&caller).await?;
    }
    loop {
        draft.keep().await?;
        if draft.build_slice()? {
            break;
        }
        task.next_slice("").await?;
    }
    let mut view = VIEW.write(task)?;
    let catalog = view.catalog(task);
    let index = &catalog.indexes[&draft.name];
    let stored = require_complete(task, &caller, index).and_then(|()| conclude(index)).and_then(|reply| {
        task.call(Calling::Checked, "HSET", [INDEX_DEFINITIONS, name, draft.definition.text().as_bytes()])
            .map(|_| reply)
    });
    let reply = stored.inspect_err(|_| _ = catalog.indexes.remove(&draft.name))?;
    drop(view);
    task.publish().map(|_| reply)
}

/// An index that is being built for a client. It lasts as long as this does.
struct Draft<'a> {
    task: &'a Task,
    name: BString,
    definition: Arc<Definition>,
    client: Arc<()>,
}

impl Draft<'_> {
    /// Waits until the command may go on, and makes sure that the catalog has the draft. A flush takes it away.
    async fn keep(&self) -> Result<()> {
        let Self { task, name, definition, client } = self;
        while !is_ready(task, Needs::default())? || !may_write(task)? {
            task.next_turn("").await?;
        }
        let mut view = VIEW.write(task)?;
        let catalog = view.catalog(task);
        catalog.drop_abandoned();
        let fresh = || Index::new(name.clone(), definition.clone(), Standing::Draft(Arc::downgrade(client)));
        let index = catalog.indexes.entry(name.clone()).or_insert_with(fresh);
        let is_own = matches!(&index.standing, Standing::Draft(owner) if owner.as_ptr() == Arc::as_ptr(client));
        if !is_own || catalog.is_rowless(name) {
            return Err(Error::Server("Index already exists".into()));
        }
        task.rouse()
    }

    /// Waits for the transactions whose writes were queued before the draft could divert them.
    async fn outwait_transactions(&self, caller: &Caller) -> Result<()> {
        let mut open = unique::open_transactions(self.task, None);
        while !open.is_empty() {
            if !self.task.can_wait() || caller.meter.check_time().is_err() {
                let problem = "another client has a MULTI open, whose writes a new unique index could not check";
                return Err(Error::Server(format!("TRYAGAIN {problem}")));
            }
            self.task.next_turn("").await?;
            self.keep().await?;
            open = unique::open_transactions(self.task, Some(&open));
        }
        Ok(())
    }

    /// Says whether the index is whole. The feed gives turns only to the builds that it knows of.
    fn build_slice(&self) -> Result<bool> {
        let mut view = VIEW.write(self.task)?;
        let catalog = view.catalog(self.task);
        catalog.build(self.task, Instant::now() + SLICE);
        Ok(catalog.indexes[&self.name].build.is_none())
    }
}

/// IDX.DROP and REJI.DROP
pub async fn drop_index(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let name = args.bytes("the name")?;
    task.claim(name)?;
    task.publish()?;
    let source = {
        let mut view = VIEW.write(task)?;
        let catalog = view.catalog(task);
        if catalog.is_rowless(name) { None } else { Some(catalog.get(name)?.definition.source) }
    };
    check_permission(task, &Caller::new(task)?, name, source)?;
    task.call(Calling::Checked, "HDEL", [INDEX_DEFINITIONS, name])?;
    task.call(Calling::Consequence, "UNLINK", [rows_key(name)])?;
    vectors::reread(task).await
}
