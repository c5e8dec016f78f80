//! One declared index: its rows, and how they follow from the keys.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bstr::{BString, ByteSlice};
use foldhash::HashSet;
use rx_base::{Error, Result};
use rx_host::{Calling, Cursor, Host, Reply};
use rx_index::ordered::rows::Ordered;
use rx_index::ordered::schema::{Definition, Source};
use rx_model::document::Kind;
use rx_model::feed::Interest;
use rx_model::layout;
use rx_model::stored::Keys;
use rx_module::{ClusterExt, FeedExt};

use super::record::{Record, Row};

/// How an index comes to exist.
pub enum Standing {
    Stored,
    /// It is being built for a client, and lasts as long as that client waits.
    Draft(Weak<()>),
    /// It serves queries of `$bucket` and `$key`.
    Implicit,
}

pub struct Index {
    pub name: BString,
    pub definition: Arc<Definition>,
    pub standing: Standing,
    pub rows: Ordered,
    /// The keys that a hash index without a prefix covers, whether or not they exist.
    pub members: HashSet<BString>,
    /// The rows that have a value of the wrong type.
    pub mistyped: BTreeMap<BString, Error>,
    /// What should be a row and cannot be. While there is any, no answer would be complete.
    pub left_out: BTreeMap<BString, Error>,
    /// Where the build is, in the database or in the list of rows.
    pub build: Option<Cursor>,
    /// Whether the next change to the list of rows is one that the index has made itself.
    expects_change: bool,
}

impl Index {
    pub fn new(name: BString, definition: Arc<Definition>, standing: Standing) -> Self {
        let (members, mistyped, left_out) = Default::default();
        let (rows, build) = (Ordered::new(definition.unique), Some(Cursor::default()));
        Self { name, definition, standing, rows, members, mistyped, left_out, build, expects_change: false }
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.standing, Standing::Stored)
    }

    /// Whether the rows are listed in a `^rows` hash.
    pub fn is_listed(&self) -> bool {
        self.definition.prefix.is_none()
    }

    /// In a cluster, only the shard that has settled the list of rows follows it.
    pub fn is_here(&self, host: &Host) -> bool {
        !self.is_listed() || host.is_settled(&self.name)
    }

    pub fn can_build(&self, host: &Host) -> bool {
        self.build.is_some() && self.is_here(host)
    }

    /// The name whose slot has all rows, if there is one.
    pub fn anchor<'a>(name: &'a [u8], definition: &'a Definition) -> Option<&'a [u8]> {
        definition.prefix.as_ref().map_or(Some(name), |prefix| layout::hash_tag(&prefix.0).map(|_| &prefix.0[..]))
    }

    pub fn covers(&self, key: &[u8]) -> bool {
        self.definition.may_cover(key) && (!self.is_listed() || self.members.contains(key.as_bstr()))
    }

    pub fn put(&mut self, id: &[u8], row: Row) {
        self.replace(id, row, true);
    }

    pub fn replace(&mut self, id: &[u8], Row { tuples, flaw }: Row, may_be_shared: bool) {
        self.rows.replace(id, &tuples, may_be_shared);
        self.mistyped.remove(id.as_bstr());
        self.left_out.remove(id.as_bstr());
        if let Some(flaw) = flaw {
            if tuples.is_empty() { &mut self.left_out } else { &mut self.mistyped }.insert(id.into(), flaw);
        }
    }

    /// The row that a key should have now.
    pub fn read(&self, host: &Host, key: &[u8]) -> Row {
        Record::read(host, key, [&*self.definition].into_iter()).row(key, &self.definition)
    }

    /// Takes in one field of the list of rows, or its absence.
    fn take_listed(&mut self, host: &Host, id: &[u8], stored: Option<&[u8]>) {
        let row = match stored {
            None => (self.members.remove(id.as_bstr()), Row::default()).1,
            Some(stored) if self.definition.source == Source::Raw => Row::unpack(&self.definition, stored),
            Some(_) if self.definition.may_cover(id) => {
                self.members.insert(id.into());
                host.follow_deadline(id, Interest::Lasting);
                self.read(host, id)
            }
            Some(_) => Row::default(),
        };
        self.put(id, row);
    }

    /// Reads a few more fields of the list of rows.
    pub fn build_from_list(&mut self, host: &Host) {
        let mut found = Vec::new();
        let list = host.open(&layout::rows_key(&self.name)).filter(|list| list.kind == Kind::Hash);
        let has_more = list.zip(self.build.as_ref()).is_some_and(|(list, cursor)| {
            (0..64).all(|_| list.scan(cursor, &mut |id, stored| found.push((id.to_vec(), stored.to_vec()))))
        });
        found.iter().for_each(|(id, stored)| self.take_listed(host, id, Some(stored)));
        self.build.take_if(|_| !has_more);
    }

    /// Starts again, unless the change is the index's own.
    pub fn follow_list(&mut self) {
        if !std::mem::take(&mut self.expects_change) {
            let standing = std::mem::replace(&mut self.standing, Standing::Stored);
            *self = Self::new(self.name.clone(), self.definition.clone(), standing);
        }
    }

    /// Lists a row or, with no values, a member. The feed must have nothing pending, now and after the command.
    pub fn insert(&mut self, host: &Host, id: &[u8], values: &[BString]) -> Result<()> {
        let stored = store_row(host, &self.name, id, values)?;
        self.expects_change = true;
        self.take_listed(host, id, Some(stored.as_bytes()));
        Ok(())
    }

    /// Takes rows or members off the list, under the same condition.
    pub fn remove(&mut self, host: &Host, ids: &[BString]) -> Result<()> {
        self.expects_change |= remove_rows(host, &self.name, ids)?;
        ids.iter().for_each(|id| self.take_listed(host, id, None));
        Ok(())
    }

    /// Compares the list of rows with the index.
    pub fn check_list(&mut self, host: &Host, mut report: impl FnMut(&[u8])) {
        for (id, stored) in host.all_fields(&layout::rows_key(&self.name)) {
            let agrees = match self.definition.source {
                Source::Raw => self.rows.confirm(&id, &Row::unpack(&self.definition, &stored).tuples),
                _ => self.members.contains(&id),
            };
            if !agrees {
                report(&id);
            }
        }
    }
}

