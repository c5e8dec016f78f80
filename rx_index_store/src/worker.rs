//! The store's threads: one that applies batches in order, and a pool for costly questions.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use crossbeam_channel::Sender;
use parking_lot::{ArcRwLockReadGuard, Mutex, RawRwLock, RwLock};
use rayon::{ThreadPool, ThreadPoolBuilder};
use rx_host::Responder;
use rx_base::{guard, Error, Meter, Result};
use rx_base::backlog::Backlog;
use rx_model::protocol::{Question, StoreStatus};
use rx_index::Source;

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
    bytes: AtomicU64,
    /// Set to call off the batches and questions so far. Later ones get another flag.
    must_give_way: Mutex<Arc<AtomicBool>>,
}

impl Shared {
    /// Runs on the store's thread, which makes and frees all of an index and so can tell its size.
    fn change(&self, afresh: Option<Source>, batch: &[u8]) {
        let mut source = self.source.write();
        if let Some(fresh) = afresh {
            *source = fresh;
            self.bytes.store(0, Relaxed);
        }
        let before = rx_host::allocated_by_thread();
        if let Err(error) = guard(|| source.apply(batch)) {
            *source = Source::failed(&error);
        }
        let ((keys, terms), growth) = (source.size(), rx_host::allocated_by_thread().wrapping_sub(before));
        self.keys.store(keys, Relaxed);
        self.terms.store(terms, Relaxed);
        self.bytes.store(self.bytes.load(Relaxed).saturating_add_signed(growth as i64), Relaxed);
    }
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
        let (must_give_way, shared, batch) = (shared.must_give_way.lock().clone(), shared.clone(), batch.to_vec());
        shared.queued.fetch_add(1, Relaxed);
        self.enqueue(move || {
            if !must_give_way.load(Relaxed) {
                shared.change(afresh.then(Source::default), &batch);
            }
            drop((batch, room));
            shared.queued.fetch_sub(1, Release);
        });
    }

    /// Frees the index, ahead of all that waits for it.
    pub fn give_way(&self, shared: &Arc<Shared>) {
        std::mem::take(&mut *shared.must_give_way.lock()).store(true, Relaxed);
        let shared = shared.clone();
        shared.queued.fetch_add(1, Relaxed);
        self.enqueue(move || {
            shared.change(Some(Source::given_way()), b"");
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
        let must_give_way = shared.must_give_way.lock().clone();
        // Only this thread queues batches, so with none queued nobody holds or wants the write lock.
        if shared.queued.load(Acquire) == 0 {
            return answer(shared.source.read_arc(), question, (meter, must_give_way), responder, &self.pool);
        }
        let (source, pool) = (shared.source.clone(), self.pool.clone());
        self.enqueue(move || answer(source.read_arc(), question, (meter, must_give_way), responder, &pool));
    }
}

fn status(shared: &Shared, backlog: &Backlog) -> StoreStatus {
    let [keys, terms, index_memory] = [&shared.keys, &shared.terms, &shared.bytes].map(|figure| figure.load(Relaxed));
    StoreStatus { keys, terms, memory: rx_host::allocated_bytes(), index_memory, backlog: backlog.bytes() as u64 }
}

fn answer(
    source: Snapshot,
    question: Question,
    (meter, must_give_way): (Meter, Arc<AtomicBool>),
    responder: Responder,
    pool: &ThreadPool,
) {
    // Batches before the question may have been skipped.
    if must_give_way.load(Relaxed) {
        return responder.fail(Error::GivenWay);
    }
    meter.allow(CHEAP);
    match guard(|| source.answer(&question, &meter)) {
        Err(Error::Costly) => pool.spawn(move || {
            // Questions that run side by side share what room there is, so each counts the memory of all.
            let limits = meter.remaining();
            let meter =
                if limits.is_cramped { Meter::gauged(limits, rx_host::allocated_bytes) } else { Meter::new(limits) };
            let reply = guard(|| source.answer(&question, &meter.until(must_give_way)));
            drop(source);
            responder.send_result(reply);
        }),
        reply => responder.send_result(reply),
    }
}
