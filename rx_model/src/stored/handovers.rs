//! The edges of a hub that has been renamed or has ended, while their hashes still name it.
//!
//! Rewriting a million edges takes many seconds. So the hub's link set is only renamed, and a *handover* is stored, which
//! says that the edges in that set now end at another key, or at none. Everything that reads an edge's ends applies the
//! handovers, so the end state shows at once. rx_graphdb then rewrites the edges in slices, the oldest handover first.
//! An edge that the old name gets afterwards is in a new link set, and is left alone.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, BString, ByteSlice};

use crate::layout::{self, Ends, Link};

/// A vertex with more stored edges than this is a hub. Rewriting this many takes about 10 ms.
pub const HUB_DEGREE: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handover {
    /// A later one has a higher number.
    pub number: u64,
    pub old: BString,
    /// None if the edges end.
    pub new: Option<BString>,
}

impl Handover {
    fn read(field: &[u8], value: &[u8]) -> Option<Self> {
        let (number, old) = field.split_once_str(":")?;
        let new = value.strip_prefix(b">").map(BString::from);
        Some(Self { number: number.to_str().ok()?.parse().ok()?, old: old.into(), new })
    }

    /// The hash that lists it, its field there and that field's value.
    pub fn stored(&self, is_cluster: bool) -> [BString; 3] {
        let hash = layout::handovers_key(if is_cluster { layout::slot(&self.old) } else { 0 });
        let value = self.new.as_ref().map(|new| layout::prefixed(b">", new));
        [hash, layout::prefixed(format!("{}:", self.number).as_bytes(), &self.old), value.unwrap_or_default()]
    }

    /// The set with the links to the edges that are still to be rewritten.
    pub fn set(&self) -> BString {
        layout::former_links_key(&self.old, self.number)
    }

    /// Where the edges end now. For those that are to go it is the set, which is no vertex, so that they lie dormant.
    pub fn heir(&self) -> BString {
        self.new.clone().unwrap_or_else(|| self.set())
    }
}

/// Says whether a set has a member.
type IsMember<'a> = &'a dyn Fn(&[u8], &[u8]) -> bool;

/// Those of one database.
#[derive(Clone, Default)]
pub struct Handovers {
    /// By the hash that lists them.
    listed: BTreeMap<BString, BTreeSet<Handover>>,
    /// By the old name, each name's in order.
    by_old: BTreeMap<BString, BTreeSet<Handover>>,
    by_new: BTreeMap<BString, BTreeSet<Handover>>,
    /// The highest number that each hash has had, so that one that is written back after an eviction is not new.
    highest: BTreeMap<BString, u64>,
}

fn under<'a>(
    map: &'a BTreeMap<BString, BTreeSet<Handover>>,
    key: &[u8],
) -> impl Iterator<Item = &'a Handover> + use<'a> {
    map.get(key.as_bstr()).into_iter().flatten()
}

impl Handovers {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &Handover> {
        self.listed.values().flatten()
    }

    /// Adds one that `hash` lists, or removes it.
    pub fn put(&mut self, hash: &[u8], handover: &Handover, is_listed: bool) {
        let (old, new) = (Some(&handover.old[..]), handover.new.as_ref().map(|new| &new[..]));
        for (map, key) in [(&mut self.listed, Some(hash)), (&mut self.by_old, old), (&mut self.by_new, new)] {
            let Some(key) = key else { continue };
            let set = map.entry(key.into()).or_default();
            _ = if is_listed { set.insert(handover.clone()) } else { set.remove(handover) };
            if set.is_empty() {
                map.remove(key.as_bstr());
            }
        }
    }

    /// Takes up what a hash of handovers holds now, and gives the new ones in order.
    pub fn follow(&mut self, hash: &[u8], fields: &[(BString, BString)]) -> Vec<Handover> {
        let stored: BTreeSet<_> = fields.iter().filter_map(|(field, value)| Handover::read(field, value)).collect();
        let known = self.listed.get(hash.as_bstr()).cloned().unwrap_or_default();
        known.symmetric_difference(&stored).for_each(|changed| self.put(hash, changed, stored.contains(changed)));
        let highest = self.highest.entry(hash.into()).or_default();
        let before = std::mem::replace(highest, stored.last().map_or(0, |last| last.number).max(*highest));
        stored.into_iter().filter(|handover| handover.number > before).collect()
    }

    /// The number for the next one. `now` is in Unix milliseconds, which keeps the numbers rising through a restart.
    pub fn next_number(&self, now: i64) -> u64 {
        let known = self.all().map(|handover| handover.number).chain(self.highest.values().copied());
        known.max().map_or(0, |highest| highest + 1).max(now as u64 * 1000)
    }

    /// Those that depend on this key, which is their hash or their set.
    pub fn kept_in(&self, key: &[u8]) -> Vec<Handover> {
        let by_set = self.all().filter(|handover| key.ends_with(&handover.old) && handover.set() == key);
        under(&self.listed, key).chain(by_set).cloned().collect()
    }

