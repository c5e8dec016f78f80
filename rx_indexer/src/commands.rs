//! RXINDEX WAIT and CHECK, and RXREINDEX.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rx_host::{Args, Host, Locked, Pending, Reply, SLICE, Turn};
use rx_model::protocol::{self, Moment, Question, StoreRequest, StoreStatus};
use rx_base::{Error, Result};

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
fn has_settled(host: &Host, turn: Turn) -> Result<bool> {
    refuse_while_loading(host)?;
    let (readiness, is_busy) = with_feed(host, |feed| {
        let readiness = feed.sync(host, true, turn.patience(SLICE))?;
        if turn == Turn::Inline {
            feed.settle(host, Moment::Turn)?;
        }
        Ok((readiness, feed.is_busy()))
    })?;
    let store = readiness.store.or_else(|error| if is_absence(&error) { Ok(true) } else { Err(error) })?;
    Ok(readiness.views && store && !is_busy)
}

/// What the store replied, where having no store is as good as an empty reply.
fn from_store<T: Default + serde::de::DeserializeOwned>(pending: &Pending<T>, turn: Turn) -> Result<Option<T>> {
    pending
        .poll(turn.patience(SLICE))
        .or_else(|error| if is_absence(&error) { Ok(Some(T::default())) } else { Err(error) })
}

pub fn wait(host: &Host, mut args: Args) -> Result<Reply> {
    let milliseconds = if args.is_empty() { 0 } else { args.count("the timeout")? };
    args.finish()?;
    let started = Instant::now();
    let mut applied: Option<Pending<StoreStatus>> = None;
    host.run_task(move |host, turn| {
        // Rules get their turn between commands, so the first look would miss what they are about to do.
        if applied.is_none() && turn != Turn::First && has_settled(host, turn)? {
            applied = Some(with_feed(host, |feed| ask(host, feed, &StoreRequest::Status { settled: true }))?);
        }
        match &applied {
            Some(applied) if from_store(applied, turn)?.is_some() => Ok(Some(Reply::Ok)),
            _ if turn == Turn::First => {
                rx_host::wake();
                Ok(None)
            }
            _ if milliseconds > 0 && started.elapsed() > Duration::from_millis(milliseconds) => Err(Error::invalid(
                format!("timeout after {milliseconds} ms: the index or the rules are still at work"),
            )),
            _ => Ok(None),
        }
    })
}

/// The check that is running. Others wait for it.
static CHECKER: Locked<Weak<()>> = Locked::new();

pub fn check(host: &Host, _: Args) -> Result<Reply> {
    host.user()?.check_all_databases(host, "RXINDEX CHECK")?;
    let this = Arc::new(());
    let mut begun_in_fill = None;
    let mut ended: Option<(Vec<String>, Pending<Vec<String>>)> = None;
    host.run_task(move |host, turn| {
        if CHECKER.read(host)?.upgrade().is_some_and(|other| !Arc::ptr_eq(&other, &this)) {
            return Ok(None);
        }
        *CHECKER.write(host)? = Arc::downgrade(&this);
        if ended.is_none() && has_settled(host, turn)? {
            with_feed(host, |feed| {
                if begun_in_fill.replace(feed.fills) != Some(feed.fills) {
                    feed.begin_check(host)?;
                    rx_host::wake();
                } else if feed.scan.is_none() {
                    ended =
                        Some((feed.views.end_check(host)?, ask(host, feed, &StoreRequest::Ask(Question::EndCheck))?));
                }
                Ok(())
            })?;
        }
        let Some((in_views, pending)) = &ended else { return Ok(None) };
        Ok(from_store(pending, turn)?.map(|in_store| Reply::lines(in_store.iter().chain(in_views))))
    })
}

pub fn reindex(host: &Host, _: Args) -> Result<Reply> {
    let user = host.user()?;
    user.check_all_keys(host, "RXREINDEX").and_then(|()| user.check_all_databases(host, "RXREINDEX"))?;
    with_feed(host, |feed| {
        (feed.repairs, feed.is_current) = (true, false);
        ROOM.write(host).map(|mut room| room.try_again())
    })?;
    rx_host::wake();
    Ok(Reply::Ok)
}
