//! Writes that Mercator has no rule for: those of a newer server, of another module, or under another name.
//!
//! The server's own command table says whether a command writes, which keys, and of what type. One that could give a
//! covered hash, string or JSON document a value is tried on a copy of its key. If that cannot be done safely, it is refused.

use bstr::{BString, ByteSlice};
use foldhash::HashSet;
use rx_base::{Error, Result, shown};
use rx_host::{CommandInfo, Host, Locked, Reply, User, warn};
use rx_index::ordered::schema::Source;
use rx_model::document::Kind;
use rx_module::Task;
use smallvec::SmallVec;

use super::effect::rehearse_on_copy;
use super::trial::Trial;
use crate::declared::state::VIEW;

/// The commands that cannot make a duplicate, in lower case. Empty until a unique index needs it.
static HARMLESS: Locked<HashSet<BString>> = Locked::new();

/// They remove, set deadlines, or leave a number where only JSON would count.
const LEAVE_NO_VALUE: &[&str] = &[
    "del",
    "unlink",
    "delex",
    "delifeq",
    "getdel",
    "hdel",
    "hgetdel",
    "migrate",
    "sort",
    "getex",
    "hgetex",
    "expire",
    "pexpire",
    "expireat",
    "pexpireat",
    "persist",
    "hexpire",
    "hpexpire",
    "hexpireat",
    "hpexpireat",
    "hpersist",
    "incr",
    "incrby",
    "incrbyfloat",
    "increx",
    "decr",
    "decrby",
    "json.del",
    "json.forget",
    "json.clear",
];

/// The ACL categories of the commands for other types, and how those of some well-known modules begin.
const OTHER_TYPES: &[&str] = &["@list", "@set", "@sortedset", "@stream", "@geo", "@hyperloglog", "@array"];
const OTHER_MODULES: &[&str] =
    &["ts.", "bf.", "cf.", "cms.", "topk.", "tdigest.", "ft.", "graph.", "vadd", "vrem", "vsetattr"];

fn is_harmless(info: &CommandInfo) -> bool {
    let name = info.name.to_str_lossy().to_lowercase();
    let is_of_other_module = info.has_any(&["module"]) && OTHER_MODULES.iter().any(|start| name.starts_with(start));
    let may_write = info.has_any(&["write"]) || (info.has_any(&["module"]) && info.has_subcommands);
    // Mercator's own commands check what they write.
    !may_write
        || info.is_own()
        || is_of_other_module
        || info.has_any(OTHER_TYPES)
        || LEAVE_NO_VALUE.contains(&&name[..])
        // It brings the keys of another shard.
        || (name == "restore-asking" && rx_host::is_cluster())
}

/// For when a module has brought commands.
pub fn forget_commands(host: &Host) -> Result<()> {
    HARMLESS.write(host).map(|mut harmless| harmless.clear())
}

/// Reads the command table, unless that is known.
pub fn learn(host: &Host) -> Result<()> {
    if HARMLESS.read(host)?.is_empty() {
        let table = host.commands().inspect_err(|error| warn(&format!("only known writes are kept unique: {error}")));
        let harmless = table.unwrap_or_default().into_iter().filter(is_harmless);
        *HARMLESS.write(host)? = harmless.map(|info| info.name.to_ascii_lowercase().into()).collect();
    }
    Ok(())
}

pub fn may_be_harmful(host: &Host, name: &[u8]) -> bool {
    let name: SmallVec<[u8; 32]> = name.iter().map(u8::to_ascii_lowercase).collect();
    HARMLESS.read(host).is_ok_and(|harmless| !harmless.is_empty() && !harmless.contains(name.as_bstr()))
}

/// Whether a command that the table does not list is WATCH, a script or a blocking one under another name. No wrapper
/// could run it, and none needs to.
pub fn needs_its_client(host: &Host, command: &[&[u8]]) -> Result<bool> {
    let is_such = host.is_in_any_category(command, &["transaction", "scripting", "blocking"])?;
    HARMLESS.write(host)?.extend(is_such.then(|| command[0].to_ascii_lowercase().into()));
    Ok(is_such)
}

/// The wrapper's work. `places` are those of the keys in `command`.
pub fn run(task: &Task, user: &User, command: &[&[u8]], places: &[usize]) -> Result<Reply> {
    let (name, arguments) = (command[0].to_str_lossy().to_uppercase(), &command[1..]);
    user.check(task, &name, arguments)?;
    places.iter().try_for_each(|&at| super::check_place(task, &name, command[at], true))?;
    let info = task.describe_command(command[0])?;
    if !is_harmless(&info) {
        let written = task.written_keys(command)?;
        let places: Vec<usize> =
            places.iter().copied().filter(|&at| written.iter().any(|key| key == command[at])).collect();
        check(task, &name, &info, command, &places)?;
    } else if may_be_harmful(task, command[0]) {
        // The table lists a renamed command under its old name.
        HARMLESS.write(task)?.insert(name.to_ascii_lowercase().into());
    }
    if info.is_own() {
        // A wrapper in a wrapper could go on until the stack is full.
        return Err(Error::invalid(format!("{name} is no write that an index checks")));
    }
    let reply = user.call(task, &name, arguments)?;
    let mut view = VIEW.write(task)?;
    places.iter().for_each(|&at| view.catalog(task).refresh(task, command[at]));
    Ok(reply)
}

fn check(host: &Host, name: &str, info: &CommandInfo, command: &[&[u8]], places: &[usize]) -> Result<()> {
    let (is_ready, is_of_module) = (super::is_ready(host, false)?, info.has_any(&["module"]));
    let mut view = VIEW.write(host)?;
    let catalog = &*view.catalog(host);
    // A module's command keeps to its type of key.
    let is_of_json = is_of_module && name.starts_with("JSON.");
    let is_own_type = |kind| if is_of_json { kind == Kind::Json } else { matches!(kind, Kind::Hash | Kind::String) };
    let is_other = |key| is_of_module && host.open(key).is_some_and(|key| !is_own_type(key.kind));
    let indexes = || catalog.unique().filter(|index| !is_of_json || index.definition.source == Source::Json);
    let mut keys = places.iter().map(|&at| command[at]).filter(|key| !is_other(key));
    let Some((key, index)) = keys.find_map(|key| Some((key, indexes().find(|index| index.covers(key))?))) else {
        return Ok(());
    };
    let are_distinct = places.iter().map(|&at| command[at]).collect::<HashSet<_>>().len() == places.len();
    let rehearsals: Vec<(&str, &[&[u8]], usize)> = match places {
        _ if name == "JSON.MSET" && are_distinct => command[1..].chunks(3).map(|one| ("JSON.SET", one, 0)).collect(),
        // Running any other module's command twice could do anything twice.
        &[place] if is_of_json || !is_of_module => vec![(name, &command[1..], place - 1)],
        _ => {
            let (key, index) = (shown(key), shown(&index.name));
            return Err(Error::invalid(format!(
                "{name} cannot be checked, and so cannot write {key} under the unique index {index}"
            )));
        }
    };
    if !is_ready {
        return Err(super::building());
    }
    let mut trial = Trial::new(host, catalog, host.db());
    rehearsals
        .into_iter()
        .try_for_each(|(name, arguments, place)| rehearse_on_copy(&mut trial, name, arguments, place))?;
    trial.verify()
}
