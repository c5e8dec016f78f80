//! The automatic index, for this server or for others that connect to it, and the [`declared`] indexes.
//!
//! One thread applies the batches of the feed to the automatic index. A query takes its place among them, so it sees
//! exactly the writes that came before it. If nothing is queued and the query is cheap, it is answered on the caller's
//! thread.

mod declared;
mod index;
mod search;
mod service;
mod source;
mod worker;

use declared::faces::{define, describe, lookup, mapreduce, proxied, reji, riak, rows, select};
use declared::{unique, view};
use rx_host::{Command, Export, KeyUse, Module, Watch};
use rx_model::protocol::{STORE, STORE_VIEW, UNIQUENESS};

rx_host::module!(Module {
    commands: COMMANDS,
    exports: &[
        Export::new(STORE, service::serve_local),
        Export::new(STORE_VIEW, view::serve),
        Export::new(UNIQUENESS, unique::serve),
    ],
    watch: &[Watch::Clients, Watch::Flushes, Watch::Swaps, Watch::Loading, Watch::Modules],
    on_event: |host, event| service::on_event(host, event).and_then(|()| view::on_event(host, event)),
    divert: Some(unique::DIVERSION),
    info: Some(service::info),
    ..Module::named(c"rx_index_store")
});

const COMMANDS: &[Command] = &[
    Command {
        usage: "IDX.CREATE name [TYPE HASH] [PREFIX prefix] [UNIQUE] SCHEMA column...",
        summary: c"Creates an ordered index of raw rows or of hashes.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: None,
        run: define::create,
    },
    Command {
        usage: "IDX.DROP name",
        summary: c"Removes an index, and leaves the keys that it covers.",
        flags: c"write",
        categories: c"write slow",
        key: None,
        run: define::drop_index,
    },
    Command {
        usage: "IDX.INSERT name id [value]...",
        summary: c"Adds or replaces a row.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: None,
        run: rows::insert,
    },
    Command {
        usage: "IDX.DEL name id...",
        summary: c"Removes rows.",
        flags: c"write",
        categories: c"write slow",
        key: None,
        run: rows::delete,
    },
    Command {
        usage: "IDX.SELECT [FROM] name WHERE condition... [DESC] [LIMIT offset count] [COUNT] [PARAMS count [name value]...]",
        summary: c"Returns the ids that meet a condition, in index order.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: select::select,
    },
    Command {
        usage: "IDX.EXPLAIN [FROM] name WHERE condition... [PARAMS count [name value]...]",
        summary: c"Shows the ranges that a condition scans.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: select::explain,
    },
    Command {
        usage: "IDX.FROM name WHERE condition [DESC] [LIMIT offset count] [PARAMS count [name value]...] command [argument]...",
        summary: c"Runs a read-only command for each match.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: proxied::from,
    },
    Command {
        usage: "IDX.INTO name [WHERE condition [DESC] [LIMIT offset count] [PARAMS count [name value]...]] command argument...",
        summary: c"Writes hashes and indexes them, all or none.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: None,
        run: proxied::into,
    },
    Command {
        usage: "IDX.CARD name",
        summary: c"Returns the number of rows.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: describe::card,
    },
    Command {
        usage: "IDX.LIST",
        summary: c"Lists the declared indexes.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: describe::list,
    },
    Command {
        usage: "IDX.INFO name",
        summary: c"Describes an index, with its duplicates and its values of the wrong type.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: describe::info,
    },
    Command {
        usage: "REJI.CREATE definition [UNIQUE] [PREFIX prefix] [COLUMNS column...]",
        summary: c"Creates an index of strings that hold JSON.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: None,
        run: reji::create,
    },
    Command {
        usage: "REJI.DROP name",
        summary: c"Removes an index, and leaves the records.",
        flags: c"write",
        categories: c"write slow",
        key: None,
        run: define::drop_index,
    },
    Command {
        usage: "REJI.PUT key json [EX seconds]",
        summary: c"Sets a record.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: Some(KeyUse::Overwrite),
        run: reji::put,
    },
    Command {
        usage: "REJI.PUTNX key json [EX seconds]",
        summary: c"Sets a record whose key does not exist.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: Some(KeyUse::Overwrite),
        run: reji::put_new,
    },
    Command {
        usage: "REJI.KEYS name column value [column value]...",
        summary: c"Returns the keys of the records with these values.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: reji::keys,
    },
    Command {
        usage: "REJI.GET name column value [column value]...",
        summary: c"Returns the records with these values.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: reji::get,
    },
    Command {
        usage: "REJI.DEL name column value [column value]...",
        summary: c"Deletes the records with these values.",
        flags: c"write",
        categories: c"write slow",
        key: None,
        run: reji::delete,
    },
    Command {
        usage: "REJI.KDEL key...",
        summary: c"Deletes records by their keys.",
        flags: c"write",
        categories: c"write slow",
        key: Some(KeyUse::Overwrite),
        run: reji::delete_keys,
    },
    Command {
        usage: "RX2I.PUT key value [INDEX name term]...",
        summary: c"Sets a string and replaces its index entries.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: Some(KeyUse::Overwrite),
        run: riak::put,
    },
    Command {
        usage: "RX2I.POST bucket value [INDEX name term]...",
        summary: c"Stores a string with index entries under a new key.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: None,
        run: riak::post,
    },
    Command {
        usage: "RX2I.ADD key name term...",
        summary: c"Adds index entries to a key.",
        flags: c"write deny-oom",
        categories: c"write slow",
        key: Some(KeyUse::Overwrite),
        run: riak::add,
    },
    Command {
        usage: "RX2I.REM key name [term]...",
        summary: c"Removes index entries from a key.",
        flags: c"write",
        categories: c"write slow",
        key: Some(KeyUse::Overwrite),
        run: riak::remove,
    },
    Command {
        usage: "RX2I.GET key",
        summary: c"Returns the value and the index entries of a key.",
        flags: c"readonly",
        categories: c"read slow",
        key: Some(KeyUse::Read),
        run: riak::get,
    },
    Command {
        usage: "RX2I.QUERY bucket name term [max] [TERMS] [MATCH regex] [LIMIT count] [AFTER token]",
        summary: c"Returns the keys with a term, or one in a range.",
        flags: c"readonly",
        categories: c"read slow",
        key: None,
        run: lookup::query,
    },
    Command {
        usage: "RX2I.MAPREDUCE bucket name term [max] MAP function [REDUCE function]",
        summary: c"Feeds the matches to read-only functions.",
        flags: c"readonly deny-script",
        categories: c"read slow scripting",
        key: None,
        run: mapreduce::run,
    },
    Command {
        usage: "RXUNIQUE.HASH command key [argument]...",
        summary: c"Checks a diverted write to a hash. Not for applications.",
        flags: c"write deny-oom",
        categories: c"write hash fast",
        key: Some(KeyUse::Wrapped),
        run: unique::wrapped,
    },
    Command {
        usage: "RXUNIQUE.STRING command key [argument]...",
        summary: c"Checks a diverted write to a string. Not for applications.",
        flags: c"write deny-oom",
        categories: c"write string fast",
        key: Some(KeyUse::Wrapped),
        run: unique::wrapped,
    },
    Command {
        usage: "RXUNIQUE.KEY command [argument]...",
        summary: c"Checks any other diverted write. Not for applications.",
        flags: c"write",
        categories: c"write keyspace fast",
        key: None,
        run: unique::wrapped,
    },
    Command {
        usage: "RXSTORE.CALL version message",
        summary: c"Takes a message from the rx_indexer of a data server. Not for applications.",
        flags: c"no-monitor no-slowlog deny-script allow-stale",
        categories: c"slow dangerous",
        key: None,
        run: service::call,
    },
];
