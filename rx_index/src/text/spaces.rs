//! The vector indexes of a database. They number their keys as the automatic index does, so its matches can filter them.

use std::path::Path;

use rx_base::{Error, Meter, Result, shown};
use rx_model::access::Access;
use rx_model::vector::{VectorIndex, VectorIndexes, VectorSummary};

use super::Index;
use crate::vectors::{SideFile, Space};

/// The most keys whose flaws a summary names.
const LISTED: usize = 100;

impl Index {
    /// Keeps the spaces whose definitions stay. Their graphs are kept in `folder`, if there is one.
    pub fn define_spaces(&mut self, db: u32, indexes: &VectorIndexes, are_whole: bool, folder: Option<&Path>) {
        self.spaces.extract_if(.., |space| !indexes.0.contains(&space.index)).for_each(Space::discard);
        for index in &indexes.0 {
            if self.spaces.iter().all(|space| space.index != *index) {
                self.spaces.push(Space::new(index.clone(), folder.map(|folder| SideFile::new(folder, db, index))));
            }
        }
        self.spaces.iter_mut().filter(|_| are_whole).for_each(Space::finish_filling);
    }

    pub fn space(&self, index: &VectorIndex) -> Result<&Space> {
        let gone = || Error::invalid(format!("the vector index {} has just been dropped", shown(&index.name)));
        self.spaces.iter().find(|space| space.index == *index).ok_or_else(gone)
    }

    pub fn vector_summary(&self, name: &[u8], access: &Access, meter: &Meter) -> Result<VectorSummary> {
        let mut summary = VectorSummary::default();
        let Some(space) = self.spaces.iter().find(|space| space.index.name == name) else { return Ok(summary) };
        let is_seen = |key: u32| {
            meter.tick(4)?;
            access.allows(self.keys.name(key), || self.summaries[key as usize].kind(), meter)
        };
        summary.vectors = match access.is_all() {
            true => space.members.len(),
            false => space.members.iter().map(|key| is_seen(key).map(u64::from)).sum::<Result<_>>()?,
        };
        for (&key, &flaw) in space.flaws.iter() {
            let is_seen = is_seen(key)?;
            summary.flawed += u64::from(is_seen);
            let is_listed = is_seen && summary.flaws.len() < LISTED;
            summary.flaws.extend(is_listed.then(|| (self.keys.name(key).into(), space.index.problem(flaw))));
        }
        Ok(VectorSummary { unlinked: space.backlog(), ..summary })
    }
}
