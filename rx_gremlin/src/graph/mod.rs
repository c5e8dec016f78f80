//! What the engine needs of the place where a graph is kept.
//!
//! A vertex is a hash, and so is an edge. Their properties are the hashes' fields, and are read one by one through a
//! [`Graph`], and then [noted](notes). Who is linked to whom is kept beside them in a [`Structure`], which the engine reads directly.

pub mod adjacency;
mod edge_ids;
pub mod notes;

use std::cell::RefCell;
use std::sync::Arc;

use adjacency::Adjacency;
use bstr::{BString, ByteSlice};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use roaring::RoaringBitmap;
use rx_base::Result;
use rx_model::access::Scope;
use rx_model::document::Kind;
use rx_model::feed::Settings;
use rx_model::layout::{self, Slot};
use rx_model::search::KeyList;
use rx_model::stored::{Handovers, Keys, LinkDefinition, LinkSource};
use rx_model::vector::VectorIndexes;

/// What is derived from the keys of one database. A clone is a snapshot, which shares most of its memory.
#[derive(Clone, Default)]
pub struct Structure {
    /// Those that it was built with.
    pub settings: Settings,
    pub adjacency: Adjacency,
    /// What G.LINK has declared for each label.
    pub links: IndexMap<BString, Vec<LinkDefinition>, RandomState>,
    /// Those that are under way. The adjacency has the true ends of their edges.
    pub handovers: Arc<Handovers>,
    pub vectors: VectorIndexes,
    /// The listed vertices that the index does not hold.
    pub unindexed: RoaringBitmap,
    /// The keys in scope that are too large for the index.
    pub too_large: HashSet<BString>,
}

impl Structure {
    /// The sets that an owner's declared edges with this label come from.
    pub fn link_sets(&self, owner: &[u8], label: &[u8]) -> Vec<BString> {
        let definitions = self.links.get(label.as_bstr()).into_iter().flatten();
        let set_of = |definition: &LinkDefinition| match &definition.source {
            LinkSource::Set(suffix) if owner.starts_with(&definition.from) => Some(layout::prefixed(owner, suffix)),
            _ => None,
        };
        definitions.filter_map(set_of).collect()
    }
}

/// The parts of a graph that a run reads directly.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub structure: &'a Structure,
    /// The keys that queries range over. During a rebuild it may be newer than the structure's own.
    pub scope: &'a Scope,
    /// Whether the structure has been shown every key. Only rules run before that, and only those that follow no edge.
    pub is_whole: bool,
    /// Where to note the nodes that a run starts at or leaves, if the server evicts by use.
    pub used: Option<&'a RefCell<RoaringBitmap>>,
    /// The bytes that a run may add to the notes. With 0 it does not use them.
    pub room: u64,
    /// Whether the structure has heard of every write so far, so that the notes on properties hold.
    pub is_current: bool,
}

/// Is given an element's field and value, and says whether to go on.
pub type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> bool;

/// The keys of one database. All that one run reads of them must be of one moment, and agree with the outline.
pub trait Graph {
    fn outline(&self) -> Outline<'_>;

    /// The key's type and its number of elements. A hash whose fields have all expired is not there.
    fn describe(&self, key: &[u8]) -> Option<(Kind, usize)>;

    /// Gives the key's type. If that is a hash, `values` gets the value of each of `names`.
    fn read_fields(&self, key: &[u8], names: &[&[u8]], values: &mut [Option<BString>]) -> Option<Kind>;

    /// Gives the key's type. If that `is_wanted`, it visits a hash's fields, a set's members, a list's elements or a
    /// string's value. A member is a field.
    fn each(&self, key: &[u8], is_wanted: fn(Kind) -> bool, visit: Visitor) -> Option<Kind>;

    /// Whether a set or a sorted set has this member.
    fn is_member(&self, set: &[u8], member: &[u8]) -> bool;

    /// Whether any key may have 2i entries.
    fn has_entries(&self) -> bool {
        false
    }

    /// The name and term of each of the key's 2i entries.
    fn entries(&self, _key: &[u8]) -> Vec<(BString, BString)> {
        Vec::new()
    }

    /// Visits the names of all keys, some at a time, or fails if there are more than `most`. It is needed only when the
    /// index has given way.
    fn each_name(&self, most: u64, visit: &mut dyn FnMut(&KeyList) -> Result<()>) -> Result<()>;

    /// Unix milliseconds.
    fn now(&self) -> i64;

    /// A rule has read a hash that the structure does not list, and must hear when that expires.
    fn follow_deadline(&self, _key: &[u8]) {}

    /// Calls a function of another module with JSON, and gives its reply.
    fn call_function(&self, _name: &str, _request: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// In a cluster, confines the command to one slot, or fails if this shard cannot answer for that.
    fn claim_slot(&self, _slot: Slot) -> Result<()> {
        Ok(())
    }

    /// Whether this server alone decides about the key.
    fn is_settled(&self, _key: &[u8]) -> bool {
        true
    }

    /// In a cluster, a slot of this shard.
    fn home_slot(&self) -> Option<Slot> {
        None
    }
}

impl dyn Graph + '_ {
    /// The key's type, if it is there.
    pub fn kind(&self, key: &[u8]) -> Option<Kind> {
        self.read_fields(key, &[], &mut [])
    }
}

impl Keys for &dyn Graph {
    fn describe(&self, key: &[u8]) -> Option<(Kind, usize)> {
        Graph::describe(*self, key)
    }

    fn fields<const N: usize>(&self, key: &[u8], names: [&[u8]; N]) -> [Option<BString>; N] {
        let mut values = [const { None }; N];
        self.read_fields(key, &names, &mut values);
        values
    }

    fn all_fields(&self, key: &[u8]) -> Vec<(BString, BString)> {
        let mut fields = Vec::new();
        self.each(key, |kind| kind == Kind::Hash, &mut |field, value| {
            fields.push((field.into(), value.into()));
            true
        });
        fields
    }
}
