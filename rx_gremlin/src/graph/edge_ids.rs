//! Finds edges by the hash of their id, without a copy of the id.

use hashbrown::HashTable;
use triomphe::Arc;

use super::adjacency::NodeId;

/// One large table would hold its thread for long when it grows, or is copied for a snapshot.
const TABLES: usize = 64;

/// Each entry is a hash and an edge. There are no tables until there is an edge.
#[derive(Clone, Default)]
pub struct EdgeIds(Vec<Arc<HashTable<(u32, NodeId)>>>);

/// Fills both ends of the word, since a table takes its bucket from the low bits and its tag from the high.
fn spread(hash: u32) -> u64 {
    u64::from(hash / TABLES as u32).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl EdgeIds {
    /// The edges whose ids have this hash.
    pub fn find(&self, hash: u32) -> impl Iterator<Item = NodeId> {
        let entries =
            self.0.get(hash as usize % TABLES).into_iter().flat_map(move |table| table.iter_hash(spread(hash)));
        entries.filter(move |(other, _)| *other == hash).map(|(_, edge)| *edge)
    }

    fn table(&mut self, hash: u32) -> &mut HashTable<(u32, NodeId)> {
        self.0.resize_with(TABLES, Arc::default);
        Arc::make_mut(&mut self.0[hash as usize % TABLES])
    }

    pub fn insert(&mut self, hash: u32, edge: NodeId) {
        self.table(hash).insert_unique(spread(hash), (hash, edge), |&(hash, _)| spread(hash));
    }

    pub fn remove(&mut self, hash: u32, edge: NodeId) {
        let table = self.table(hash);
        if let Ok(entry) = table.find_entry(spread(hash), |&(_, other)| other == edge) {
            entry.remove();
        }
        if table.len() < table.capacity() / 8 {
            table.shrink_to(2 * table.len(), |&(hash, _)| spread(hash));
        }
    }
}
