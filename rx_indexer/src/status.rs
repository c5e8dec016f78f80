//! RXINDEX STATUS and INFO.

use std::time::Duration;

use rx_base::{Error, Result};
use rx_host::{Host, Reply};
use rx_model::protocol::{StoreRequest, StoreStatus};
use rx_module::{Args, Task};

use crate::commands::ask;
use crate::feed::{Feed, refuse_while_loading, with_feed};
use crate::marks::INBOX;
use crate::room::ROOM;
use crate::scan::Purpose;

const LARGEST_KEYS: usize = 10;

/// The store's figures are those of before its backlog if that takes longer than this many milliseconds.
const PATIENCE: u64 = 1000;

pub async fn status(task: &Task, _: Args<'_>) -> Result<Reply> {
    let user = task.user()?;
    user.check_read_all("RXINDEX STATUS")?;
    refuse_while_loading(task)?;
    task.limit_time(PATIENCE);
    let settled = with_feed(task, |feed| {
        feed.sync(task, false, Duration::ZERO)?;
        ask::<StoreStatus>(task, feed, &StoreRequest::Status { settled: true })
    })?;
    let status = task.receive(&settled, "").await.ok();
    with_feed(task, |feed| {
        let mut figures = figures(task, feed, status)?;
        let largest = largest_keys(feed, |db| user.reads_all_of(task, db) == Ok(true));
        let largest = Reply::map(largest.into_iter().map(|(size, key)| (key, Reply::count(size))));
        figures.push(("largest_keys".into(), largest));
        Ok(Reply::map(figures))
    })
}

/// INFO is open to users who may not read every key, so it names none.
pub fn info(host: &Host) -> Result<Vec<(String, Reply)>> {
    with_feed(host, |feed| {
        let mut figures = figures(host, feed, None)?;
        figures.push((
            "largest_key_bytes".into(),
            Reply::count(largest_keys(feed, |_| true).first().map_or(0, |(size, _)| *size)),
        ));
        Ok(figures)
    })
}

fn largest_keys(feed: &Feed, is_shown: impl Fn(u32) -> bool) -> Vec<(usize, &[u8])> {
    let lists = feed.reader.watchlists.iter().filter(|(db, _)| is_shown(**db));
    let mut sizes: Vec<_> = lists.flat_map(|(_, list)| &list.large).map(|(key, size)| (*size, &key[..])).collect();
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
        Ok(true) | Err(Error::GivenWay) => "up".to_owned(),
        Ok(false) => "connecting".to_owned(),
        Err(error) => format!("down: {}", error.problem()),
    };
    let percent =
        build.map_or(if feed.is_current { 100 } else { 0 }, |scan| (100 * scan.seen / scan.expected.max(1)).min(99));
    let own = [
        ("keys", Reply::count(store.keys)),
        ("terms", Reply::count(store.terms)),
        ("memory", Reply::count(memory)),
        ("index_memory", Reply::count(store.index_memory)),
        ("index", Reply::bytes(ROOM.read(host)?.report().unwrap_or_else(|| "kept".into()))),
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
