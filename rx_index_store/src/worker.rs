//! The store's threads: one that applies batches in order, and a pool for costly questions.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use crossbeam_channel::Sender;
use parking_lot::{ArcRwLockReadGuard, RawRwLock, RwLock};
use rayon::{ThreadPool, ThreadPoolBuilder};
use rx_host::{Responder, guard};
use rx_model::backlog::Backlog;
use rx_model::protocol::{Question, StoreStatus};
use rx_model::{Error, Meter, Result};

use crate::source::Source;

/// The work, about half a millisecond, after which a question moves to the pool.
const CHEAP: u64 = 50_000;
/// Room for the most deeply nested condition.
const STACK_BYTES: usize = 16 << 20;

type Job = Box<dyn FnOnce() + Send>;
type Snapshot = ArcRwLockReadGuard<RawRwLock, Source>;

/// One server's indexes, as the threads share them.
#[derive(Default)]
pub struct Shared {
    source: Arc<RwLock<Source>>,
    /// Batches not yet applied.
    queued: AtomicUsize,
    keys: AtomicU64,
    terms: AtomicU64,
}

pub struct Worker {
    jobs: Sender<Job>,
    backlog: Arc<Backlog>,
    pool: Arc<ThreadPool>,
}

impl Worker {
    pub fn start() -> Result<Self> {
        let failed = |cause: &dyn std::error::Error| Error::Internal(format!("cannot start a thread: {cause}"));
        let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
        let pool =
            ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).thread_name(|_| "rx_search".into());
        let pool = Arc::new(pool.panic_handler(drop).build().map_err(|cause| failed(&cause))?);
        let (jobs, queue) = crossbeam_channel::unbounded::<Job>();
        let work = move || {
            for job in queue {
                // The panic hook logs a failure, and the job's responder reports it.
                let _ = guard(|| {
                    job();
                    Ok(())
                });
            }
        };
        std::thread::Builder::new()
            .name("rx_store".into())
            .stack_size(STACK_BYTES)
            .spawn(work)
            .map_err(|cause| failed(&cause))?;
        Ok(Self { jobs, backlog: Arc::default(), pool })
    }

    fn enqueue(&self, job: impl FnOnce() + Send + 'static) {
        self.jobs.send(Box::new(job)).expect("the worker runs as long as the server");
    }

    /// Waits while the queue is full.
    pub fn apply(&self, shared: &Arc<Shared>, afresh: bool, batch: &[u8]) {
        let room = self.backlog.reserve(batch.len(), Duration::MAX);
        let (shared, batch) = (shared.clone(), batch.to_vec());
        shared.queued.fetch_add(1, Relaxed);
        self.enqueue(move || {
            let mut source = shared.source.write();
            if afresh {
                *source = Source::default();
            }
            if let Err(error) = guard(|| source.apply(&batch)) {
                *source = Source::failed(&error);
            }
            let (keys, terms) = source.size();
            shared.keys.store(keys, Relaxed);
            shared.terms.store(terms, Relaxed);
            drop((source, room));
            shared.queued.fetch_sub(1, Release);
        });
    }

    pub fn status(&self, shared: &Shared) -> StoreStatus {
        status(shared, &self.backlog)
    }

    pub fn status_when_settled(&self, shared: &Arc<Shared>, responder: Responder) {
        if shared.queued.load(Acquire) == 0 {
            return responder.send(Ok(self.status(shared)));
        }
        let (shared, backlog) = (shared.clone(), self.backlog.clone());
        self.enqueue(move || responder.send(Ok(status(&shared, &backlog))));
    }

    /// The question holds its read lock from its place in the queue until it is answered, so later batches wait.
    pub fn ask(&self, shared: &Shared, question: Question, responder: Responder) {
        let meter = question.limits().map_or_else(Meter::unlimited, Meter::new);
        // Only this thread queues batches, so with none queued nobody holds or wants the write lock.
        if shared.queued.load(Acquire) == 0 {
            return answer(shared.source.read_arc(), question, meter, responder, &self.pool);
        }
        let (source, pool) = (shared.source.clone(), self.pool.clone());
        self.enqueue(move || answer(source.read_arc(), question, meter, responder, &pool));
    }
}

fn status(shared: &Shared, backlog: &Backlog) -> StoreStatus {
    let (keys, terms) = (shared.keys.load(Relaxed), shared.terms.load(Relaxed));
    StoreStatus { keys, terms, memory: rx_host::allocated_bytes(), backlog: backlog.bytes() as u64 }
}

fn answer(source: Snapshot, question: Question, meter: Meter, responder: Responder, pool: &ThreadPool) {
    meter.allow(CHEAP);
    match guard(|| source.answer(&question, &meter)) {
        Err(Error::Costly) => pool.spawn(move || {
            let reply = guard(|| source.answer(&question, &Meter::new(meter.remaining())));
            drop(source);
            responder.send_result(reply);
        }),
        reply => responder.send_result(reply),
    }
}
