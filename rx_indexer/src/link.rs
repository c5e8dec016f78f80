//! The connection to an index server, served by a thread of its own.
//!
//! Each connection is a session. The index server keeps one index for each, and drops it when the connection
//! closes. So after any fault there is a new session, which the feed fills from the keys.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use redis::{Client, Connection};
use rx_host::{Level, Responder, guard, wake};
use rx_model::backlog::{Backlog, Room};
use rx_model::protocol::{self, StoreRequest, StoreStatus, VERSION};
use rx_model::{Error, Result};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// Each attempt on a full server reads many keys in vain, so the interval doubles up to this.
const LONGEST_RETRY_INTERVAL: Duration = Duration::from_secs(16);
const FULL: &str = "the index does not fit in its maxmemory";
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// How long a full queue may hold up the main thread before the session is given up.
const PATIENCE: Duration = Duration::from_secs(1);
const PIPELINE_DEPTH: usize = 64;

struct Message {
    session: u64,
    request: Vec<u8>,
    /// None where the reply is a [`StoreStatus`] for the link itself.
    responder: Option<Responder>,
    _room: Option<Room>,
}

struct Shared {
    session: Result<Option<u64>>,
    status: StoreStatus,
}

/// Dropping it ends the thread.
pub struct Link {
    sender: Sender<Message>,
    shared: Arc<Mutex<Shared>>,
    backlog: Arc<Backlog>,
}

impl Link {
    pub fn open(url: &Url) -> Result<Self> {
        let client = Client::open(url.as_str()).map_err(broken)?;
        let (sender, receiver) = crossbeam_channel::unbounded();
        let shared = Arc::new(Mutex::new(Shared { session: Ok(None), status: StoreStatus::default() }));
        let link = Self { sender, shared: shared.clone(), backlog: Arc::default() };
        std::thread::Builder::new()
            .name("rx_link".into())
            .spawn(move || run(&client, &receiver, &shared))
            .map_err(broken)?;
        Ok(link)
    }

    pub fn session(&self) -> Result<Option<u64>> {
        self.shared.lock().session.clone()
    }

    pub fn status(&self) -> StoreStatus {
        let status = self.shared.lock().status.clone();
        StoreStatus { backlog: self.backlog.bytes() as u64, ..status }
    }

    pub fn apply(&self, session: u64, request: Vec<u8>) {
        if self.session() != Ok(Some(session)) {
            return;
        }
        match self.backlog.reserve(request.len(), PATIENCE) {
            Some(room) => drop(self.sender.send(Message { session, request, responder: None, _room: Some(room) })),
            None => self.shared.lock().session = Err(Error::Link("it does not keep up with the writes".into())),
        }
    }

    pub fn ask(&self, session: u64, request: Vec<u8>, responder: Responder) {
        match self.session() {
            Ok(_) => drop(self.sender.send(Message { session, request, responder: Some(responder), _room: None })),
            Err(error) => responder.fail(error),
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::Link(cause.to_string())
}

fn run(client: &Client, receiver: &Receiver<Message>, shared: &Mutex<Shared>) {
    let (mut logged, mut interval) = (None, RETRY_INTERVAL);
    for session in 1.. {
        let Err(error) = guard(|| serve(client, session, receiver, shared)) else { return };
        if logged.replace(error.clone()).as_ref() != Some(&error) {
            Level::Warning.log(&error.to_string());
        }
        shared.lock().session = Err(error.clone());
        wake();
        interval = if error == broken(FULL) { LONGEST_RETRY_INTERVAL.min(2 * interval) } else { RETRY_INTERVAL };
        loop {
            match receiver.recv_timeout(interval) {
                Ok(message) => message.responder.into_iter().for_each(|responder| responder.fail(error.clone())),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }
}

/// Returns without an error only when the link has been dropped.
fn serve(client: &Client, session: u64, receiver: &Receiver<Message>, shared: &Mutex<Shared>) -> Result<()> {
    let mut connection = client.get_connection_with_timeout(CONNECT_TIMEOUT).map_err(broken)?;
    connection
        .set_read_timeout(Some(REPLY_TIMEOUT))
        .and(connection.set_write_timeout(Some(REPLY_TIMEOUT)))
        .map_err(broken)?;
    let heartbeat = || Message {
        session,
        request: protocol::encode(&StoreRequest::Status { settled: false }),
        responder: None,
        _room: None,
    };
    exchange(&mut connection, vec![heartbeat()], shared)?;
    shared.lock().session = Ok(Some(session));
    wake();
    loop {
        let first = match receiver.recv_timeout(HEARTBEAT_INTERVAL) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) => heartbeat(),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        let messages = [first].into_iter().chain(receiver.try_iter()).take(PIPELINE_DEPTH);
        let (current, stale): (Vec<_>, Vec<_>) = messages.partition(|message| message.session == session);
        stale
            .into_iter()
            .filter_map(|message| message.responder)
            .for_each(|responder| responder.fail(broken("the connection was lost")));
        if !current.is_empty() {
            exchange(&mut connection, current, shared)?;
        }
        shared.lock().session.clone()?;
    }
}

fn exchange(connection: &mut Connection, messages: Vec<Message>, shared: &Mutex<Shared>) -> Result<()> {
    let mut pipeline = redis::pipe();
    for message in &messages {
        pipeline.cmd("RXSTORE.CALL").arg(VERSION).arg(&message.request[..]);
    }
    let replies = pipeline.query::<Vec<redis::Value>>(connection).map_err(|error| match error.to_string() {
        cause if cause.contains("unknown command") => broken("it has not loaded the rx_index_store module"),
        cause if cause.contains("maxmemory") => broken(FULL),
        cause => broken(cause),
    });
    let mut outcome = replies.as_ref().map(drop).map_err(Error::clone);
    for (index, message) in messages.into_iter().enumerate() {
        let reply = outcome.clone().and_then(|()| match replies.as_ref().ok().and_then(|replies| replies.get(index)) {
            Some(redis::Value::BulkString(reply)) => Ok(reply),
            _ => Err(broken("its reply is not one of rx_index_store")),
        });
        match (message.responder, reply) {
            (Some(responder), reply) => responder.send_result(reply.cloned()),
            (None, reply) => {
                let status = reply.and_then(|reply| protocol::decode::<Result<StoreStatus>>(reply)?.map_err(broken));
                outcome = status.map(|status| shared.lock().status = status);
            }
        }
    }
    outcome
}
