//! The only subscriber to the keyspace. It turns writes into one feed, of which all derived state is a view.
//!
//! A notification only marks a key ([`marks`]). Once the command, transaction or script is over, or when a query
//! asks, the key is read ([`reader`]) and what it holds is published ([`feed`]): to the other modules at once, on
//! this thread, and to the store in batches, for its own thread or its own server ([`store`], [`link`]).

mod agreement;
mod commands;
mod confirm;
mod definitions;
mod events;
mod feed;
mod late;
mod link;
mod loading;
mod marks;
mod moment;
mod reader;
mod register;
mod room;
mod scan;
mod settings;
mod shard;
mod status;
mod store;
mod tls;
mod views;

use rx_host::{Export, Watch};
use rx_model::protocol::{DEADLINES, INDEXER, STORE_LINK};
use rx_module::{Command, Module, Spread};

rx_module::module!(Module {
    commands: &[
        Command {
            usage: "RXINDEX STATUS",
            summary: c"Reports the size, backlog and build progress of the index and the graph.",
            flags: c"",
            categories: c"slow",
            key: None,
            spread: Spread::Here,
            run: |task, args| Box::pin(status::status(task, args)),
        },
        Command {
            usage: "RXINDEX WAIT [milliseconds]",
            summary: c"Waits until builds, changes and rules have settled.",
            flags: c"may-replicate",
            categories: c"slow blocking",
            key: None,
            spread: Spread::Here,
            run: |task, args| Box::pin(commands::wait(task, args)),
        },
        Command {
            usage: "RXINDEX CHECK",
            summary: c"Compares all derived state with the keys, and lists the differences.",
            flags: c"readonly",
            categories: c"read slow dangerous",
            key: None,
            spread: Spread::Here,
            run: |task, args| Box::pin(commands::check(task, args)),
        },
        Command {
            usage: "RXREINDEX",
            summary: c"Rebuilds and repairs all derived state in the background.",
            flags: c"",
            categories: c"slow dangerous",
            key: None,
            spread: Spread::Here,
            run: |task, args| Box::pin(commands::reindex(task, args)),
        },
        Command {
            usage: "RXCONFIRM command [argument]...",
            summary: c"Stands in for WAIT after a write that another shard has made. Not for applications.",
            flags: c"",
            categories: c"slow connection blocking",
            key: None,
            spread: Spread::Led(|lead| Box::pin(confirm::lead(lead))),
            run: |task, args| Box::pin(confirm::part(task, args)),
        },
    ],
    exports: &[
        Export::new(INDEXER, events::control),
        Export::new(STORE_LINK, events::ask_store),
        Export::new(DEADLINES, marks::on_interest)
    ],
    numbers: &[&settings::MAX_KEY_BYTES, &settings::MAX_KEY_ELEMENTS, &settings::MAX_MEMORY],
    texts: &[&settings::PREFIXES, &settings::EXCLUDE, &settings::LANGUAGE, &settings::STORE, &settings::STORE_PASSWORD],
    watch: &[
        Watch::Loop,
        Watch::Flushes,
        Watch::Swaps,
        Watch::Loading,
        Watch::LoadingProgress,
        Watch::Modules,
        Watch::Role,
        Watch::Clients,
        Watch::Config,
        Watch::Ticks,
        Watch::Saves,
        Watch::RedisMigrations,
        Watch::ValkeyMigrations
    ],
    on_event: events::on_event,
    on_key: Some(marks::on_key),
    filter: Some(marks::on_command),
    on_note: Some(events::on_note),
    info: Some(status::info),
    ..Module::named(c"rx_indexer")
});
