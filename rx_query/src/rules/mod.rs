//! Compiles and evaluates rules for rx_rule. It uses the adjacency and the plain test, and never the index.

mod reach;
mod standing;
mod why;

use foldhash::HashMap;
use rx_base::{Error, Meter, Result};
use rx_host::{Host, MainThread, Responder};
use rx_model::protocol::{self, RuleRequest};
use standing::Standing;

use crate::settings;
use crate::view::VIEW;

static RULES: MainThread<HashMap<u64, Standing>> = MainThread::new();

pub fn serve(host: &Host, message: &[u8], responder: Responder) {
    responder.send_result(protocol::decode(message).and_then(|request| handle(host, request, &settings::meter())));
}

fn encoded(reply: Result<impl serde::Serialize>) -> Result<Vec<u8>> {
    reply.map(|reply| protocol::encode_ok(&reply))
}

fn handle(host: &Host, request: RuleRequest, meter: &Meter) -> Result<Vec<u8>> {
    let mut rules = RULES.write(host)?;
    if !VIEW.write(host)?.catch_up(host, meter.time_left()) {
        return Err(meter.timeout());
    }
    let unknown = || Error::Internal("a rule is used that has not been compiled".into());
    match request {
        RuleRequest::Compile { rule, name, definition } => {
            let standing = Standing::new(host, name, definition, meter)?;
            let traits = standing.traits();
            rules.insert(rule, standing);
            encoded(Ok(traits))
        }
        RuleRequest::Forget { rule } => {
            rules.remove(&rule);
            encoded(Ok(()))
        }
        RuleRequest::Linked { changed, follow } => {
            encoded(Ok(reach::linked(&mut VIEW.write(host)?.database(host).structure.adjacency, &changed, follow)))
        }
        RuleRequest::Affected { rule, changed, linked } => {
            encoded(rules.get_mut(&rule).ok_or_else(unknown)?.affected(host, &changed, &linked, meter))
        }
        RuleRequest::Test { rule, keys, write } => {
            encoded(rules.get_mut(&rule).ok_or_else(unknown)?.test(host, &keys, write, meter))
        }
        RuleRequest::Act { rule, key, entered } => {
            encoded(rules.get_mut(&rule).ok_or_else(unknown)?.act(host, &key, entered, meter))
        }
        RuleRequest::Why { rule, key } => encoded(rules.get(&rule).ok_or_else(unknown)?.why(host, &key, meter)),
    }
}
