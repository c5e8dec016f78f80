//! The store's thread, which applies batches in order, and the way of a question past it.
//!
//! A question takes its place in the queue, and its snapshot when it gets to the front. So it sees exactly the batches
//! before it. It starts on the thread that it is on then, and starts over in the pool if it turns out to be costly.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use rx_base::backlog::Backlog;
use rx_base::{Error, Meter, Result, Stop, guard};
use rx_host::Responder;
use rx_index::{Source, Upkeep};
use rx_model::protocol::{Question, StoreStatus};
use rx_module::pool;

use crate::shared::{Shared, Snapshot};

/// The work, about half a millisecond, after which a question moves to the pool.
const CHEAP: u64 = 50_000;
/// How often the store's thread looks whether an old snapshot can be freed.
const TIDYING: Duration = Duration::from_millis(20);
/// How long it waits for more writes before it lets the index settle.
const SETTLING: Duration = Duration::from_millis(2);
/// The bytes of a small batch.
const FEW_WRITES: usize = 4096;

/// An index, and what is to be done with it.
type Chore = (Arc<Shared>, Box<dyn FnOnce(&Arc<Shared>) + Send>);

#[derive(Clone)]
pub struct Worker {
    chores: Sender<Chore>,
    backlog: Arc<Backlog>,
}

fn work_off(chores: &Receiver<Chore>) {
    let mut untidy: Vec<Arc<Shared>> = Vec::new();
    // The index that has yet to settle. Its last chore still counts as queued, so no other thread reads it.
    let mut unsettled: Option<Arc<Shared>> = None;
    let done = |shared: Arc<Shared>| _ = shared.queued.fetch_sub(1, Release);
    loop {
        let patience = if untidy.is_empty() { Duration::MAX } else { TIDYING };
        let next = chores.recv_timeout(if unsettled.is_some() { SETTLING } else { patience }).ok();
        let is_other = |shared: &mut _| next.as_ref().is_none_or(|(next, _)| !Arc::ptr_eq(next, shared));
        if let Some(shared) = unsettled.take_if(is_other) {
            shared.settle();
            done(shared);
        }
        if let Some((shared, chore)) = next {
            unsettled.take().into_iter().for_each(done);
            // The panic hook logs a failure, and the chore's responder reports it.
            _ = guard(|| {
                chore(&shared);
                Ok(())
            });
            if shared.is_settled() {
                done(shared.clone())
            } else {
                unsettled = Some(shared.clone())
            }
            untidy.retain(|other| !Arc::ptr_eq(other, &shared));
            untidy.push(shared);
        }
        untidy.retain(|shared| shared.tidy_up());
    }
}

impl Worker {
    pub fn start() -> Result<Self> {
        let (chores, queue) = crossbeam_channel::unbounded();
        let thread = std::thread::Builder::new().name("rx_store".into()).stack_size(pool::STACK_BYTES);
        thread
            .spawn(move || work_off(&queue))
            .map_err(|cause| Error::Internal(format!("cannot start a thread: {cause}")))?;
        Ok(Self { chores, backlog: Arc::default() })
    }

    fn enqueue(&self, shared: &Arc<Shared>, chore: impl FnOnce(&Arc<Shared>) + Send + 'static) {
        shared.queued.fetch_add(1, Relaxed);
        self.chores.send((shared.clone(), Box::new(chore))).expect("the worker runs as long as the server");
    }

    /// Runs `chore` behind all batches so far. With none queued that is here and now, since only this thread queues batches.
    fn in_turn(&self, shared: &Arc<Shared>, chore: impl FnOnce(&Arc<Shared>) + Send + 'static) {
        if shared.queued.load(Acquire) == 0 { chore(shared) } else { self.enqueue(shared, chore) }
    }

    /// Waits while the queue is full.
    pub fn apply(&self, shared: &Arc<Shared>, afresh: bool, batch: &[u8]) {
        let room = self.backlog.reserve(batch.len(), Duration::MAX);
        let (must_give_way, worker, batch) = (shared.must_give_way.lock().clone(), self.clone(), batch.to_vec());
        self.enqueue(shared, move |shared| {
            if must_give_way.check().is_ok() {
                if afresh {
                    // The server works in the folder of its snapshots.
                    shared.replace(Source::with_side_files_in(".".into()));
                }
                shared.apply(&batch, &worker.backlog);
                worker.keep_up(shared, None);
                // A few writes on their own gain nothing by waiting for more, and the next question would lose by it.
                if batch.len() < FEW_WRITES && shared.queued.load(Relaxed) == 1 {
                    shared.settle();
                }
            }
            drop((batch, room));
        });
    }

    /// Has the columns made that queries have asked for. Each slice goes to the end of the queue.
    fn tend(&self, shared: &Arc<Shared>) {
        if !shared.is_tending.swap(true, Relaxed) {
            let worker = self.clone();
            self.enqueue(shared, move |shared| {
                shared.is_tending.store(false, Relaxed);
                shared.tend(&worker.backlog).then(|| worker.tend(shared));
            });
        }
    }

