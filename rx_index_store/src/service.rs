//! The two transports. A module of this server calls the table, and a data server sends RXSTORE.CALL.

use std::sync::Arc;

use foldhash::HashMap;
use rx_base::{Error, Result};
use rx_host::{Event, Host, Locked, Reply, Responder};
use rx_model::protocol::{self, StoreRequest, VERSION};
use rx_module::{Args, Pending, Task};

use crate::shared::Shared;
use crate::worker::Worker;

/// Whose index it is: this server's, or that of the client with this id.
type Owner = Option<u64>;

#[derive(Default)]
struct Service {
    /// Each with the number of the batch that must come next.
    sources: HashMap<Owner, (Arc<Shared>, u64)>,
    worker: Option<Worker>,
}

static SERVICE: Locked<Service> = Locked::new();

fn serve(host: &Host, owner: Owner, message: &[u8], responder: Responder) {
    let prepared = SERVICE.write(host).and_then(|mut service| {
        if service.worker.is_none() {
            service.worker = Some(Worker::start()?);
        }
        Ok((service, protocol::decode::<StoreRequest>(message)?))
    });
    let (mut service, request) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return responder.fail(error),
    };
    let Service { sources, worker: Some(worker) } = &mut *service else { return };
    let (source, next_number) = sources.entry(owner).or_default();
    match request {
        StoreRequest::Apply { number, .. } if number != 0 && number != *next_number => {
            responder.fail(Error::invalid(format!("batch {number} came where {next_number} was due")));
        }
        StoreRequest::Apply { number, changes } => {
            *next_number = number + 1;
            worker.apply(source, number == 0, changes);
            responder.send(Ok(worker.status(source)));
        }
        StoreRequest::Status { settled: false } => responder.send(Ok(worker.status(source))),
        StoreRequest::Status { settled: true } => worker.status_when_settled(source, responder),
        StoreRequest::Ask { ticket, is_pinned, question } => worker.ask(source, ticket, is_pinned, question, responder),
        StoreRequest::Pin { ticket } => {
            worker.pin(source, ticket);
            responder.send(Ok(()));
        }
        StoreRequest::Withdraw { ticket } => {
            worker.withdraw(source, ticket);
            responder.send(Ok(()));
        }
        StoreRequest::GiveWay => {
            worker.give_way(source);
            responder.send(Ok(worker.status(source)));
        }
    }
}

pub fn serve_local(host: &Host, message: &[u8], responder: Responder) {
    serve(host, None, message, responder);
}

/// A connection reaches only the index that it has filled itself.
pub async fn call(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    if args.count("the version")? != u64::from(VERSION) {
        return Err(Error::invalid("the data server and the index server run different releases of Mercator"));
    }
    if !task.can_wait() {
        return Err(Error::invalid("RXSTORE.CALL cannot run in MULTI or a script"));
    }
    let message = args.bytes("the message")?;
    // No policy can evict part of an index. The data server ends the connection, which frees its own.
    if task.is_over_maxmemory() && matches!(protocol::decode(message)?, StoreRequest::Apply { .. }) {
        return Err(Error::Server("OOM the index does not fit in its maxmemory".into()));
    }
    let (pending, responder) = Pending::<()>::new();
    serve(task, Some(task.client_id()), message, responder);
    task.receive_encoded(&pending, "").await.map(|reply| Reply::Bytes(reply.into()))
}

pub fn on_event(host: &Host, event: Event) -> Result<()> {
    if let Event::Disconnected { client } = event
        && let Service { sources, worker: Some(worker) } = &mut *SERVICE.write(host)?
        && let Some((source, _)) = sources.remove(&Some(client))
    {
        worker.give_way(&source);
    }
    Ok(())
}

pub fn info(host: &Host) -> Result<Vec<(String, Reply)>> {
    let data_servers = SERVICE.read(host)?.sources.keys().flatten().count();
    Ok(vec![
        ("data_servers".into(), Reply::count(data_servers)),
        ("memory".into(), Reply::count(rx_host::allocated_bytes())),
    ])
}
