//! Which commands are diverted to a wrapper.

use std::sync::Arc;

use bstr::{BString, ByteSlice};
use rx_base::Result;
use rx_host::{Calling, Host, Incoming, Locked, Reply};
use rx_index::ordered::schema::Definition;
use rx_model::feed::Databases;
use rx_model::layout;
use rx_module::ClusterExt;

use super::unknown;
use super::writes::{KEY_WRAPPER, Write, number};
use crate::declared::catalog::Catalog;

#[derive(Default)]
struct Watched {
    /// The unique indexes of all databases, since a command is diverted before its database is known. Drafts are among
    /// them, for the writes that a MULTI queues meanwhile.
    definitions: Vec<Arc<Definition>>,
    /// In a cluster, those that the shards have agreed on, each with its database and name.
    agreed: Vec<(u32, BString, Arc<Definition>)>,
    /// Whether the node has just joined a cluster, and cannot know of its indexes yet.
    is_uninformed: bool,
    /// Whether a command may have given the node a slot since the feed last looked.
    may_have_new_slots: bool,
}

static WATCHED: Locked<Watched> = Locked::new();

pub fn watch(host: &Host, catalogs: &Databases<Catalog>) -> Result<()> {
    let membership = host.membership();
    let read = |(db, name, text): &(u32, BString, BString)| {
        Some((*db, name.clone(), Arc::new(Definition::read(text).ok().filter(Definition::checks_writes)?)))
    };
    let agreed: Vec<_> = membership.indexes.iter().filter_map(read).collect();
    let own = catalogs.values().flat_map(|catalog| catalog.indexes.values()).map(|index| &index.definition);
    let all =
        own.filter(|definition| definition.checks_writes()).chain(agreed.iter().map(|(.., definition)| definition));
    let definitions: Vec<_> = all.cloned().collect();
    if !definitions.is_empty() {
        unknown::learn(host)?;
    }
    *WATCHED.write(host)? =
        Watched { definitions, agreed, is_uninformed: membership.is_uninformed, may_have_new_slots: false };
    Ok(())
}

/// Stops watching for the drafts that have been given up.
pub fn tick(host: &Host) -> Result<()> {
    let mut watched = WATCHED.write(host)?;
    watched.definitions.retain(|definition| Arc::strong_count(definition) > 1);
    watched.may_have_new_slots = false;
    Ok(())
}

/// Whether a unique index that this shard does not have yet may cover a key of the database `db`.
pub fn awaits_index(host: &Host, catalog: &Catalog, db: u32, key: &[u8]) -> Result<bool> {
    let watched = WATCHED.read(host)?;
    let is_awaited = |(wanted, name, definition): &(u32, BString, Arc<Definition>)| {
        *wanted == db && definition.may_cover(key) && catalog.get(name).is_err()
    };
    Ok(watched.is_uninformed || watched.agreed.iter().any(is_awaited))
}

/// It does not see what another view writes while this module has the feed catch up. Rules never write then, and
/// rx_graphdb writes only reserved keys.
pub fn divert(host: &Host, incoming: &Incoming) -> Result<Option<&'static str>> {
    let mut watched = WATCHED.write(host)?;
    if rx_host::is_cluster() && incoming.is("CLUSTER") {
        let gives_slots =
            |word: &&[u8]| word.to_ascii_uppercase().starts_with(b"ADDSLOTS") || word.eq_ignore_ascii_case(b"SETSLOT");
        watched.may_have_new_slots |= incoming.words().get(1).is_some_and(gives_slots);
    }
    if watched.definitions.is_empty() && !watched.is_uninformed {
        return Ok(None);
    }
    let (indexes, is_served) =
        (|| watched.definitions.iter(), |key| watched.may_have_new_slots || is_served(host, key));
    let wrapper = if Write::find(incoming.name()).is_some() {
        let command = incoming.words();
        let is_concerned =
            |write: &&Write| watched.is_uninformed || indexes().any(|index| write.concerns(index, &command[1..]));
        Write::of(&command)
            .filter(|write| is_concerned(write) && write.targets(&command[1..]).all(is_served))
            .map(Write::wrapper)
    } else if unknown::may_be_harmful(host, incoming.name()) {
        let command = incoming.words();
        let keys: Vec<&[u8]> = host.places_of_keys(&command).into_iter().map(|place| command[place]).collect();
        let is_concerned = keys.iter().any(|key| indexes().any(|index| index.may_cover(key)));
        (is_concerned && keys.into_iter().all(is_served) && !unknown::needs_its_client(host, &command)?)
            .then_some(KEY_WRAPPER)
    } else {
        None
    };
    // What a primary took is never refused.
    Ok(wrapper.filter(|_| !host.is_replica() && !host.is_loading()))
}

/// Whether this node takes clients' writes to the key. In a cluster others are redirected, or come from the shard that is
/// handing the slot over.
fn is_served(host: &Host, key: &[u8]) -> bool {
    !rx_host::is_cluster() || {
        let (topology, slot) = (&host.membership().topology, layout::slot(key));
        topology.is_moving(slot)
            || topology.primary(&topology.my_primary).is_some_and(|shard| shard.slots.contains(slot))
    }
}

/// The other clients that have queued commands in a MULTI: of all, or of those `among`. What they queued before an index
/// was watched has not been diverted.
pub fn open_transactions(host: &Host, among: Option<&[u64]>) -> Vec<u64> {
    let ids = among.into_iter().flat_map(|ids| ["ID".into()].into_iter().chain(ids.iter().map(u64::to_string)));
    let list = match among {
        Some([]) => return Vec::new(),
        _ => host.call(Calling::Read, "CLIENT", ["LIST".into()].into_iter().chain(ids)),
    };
    // CLIENT may have been renamed.
    let Ok(Reply::Bytes(list)) = list else { return Vec::new() };
    let number = |line: &[u8], name: &str| {
        line.split_str(" ").find_map(|field| field.strip_prefix(name.as_bytes())).and_then(number::<u64>)
    };
    let open = list.lines().filter(|line| number(line, "multi=").is_some_and(|queued| queued > 0));
    open.filter_map(|line| number(line, "id=")).filter(|&id| id != host.client_id()).collect()
}
