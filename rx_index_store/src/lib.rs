//! The automatic index, for this server or for others that connect to it.
//!
//! One thread applies the batches of the feed. A query takes its place among them, so it sees exactly the writes
//! that came before it. If nothing is queued and the query is cheap, it is answered on the caller's thread.

mod index;
mod search;
mod service;
mod source;
mod worker;

use rx_host::{Command, Export, Module, Watch};
use rx_model::protocol::STORE;

rx_host::module!(Module {
    commands: &[Command {
        usage: "RXSTORE.CALL version message",
        summary: c"Takes a message from the rx_indexer of a data server. Not for applications.",
        flags: c"no-monitor no-slowlog deny-script allow-stale",
        categories: c"slow dangerous",
        key: None,
        run: service::call,
    }],
    exports: &[Export::new(STORE, service::serve_local)],
    watch: &[Watch::Clients],
    on_event: service::on_event,
    info: Some(service::info),
    ..Module::named(c"rx_index_store")
});
