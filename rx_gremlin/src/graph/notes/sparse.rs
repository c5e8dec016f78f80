//! Something for each node, in pages that exist only where one is set. A clone shares them until they change.

use triomphe::Arc;

use super::NodeId;

const PAGE: usize = 256;

#[derive(Clone, Default)]
pub struct Sparse<T>(Vec<Option<Arc<[T; PAGE]>>>);

impl<T: Copy + Default> Sparse<T> {
    #[inline]
    pub fn get(&self, node: NodeId) -> T {
        match self.0.get(node as usize / PAGE) {
            Some(Some(page)) => page[node as usize % PAGE],
            _ => T::default(),
        }
    }

    /// None if that would take more than the `room` that is left.
    pub fn place(&mut self, node: NodeId, room: &mut u64) -> Option<&mut T> {
        let number = node as usize / PAGE;
        if self.0.get(number).is_none_or(Option::is_none) {
            *room = room.checked_sub(size_of::<[T; PAGE]>() as u64)?;
            self.0.resize(self.0.len().max(number + 1), None);
        }
        let page = self.0[number].get_or_insert_with(|| Arc::new([T::default(); PAGE]));
        Some(&mut Arc::make_mut(page)[node as usize % PAGE])
    }

    /// Puts the default in the node's place.
    #[inline]
    pub fn take(&mut self, node: NodeId) -> T
    where
        T: PartialEq,
    {
        let is_set = self.get(node) != T::default();
        is_set.then(|| self.place(node, &mut 0)).flatten().map(std::mem::take).unwrap_or_default()
    }
}
