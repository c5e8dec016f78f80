//! WITHCURSOR and FT.CURSOR. A cursor holds the rows that are left of a finished aggregation, on the server that got it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rx_base::{Error, Result};
use rx_host::{Event, Host, Locked, Reply};
use rx_model::access::Access;
use rx_module::{Args, Task, pool};

use crate::config;
use crate::replies::refusal;
use crate::session::Session;

pub const MOST: usize = 1024;
/// More rows than this are freed in the pool.
const FREED_HERE: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Wish {
    count: u64,
    idle: Duration,
}

struct Cursor {
    wish: Wish,
    total: u64,
    rows: std::vec::IntoIter<Reply>,
    last_read: Instant,
    /// Only a user who may read the same keys gets its rows.
    reader: (u32, Access),
}

static CURSORS: Locked<BTreeMap<u64, Cursor>> = Locked::new();

impl Wish {
    pub fn read(args: &mut Args) -> Result<Self> {
        let (mut count, mut idle) = (1000, config::CURSOR_IDLE.get());
        loop {
            match () {
                () if args.keyword("COUNT") => count = args.count("COUNT")?.max(1),
                () if args.keyword("MAXIDLE") => idle = args.count("MAXIDLE")?.clamp(1, idle),
                () => return Ok(Self { count, idle: Duration::from_millis(idle) }),
            }
        }
    }
}

impl Cursor {
    /// The reply with its next rows. It is kept under this number unless they are the last.
    fn read(mut self, number: u64, is_resp3: bool, host: &Host) -> Result<Reply> {
        let page = super::page(is_resp3, self.total, self.rows.by_ref().take(self.wish.count as usize));
        let number = if self.rows.len() == 0 { 0 } else { number };
        if number > 0 {
            CURSORS.write(host)?.insert(number, Self { last_read: Instant::now(), ..self });
        }
        Ok(Reply::Array(vec![page, Reply::count(number)]))
    }

    fn discard(self) {
        if self.rows.len() > FREED_HERE {
            _ = pool::spawn(move || drop(self));
        }
    }
}

pub fn open(session: &Session, wish: Wish, total: u64, rows: Vec<Reply>) -> Result<Reply> {
    let (task, limit) = (session.task, session.caller.limits.memory);
    if rows.len() as u64 > wish.count {
        // Cursors are all that this module keeps.
        if rx_host::allocated_bytes() > limit {
            return Err(Error::limit("the memory of all cursors", limit, "rx_query.max-memory"));
        } else if task.is_over_maxmemory() {
            return Err(Error::out_of_memory());
        } else if CURSORS.read(task)?.len() >= MOST {
            return Err(refusal(format!("Too many cursors allocated: the limit is {MOST}")));
        }
    }
    let reader = (task.db(), session.caller.user.access.clone());
    let cursor = Cursor { wish, total, rows: rows.into_iter(), last_read: Instant::now(), reader };
    // It must survive a client that reads it as a double.
    cursor.read(fastrand::u64(1..1 << 53), session.is_resp3, task)
}

pub async fn command(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let is_deleted = args.keyword("DEL") || args.expect("READ").map(|()| false)?;
    let number = args.bytes("the index").and_then(|_| args.count("the cursor"))?;
    let count = args.keyword("COUNT").then(|| args.count("COUNT")).transpose()?;
    args.finish()?;
    let (reader, mut cursors) = ((task.db(), task.user()?.access), CURSORS.write(task)?);
    let is_own = cursors.get(&number).is_some_and(|cursor| cursor.reader == reader);
    let missing = || refusal(if is_deleted { "Cursor does not exist" } else { "Cursor not found" });
    let mut cursor = is_own.then(|| cursors.remove(&number)).flatten().ok_or_else(missing)?;
    drop(cursors);
    if is_deleted {
        cursor.discard();
        return Ok(Reply::Ok);
    }
    cursor.wish.count = count.filter(|count| *count > 0).unwrap_or(cursor.wish.count);
    cursor.read(number, task.is_resp3(), task)
}

pub fn count(host: &Host) -> Result<usize> {
    CURSORS.read(host).map(|cursors| cursors.len())
}

pub fn on_event(host: &Host, event: Event) -> Result<()> {
    if event == Event::Tick {
        let mut cursors = CURSORS.write(host)?;
        let idle = cursors.iter().filter(|(_, cursor)| cursor.last_read.elapsed() > cursor.wish.idle);
        let idle: Vec<u64> = idle.map(|(number, _)| *number).collect();
        idle.iter().filter_map(|number| cursors.remove(number)).for_each(Cursor::discard);
    }
    Ok(())
}
