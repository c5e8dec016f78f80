//! All that the module keeps of the declared indexes. [`crate::view`] keeps it in step with the feed.

use std::collections::VecDeque;

use rx_host::{Host, Locked};
use rx_model::access::Scope;
use rx_model::feed::{Databases, Differences};

use super::catalog::Catalog;
use super::lifetimes::Job;

pub static VIEW: Locked<View> = Locked::new();

#[derive(Default)]
pub struct View {
    pub catalogs: Databases<Catalog>,
    pub jobs: Databases<VecDeque<Job>>,
    /// Whether the feed has shown every key, and so every set of entries.
    pub is_built: bool,
    pub has_seen_entries: bool,
    /// Whether a build is under way that the indexes have outlived. The feed has forgotten the deadlines they asked for.
    pub is_kept: bool,
    /// Whether the unique indexes were built with the keys that have just been loaded, and so outlive the next reset.
    pub is_preloaded: bool,
    pub differences: Differences,
    pub scope: Scope,
}

impl View {
    /// The catalog of the selected database.
    pub fn catalog(&mut self, host: &Host) -> &mut Catalog {
        self.catalogs.entry(host.db()).or_default()
    }
}
