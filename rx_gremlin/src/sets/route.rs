//! How a set query's work is divided between the store and the keys.

use bstr::{BString, ByteSlice};
use roaring::RoaringBitmap;
use rx_base::Result;
use rx_model::condition::{Condition, Test};
use rx_model::search::KeyList;

use crate::run::program::{Given, Program};
use crate::run::{KeySet, Run};

pub enum Route {
    /// The store answers, with the keys of the given sets sent along. Only keys that it does not hold are tested here.
    Store,
    /// Every match is among the keys of these sets, which are tested here.
    Among(Vec<u32>),
    /// The store names the candidates, which are tested here for the `rest`.
    Candidates {
        probe: Box<Condition>,
        rest: Box<Condition>,
        /// Whether the vertices and the given sets take in every match, so that the store can be done without.
        can_scan: bool,
    },
}

/// The sets that `condition` names itself, and not through a traversal.
fn sets_in(condition: &Condition) -> Vec<u32> {
    let mut sets = Vec::new();
    condition.any(&mut |part| {
        sets.extend(if let Condition::Given(set) = part { Some(*set) } else { None });
        false
    });
    sets
}

/// Those of them that are not only there to exclude keys.
fn wanted_sets(condition: &Condition) -> Vec<u32> {
    match condition {
        Condition::Given(set) => vec![*set],
        Condition::Except(operands) => wanted_sets(&operands[0]),
        _ => condition.operands().iter().flat_map(wanted_sets).collect(),
    }
}