    /// On the store's thread. Takes back a piece of work on a vector graph that is `done`, and gives the pool the next.
    fn keep_up(&self, shared: &Arc<Shared>, done: Option<Upkeep>) {
        for upkeep in shared.exchange_upkeep(done, &self.backlog) {
            let (worker, shared) = (self.clone(), shared.clone());
            // Without a pool the vectors stay unlinked, and queries scan them.
            _ = pool::spawn(move || {
                // The same holds after a panic, since the piece is then never handed back.
                if let Err(cause) = upkeep.run() {
                    rx_host::warn(&format!(
                        "a restart will build a vector graph anew, since it cannot be saved: {cause}"
                    ));
                }
                let next = worker.clone();
                worker.enqueue(&shared, move |shared| next.keep_up(shared, Some(upkeep)));
            });
        }
    }

    /// Frees the index, ahead of all that waits for it.
    pub fn give_way(&self, shared: &Arc<Shared>) {
        std::mem::take(&mut *shared.must_give_way.lock()).raise(Error::GivenWay);
        let tickets = std::mem::take(&mut *shared.tickets.lock());
        self.enqueue(shared, move |shared| {
            drop(tickets);
            shared.replace(Source::given_way());
        });
    }

    pub fn status(&self, shared: &Shared) -> StoreStatus {
        shared.status(&self.backlog)
    }

    pub fn status_when_settled(&self, shared: &Arc<Shared>, responder: Responder) {
        let backlog = self.backlog.clone();
        self.in_turn(shared, move |shared| {
            shared.settle();
            responder.send(Ok(shared.status(&backlog)));
        });
    }

    /// Keeps a snapshot for the question with this ticket.
    pub fn pin(&self, shared: &Arc<Shared>, ticket: u64) {
        shared.tickets.lock().entry(ticket).or_default();
        self.in_turn(shared, move |shared| {
            let snapshot = shared.snapshot();
            shared.tickets.lock().entry(ticket).and_modify(|ticket| ticket.pinned = Some(snapshot));
        });
    }

    /// Ends the question with this ticket.
    pub fn withdraw(&self, shared: &Arc<Shared>, ticket: u64) {
        let Some(ticket) = shared.tickets.lock().remove(&ticket) else { return };
        ticket.withdrawn.raise(Error::Outdated);
        // It may be all that is left of an index, which takes long to free.
        ticket.pinned.into_iter().for_each(|snapshot| self.enqueue(shared, move |_| drop(snapshot)));
    }

    pub fn ask(&self, shared: &Arc<Shared>, ticket: u64, is_pinned: bool, question: Question, responder: Responder) {
        let meter = question.limits().map_or_else(Meter::unlimited, Meter::new);
        meter.allow(CHEAP);
        // Most questions are answered here and now, and so need nothing by which to be called off.
        if !is_pinned && let Some(snapshot) = shared.idle_snapshot() {
            let (reply, needs_tending) = (guard(|| snapshot.answer(&question, &meter)), snapshot.needs_tending());
            drop(snapshot);
            if reply != Err(Error::Costly) {
                needs_tending.then(|| self.tend(shared));
                return responder.send_result(reply);
            }
        }
        let stops =
            [shared.must_give_way.lock().clone(), shared.tickets.lock().entry(ticket).or_default().withdrawn.clone()];
        let worker = self.clone();
        self.in_turn(shared, move |shared| {
            // This is for the questions before, which were answered on other threads.
            let needs_tending = shared.snapshot().needs_tending();
            let asked = Asked { shared: shared.clone(), ticket, question, stops };
            let pinned = || shared.tickets.lock().get_mut(&ticket)?.pinned.take();
            match if is_pinned { pinned() } else { Some(shared.snapshot()) } {
                Some(snapshot) => asked.answer(snapshot, meter, responder),
                // The index has given way since, or this is another connection to an index server.
                None => responder.fail(Error::Outdated),
            }
            needs_tending.then(|| worker.tend(shared));
        });
    }
}

/// A question that has come to the front of the queue.
struct Asked {
    shared: Arc<Shared>,
    ticket: u64,
    question: Question,
    stops: [Stop; 2],
}

impl Asked {
    fn answer(self, snapshot: Snapshot, meter: Meter, responder: Responder) {
        // If the index is giving way, batches before the question may have been skipped.
        let cheaply = || {
            self.stops
                .iter()
                .try_for_each(Stop::check)
                .and_then(|()| meter.check())
                .and_then(|()| snapshot.answer(&self.question, &meter))
        };
        match guard(cheaply) {
            // If there is no pool, the dropped responder tells the caller.
            Err(Error::Costly) => drop(pool::spawn(move || {
                let meter = self.stops.iter().cloned().fold(pool::meter(meter.remaining()), Meter::until);
                let reply = guard(|| snapshot.answer(&self.question, &meter));
                drop(snapshot);
                responder.send_result(reply);
            })),
            reply => responder.send_result(reply),
        }
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.shared.tickets.lock().remove(&self.ticket);
    }
}
