//! IDX.FROM and IDX.INTO, which run a command for each key.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result, shown};
use rx_host::{Calling, Reply};
use rx_index::ordered::schema::Source;
use rx_model::cluster::cross_slot;
use rx_model::document::Kind;
use rx_model::search::KeyList;
use rx_module::{Args, Caller, Proxy, Task};

use super::access::{reading, require_complete};
use super::gathered;
use super::rows::edit;
use super::select::Selection;
use crate::declared::catalog::Catalog;
use crate::declared::index::Index;
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, ready};
use crate::unique::{self, Trial};

const WRITES: [&str; 8] = ["HSET", "HMSET", "HSETNX", "HINCRBY", "HINCRBYFLOAT", "HDEL", "DEL", "UNLINK"];

fn with_key<'a>(template: &[&'a [u8]], key: &'a [u8]) -> Vec<&'a [u8]> {
    template.iter().map(|&argument| if argument == b"$" { key } else { argument }).collect()
}

pub async fn from(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    reading(task, Needs::index(args.rest()[0]), |caller| {
        let (selection, keys) = {
            let mut view = VIEW.write(task)?;
            let index = view.catalog(task).get_mut(args.bytes("the name")?)?;
            args.expect("WHERE")?;
            let selection = Selection::parse(task, caller, index, &mut args, false)?;
            let keys =
                require_complete(task, caller, index).and_then(|()| selection.entries(Some(task), &caller.meter))?;
            (selection, keys)
        };
        let Proxy(command) = Proxy::reading(task, args.bytes("the command")?, args.rest().len())?;
        let mut rows = Vec::new();
        for (entry, key) in keys {
            let arguments = with_key(args.rest(), &key);
            caller.user.check(task, &command, &arguments)?;
            let reply = caller.user.call(task, &command, arguments).unwrap_or_else(|error| Reply::Failed(error.into()));
            caller.meter.hold(key.len() + reply.size()).and_then(|()| caller.meter.check())?;
            rows.push((entry, Reply::Array(vec![Reply::Bytes(key), reply])));
        }
        Ok(selection.rows(rows).reply(task, gathered::flattened))
    })
    .await
}

pub async fn into(task: &Task, args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::index(args.rest()[0]).writing()).await?;
    let mut written = 0;
    edit(task, |catalog| write(task, caller, catalog, args).map(|count| written = count))
        .map(|()| Reply::count(written))
}

fn write(task: &Task, caller: &Caller, catalog: &mut Catalog, mut args: Args) -> Result<usize> {
    let name = args.bytes("the name")?;
    let index = catalog.get_mut(name)?;
    if index.definition.source != Source::Hash {
        return Err(Error::invalid(format!("IDX.INTO needs a hash index, and {} is none", shown(name))));
    }
    match Index::anchor(name, &index.definition) {
        Some(anchor) => task.claim(anchor)?,
        None if rx_host::is_cluster() && args.rest()[0].eq_ignore_ascii_case(b"WHERE") => {
            return Err(cross_slot("on an index whose prefix has no hash tag, IDX.INTO with WHERE would write keys"));
        }
        None => {}
    }
    let select = |args: &mut Args| {
        let selection = Selection::parse(task, caller, index, args, false)?;
        require_complete(task, caller, index).and_then(|()| selection.ids(Some(task), &caller.meter))
    };
    let matches = args.keyword("WHERE").then(|| { select }(&mut args)).transpose()?;
    let index = catalog.get(name)?;
    let (given, template) = (args.bytes("the command")?.to_str_lossy().to_uppercase(), args.rest());
    let Some(command) = WRITES.into_iter().find(|known| *known == given) else {
        return Err(Error::invalid(format!("IDX.INTO takes {}, not {}", WRITES.join(", "), shown(given))));
    };
    let deletes = matches!(command, "DEL" | "UNLINK");
    let is_complete = match command {
        "HSET" | "HMSET" => template.len() >= 3 && template.len() % 2 == 1,
        "HDEL" => template.len() >= 2,
        _ if deletes => template.len() == 1 || (template.len() > 1 && matches.is_none()),
        _ => template.len() == 3,
    };
    if !is_complete {
        return Err(Error::invalid(format!("wrong number of arguments for {command}")));
    } else if matches.is_some() && template[0] != b"$" {
        return Err(Error::invalid("after WHERE, the command's key must be $"));
    }
    let named: KeyList = template[..if deletes { template.len() } else { 1 }].iter().collect();
    let calls: Vec<Vec<&[u8]>> = match &matches {
        Some(keys) => keys
            .iter()
            .map(|key| caller.meter.hold(16 * template.len()).map(|()| with_key(template, key)))
            .collect::<Result<_>>()?,
        None if deletes => named.iter().map(|key| vec![key]).collect(),
        None => vec![template.to_vec()],
    };

    let mut trial = Trial::new(task, catalog, task.db());
    trial.joining = Some(name);
    for arguments in &calls {
        let key = arguments[0];
        caller
            .meter
            .hold(256 + arguments.iter().map(|argument| argument.len()).sum::<usize>())
            .and_then(|()| caller.meter.check())?;
        task.claim(key)?;
        caller.user.check(task, command, arguments)?;
        if !index.definition.may_cover(key) {
            return Err(Error::invalid(format!("the key {} is outside the index {}", shown(key), shown(name))));
        } else if !deletes && task.open(key).is_some_and(|key| key.kind != Kind::Hash) {
            return Err(Error::wrong_type(key, "hash"));
        }
        unique::stage(&mut trial, command, arguments)?;
    }
    trial.verify()?;

    let (index, mut written) = (catalog.get_mut(name)?, 0);
    for (at, arguments) in calls.iter().enumerate() {
        let reply = task.call(Calling::in_series(at), command, arguments)?;
        written += usize::from(reply != Reply::Integer(0) || matches!(command, "HSET" | "HINCRBY"));
        let key = BString::from(arguments[0]);
        match (index.is_listed(), index.members.contains(&key)) {
            (true, true) if deletes => index.remove(task, &[key])?,
            (true, false) if task.open(&key).is_some() => index.insert(task, &key, &[])?,
            _ => {}
        }
    }
    Ok(written)
}
