//! Runs commands, which are futures, on the server's event loop.
//!
//! A command is first polled within the server's call. Most are done then. One that is not has its client blocked, and
//! is polled again each time before the event loop sleeps, so no future needs a waker of its own: whatever it waits for
//! only has to [wake](rx_host::wake) the loop. The loop also turns with the server's timer, which is often enough to
//! notice a time limit.
//!
//! A client in MULTI or in a script cannot be blocked. Its command is polled again and again in place.
//!
//! When a client disconnects, its future is dropped. So a future calls off work elsewhere from a `Drop`.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rx_base::{Error, Result, guard};
use rx_host::{BlockedClient, Host, MainThread, Reply, Signature, Watch};
use rx_model::access::Access;
use rx_model::search::KeyList;
use smallvec::SmallVec;

use crate::task::{self, Task};
use crate::{Args, FeedExt};

/// A command that is under way.
pub type Running<'a> = Pin<Box<dyn Future<Output = Result<Reply>> + 'a>>;

/// Starts a command. It is written `|task, args| Box::pin(an_async_fn(task, args))`.
pub type Handler = for<'a> fn(&'a Task, Args<'a>) -> Running<'a>;

struct Waiting {
    task: Rc<Task>,
    future: Running<'static>,
    db: u32,
    /// None for a shard's part, which answers over the cluster bus, and for work for another module.
    client: Option<BlockedClient>,
}

/// The oldest comes first.
static WAITING: MainThread<Vec<Waiting>> = MainThread::new();

fn poll(host: &Host, task: &Task, future: &mut Running) -> Poll<Result<Reply>> {
    task.host.act_as(host, || future.as_mut().poll(&mut Context::from_waker(Waker::noop())))
}

/// Runs a client's command. Gives [`Reply::Later`] if the client has been blocked.
pub(crate) fn run(
    host: &Host,
    signature: &'static Signature,
    arguments: &[&[u8]],
    handler: impl for<'a> FnOnce(&'a Task, Args<'a>) -> Running<'a> + 'static,
) -> Result<Reply> {
    let task = Rc::new(Task::new(host, signature));
    // The server frees its own copy of the arguments when the call returns.
    let (own_task, arguments) = (task.clone(), arguments.iter().collect::<KeyList>());
    let mut future: Running = Box::pin(async move {
        let arguments: SmallVec<[&[u8]; 12]> = arguments.iter().collect();
        handler(&own_task, Args::new(&arguments)).await
    });
    if let Poll::Ready(reply) = poll(host, &task, &mut future) {
        return reply;
    } else if !host.can_block() {
        return finish_in_place(host, &task, future);
    }
    let mut waiting = WAITING.write(host)?;
    host.watch(Watch::Loop);
    // Waiting is all that a blocking command is for, so it is not slow.
    let is_timed = !signature.categories.to_bytes().ends_with(b"blocking");
    waiting.push(Waiting { task, future, db: host.db(), client: Some(host.block_client(is_timed)?) });
    Ok(Reply::Later)
}

/// Runs work for a command of another module, whose user may read what `access` says. `work` passes its outcome on itself,
/// and ends at its own time limit.
pub fn serve(
    host: &Host,
    signature: &'static Signature,
    (access, can_wait): (Access, bool),
    work: impl for<'a> FnOnce(&'a Task) -> Running<'a> + 'static,
) -> Result<()> {
    let task = Rc::new(Task::new(host, signature));
    task.behalf.get_or_init(|| (access, can_wait));
    let own_task = task.clone();
    let mut future: Running = Box::pin(async move { work(&own_task).await });
    if poll(host, &task, &mut future).is_ready() {
        return Ok(());
    } else if !can_wait {
        while poll(host, &task, &mut future).is_pending() {}
        return Ok(());
    }
    task.is_resumed.set(true);
    task.watch(Watch::Loop);
    spawn(host, task, host.db(), future)
}

/// This holds the whole server, and so goes on for no longer than a query may take.
fn finish_in_place(host: &Host, task: &Task, mut future: Running) -> Result<Reply> {
    let (since, milliseconds) = (Instant::now(), host.query_limits()?.timeout_ms);
    loop {
        if let Poll::Ready(reply) = poll(host, task, &mut future) {
            return reply;
        } else if since.elapsed() > Duration::from_millis(milliseconds) {
            let during = Some("in MULTI or a script, which cannot wait for a build or a rule's fill".into());
            return Err(Error::Timeout { milliseconds, during });
        }
    }
}

/// Starts work that has no client. It is first polled before the event loop next sleeps.
pub(crate) fn spawn(host: &Host, task: Rc<Task>, db: u32, future: Running<'static>) -> Result<()> {
    WAITING.write(host).map(|mut waiting| waiting.push(Waiting { task, future, db, client: None }))
}

/// Polls every waiting command once. It is called before the event loop sleeps.
pub(crate) fn resume(host: &Host) -> Result<()> {
    let mut waiting = std::mem::take(&mut *WAITING.write(host)?);
    if waiting.is_empty() {
        return Ok(());
    }
    task::begin_turn(host)?;
    // A lead on this node gets the answer of its own shard in the same turn.
    waiting.sort_by_key(|waiting| waiting.client.is_some());
    waiting.retain_mut(|Waiting { task, future, db, client }| {
        if client.is_some() {
            task.is_resumed.set(true);
        }
        let outcome = if client.as_ref().is_some_and(|client| client.is_gone(host)) {
            Poll::Ready(Ok(Reply::Null))
        } else {
            guard(|| host.visit(*db, || poll(host, task, future))).unwrap_or_else(|error| Poll::Ready(Err(error)))
        };
        task.is_resumed.set(true);
        let Poll::Ready(reply) = outcome else { return true };
        match client.take() {
            Some(client) => client.unblock(host, reply),
            None => reply.err().into_iter().for_each(|error| rx_host::warn(&error.to_string())),
        }
        false
    });
    let mut spawned = WAITING.write(host)?;
    if !spawned.is_empty() {
        rx_host::wake();
    }
    spawned.splice(..0, waiting);
    Ok(())
}
