//! The FT commands of RediSearch, so that its clients work unchanged. The module registers as `search`.
//!
//! It is a face, with no index of its own. A [`definition`] says which keys and fields an FT index is about. A query is
//! parsed by [`sjiboleth::ft`], [lowered](lower) to a condition, and answered by rx_query through a [`session`]. What is left
//! is to shape the reply ([`search`]), or to run the steps of an [`aggregate`] on the matches.

mod aggregate;
mod arguments;
mod commands;
mod config;
mod definition;
mod loading;
mod lower;
mod options;
mod replies;
mod search;
mod session;
mod value;

use commands::{define, documents, explain, info, profile, spelling, suggestions, synonyms};
use rx_host::{Export, KeyUse, Watch};
use rx_model::protocol::FT_VIEW;
use rx_module::{Args, Command, Module, Spread};
use session::{Errand, Session};

/// A command that searches. In a cluster it runs on the node that got it, and the shards only run its errands.
macro_rules! searching {
    ($usage:literal, $summary:literal, $handler:path) => {
        Command {
            spread: Spread::Led(|lead| {
                let session = Session::new(lead.task);
                Box::pin(async move { $handler(session?.led_by(&lead), Args::new(&lead.arguments())).await })
            }),
            run: |task, args| {
                Box::pin(async move {
                    match task.input::<Box<Errand>>()? {
                        Some(errand) => Box::pin(errand.run(task)).await,
                        None => $handler(Session::new(task)?, args).await,
                    }
                })
            },
            ..reading!($usage, $summary, config::command)
        }
    };
}

/// A command that needs only the definitions, which every shard has.
macro_rules! reading {
    ($usage:literal, $summary:literal, $handler:path) => {
        Command {
            usage: $usage,
            summary: $summary,
            flags: c"readonly",
            categories: c"read slow",
            key: None,
            spread: Spread::InPlace,
            run: |task, args| Box::pin($handler(task, args)),
        }
    };
}

macro_rules! writing {
    ($usage:literal, $summary:literal, $handler:path) => {
        Command {
            flags: c"write deny-oom",
            categories: c"write slow",
            spread: Spread::Defining,
            ..reading!($usage, $summary, $handler)
        }
    };
}

rx_module::module!(Module {
    // Clients compare it with that of RediSearch 2.10.5, whose commands these are.
    version: 21005,
    commands: &[
        searching!(
            "FT.SEARCH index query [option]...",
            c"Finds the keys of an index that match a query.",
            search::command
        ),
        searching!(
            "FT.AGGREGATE index query [step]...",
            c"Groups, sorts and transforms the matches of a query.",
            aggregate::command
        ),
        reading!(
            "FT.CURSOR action index cursor [COUNT count]",
            c"Reads or deletes a cursor of FT.AGGREGATE.",
            aggregate::cursors::command
        ),
        searching!(
            "FT.PROFILE index SEARCH|AGGREGATE [LIMITED] QUERY query [option]...",
            c"Runs a query, and counts the matches of its parts.",
            profile::command
        ),
        reading!("FT.EXPLAIN index query [option]...", c"Shows how a query is read.", explain::text),
        reading!("FT.EXPLAINCLI index query [option]...", c"Shows how a query is read, line by line.", explain::lines),
        writing!("FT.CREATE index argument...", c"Defines an index.", define::create),
        writing!("FT.ALTER index SCHEMA ADD argument...", c"Adds attributes to an index.", define::alter),
        Command {
            flags: c"write",
            spread: Spread::Led(|lead| Box::pin(define::lead_drop(lead, false))),
            ..writing!("FT.DROPINDEX index [DD]", c"Drops an index, and with DD its keys.", define::drop_index)
        },
        Command {
            flags: c"write",
            spread: Spread::Led(|lead| Box::pin(define::lead_drop(lead, true))),
            ..writing!(
                "FT.DROP index [KEEPDOCS]",
                c"Drops an index, and without KEEPDOCS its keys.",
                define::drop_with_keys
            )
        },
        writing!("FT.ALIASADD alias index", c"Gives an index another name.", define::add_alias),
        writing!("FT.ALIASUPDATE alias index", c"Gives an index a name that another may have had.", define::move_alias),
        Command { flags: c"write", ..writing!("FT.ALIASDEL alias", c"Deletes an alias.", define::delete_alias) },
        reading!("FT._LIST", c"Lists the indexes.", info::list),
        searching!("FT.INFO index", c"Describes an index.", info::command),
        searching!("FT.TAGVALS index attribute", c"Lists the tags of an attribute.", info::tags),
        Command {
            categories: c"admin slow",
            ..reading!("FT.CONFIG action name [value]", c"Reads or sets an option of the FT commands.", config::command)
        },
        writing!("FT.SYNUPDATE index group term...", c"Adds terms to a group of synonyms.", synonyms::update),
        reading!("FT.SYNDUMP index", c"Lists the synonyms of an index.", synonyms::dump),
        Command {
            spread: Spread::OneSlot,
            ..writing!("FT.DICTADD dictionary term...", c"Adds terms to a dictionary.", spelling::add)
        },
        Command {
            flags: c"write",
            spread: Spread::OneSlot,
            ..writing!("FT.DICTDEL dictionary term...", c"Deletes terms from a dictionary.", spelling::delete)
        },
        searching!("FT.DICTDUMP dictionary", c"Lists the terms of a dictionary.", spelling::dump),
        searching!(
            "FT.SPELLCHECK index query [option]...",
            c"Suggests terms for those that no key has.",
            spelling::check
        ),
        Command {
            key: Some(KeyUse::Overwrite),
            spread: Spread::InPlace,
            ..writing!("FT.SUGADD key text score [INCR] [PAYLOAD payload]", c"Adds a suggestion.", suggestions::add)
        },
        Command {
            flags: c"write",
            key: Some(KeyUse::Overwrite),
            spread: Spread::InPlace,
            ..writing!("FT.SUGDEL key text", c"Deletes a suggestion.", suggestions::delete)
        },
        Command {
            key: Some(KeyUse::Read),
            ..reading!(
                "FT.SUGGET key prefix [FUZZY] [WITHSCORES] [WITHPAYLOADS] [MAX count]",
                c"Completes a prefix.",
                suggestions::get
            )
        },
        Command {
            key: Some(KeyUse::Read),
            ..reading!("FT.SUGLEN key", c"Counts the suggestions.", suggestions::count)
        },
        Command {
            spread: Spread::OneSlot,
            ..reading!("FT.GET index key", c"Reads a hash of an index.", documents::get)
        },
        Command {
            spread: Spread::OneSlot,
            ..reading!("FT.MGET index key...", c"Reads hashes of an index.", documents::get_many)
        },
        Command {
            flags: c"write",
            spread: Spread::OneSlot,
            ..writing!("FT.DEL index key [DD]", c"Deletes a key of an index.", documents::delete)
        },
    ],
    exports: &[Export::new(FT_VIEW, session::follow_cluster)],
    watch: &[Watch::Ticks],
    on_event: aggregate::cursors::on_event,
    ..Module::named(c"search")
});
