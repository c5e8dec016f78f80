//! RXINDEX and RXREINDEX.

use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use rx_host::{Args, Host, Locked, Pending, Reply, SLICE, Turn};
use rx_model::protocol::{self, Moment, Question, StoreRequest, StoreStatus};
use rx_model::{Error, Result};

use crate::feed::{Feed, refuse_while_loading, with_feed};
use crate::marks::INBOX;
use crate::scan::Purpose;

/// How long a command waits for the store where its client cannot be blocked, or sets no time itself.
const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_KEYS: usize = 10;

fn ask<T>(host: &Host, feed: &mut Feed, request: &StoreRequest) -> Result<Pending<T>> {
    let (pending, responder) = Pending::new();
    feed.store.ask(host, &protocol::encode(request), responder)?;
    Ok(pending)
}

pub fn status(host: &Host, _: Args) -> Result<Reply> {
    host.user()?.check_read_all("RXINDEX STATUS")?;
    refuse_while_loading(host)?;
    let started = Instant::now();
    let settled = with_feed(host, |feed| {
        feed.sync(host, false, Duration::ZERO)?;
        ask::<StoreStatus>(host, feed, &StoreRequest::Status { settled: true })
    })?;
    host.run_task(move |host, turn| {
        let time_left = Duration::from_secs(1).saturating_sub(started.elapsed());
        let status = settled.poll(turn.patience(time_left));
        if matches!(status, Ok(None)) && !time_left.is_zero() {
            return Ok(None);
        }
        with_feed(host, |feed| {
            let mut figures = figures(host, feed, status.ok().flatten())?;
            figures.push((
                "largest_keys".into(),
                Reply::map(largest_keys(feed).into_iter().map(|(size, key)| (key, Reply::count(size)))),
            ));
            Ok(Some(Reply::map(figures)))
        })
    })
}

/// INFO is open to users who may not read every key, so it names none.
pub fn info(host: &Host) -> Result<Vec<(String, Reply)>> {
    with_feed(host, |feed| {
        let mut figures = figures(host, feed, None)?;
        figures
            .push(("largest_key_bytes".into(), Reply::count(largest_keys(feed).first().map_or(0, |(size, _)| *size))));
        Ok(figures)
    })
}

fn largest_keys(feed: &Feed) -> Vec<(usize, &[u8])> {
    let mut sizes: Vec<_> =
        feed.reader.watchlists.values().flat_map(|list| &list.large).map(|(key, size)| (*size, &key[..])).collect();
    if sizes.len() > LARGEST_KEYS {
        sizes.select_nth_unstable_by(LARGEST_KEYS, |a, b| b.cmp(a));
        sizes.truncate(LARGEST_KEYS);
    }
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    sizes
}

fn figures(host: &Host, feed: &Feed, status: Option<StoreStatus>) -> Result<Vec<(String, Reply)>> {
    let store = status.or_else(|| feed.store.status(host).ok()).unwrap_or_default();
    let (memory, views): (Vec<_>, Vec<_>) =
        feed.views.figures(host)?.into_iter().partition(|(name, _)| name == "memory");
    // A store in this server is one of the views.
    let memory = if feed.store.is_remote() { store.memory } else { 0 }
        + rx_host::allocated_bytes()
        + memory.iter().map(|(_, bytes)| bytes).sum::<u64>();
    let build = feed.scan.as_ref().filter(|scan| scan.purpose != Purpose::Check);
    let link = match feed.store.is_in_step(host) {
        Ok(true) => "up".to_owned(),
        Ok(false) => "connecting".to_owned(),
        Err(error) => format!("down: {}", error.problem()),
    };
    let percent =
        build.map_or(if feed.is_current { 100 } else { 0 }, |scan| (100 * scan.seen / scan.expected.max(1)).min(99));
    let own = [
        ("keys", Reply::count(store.keys)),
        ("terms", Reply::count(store.terms)),
        ("memory", Reply::count(memory)),
        ("backlog", Reply::count(store.backlog + feed.store.batch.len() as u64)),
        ("marked_keys", Reply::count(INBOX.read(host)?.marks.len())),
        ("bytes_read", Reply::count(feed.reader.bytes_read)),
        ("building", Reply::count(u8::from(percent < 100))),
        ("build_percent", Reply::count(percent)),
        (
            "store",
            Reply::bytes(if feed.store.is_remote() { crate::settings::shown_store() } else { "embedded".into() }),
        ),
        ("link", Reply::bytes(link)),
        ("lag_ms", Reply::count(feed.store.lag().as_millis())),
    ];
    Ok(own
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .chain(views.into_iter().map(|(name, count)| (name, Reply::count(count))))
        .collect())
}

/// Whether builds and rules are done, and the store has been sent everything. A store that is not loaded is no obstacle.
fn has_settled(host: &Host, turn: Turn) -> Result<bool> {
    refuse_while_loading(host)?;
    let (readiness, is_busy) = with_feed(host, |feed| {
        let readiness = feed.sync(host, true, turn.patience(SLICE))?;
        if turn == Turn::Inline {
            feed.settle(host, Moment::Turn)?;
        }
        Ok((readiness, feed.is_busy()))
    })?;
    let store =
        readiness.store.or_else(|error| if let Error::MissingModule(_) = error { Ok(true) } else { Err(error) })?;
    Ok(readiness.views && store && !is_busy)
}

/// What the store replied, where having no store is as good as an empty reply.
fn from_store<T: Default + serde::de::DeserializeOwned>(pending: &Pending<T>, turn: Turn) -> Result<Option<T>> {
    pending
        .poll(turn.patience(SLICE))
        .or_else(|error| if let Error::MissingModule(_) = error { Ok(Some(T::default())) } else { Err(error) })
}

/// A client that cannot be blocked holds the whole server while it waits, so it never waits without end.
fn check_time(started: Instant, limit: Option<Duration>, turn: Turn) -> Result<()> {
    let limit = if turn == Turn::Inline { Some(limit.unwrap_or(PATIENCE).min(PATIENCE)) } else { limit };
    match limit.filter(|limit| started.elapsed() > *limit) {
        Some(limit) => Err(Error::invalid(format!(
            "timeout after {} ms: the index or the rules are still at work",
            limit.as_millis()
        ))),
        None => Ok(()),
    }
}

pub fn wait(host: &Host, mut args: Args) -> Result<Reply> {
    let milliseconds = if args.is_empty() { 0 } else { args.count("the timeout")? };
    args.finish()?;
    let (started, limit) = (Instant::now(), (milliseconds > 0).then(|| Duration::from_millis(milliseconds)));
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
            _ => check_time(started, limit, turn).map(|()| None),
        }
    })
}

/// The check that is running. Others wait for it.
static CHECKER: Locked<Weak<()>> = Locked::new();

pub fn check(host: &Host, _: Args) -> Result<Reply> {
    host.user()?.check_read_all("RXINDEX CHECK")?;
    let (started, this) = (Instant::now(), Rc::new(()));
    let mut begun_in_fill = None;
    let mut ended: Option<(Vec<String>, Pending<Vec<String>>)> = None;
    host.run_task(move |host, turn| {
        check_time(started, None, turn)?;
        if CHECKER.read(host)?.upgrade().is_some_and(|other| !Rc::ptr_eq(&other, &this)) {
            return Ok(None);
        }
        *CHECKER.write(host)? = Rc::downgrade(&this);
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
    host.user()?.check_all_keys(host, "RXREINDEX")?;
    with_feed(host, |feed| {
        feed.repairs = true;
        Ok(())
    })?;
    crate::events::rebuild(host).map(|()| Reply::Ok)
}