/// Sets, each of them `usable`, that together hold every match.
fn anchors(condition: &Condition, usable: &impl Fn(u32) -> bool) -> Option<Vec<u32>> {
    match condition {
        Condition::Given(set) => usable(*set).then(|| vec![*set]),
        Condition::And(operands) => operands.iter().find_map(|operand| anchors(operand, usable)),
        Condition::Except(operands) => anchors(&operands[0], usable),
        Condition::Or(operands) | Condition::Xor(operands) => {
            Some(operands.iter().map(|operand| anchors(operand, usable)).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

/// A condition that the index can decide, and that every indexed match meets.
pub fn superset(program: &Program, condition: &Condition) -> Condition {
    let all = || condition.operands().iter().map(|operand| superset(program, operand));
    match condition {
        _ if !condition.needs_keys() => condition.clone(),
        Condition::Compare(field, _) => {
            Condition::Or(vec![condition.clone(), Condition::Compare(field.clone(), Test::Opaque)])
        }
        Condition::Distance(..) => condition.clone(),
        Condition::Element(path, inner) => inner.across_elements(path),
        Condition::Given(set) => match program.given(*set) {
            Given::Yields { superset: known, .. } => superset(program, known),
            _ => Condition::All,
        },
        Condition::And(_) => Condition::all_of(all().filter(|operand| *operand != Condition::All).collect()),
        Condition::Except(operands) => superset(program, &operands[0]),
        _ => Some(all().collect::<Vec<_>>())
            .filter(|operands| !operands.contains(&Condition::All))
            .map_or(Condition::All, Condition::Or),
    }
}

impl Route {
    /// `is_atomic` is for a query that acts on its matches, which must be those of this very moment, and for one that has
    /// no store to ask.
    pub fn choose(program: &Program, condition: &Condition, is_atomic: bool) -> Self {
        let is_simple = !is_atomic
            && !condition.is_beyond_the_index()
            && sets_in(condition).iter().all(|&set| program.is_whole(set));
        let is_of_content = |part: &Condition| {
            matches!(part, Condition::All | Condition::Words(_) | Condition::Compare(..))
                || !part.own_fields().is_empty()
        };
        if is_simple && condition.any(&mut { is_of_content }) {
            return Self::Store;
        }
        if let Some(sets) = anchors(condition, &|set| program.is_whole(set)) {
            return Self::Among(sets);
        }
        let conjuncts =
            if let Condition::And(operands) = condition { operands } else { std::slice::from_ref(condition) };
        let rest = Condition::And(conjuncts.iter().filter(|operand| operand.needs_keys()).cloned().collect());
        Self::Candidates {
            probe: Box::new(superset(program, condition)),
            rest: Box::new(rest),
            can_scan: anchors(condition, &|_| true).is_some(),
        }
    }
}

/// What the store found, and the keys that have changed since.
pub struct Hits<'a> {
    pub keys: &'a KeyList,
    pub changed: &'a [BString],
}

impl Run<'_> {
    fn whole_sets(&self, sets: impl IntoIterator<Item = u32>) -> Result<KeySet> {
        let mut keys = KeySet::default();
        for set in sets.into_iter().filter(|&set| self.program.is_whole(set)) {
            let more = self.key_set(set)?;
            self.meter.hold(64 * more.len())?;
            keys.extend(more.iter().cloned());
        }
        Ok(keys)
    }

    fn passing(
        &self,
        condition: &Condition,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
        matches: &mut Vec<BString>,
    ) -> Result<()> {
        for key in keys {
            if self.holds(condition, key.as_ref())? {
                self.meter.push(matches, key.as_ref().into())?;
            }
        }
        Ok(())
    }

    /// For [`Route::Store`]: the keys of each given set, and the matches that the store cannot know of.
    pub fn beside_store(&self, condition: &Condition) -> Result<(Vec<KeyList>, Vec<BString>)> {
        let (sets, too_large) = (sets_in(condition), &self.graph.structure.too_large);
        let (mut given, mut matches) = (vec![KeyList::default(); self.program.givens.len()], Vec::new());
        for &set in &sets {
            given[set as usize] = self.key_set(set)?.iter().collect();
        }
        for key in self.whole_sets(sets)? {
            if !too_large.contains(&key) && !self.is_covered(&key)? {
                self.passing(condition, [key], &mut matches)?;
            }
        }
        self.passing(condition, too_large, &mut matches).map(|()| (given, matches))
    }

    pub fn matches_among(&self, condition: &Condition, sets: &[u32]) -> Result<Vec<BString>> {
        let mut matches = Vec::new();
        self.passing(condition, self.whole_sets(sets.iter().copied())?, &mut matches).map(|()| matches)
    }

    /// For [`Route::Candidates`]. Without `hits`, all vertices in scope are candidates. Beyond the scope, only the keys
    /// of the sets are.
    pub fn matches_of(&self, condition: &Condition, rest: &Condition, hits: Option<Hits>) -> Result<Vec<BString>> {
        let (sets, structure) = (wanted_sets(condition), self.graph.structure);
        let (mut unknown, mut matches) = (self.whole_sets(sets.iter().copied())?, Vec::new());
        let has_traversal = !sets.iter().all(|&set| self.program.is_whole(set));
        let vertices = if hits.is_some() { &structure.unindexed } else { &structure.adjacency.vertices };
        if let Some(Hits { keys, changed }) = hits {
            unknown.extend(changed.iter().filter(|key| self.scope.covers(key)).chain(&structure.too_large).cloned());
            // What the index has found to hold for a key that has not changed since need not be tested again.
            self.passing(rest, keys.iter().filter(|key| !unknown.contains(key.as_bstr())), &mut matches)?;
        }
        if has_traversal {
            let keys = vertices.iter().map(|node| structure.adjacency.nodes.name(node));
            self.passing(condition, keys.filter(|key| !unknown.contains(key.as_bstr())), &mut matches)?;
        }
        self.passing(condition, unknown, &mut matches).map(|()| matches)
    }
}

/// The vertices that may meet a probe: those that the index named, and those that it does not know as they are.
pub fn candidates(run: &Run, hits: &KeyList, changed: &[BString]) -> RoaringBitmap {
    run.graph.nodes_of(hits.iter().chain(changed.iter().map(|key| &key[..]))) | &run.graph.structure.unindexed
}
