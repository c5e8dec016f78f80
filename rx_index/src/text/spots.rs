//! The points of keys. An [`Atlas`] of them is made as a [column](crate::columns) is, for the places that queries use.

use rx_base::Meter;
use rx_model::place::{Place, Point};
use smallvec::SmallVec;

use super::{Index, next_to_fill};
use crate::places::Atlas;

impl Index {
    /// Gives a reader of the points that keys have in a place.
    pub fn points<'i>(&'i self, place: &'i Place) -> impl Fn(u32) -> SmallVec<[Point; 2]> {
        let fields = place.fields().each_ref().map(|name| self.fields.find(name));
        move |key| {
            place.points(|at| {
                let values = fields[at].into_iter().flat_map(move |_| self.values_of(key)).map(|id| self.value(id));
                let own = values.filter(move |value| Some(value.field) == fields[at]);
                own.map(|value| (value.role, value.short_text().unwrap_or_default()))
            })
        }
    }

    pub fn atlas(&self, place: &Place) -> Option<&Atlas> {
        self.atlases.find(|kept| kept == place)
    }

    /// Notes that so many keys were read for want of one.
    pub fn miss_atlas(&self, place: &Place, keys: u64, meter: &Meter) {
        if meter.has_room_to_keep(4 * Atlas::bytes(self.keys.bound())) {
            self.atlases.miss(place.clone(), keys, self.price());
        }
    }

    fn update_atlas(&mut self, at: usize, key: u32) {
        let points = self.points(&self.atlases.kept[at].what)(key);
        self.atlases.kept[at].data.set(key, &points);
    }

    /// The order of a key's values matters here, so it follows every write.
    pub(super) fn update_atlases(&mut self, key: u32) {
        (0..self.atlases.kept.len()).for_each(|at| self.update_atlas(at, key));
    }

    /// Adds a few keys to each atlas that lacks some, and says whether there were any.
    pub(super) fn fill_atlases(&mut self) -> bool {
        let mut has_filled = false;
        for at in 0..self.atlases.kept.len() {
            let Some(keys) = next_to_fill(&mut self.atlases.kept[at].unfilled, self.keys.bound()) else { continue };
            self.fetch(&keys.clone().collect::<Vec<_>>());
            keys.for_each(|key| self.update_atlas(at, key));
            has_filled = true;
        }
        has_filled
    }

    pub(super) fn is_rightly_placed(&self, key: u32) -> bool {
        let mut whole = self.atlases.kept.iter().filter(|kept| kept.unfilled.is_none());
        whole.all(|kept| kept.data.has(key, &self.points(&kept.what)(key)))
    }
}
