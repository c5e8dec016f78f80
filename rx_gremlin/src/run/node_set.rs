//! A set of nodes that is a table while it is small, and then a bit for each node.

use foldhash::HashSet;
use rx_base::seen::Seen;

use crate::graph::adjacency::NodeId;

/// The bits are used once they take no more than so many bytes for each member.
const BYTES_FOR_A_MEMBER: usize = 1024;

#[derive(Default)]
pub struct NodeSet {
    few: HashSet<NodeId>,
    many: Option<Seen>,
}

impl NodeSet {
    /// Readies it for so many more members, in a graph whose nodes are below about `bound`.
    #[inline]
    pub fn expect(&mut self, more: usize, bound: NodeId) {
        if self.many.is_none()
            && BYTES_FOR_A_MEMBER * (self.few.len() + more) >= Seen::bytes(bound).max(8 * BYTES_FOR_A_MEMBER)
        {
            let many = self.many.insert(Seen::new(bound));
            self.few.drain().for_each(|node| _ = many.insert(node));
        }
    }

    /// Says whether it is new.
    #[inline]
    pub fn insert(&mut self, node: NodeId) -> bool {
        if let Some(many) = &mut self.many { many.insert(node) } else { self.few.insert(node) }
    }

    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        match &self.many {
            Some(many) => many.contains(node),
            None => self.few.contains(&node),
        }
    }
}
