//! The handlers of the query commands.

use bstr::{BString, ByteSlice};
use rx_host::{Args, Host, Pending, Proxy, Reply};
use rx_model::protocol::Question;
use rx_model::search::{FieldSummary, KeyList};
use rx_model::stored::layout::{typed_prefix, unreserved};
use rx_model::stored::{Plan, Write};
use rx_base::{Error, Result, shown};

use crate::caller::Caller;
use crate::job::Job;
use crate::options::Options;
use crate::sets::KeySet;
use crate::shard::{Brief, Want};

pub fn query(host: &Host, mut args: Args) -> Result<Reply> {
    let (text, options) = Options::with_query(&mut args)?;
    Job::new(host, text, options, None, false, host.input()?)?.run(host)
}

pub fn query_read_only(host: &Host, mut args: Args) -> Result<Reply> {
    let (text, options) = Options::with_query(&mut args)?;
    Job::new(host, text, options, None, true, host.input()?)?.run(host)
}

fn only_selecting(options: Options) -> Result<Options> {
    if options.count || options.has_rows() || options.has_summary() || options.graphson || options.after.is_some() {
        return Err(Error::invalid("this command takes only the options RANKED, SORTBY, LIMIT, PARAMS and TIMEOUT"));
    }
    Ok(options)
}

/// The destination, the query and its options.
pub fn store_arguments(mut args: Args) -> Result<(BString, Vec<u8>, Options)> {
    let destination = unreserved(args.bytes("the destination")?, "the destination")?.into();
    let (text, options) = Options::with_query(&mut args)?;
    Ok((destination, text, only_selecting(options)?))
}

pub fn store(host: &Host, args: Args) -> Result<Reply> {
    /// Keeps each command of the replication stream small.
    const MEMBERS_PER_COMMAND: usize = 10_000;
    let (destination, text, options) = store_arguments(args)?;
    let write = move |host: &Host, Caller { user, .. }: &Caller, keys: &KeyList| {
        host.claim(&destination)?;
        let members: Vec<BString> = keys.iter().map(BString::from).collect();
        let adds = members
            .chunks(MEMBERS_PER_COMMAND)
            .map(|chunk| Write { command: "SADD", arguments: [std::slice::from_ref(&destination), chunk].concat() });
        let writes = [Write { command: "DEL", arguments: vec![destination.clone()] }].into_iter().chain(adds).collect();
        host.commit(&Plan { writes, ends: Vec::new() }, Some(user)).map(|()| Reply::count(members.len()))
    };
    let brief = host.input::<Box<Brief>>()?;
    match brief.as_deref() {
        Some(Brief { want: Want::Store(keys), .. }) => write(host, &Caller::new(host, None)?, keys),
        _ => Job::new(host, text, options, Some(Box::new(write)), true, brief)?.run(host),
    }
}

/// The query and its options.
pub fn for_each_arguments(args: &mut Args) -> Result<(Vec<u8>, Options)> {
    Ok((args.bytes("the query")?.to_vec(), only_selecting(Options::parse(args)?)?))
}

pub fn for_each(host: &Host, mut args: Args) -> Result<Reply> {
    let (text, mut options) = for_each_arguments(&mut args)?;
    let Proxy(command) = Proxy::new(host, args.bytes("the command")?, args.rest().len())?;
    let template: Vec<BString> = args.rest().iter().map(|&argument| argument.into()).collect();
    let (brief, mut chosen) = (host.input::<Box<Brief>>()?, None);
    match brief.as_ref().map(|brief| &brief.want) {
        Some(Want::Actions(keys)) => {
            (chosen, options.limit) =
                (keys.as_ref().map(|keys| keys.iter().map(BString::from).collect::<KeySet>()), None)
        }
        Some(_) => options.count = options.limit.is_none(),
        None => {}
    }
    let run = move |host: &Host, Caller { user, meter, .. }: &Caller, keys: &KeyList| {
        let is_chosen = |key: &&[u8]| chosen.as_ref().is_none_or(|chosen| chosen.contains(key.as_bstr()));
        let keys: Vec<&[u8]> = keys.iter().filter(is_chosen).collect();
        let arguments = |key| template.iter().map(move |argument| if argument == "$" { key } else { &argument[..] });
        keys.iter().try_for_each(|key| user.check(host, &command, arguments(key)))?;
        for (done, key) in keys.iter().enumerate() {
            meter.check_time().and_then(|()| user.call(host, &command, arguments(key))).map_err(|error| {
                Error::Server(format!("{error} (at the key {}, after {done} of {} keys)", shown(key), keys.len()))
            })?;
        }
        Ok(Reply::count(keys.len()))
    };
    Job::new(host, text, options, Some(Box::new(run)), true, brief)?.run(host)
}

pub fn describe(host: &Host, mut args: Args) -> Result<Reply> {
    let prefix = typed_prefix(args.optional().unwrap_or_default())?;
    args.finish()?;
    let (caller, mut asked): (_, Option<Pending<Vec<FieldSummary>>>) = (Caller::new(host, None)?, None);
    host.run_task(move |host, turn| {
        if asked.is_none() && caller.sync(host, turn, true)?.transpose()? == Some(true) {
            asked = Some(caller.ask(
                host,
                Question::Describe {
                    db: host.db(),
                    prefix: prefix.clone(),
                    access: caller.user.access.clone(),
                    limits: caller.limits_for_store(host),
                },
            ));
        }
        let Some(pending) = &asked else { return caller.keep_waiting() };
        let field = |FieldSummary { name, keys, kinds }| {
            let kinds = FieldSummary::KINDS
                .into_iter()
                .zip(kinds)
                .filter(|(_, count)| *count > 0)
                .map(|(kind, count)| (kind, Reply::count(count)));
            (name, Reply::map([("keys", Reply::count(keys)), ("kinds", Reply::map(kinds))]))
        };
        let (room, fields) = (host.lasting_room(), caller.receive(pending, turn)?);
        fields.map(|fields| rx_host::afford_reply(Reply::map(fields.into_iter().map(field)), room)).transpose()
    })
}

pub fn steps(_: &Host, _: Args) -> Result<Reply> {
    Ok(Reply::lines(crate::gremlin::steps::names()))
}
