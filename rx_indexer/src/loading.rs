//! Follows the keys of a load. It notes the definitions among them, and passes them on to the unique indexes, so that
//! those are whole when the first write comes.
//!
//! All else is built after the load, in slices, and a command that needs it waits. But a transaction or a script cannot
//! wait, and so a plain write in one would hold the server for the whole build of a unique index.

use std::collections::BTreeSet;

use bstr::BString;
use rx_base::Result;
use rx_host::{Host, Locked, Notification, Peer};
use rx_model::layout::{DEFINITION, INDEX_DEFINITIONS};
use rx_model::protocol::{Loaded, PRELOAD};

/// The keys of a snapshot are passed on this many at a time.
const BATCH: usize = 256;

static STORE: Peer = Peer::new(PRELOAD);
static LOADING: Locked<Loading> = Locked::new();

#[derive(Default)]
struct Loading {
    is_watched: bool,
    /// Whether definitions have come. The indexes scan the keys before those, and are told of the later ones.
    has_indexes: bool,
    keys: Vec<(u32, BString)>,
    /// The names of the definitions of all kinds that have come.
    definitions: BTreeSet<BString>,
}

/// A replica checks no write, and a shard of a cluster refuses such a transaction at once.
pub fn begin(host: &Host, is_log: bool) -> Result<()> {
    let is_needed = !host.is_replica() && !rx_host::is_cluster() && STORE.require(host).is_ok();
    let is_watched = is_needed && host.watch_loading(is_log);
    LOADING.write(host).map(|mut loading| *loading = Loading { is_watched, ..Loading::default() })
}

pub fn on_key(host: &Host, Notification { db, key, event }: Notification) -> Result<()> {
    let (mut loading, is_definitions) = (LOADING.write(host)?, key == INDEX_DEFINITIONS);
    if is_definitions && loading.is_watched && !std::mem::replace(&mut loading.has_indexes, true) {
        STORE.call::<bool>(host, &Loaded::Anew)?;
    }
    if loading.is_watched && key.starts_with(DEFINITION) {
        loading.definitions.insert(key.into());
    }
    if loading.has_indexes {
        loading.keys.push((db, key.into()));
    }
    // A command of a log may be in the middle of its work, so its keys wait for the load's next pause.
    let is_due = event == b"loaded" && (is_definitions || loading.keys.len() >= BATCH);
    drop(loading);
    if is_due { pass_on(host, true) } else { Ok(()) }
}

/// Has the indexes take in the keys so far. `is_loading` says that the server has not finished.
pub fn pass_on(host: &Host, is_loading: bool) -> Result<()> {
    let mut keys = std::mem::take(&mut LOADING.write(host)?.keys);
    if keys.is_empty() {
        return Ok(());
    }
    // If this fails, keys have been left out.
    let was_watched = std::mem::take(&mut LOADING.write(host)?.is_watched);
    while !STORE.call::<bool>(host, &Loaded::Keys(std::mem::take(&mut keys)))? {
        is_loading.then(|| host.answer_while_loading());
    }
    LOADING.write(host).map(|mut loading| loading.is_watched = was_watched)
}

/// A log has swapped two databases.
pub fn swap(host: &Host, a: u32, b: u32) -> Result<()> {
    let mut loading = LOADING.write(host)?;
    loading.keys.iter_mut().filter(|(db, _)| *db == a || *db == b).for_each(|(db, _)| *db ^= a ^ b);
    Ok(())
}

/// Gives the names that the definitions of any database may have, if it has followed the load.
pub fn end(host: &Host) -> Result<Option<BTreeSet<BString>>> {
    pass_on(host, false)?;
    let Loading { is_watched, has_indexes, definitions, .. } = std::mem::take(&mut *LOADING.write(host)?);
    if is_watched && has_indexes {
        STORE.call::<bool>(host, &Loaded::All)?;
    }
    Ok(is_watched.then_some(definitions))
}
