//! Commands that may have to wait, and block their client while they do.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};
use rx_base::{Error, Result, guard};

use crate::guard::guard_event;
use crate::{Host, Locked, MainThread, Reply, SLICE, Watch, api};

/// How a task comes to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    /// In its command. If it is not done, the client is blocked.
    First,
    /// Between commands, on a turn of the event loop.
    Resumed,
    /// In a command that cannot block. It is called again at once, so it must do or await the work itself.
    Inline,
}

impl Turn {
    /// How long the task may hold the thread while it waits for another.
    pub fn patience(self, time_left: Duration) -> Duration {
        if self == Self::Inline { time_left } else { Duration::ZERO }
    }
}

pub(crate) type Task = Box<dyn FnMut(&Host, Turn) -> Result<Option<Reply>>>;

struct Parked {
    client: *mut RedisModuleBlockedClient,
    db: u32,
    task: Task,
}

static PARKED: MainThread<Vec<Parked>> = MainThread::new();
/// Clients that have gone while they were blocked.
static GONE: MainThread<Vec<*mut RedisModuleBlockedClient>> = MainThread::new();

/// When this turn's shared slice ends, once a task has asked for it.
static SLICE_END: Locked<Option<Instant>> = Locked::new();

impl Host {
    /// The end of a slice that all tasks share in one turn of the event loop, so that many hold the server no longer than
    /// one. The oldest task gets it first. It may be over already.
    pub fn shared_slice(&self, turn: Turn) -> Result<Instant> {
        let fresh = Instant::now() + SLICE;
        if turn == Turn::Inline { Ok(fresh) } else { Ok(*SLICE_END.write(self)?.get_or_insert(fresh)) }
    }

    /// Calls `task` until it has a reply. The event loop turns at least with the server's own timer, which is often
    /// enough to notice a timeout. Whatever else the task waits for must wake the loop. A client that cannot be blocked
    /// holds the whole server, and so waits no longer than a query may take.
    pub fn run_task(&self, mut task: impl FnMut(&Host, Turn) -> Result<Option<Reply>> + 'static) -> Result<Reply> {
        let (turn, mut held) = (if self.can_block() { Turn::First } else { Turn::Inline }, None);
        loop {
            match task(self, turn)? {
                Some(reply) => return Ok(reply),
                None if turn == Turn::First => break,
                None => {}
            }
            let (since, milliseconds) = match held {
                Some(held) => held,
                None => *held.insert((Instant::now(), self.query_limits()?.timeout_ms)),
            };
            if since.elapsed() > Duration::from_millis(milliseconds) {
                let during = Some("in MULTI or a script, which cannot wait for a build or a rule's fill".into());
                return Err(Error::Timeout { milliseconds, during });
            }
        }
        if let Some(part) = &self.part {
            part.task.replace(Some(Box::new(task)));
            return Ok(Reply::Later);
        }
        let mut parked = PARKED.write(self)?;
        self.watch(Watch::Loop);
        // SAFETY: the context is that of a command that may block. `resume` unblocks every client exactly once.
        let client = unsafe { api!(RedisModule_BlockClient)(self.context, Some(send), None, Some(free), 0) };
        unsafe { api!(RedisModule_SetDisconnectCallback)(client, Some(disconnected)) };
        parked.push(Parked { client, db: self.db(), task: Box::new(task) });
        Ok(Reply::Later)
    }
}

pub(crate) fn resume(host: &Host) -> Result<()> {
    *SLICE_END.write(host)? = None;
    if PARKED.read(host)?.is_empty() {
        return Ok(());
    }
    let gone = std::mem::take(&mut *GONE.write(host)?);
    let mut parked = std::mem::take(&mut *PARKED.write(host)?);
    parked.retain_mut(|Parked { client, db, task }| {
        let outcome = if gone.contains(client) {
            Ok(Some(Reply::Null))
        } else {
            guard(|| host.in_db(*db, || task(host, Turn::Resumed)))
        };
        let Some(result) = outcome.transpose() else { return true };
        // SAFETY: the client is still blocked, and `free` gets the box back.
        unsafe { api!(RedisModule_UnblockClient)(*client, Box::into_raw(Box::new(result)).cast()) };
        false
    });
    PARKED.write(host)?.splice(..0, parked);
    Ok(())
}

unsafe extern "C" fn send(context: *mut RedisModuleCtx, _: *mut *mut RedisModuleString, _: c_int) -> c_int {
    guard_event(|| {
        // SAFETY: the data is the box from `resume`.
        unsafe {
            Host::new(context).send(&*api!(RedisModule_GetBlockedClientPrivateData)(context).cast::<Result<Reply>>())
        };
        Ok(())
    });
    0
}

unsafe extern "C" fn free(_: *mut RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the data is the box from `resume`.
    drop(unsafe { Box::from_raw(data.cast::<Result<Reply>>()) });
}

unsafe extern "C" fn disconnected(context: *mut RedisModuleCtx, client: *mut RedisModuleBlockedClient) {
    guard_event(|| {
        // SAFETY: the server passes a context for this call.
        let host = unsafe { Host::new(context) };
        if PARKED.read(&host)?.iter().any(|parked| parked.client == client) {
            GONE.write(&host)?.push(client);
        }
        Ok(())
    });
}
