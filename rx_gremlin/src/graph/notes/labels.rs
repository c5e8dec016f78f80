//! The vertices of each label, as far as runs have read their labels.

use foldhash::HashMap;
use roaring::RoaringBitmap;
use triomphe::Arc;

use super::{Cell, NodeId};

/// The vertices of any further labels count as those whose label is not kept.
const MOST_LABELS: usize = 256;

#[derive(Clone, Default)]
pub struct LabelSets {
    /// By the cell of the label. Only listed vertices are in them.
    pub members: HashMap<Cell, Arc<RoaringBitmap>>,
    /// The listed vertices that are in none of those.
    pub unread: Arc<RoaringBitmap>,
}

impl LabelSets {
    /// The node's label has been read.
    pub fn sort_in(&mut self, node: NodeId, cell: Cell) {
        if self.unread.contains(node) {
            Arc::make_mut(&mut self.unread).remove(node);
            let has_room = self.members.len() < MOST_LABELS || self.members.contains_key(&cell);
            Arc::make_mut(self.members.entry(if has_room { cell } else { Cell::UNKEPT }).or_default()).insert(node);
        }
    }

    /// The node, which had this cell, has been written.
    pub fn forget(&mut self, node: NodeId, cell: Cell, is_listed: bool) {
        for cell in [cell, Cell::UNKEPT] {
            if let Some(members) = self.members.get_mut(&cell).filter(|members| members.contains(node)) {
                Arc::make_mut(members).remove(node);
                members.is_empty().then(|| self.members.remove(&cell));
            }
        }
        if is_listed != self.unread.contains(node) {
            let unread = Arc::make_mut(&mut self.unread);
            _ = if is_listed { unread.insert(node) } else { unread.remove(node) };
        }
    }
}
