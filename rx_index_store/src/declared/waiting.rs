//! The wait until the declared indexes can answer a command.

use std::time::Instant;

use bstr::ByteSlice;
use rx_base::{Error, Result};
use rx_module::{Caller, FeedExt, SLICE, Task};

use super::catalog::Catalog;
use super::index::Index;
use super::state::VIEW;

/// What a command cannot do without.
#[derive(Clone, Copy, Default)]
pub struct Needs<'a> {
    /// All rows of this index, if there is one of that name.
    index: Option<&'a [u8]>,
    /// It writes, and so needs the unique indexes too.
    writes: bool,
    /// Makes the index where there is none.
    make: Option<fn() -> Index>,
}

impl<'a> Needs<'a> {
    pub fn index(name: &'a [u8]) -> Self {
        Self { index: Some(name), ..Self::default() }
    }

    pub fn made_by(self, make: fn() -> Index) -> Self {
        Self { make: Some(make), ..self }
    }

    pub fn writing(self) -> Self {
        Self { writes: true, ..self }
    }
}

/// Whether the indexes have every write so far. A command that cannot wait does some of the build.
pub fn is_ready(task: &Task, needs: Needs) -> Result<bool> {
    let has_all_keys = task.sync(false)?.views;
    let mut view = VIEW.write(task)?;
    let catalog = view.catalog(task);
    if let Some((name, make)) = needs.index.zip(needs.make) {
        catalog.indexes.entry(name.into()).or_insert_with(make);
        task.rouse()?;
    }
    let is_built = |catalog: &Catalog| {
        let named = needs.index.and_then(|name| catalog.indexes.get(name.as_bstr()));
        named.into_iter().chain(catalog.unique().filter(|_| needs.writes)).all(|index| !index.can_build(task))
    };
    // The feed gives turns only to the builds that it knows of.
    if !is_built(catalog) && (!task.can_wait() || needs.make.is_some()) {
        catalog.build(task, Instant::now() + SLICE);
        rx_host::wake();
    }
    Ok(has_all_keys && is_built(catalog) && (!needs.writes || may_write(task)?))
}

/// What the server checked when the command arrived may have changed while it waited.
pub fn may_write(task: &Task) -> Result<bool> {
    if task.is_resumed() && task.is_replica() {
        return Err(Error::Server("READONLY the server became a replica while the command waited".into()));
    }
    Ok(!task.is_resumed() || !task.is_paused())
}

/// Waits until the indexes are ready, and gives the command's caller.
pub async fn ready(task: &Task, needs: Needs<'_>) -> Result<Caller> {
    let caller = Caller::new(task)?;
    while !is_ready(task, needs)? {
        task.next_turn("while an index is building").await?;
    }
    caller.meter.resume();
    Ok(caller)
}
