//! G.GET: a key's neighbourhood as triplet JSON. It follows the link sets, as a plain client could.

use bstr::BString;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rx_base::{Meter, Result};
use rx_host::{Host, User};
use rx_model::document::Kind;
use rx_model::layout::{self, Ends, LABEL};
use rx_model::stored::Keys;
use rx_model::stored::triplet::{self, Properties};
use serde_json::Value as Json;

use crate::links::{edges_at, ends, is_visible, stored_ends};

/// Beyond this many levels, an edge at the end of an edge is given by its key.
const NESTED_LEVELS: usize = 3;

pub struct Neighbourhood<'a> {
    pub host: &'a Host,
    pub user: &'a User,
    pub meter: &'a Meter,
}

impl Neighbourhood<'_> {
    fn is_visible(&self, key: &[u8]) -> Result<bool> {
        is_visible(self.host, key, |vertex| {
            self.meter.tick(100).and_then(|()| self.user.access.allows(vertex, || Kind::Hash, self.meter))
        })
    }

    /// None if the key is no vertex or edge.
    pub fn json(&self, key: &[u8], depth: u64) -> Result<Option<String>> {
        if !self.is_visible(key)? {
            return Ok(None);
        }
        let mut elements = IndexSet::<BString, RandomState>::default();
        self.include(key.into(), &mut elements)?;
        let mut done = 0;
        for _ in 0..depth {
            let level = done..elements.len();
            if level.is_empty() {
                break;
            }
            done = level.end;
            let mut open: Vec<BString> = elements[level].iter().rev().cloned().collect();
            while let Some(element) = open.pop() {
                for edge in edges_at(self.host, &element) {
                    if !elements.contains(&edge) && self.is_visible(&edge)? {
                        // What is said about an edge belongs with it, and takes no step.
                        open.push(edge.clone());
                        self.include(edge, &mut elements)?;
                    }
                }
            }
        }
        let (edges, vertices): (Vec<_>, Vec<_>) = elements.iter().partition(|key| layout::is_reserved(key));
        let items =
            vertices.into_iter().map(|key| self.vertex(key)).chain(edges.into_iter().map(|key| self.triplet(key, 0)));
        Ok(Some(format!(
            "[{}]",
            items.map(|item| item.map(|json| json.to_string())).collect::<Result<Vec<_>>>()?.join(",")
        )))
    }

    /// Adds an element after all that it rests on.
    fn include(&self, key: BString, elements: &mut IndexSet<BString, RandomState>) -> Result<()> {
        let mut open = IndexSet::<BString, RandomState>::from_iter([key]);
        while let Some(last) = open.last() {
            self.meter.tick(100)?;
            match ends(self.host, last)
                .into_iter()
                .flat_map(|ends| [ends.from, ends.to])
                .find(|end| !elements.contains(end) && !open.contains(end))
            {
                Some(end) => drop(open.insert(end)),
                None => elements.extend(open.pop()),
            }
        }
        Ok(())
    }

    fn properties(&self, key: &[u8]) -> Result<Properties> {
        let properties = triplet::properties(self.host, key)?;
        self.meter.hold(properties.iter().map(|(_, value)| 640 + 2 * value.text().len()).sum())?;
        Ok(properties)
    }

    fn vertex(&self, key: &[u8]) -> Result<Json> {
        let [label] = self.host.fields(key, [LABEL]);
        Ok(triplet::vertex(key, label.as_ref().map(|label| &label[..]), self.properties(key)?))
    }

    /// A nested triplet only says which edge is meant.
    fn triplet(&self, key: &[u8], level: usize) -> Result<Json> {
        self.meter.hold(640 + 2 * key.len())?;
        let Some(ends) = ends(self.host, key).filter(|_| level <= NESTED_LEVELS) else { return Ok(triplet::name(key)) };
        let properties = if level == 0 { self.properties(key)? } else { Properties::new() };
        let (from, to) = (self.triplet(&ends.from, level + 1)?, self.triplet(&ends.to, level + 1)?);
        let id = stored_ends(self.host, key).and_then(|stored| triplet::own_id(key, &stored));
        Ok(triplet::edge(Ends { from, label: triplet::name(&ends.label), to }, id, properties))
    }
}
