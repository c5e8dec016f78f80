//! RXINDEX WAIT and CHECK, and RXREINDEX.

use std::sync::{Arc, Weak};
use std::time::Duration;

use rx_base::{Error, Result};
use rx_host::{Host, Locked, Reply};
use rx_model::protocol::{self, Moment, Question, StoreRequest, StoreStatus};
use rx_module::{Args, Pending, SLICE, Task};
use serde::de::DeserializeOwned;

use crate::feed::{Feed, refuse_while_loading, with_feed};
use crate::room::ROOM;

pub fn ask<T>(host: &Host, feed: &mut Feed, request: &StoreRequest) -> Result<Pending<T>> {
    let (pending, responder) = Pending::new();
    feed.store.ask(host, &protocol::encode(request), responder)?;
    Ok(pending)
}

/// Whether the error says that there is no index, which is no fault.
fn is_absence(error: &Error) -> bool {
    matches!(error, Error::MissingModule(_) | Error::GivenWay)
}

/// Whether builds and rules are done, and the store has been sent everything.
fn has_settled(task: &Task) -> Result<bool> {
    refuse_while_loading(task)?;
    let must_work = !task.can_wait();
    let (readiness, is_busy) = with_feed(task, |feed| {
        let readiness = feed.sync(task, true, if must_work { SLICE } else { Duration::ZERO })?;
        if must_work {
            feed.settle(task, Moment::Turn)?;
        }
        Ok((readiness, feed.is_busy()))
    })?;
    let store = readiness.store.or_else(|error| if is_absence(&error) { Ok(true) } else { Err(error) })?;
    Ok(readiness.views && readiness.vectors && store && !is_busy)
}

async fn settled(task: &Task) -> Result<()> {
    while !has_settled(task)? {
        task.next_turn("").await?;
    }
    Ok(())
}

/// What the store replies, where having no store is as good as an empty reply.
async fn from_store<T: Default + DeserializeOwned>(task: &Task, request: &StoreRequest<'_>) -> Result<T> {
    let pending = with_feed(task, |feed| ask(task, feed, request))?;
    task.receive(&pending, "").await.or_else(|error| if is_absence(&error) { Ok(T::default()) } else { Err(error) })
}

pub async fn wait(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let milliseconds = if args.is_empty() { 0 } else { args.count("the timeout")? };
    args.finish()?;
    if milliseconds > 0 {
        task.limit_time(milliseconds);
    }
    let wait = async {
        // Rules get their turn between commands, so a look from within this one would miss what they are about to do.
        task.next_slice("").await?;
        settled(task).await?;
        from_store::<StoreStatus>(task, &StoreRequest::Status { settled: true }).await
    };
    match wait.await {
        Err(Error::Timeout { .. }) => {
            Err(Error::invalid(format!("timeout after {milliseconds} ms: the index or the rules are still at work")))
        }
        outcome => outcome.map(|_| Reply::Ok),
    }
}

/// The check that is running. Others wait for it.
static CHECKER: Locked<Weak<()>> = Locked::new();

pub async fn check(task: &Task, _: Args<'_>) -> Result<Reply> {
    task.user()?.check_all_databases(task, "RXINDEX CHECK")?;
    while CHECKER.read(task)?.strong_count() > 0 {
        task.next_turn("").await?;
    }
    let this = Arc::new(());
    *CHECKER.write(task)? = Arc::downgrade(&this);
    let mut begun_in_fill = None;
    let in_views = loop {
        settled(task).await?;
        // A build that has come in between has taken the place of the check's scan.
        let ended = with_feed(task, |feed| {
            if begun_in_fill.replace(feed.fills) != Some(feed.fills) {
                feed.begin_check(task)?;
                rx_host::wake();
            }
            feed.scan.is_none().then(|| feed.views.end_check(task)).transpose()
        })?;
        match ended {
            Some(differences) => break differences,
            None => task.next_turn("").await?,
        }
    };
    let in_store: Vec<String> =
        from_store(task, &StoreRequest::Ask { ticket: 0, is_pinned: false, question: Question::EndCheck }).await?;
    Ok(Reply::lines(in_store.iter().chain(&in_views)))
}

pub async fn reindex(task: &Task, _: Args<'_>) -> Result<Reply> {
    let user = task.user()?;
    user.check_all_keys(task, "RXREINDEX").and_then(|()| user.check_all_databases(task, "RXREINDEX"))?;
    with_feed(task, |feed| {
        (feed.repairs, feed.is_current) = (true, false);
        ROOM.write(task).map(|mut room| room.try_again())
    })?;
    rx_host::wake();
    Ok(Reply::Ok)
}
