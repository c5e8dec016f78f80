//! The declared indexes of one database.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use bstr::{BStr, BString, ByteSlice};
use rx_base::{Error, Result, shown};
use rx_host::{Cursor, Host};
use rx_index::ordered::rows::Ordered;
use rx_index::ordered::schema::{Column, Definition, Source};
use rx_model::document::Document;
use rx_model::feed::Interest;
use rx_model::layout::INDEX_DEFINITIONS;
use rx_model::stored::Keys;
use rx_model::vector::VectorIndex;
use rx_module::FeedExt;

use super::entries;
use super::index::{Index, Standing};
use super::record::{Record, Row};

#[derive(Default)]
pub struct Catalog {
    pub indexes: BTreeMap<BString, Index>,
    /// The store holds these.
    pub vectors: BTreeMap<BString, VectorIndex>,
    /// The definitions that this release cannot read.
    pub unreadable: BTreeMap<BString, Error>,
    /// The 2i entries of all keys.
    pub entries: Ordered,
    /// The entry with which [`entries::warm`] goes on.
    pub warmed_up_to: Vec<u8>,
}

impl Catalog {
    pub fn get(&self, name: &[u8]) -> Result<&Index> {
        self.indexes.get(name.as_bstr()).filter(|index| index.is_stored()).ok_or_else(|| {
            match self.unreadable.get(name.as_bstr()) {
                Some(error) => Error::invalid(format!("the index {} is unusable: {}", shown(name), error.problem())),
                None if self.vectors.contains_key(name.as_bstr()) => {
                    Error::invalid(format!("{} is a vector index: search it with RXQUERY and NEAREST", shown(name)))
                }
                None => Error::Server("Index not found".into()),
            }
        })
    }

    /// Whether the name is that of a stored definition which has no rows here.
    pub fn is_rowless(&self, name: &[u8]) -> bool {
        self.vectors.contains_key(name.as_bstr()) || self.unreadable.contains_key(name.as_bstr())
    }

    pub fn get_mut(&mut self, name: &[u8]) -> Result<&mut Index> {
        self.get(name)?;
        Ok(self.indexes.get_mut(name.as_bstr()).expect("the index was just found"))
    }

    /// An index that the command has waited for, and that is not stored.
    pub fn get_implicit(&mut self, name: &[u8]) -> &mut Index {
        self.indexes.get_mut(name.as_bstr()).expect("the wait has made the index")
    }

    /// The stored unique indexes of keys.
    pub fn unique(&self) -> impl Iterator<Item = &Index> + Clone {
        self.indexes.values().filter(|index| index.definition.checks_writes() && index.is_stored())
    }

    pub fn is_building(&self, host: &Host) -> bool {
        self.indexes.values().any(|index| index.can_build(host))
    }

    /// Takes up the stored definitions. An index whose definition is the same keeps its rows.
    pub fn read_definitions(&mut self, host: &Host) {
        let mut known = std::mem::take(&mut self.indexes);
        (self.vectors, self.unreadable) = Default::default();
        for (name, text) in host.all_fields(INDEX_DEFINITIONS) {
            if let Some(index) = VectorIndex::read(&name, &text) {
                self.vectors.insert(name, index);
                continue;
            }
            match (Definition::read(&text), known.remove(&name)) {
                (Ok(definition), Some(mut index)) if *index.definition == definition => {
                    index.standing = Standing::Stored;
                    self.indexes.insert(name, index);
                }
                (Ok(definition), _) => {
                    _ = self.indexes.insert(name.clone(), Index::new(name, Arc::new(definition), Standing::Stored))
                }
                (Err(error), _) => _ = self.unreadable.insert(name, error),
            }
        }
        self.indexes.extend(known.into_iter().filter(|(_, index)| !index.is_stored()));
    }

    /// Makes every row of a key equal to what the key holds.
    pub fn refresh(&mut self, host: &Host, key: &[u8]) {
        self.follow(host, key, true);
    }

    /// The feed knows that a hash is gone as soon as all its fields are due, which may be before the server does.
    pub fn follow(&mut self, host: &Host, key: &[u8], may_exist: bool) {
        let covering = || self.indexes.values().filter(|index| index.covers(key));
        let has_entries = self.entries.contains(key);
        if covering().next().is_none() && !has_entries {
            return;
        }
        let record = if may_exist {
            Record::read(host, key, covering().map(|index| &*index.definition))
        } else {
            Record::Missing
        };
        for index in self.indexes.values_mut().filter(|index| index.covers(key)) {
            index.put(key, record.row(key, &index.definition));
        }
        if has_entries && record == Record::Missing {
            self.entries.put(key, &Default::default());
        }
    }

    /// What the indexes need to know of a key's deadline. Its entries, and its place in a list of rows, end with it.
    pub fn interest(&self, key: &[u8]) -> Option<Interest> {
        let indexes = || self.indexes.values();
        if self.entries.contains(key) || indexes().any(|index| index.members.contains(key.as_bstr())) {
            return Some(Interest::Lasting);
        }
        indexes().any(|index| index.covers(key) && index.rows.contains(key)).then_some(Interest::Key)
    }

    /// [`Self::refresh`] for a key that may be new to the indexes, though nobody has written it.
    fn take_up(&mut self, host: &Host, key: &[u8]) {
        self.refresh(host, key);
        self.interest(key).inspect(|&interest| host.follow_deadline(key, interest));
    }

    /// The same for a hash that the feed has read.
    pub fn follow_hash(&mut self, key: &[u8], document: &Document<&BStr>) {
        for index in self.indexes.values_mut().filter(|index| index.covers(key)) {
            let definition = &index.definition;
            let value =
                |column: &Column| document.pairs().find(|(field, _)| *field == column.name.0).map(|(_, value)| value);
            let row = match definition.source {
                Source::Hash => Row::of_values(definition, definition.columns.iter().map(value)),
                _ => Record::Hash(Vec::new()).row(key, definition),
            };
            index.put(key, row);
        }
    }

    pub fn refresh_entries(&mut self, host: &Host, key: &[u8]) {
        self.entries.put(key, &entries::tuples(host, key));
        self.take_up(host, key);
    }

    /// Drops the drafts whose clients have gone.
    pub fn drop_abandoned(&mut self) {
        self.indexes
            .retain(|_, index| !matches!(&index.standing, Standing::Draft(client) if client.strong_count() == 0));
    }

    /// Goes on with the builds.
    pub fn build(&mut self, host: &Host, until: Instant) {
        self.drop_abandoned();
        // The unique ones come first, since writes wait for them.
        while let Some(index) =
            self.indexes.values_mut().filter(|index| index.can_build(host)).max_by_key(|index| index.definition.unique)
        {
            if index.is_listed() {
                index.build_from_list(host);
            } else if let Some((keys, has_more)) = index.build.as_ref().map(|cursor: &Cursor| cursor.keys(host)) {
                index.build.take_if(|_| !has_more);
                let definition = index.definition.clone();
                keys.iter().filter(|key| definition.may_cover(key)).for_each(|key| self.take_up(host, key));
            }
            if Instant::now() > until {
                break;
            }
        }
    }
}
