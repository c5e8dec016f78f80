//! The handlers of the query commands.

use bstr::BString;
use rx_host::{Args, Host, Pending, Proxy, Reply, User};
use rx_model::protocol::Question;
use rx_model::search::{FieldSummary, KeyList};
use rx_model::stored::layout::is_reserved;
use rx_model::stored::{Plan, Write};
use rx_model::{Error, Result, shown};

use crate::job::{Caller, Job};
use crate::options::Options;

pub fn query(host: &Host, mut args: Args) -> Result<Reply> {
    let (text, options) = Options::with_query(&mut args)?;
    Job::new(host, text, options, None, false)?.run(host)
}

pub fn query_read_only(host: &Host, mut args: Args) -> Result<Reply> {
    let (text, options) = Options::with_query(&mut args)?;
    Job::new(host, text, options, None, true)?.run(host)
}

fn only_selecting(options: Options) -> Result<Options> {
    if options.count || options.has_rows() || options.has_summary() || options.graphson || options.after.is_some() {
        return Err(Error::invalid("this command takes only the options RANKED, SORTBY, LIMIT, PARAMS and TIMEOUT"));
    }
    Ok(options)
}

pub fn store(host: &Host, mut args: Args) -> Result<Reply> {
    /// Keeps each command of the replication stream small.
    const MEMBERS_PER_COMMAND: usize = 10_000;
    let destination = BString::from(args.bytes("the destination")?);
    if is_reserved(&destination) {
        return Err(Error::invalid(format!(
            "{} cannot be the destination: names that begin with ^ are reserved",
            shown(destination)
        )));
    }
    let (text, options) = Options::with_query(&mut args)?;
    let write = move |host: &Host, user: &User, keys: &KeyList| {
        let members: Vec<BString> = keys.iter().map(BString::from).collect();
        let adds = members
            .chunks(MEMBERS_PER_COMMAND)
            .map(|chunk| Write { command: "SADD", arguments: [std::slice::from_ref(&destination), chunk].concat() });
        let writes = [Write { command: "DEL", arguments: vec![destination.clone()] }].into_iter().chain(adds).collect();
        host.commit(&Plan { writes, ends: Vec::new() }, Some(user)).map(|()| Reply::count(members.len()))
    };
    Job::new(host, text, only_selecting(options)?, Some(Box::new(write)), true)?.run(host)
}

pub fn for_each(host: &Host, mut args: Args) -> Result<Reply> {
    let text = args.bytes("the query")?.to_vec();
    let options = only_selecting(Options::parse(&mut args)?)?;
    let Proxy(command) = Proxy::new(host, args.bytes("the command")?, args.rest().len())?;
    let template: Vec<BString> = args.rest().iter().map(|&argument| argument.into()).collect();
    let run = move |host: &Host, user: &User, keys: &KeyList| {
        let arguments = |key| template.iter().map(move |argument| if argument == "$" { key } else { &argument[..] });
        keys.iter().try_for_each(|key| user.check(host, &command, arguments(key)))?;
        for (done, key) in keys.iter().enumerate() {
            user.call(host, &command, arguments(key)).map_err(|error| {
                Error::Server(format!("{error} (at the key {}, after {done} of {} keys)", shown(key), keys.len()))
            })?;
        }
        Ok(Reply::count(keys.len()))
    };
    Job::new(host, text, options, Some(Box::new(run)), true)?.run(host)
}

pub fn describe(host: &Host, mut args: Args) -> Result<Reply> {
    let prefix = args.optional().unwrap_or_default();
    let prefix = BString::from(prefix.strip_suffix(b"*").unwrap_or(prefix));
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
                    limits: caller.meter.remaining(),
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
        Ok(caller.receive(pending, turn)?.map(|fields| Reply::map(fields.into_iter().map(field))))
    })
}
