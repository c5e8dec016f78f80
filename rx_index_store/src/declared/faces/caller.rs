//! Who asks, under which limits, and the wait until the indexes can answer.

use std::time::Instant;

use bstr::BString;
use rx_host::{Args, Host, Reply, SLICE, Turn, User};
use rx_model::document::Kind;
use rx_model::protocol::QueryLimits;
use rx_base::{Error, Limits, Meter, Result};
use rx_index::ordered::schema::Source;

use crate::declared::catalog::Catalog;
use crate::declared::index::Index;
use crate::declared::record::left_out;
use crate::declared::view::VIEW;

pub struct Caller {
    pub user: User,
    pub meter: Meter,
    pub limits: QueryLimits,
}

/// What a command cannot do without.
#[derive(Clone, Default)]
pub struct Needs {
    /// All rows of this index, if there is one of that name.
    index: Option<BString>,
    /// It writes, and so needs the unique indexes too.
    writes: bool,
    /// Makes the index where there is none.
    make: Option<fn() -> Index>,
}

impl Needs {
    pub fn index(name: &[u8]) -> Self {
        Self { index: Some(name.into()), ..Self::default() }
    }

    pub fn made_by(self, make: fn() -> Index) -> Self {
        Self { make: Some(make), ..self }
    }

    pub fn writing(self) -> Self {
        Self { writes: true, ..self }
    }
}

impl Caller {
    pub fn meter(host: &Host) -> Result<(Meter, QueryLimits)> {
        let limits = host.query_limits()?;
        Ok((Meter::new(Limits::new(limits.timeout_ms, limits.memory).within(host.passing_room())), limits))
    }

    pub fn new(host: &Host) -> Result<Self> {
        let (meter, limits) = Self::meter(host)?;
        Ok(Self { user: host.user()?, meter, limits })
    }

    pub fn keep_waiting(&self) -> Result<Option<Reply>> {
        self.meter.check().map(|()| None).map_err(|error| error.during(|| "while an index is building".into()))
    }

    /// A raw index has the permissions of a key of its name.
    pub fn check_read(&self, index: &Index) -> Result<()> {
        if index.definition.source == Source::Raw { self.user.check_read(&index.name) } else { Ok(()) }
    }

    pub fn check_write(&self, host: &Host, key: &[u8]) -> Result<()> {
        self.user.check(host, "HSET", [key, b"", b""])
    }

    /// Fails if the index lacks a row that the caller may know of.
    pub fn require_complete(&self, index: &Index) -> Result<()> {
        for (id, flaw) in &index.left_out {
            if self.sees(index, id)? {
                return Err(left_out(id, flaw));
            }
        }
        Ok(())
    }

    /// Whether the caller may know of a row.
    pub fn sees(&self, index: &Index, id: &[u8]) -> Result<bool> {
        let access = &self.user.access;
        match index.definition.source {
            Source::Raw => Ok(access.shares(&index.name)),
            Source::Hash => access.allows(id, || Kind::Hash, &self.meter),
            Source::Json => access.allows(id, || Kind::String, &self.meter),
            Source::Keys => access.allows(id, || Kind::Other, &self.meter),
        }
    }
}

/// Whether the indexes have every write so far. A caller that cannot wait does some of the build.
pub fn is_ready(host: &Host, turn: Turn, needs: &Needs) -> Result<bool> {
    let has_all_keys = host.sync(turn, false)?.views;
    let mut view = VIEW.write(host)?;
    let catalog = view.catalog(host);
    if let Some((name, make)) = needs.index.as_ref().zip(needs.make) {
        catalog.indexes.entry(name.clone()).or_insert_with(make);
        host.rouse()?;
    }
    let is_built = |catalog: &Catalog| {
        let named = needs.index.as_ref().and_then(|name| catalog.indexes.get(name));
        named.into_iter().chain(catalog.unique().filter(|_| needs.writes)).all(|index| !index.can_build(host))
    };
    // The feed gives turns only to the builds that it knows of.
    if !is_built(catalog) && (turn == Turn::Inline || needs.make.is_some()) {
        catalog.build(host, Instant::now() + SLICE);
        rx_host::wake();
    }
    let is_built = is_built(catalog);
    Ok(has_all_keys && is_built && (!needs.writes || may_write(host, turn)?))
}

/// What the server checked when the command arrived may have changed while it waited.
pub fn may_write(host: &Host, turn: Turn) -> Result<bool> {
    if turn == Turn::Resumed && host.is_replica() {
        return Err(Error::Server("READONLY the server became a replica while the command waited".into()));
    }
    Ok(turn != Turn::Resumed || !host.is_paused())
}

/// Runs a command's handler once the indexes are ready. The handler gets the same arguments.
pub fn when_ready(
    host: &Host,
    args: Args,
    needs: Needs,
    handle: fn(&Host, &Caller, Args) -> Result<Reply>,
) -> Result<Reply> {
    let (caller, writes) = (Caller::new(host)?, needs.writes);
    let handle = move |host: &Host, caller: &Caller, args: Args| {
        let room = host.lasting_room().filter(|_| !writes);
        rx_host::afford_reply(handle(host, caller, args)?, room)
    };
    if is_ready(host, Turn::First, &needs)? {
        return handle(host, &caller, args);
    }
    let arguments: Vec<BString> = args.rest().iter().map(|&argument| argument.into()).collect();
    host.run_task(move |host, turn| {
        if !is_ready(host, turn, &needs)? {
            return caller.keep_waiting();
        }
        handle(host, &caller, Args::new(&arguments.iter().map(|argument| &argument[..]).collect::<Vec<_>>())).map(Some)
    })
}
