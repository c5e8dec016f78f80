//! What is to be done about a graph, in pieces that other threads work off while writes and queries go on.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use roaring::RoaringBitmap;

use super::links::height;
use super::{Graph, SideFile, Space};

/// Fewer waiting slots are quicker to scan than a piece is to hand out.
const FEWEST_LINKED: u64 = 64;
/// The most slots that one piece links, and mends. It then takes some dozens of milliseconds.
const LINKED_AT_ONCE: usize = 512;
const MENDED_AT_ONCE: u32 = 2048;
/// Mending goes through all slots, so it waits until one in so many is dead.
const DEAD_SHARE: u64 = 8;
/// The side file is written when one slot in so many has changed, and at least this many.
const UNSAVED_SHARE: u64 = 32;
const FEWEST_UNSAVED: u64 = 1000;

#[derive(Clone, Default)]
pub struct Schedule {
    /// The piece that is out, with the slots that it links.
    running: Option<(u64, RoaringBitmap)>,
    /// The dead slots that are being linked around, and the next slot to mend.
    mending: Option<(RoaringBitmap, u32)>,
    /// Whether there may be dead slots without a vector, which walks cannot steer by.
    pub must_mend: bool,
    unsaved: u64,
}

impl Schedule {
    pub fn is_linking(&self, slot: u32) -> bool {
        self.running.as_ref().is_some_and(|(_, slots)| slots.contains(slot))
    }
}

/// One piece of work on a graph. It must be [run](Self::run), and then handed back.
pub struct Upkeep {
    number: u64,
    graph: Graph,
    to_link: Vec<u32>,
    to_mend: Vec<u32>,
    /// With the slots that are not in the graph yet.
    to_save: Option<(SideFile, RoaringBitmap)>,
}

impl Upkeep {
    /// Uses a thread of the present rayon pool for each core. Only the writing of the side file can fail.
    pub fn run(&self) -> std::io::Result<()> {
        let (next, cores) = (AtomicUsize::new(0), std::thread::available_parallelism().map_or(1, usize::from));
        let work = || {
            let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for at in places.take_while(|at| *at < self.to_link.len() + self.to_mend.len()) {
                match self.to_link.get(at) {
                    Some(&slot) => self.graph.link(slot),
                    None => self.graph.mend(self.to_mend[at - self.to_link.len()]),
                }
            }
        };
        // Half of a large pool stays free for queries.
        let threads = cores.min(rayon::current_num_threads().div_ceil(2).max(2));
        rayon::scope(|scope| (0..threads).for_each(|_| scope.spawn(|_| work())));
        self.to_save.as_ref().map_or(Ok(()), |(file, waiting)| file.write(&self.graph, waiting))
    }
}

impl Space {
    fn linked(&self) -> u64 {
        self.members.len() - self.waiting.len()
    }

    /// The number of vectors that are about to be linked.
    pub fn backlog(&self) -> u64 {
        Some(self.waiting.len()).filter(|waiting| *waiting >= FEWEST_LINKED).unwrap_or(0)
    }

    fn needs_mending(&self) -> bool {
        !self.dead.is_empty() && (self.schedule.must_mend || DEAD_SHARE * self.dead.len() > self.linked())
    }

    fn needs_saving(&self) -> bool {
        let share = if self.backlog() == 0 { UNSAVED_SHARE } else { 2 };
        self.file.is_some() && self.schedule.unsaved >= FEWEST_UNSAVED.max(self.members.len() / share)
    }

    pub fn needs_upkeep(&self) -> bool {
        let has_work =
            || self.backlog() > 0 || self.schedule.mending.is_some() || self.needs_mending() || self.needs_saving();
        self.unclaimed.is_none() && self.schedule.running.is_none() && has_work()
    }

    /// Moves the vectors to a graph without links or gaps. With most slots dead, that is quicker than mending.
    fn start_over(&mut self) {
        let old = std::mem::replace(&mut self.graph, Graph::new(&self.index));
        (self.waiting, self.dead, self.schedule, self.slots) = Default::default();
        let alive = (0..old.owners.bound()).filter(|&slot| old.key_of(slot).is_some());
        alive.for_each(|slot| self.add(old.owners[slot], old.codes.row(slot)));
    }

    pub fn take_upkeep(&mut self) -> Upkeep {
        if self.dead.len() > self.linked() {
            self.start_over();
        } else if self.needs_mending() && self.schedule.mending.is_none() {
            self.schedule.mending = Some((self.dead.clone(), 0));
        }
        let to_save = self.file.clone().filter(|_| self.needs_saving()).map(|file| (file, self.waiting.clone()));
        let (Self { graph, schedule, waiting, .. }, number) = (self, fastrand::u64(..));
        let is_linked = |slot: &u32| graph.key_of(*slot).is_some() && !waiting.contains(*slot);
        let mut to_mend = Vec::new();
        if let Some((_, next)) = &mut schedule.mending {
            if *next == 0 {
                graph.links.set_entry((0..graph.owners.bound()).filter(is_linked).max_by_key(|&slot| height(slot)));
            }
            to_mend.extend((*next..graph.owners.bound().min(*next + MENDED_AT_ONCE)).filter(is_linked));
            *next += MENDED_AT_ONCE;
        }
        let to_link: Vec<u32> = waiting.iter().take(if to_save.is_some() { 0 } else { LINKED_AT_ONCE }).collect();
        schedule.running = Some((number, to_link.iter().collect()));
        (schedule.unsaved, schedule.must_mend) = (if to_save.is_some() { 0 } else { schedule.unsaved }, false);
        Upkeep { number, graph: graph.clone(), to_link, to_mend, to_save }
    }

    /// It does nothing about a piece of another graph.
    pub fn finish_upkeep(&mut self, upkeep: &Upkeep) {
        let Some((_, linked)) = self.schedule.running.take_if(|(number, _)| *number == upkeep.number) else { return };
        self.waiting -= &linked;
        self.schedule.unsaved += linked.len();
        if let Some((dead, _)) = self.schedule.mending.take_if(|(_, next)| *next >= self.graph.owners.bound()) {
            dead.iter().for_each(|slot| _ = self.graph.owners.remove(slot));
            self.graph.fit_to_slots();
            self.dead -= &dead;
            self.schedule.unsaved += dead.len();
        }
    }
}