/// A replica that got the plain write would have to read the whole list to find the row, so it gets `command`. A
/// cluster cannot do that, since it moves a slot's writes by their keys, and its replicas answer no queries.
fn write_list(
    host: &Host,
    index: &[u8],
    (plain, fields): (&str, &[&[u8]]),
    (command, arguments): (&str, &[&[u8]]),
) -> Result<Reply> {
    let calling = if rx_host::is_cluster() { Calling::Consequence } else { Calling::Local };
    let reply = host.call(calling, plain, [&[&layout::rows_key(index)[..]], fields].concat())?;
    if calling == Calling::Local && (plain, &reply) != ("HDEL", &Reply::Integer(0)) {
        host.replicate(command, [&[index], arguments].concat())?;
    }
    Ok(reply)
}

pub fn store_row(host: &Host, index: &[u8], id: &[u8], values: &[BString]) -> Result<String> {
    let stored = Row::pack(values);
    let arguments: Vec<&[u8]> = [id].into_iter().chain(values.iter().map(|value| &value[..])).collect();
    write_list(host, index, ("HSET", &[id, stored.as_bytes()]), ("IDX.INSERT", &arguments)).map(|_| stored)
}

/// Says whether any was there.
pub fn remove_rows(host: &Host, index: &[u8], ids: &[BString]) -> Result<bool> {
    let ids: Vec<&[u8]> = ids.iter().map(|id| &id[..]).collect();
    write_list(host, index, ("HDEL", &ids), ("IDX.DEL", &ids)).map(|removed| removed != Reply::Integer(0))
}
