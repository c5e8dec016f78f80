//! Maps triplets to hashes and link sets, and keeps the link sets in step with the edges.

mod commands;
mod declare;
mod hubs;
mod lifetimes;
mod links;
mod neighbourhood;
mod rewrite;
mod triplets;

use rx_host::{Export, KeyUse, NumberSetting};
use rx_model::MAX_DEPTH;
use rx_model::protocol::{GRAPHDB_VIEW, HANDOVERS};
use rx_module::{Command, Module, Spread};

static MAX_DOCUMENT_BYTES: NumberSetting = NumberSetting::bytes(c"max-document-bytes", 8 << 20, 512 << 20);
static MAX_NESTING: NumberSetting = NumberSetting::new(c"max-nesting", 128, MAX_DEPTH as u64);
static MAX_MEMORY: NumberSetting = NumberSetting::bytes(c"max-memory", 512 << 20, 1 << 40);
static TIMEOUT_MS: NumberSetting = NumberSetting::new(c"timeout-ms", 5000, 86_400_000);

rx_module::module!(Module {
    commands: &[
        Command {
            usage: "G.SET json",
            summary: c"Loads triplets as vertices and edges, all or nothing.",
            flags: c"write deny-oom",
            categories: c"write hash slow",
            key: None,
            spread: Spread::OneSlot,
            run: |task, args| Box::pin(commands::set(task, args)),
        },
        Command {
            usage: "G.GET key [depth]",
            summary: c"Returns the neighbourhood of a key, as JSON that G.SET accepts.",
            flags: c"readonly",
            categories: c"read hash slow",
            key: Some(KeyUse::Read),
            spread: Spread::OneSlot,
            run: |task, args| Box::pin(commands::get(task, args)),
        },
        Command {
            usage: "G.LINK label FROM prefix FIELD|SET name [TO prefix]",
            summary: c"Declares that a field, or a set beside each hash, names the other ends of edges.",
            flags: c"write deny-oom",
            categories: c"write slow dangerous",
            key: None,
            spread: Spread::Defining,
            run: |task, args| Box::pin(declare::link(task, args)),
        },
        Command {
            usage: "G.UNLINK label",
            summary: c"Removes the declared links with a label.",
            flags: c"write",
            categories: c"write slow dangerous",
            key: None,
            spread: Spread::Defining,
            run: |task, args| Box::pin(declare::unlink(task, args))
        },
        Command {
            usage: "G.LINKS",
            summary: c"Lists the declared links, each with its numbers of edges and of values that name no vertex.",
            flags: c"readonly",
            categories: c"read slow",
            key: None,
            spread: Spread::Led(|lead| Box::pin(declare::list_of_shards(lead))),
            run: |task, args| Box::pin(declare::list(task, args))
        },
        Command {
            usage: "G.SWEEP",
            summary: c"Deletes the edges that have lost an end.",
            flags: c"write",
            categories: c"write slow dangerous",
            key: None,
            spread: Spread::Led(|lead| Box::pin(lead.sum_of_shards())),
            run: |task, args| Box::pin(commands::sweep(task, args))
        },
    ],
    exports: &[Export::new(GRAPHDB_VIEW, lifetimes::serve), Export::new(HANDOVERS, hubs::serve)],
    numbers: &[&MAX_DOCUMENT_BYTES, &MAX_NESTING, &MAX_MEMORY, &TIMEOUT_MS],
    ..Module::named(c"rx_graphdb")
});