    /// Where the edges of a handover end after the later ones too.
    pub fn last_heir<'a>(&'a self, mut handover: &'a Handover) -> BString {
        let next =
            |earlier: &Handover| under(&self.by_old, earlier.new.as_ref()?).find(|later| later.number > earlier.number);
        while let Some(later) = next(handover) {
            handover = later;
        }
        handover.heir()
    }

    /// Those whose edges end at this key now.
    pub fn leading_to(&self, key: &[u8]) -> Vec<&Handover> {
        let mut found: Vec<&Handover> = under(&self.by_new, key).collect();
        let mut done = 0;
        while let Some(&later) = found.get(done) {
            found.extend(under(&self.by_new, &later.old).filter(|earlier| earlier.number < later.number));
            found[done + 1..].sort();
            found.dedup();
            done += 1;
        }
        found.retain(|handover| self.last_heir(handover) == key);
        found
    }

    /// The keys that edges have been handed over to.
    pub fn heirs(&self) -> impl Iterator<Item = &BString> {
        self.by_new.keys()
    }

    /// For each end of an edge, as its hash has them, the handover that lists the edge there.
    pub fn listing(&self, edge: &[u8], ends: Ends<&BStr>, is_member: IsMember) -> [Option<&Handover>; 2] {
        [(ends.from, Link::SubjectToEdge), (ends.to, Link::ObjectToEdge)]
            .map(|(end, link)| under(&self.by_old, end).find(|handover| is_member(&handover.set(), &link.to(edge))))
    }

    /// The true ends of an edge, if a handover lists it.
    pub fn apply(&self, edge: &[u8], ends: Ends<&BStr>, is_member: IsMember) -> Option<Ends<BString>> {
        let listing = self.listing(edge, ends, is_member);
        let end = |side: usize, stored: &BStr| listing[side].map_or_else(|| stored.into(), |by| self.last_heir(by));
        (listing != [None; 2]).then(|| Ends { from: end(0, ends.from), label: ends.label.into(), to: end(1, ends.to) })
    }

    /// What the hash of an edge with these true ends may give as its subject and its object. The true ones come first.
    pub fn stored_ends<'a>(&'a self, from: &'a BStr, to: &'a BStr) -> Vec<(&'a BStr, &'a BStr)> {
        let names = |key: &'a BStr| {
            [key].into_iter().chain(self.leading_to(key).into_iter().map(|by| by.old.as_bstr())).collect::<Vec<_>>()
        };
        let objects = names(to);
        names(from).into_iter().flat_map(|from| objects.iter().map(move |&to| (from, to))).collect()
    }

    /// The edges that must be rewritten before one with these ends and this id is written: any that has its key, and any
    /// that is to get it. Without an id it is the derived one. `read` gives the ends that an edge's hash has.
    pub fn rivals(
        &self,
        Ends { from, label, to }: Ends<&BStr>,
        id: Option<&[u8]>,
        read: &dyn Fn(&[u8]) -> Option<Ends<BString>>,
        is_member: IsMember,
    ) -> Vec<(BString, Ends<BString>)> {
        if self.is_empty() {
            return Vec::new();
        }
        let derived = |from: &[u8], to: &[u8]| layout::derived_edge_id(from, label, to);
        let id = id.filter(|id| *id != derived(from, to));
        let rival = |(from, to): (&BStr, &BStr)| {
            let key = layout::edge_key(from, &id.map_or_else(|| derived(from, to), BString::from));
            // The link to an edge that a client has deleted would catch a new one with the same key.
            let ends = read(&key).unwrap_or_else(|| Ends { from: from.into(), label: label.into(), to: to.into() });
            (self.listing(&key, ends.borrowed(), is_member) != [None; 2]).then_some((key, ends))
        };
        self.stored_ends(from, to).into_iter().filter_map(rival).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handovers_apply_in_the_order_in_which_they_were_made() {
        let steps = [("a", Some("tmp")), ("b", Some("a")), ("tmp", Some("b")), ("a", None)];
        let made: Vec<Handover> = (8..)
            .zip(steps)
            .map(|(number, (old, new))| Handover { number, old: old.into(), new: new.map(Into::into) })
            .collect();
        let fields: Vec<_> = made.iter().map(|one| one.stored(false)).map(|[_, field, value]| (field, value)).collect();
        let (hash, mut handovers) = (layout::handovers_key(0), Handovers::default());
        assert!(layout::is_handovers_key(&hash) && !layout::is_handovers_key(&made[0].set()));
        assert_eq!(handovers.follow(&hash, &fields), made);

        let heirs: Vec<BString> = made.iter().map(|one| handovers.last_heir(one)).collect();
        assert_eq!(heirs, ["b", "^former:{a}11:a", "b", "^former:{a}11:a"]);
        assert_eq!(handovers.leading_to(b"b"), [&made[2], &made[0]]);
        assert!(handovers.leading_to(b"a").is_empty());

        let ends = Ends { from: "a".into(), label: "knows".into(), to: "b".into() };
        let is_member = |set: &[u8], member: &[u8]| set == made[0].set() && member == b"SE old";
        let applied = handovers.apply(b"old", ends, &is_member).unwrap();
        assert_eq!((applied.from, applied.to), ("b".into(), "b".into()));
        assert_eq!(handovers.apply(b"new", ends, &is_member), None);

        assert!(handovers.follow(&hash, &[]).is_empty() && handovers.is_empty() && handovers.heirs().next().is_none());
        assert_eq!((handovers.follow(&hash, &fields), handovers.next_number(0)), (vec![], 12));
    }
}
