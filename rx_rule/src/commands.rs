//! The handlers of the RULE commands.

use bstr::BString;
use rx_host::{Args, Calling, Host, Reply, Turn};
use rx_model::protocol::{Finding, Moment, RuleRequest, Traits};
use rx_model::stored::layout::{self, RULE_DEFINITION, RULE_SET};
use rx_model::stored::{Keys, RuleDefinition};
use rx_base::{Error, Result, shown};

use crate::members::Stored;
use crate::rule::{ENGINE, Rule, Rules, fresh_number};
use crate::view::VIEW;

/// Calls `work` with the rules of the selected database, from when they are up to date until it has a reply.
fn when_ready(host: &Host, mut work: impl FnMut(&Host, Turn) -> Result<Option<Reply>> + 'static) -> Result<Reply> {
    host.run_task(move |host, turn| {
        if !host.sync(turn, false)?.views {
            return Ok(None);
        }
        host.in_db(host.db(), || VIEW.write(host).map(|mut view| view.redefine(host)))?;
        work(host, turn)
    })
}

fn with_rules<T>(host: &Host, look: impl FnOnce(&Rules) -> Result<T>) -> Result<T> {
    look(VIEW.read(host)?.databases.get(&host.db()).unwrap_or(&Rules::default()))
}

fn is_clause(rest: &[&[u8]]) -> bool {
    let mut args = Args::new(rest);
    args.keyword("ON") && (args.keyword("ENTER") || args.keyword("EXIT"))
}

pub fn set(host: &Host, mut args: Args) -> Result<Reply> {
    let user = host.user()?;
    user.check_all_keys(host, "RULE.SET")?;
    let name = BString::from(args.bytes("the name")?);
    let mut definition = RuleDefinition { query: args.query(is_clause)?.into(), ..RuleDefinition::default() };
    while args.keyword("ON") {
        let action = if args.keyword("ENTER") {
            &mut definition.on_enter
        } else {
            args.expect("EXIT").map(|()| &mut definition.on_exit)?
        };
        if args.is_empty() || !action.is_empty() {
            return Err(Error::invalid("ON ENTER and ON EXIT each take one traversal, and stand only once"));
        }
        *action = args.query(is_clause)?.into();
    }
    if name.is_empty() {
        return Err(Error::invalid("a rule needs a name"));
    }
    host.claim(&name)?;
    let mut is_written = false;
    when_ready(host, move |host, turn| {
        if !is_written {
            if host.is_paused() {
                return Ok(None);
            }
            let rule = fresh_number();
            let traits: Traits = ENGINE
                .call(host, &RuleRequest::Compile { rule, name: name.clone(), definition: definition.clone() })?;
            ENGINE.call::<()>(host, &RuleRequest::Forget { rule })?;
            traits.commands.iter().try_for_each(|(command, arguments)| {
                if command == "MOVE" || command == "COPY" {
                    user.check_all_databases(host, &format!("a rule that runs {command}"))?;
                }
                user.check(host, command, vec!["any key or channel"; *arguments])
            })?;
            write(host, &name, &definition)?;
            is_written = true;
        }
        if turn != Turn::Resumed {
            host.settle(Moment::Turn)?;
        }
        with_rules(host, |rules| match rules.named(&name) {
            _ if rules.is_outdated() => Ok(None),
            Some(Rule { retry_at: Some(_), error: Some(error), .. }) => {
                Err(Error::invalid(format!("the rule is set, but its set could not be filled: {error}")))
            }
            Some(rule) if rule.fill.is_some() && !host.is_replica() => Ok(None),
            _ => Ok(Some(Reply::Ok)),
        })
    })
}

/// Setting a rule to what it is keeps its set, so that no action is lost, and clears its error.
fn write(host: &Host, name: &[u8], definition: &RuleDefinition) -> Result<()> {
    let key = layout::prefixed(RULE_DEFINITION, name);
    if RuleDefinition::read(host.all_fields(&key)).as_ref() == Ok(definition) {
        if let Some(rules) = VIEW.write(host)?.databases.get_mut(&host.db())
            && let Some(slot) = rules.rules.find(name)
            && rules.rules[slot].error.take().is_some()
        {
            rules.renew(host, &[slot]);
        }
        return Ok(());
    }
    let state = [RuleDefinition::STATE, Stored::Filling.text()].map(str::as_bytes);
    host.call(Calling::Checked, "HSET", [&key[..]].into_iter().chain(definition.fields()).chain(state)).map(drop)
}

pub fn delete(host: &Host, mut args: Args) -> Result<Reply> {
    host.user()?.check_all_keys(host, "RULE.DEL")?;
    let name = BString::from(args.bytes("the name")?);
    when_ready(host, move |host, _| {
        if host.is_paused() {
            return Ok(None);
        }
        let exists = with_rules(host, |rules| {
            match rules.iter().find(|rule| {
                rule.name != name && rule.traits.as_ref().is_some_and(|traits| traits.rules.contains(&name))
            }) {
                Some(user) => Err(Error::invalid(format!("the rule {} refers to this one", shown(&user.name)))),
                None => Ok(rules.named(&name).is_some()),
            }
        })?;
        host.call(Calling::Checked, "DEL", [layout::prefixed(RULE_DEFINITION, &name)])?;
        host.call(Calling::Consequence, "UNLINK", [layout::prefixed(RULE_SET, &name)])?;
        Ok(Some(Reply::count(u8::from(exists))))
    })
}

/// A rule's size and counters tell of all keys.
fn reading(host: &Host, look: impl Fn(&Host, &Rules) -> Result<Reply> + 'static) -> Result<Reply> {
    host.user()?.check_read_all("looking at rules")?;
    when_ready(host, move |host, _| with_rules(host, |rules| look(host, rules)).map(Some))
}

fn describe(host: &Host, rule: &Rule) -> Reply {
    let action = |text: &BString| Reply::optional(Some(text).filter(|text| !text.is_empty()));
    let is_filling =
        if host.is_replica() { rule.stored == Stored::Filling } else { rule.fill.is_some() || rule.repair.is_some() };
    let sets = host.membership().home.map(|home| ("sets", Reply::lines([layout::at_home(&rule.set_key, home)])));
    Reply::map(
        [
            ("name", Reply::bytes(&rule.name)),
            ("query", Reply::bytes(&rule.definition.query)),
            ("on_enter", action(&rule.definition.on_enter)),
            ("on_exit", action(&rule.definition.on_exit)),
            ("size", Reply::count(host.describe(&rule.set_key).map_or(0, |(_, size)| size))),
            (
                "state",
                Reply::bytes(if rule.traits.is_none() {
                    "broken"
                } else if is_filling {
                    "filling"
                } else {
                    "live"
                }),
            ),
            ("evaluated", Reply::count(rule.counters.evaluated)),
            ("entered", Reply::count(rule.counters.entered)),
            ("exited", Reply::count(rule.counters.exited)),
            ("backlog", Reply::count(rule.backlog.len())),
            ("failures", Reply::count(rule.counters.failures)),
            ("error", Reply::optional(rule.error.as_ref())),
        ]
        .into_iter()
        .chain(sets),
    )
}

pub fn list(host: &Host, _: Args) -> Result<Reply> {
    reading(host, |host, rules| {
        let mut all: Vec<&Rule> = rules.iter().collect();
        all.sort_by_key(|rule| &rule.name);
        Ok(Reply::Array(all.into_iter().map(|rule| describe(host, rule)).collect()))
    })
}

pub fn get(host: &Host, mut args: Args) -> Result<Reply> {
    let name = BString::from(args.bytes("the name")?);
    reading(host, move |host, rules| Ok(rules.named(&name).map_or(Reply::Null, |rule| describe(host, rule))))
}

pub fn why(host: &Host, mut args: Args) -> Result<Reply> {
    let (name, key) = (BString::from(args.bytes("the name")?), BString::from(args.bytes("the key")?));
    host.claim(&key)?;
    reading(host, move |host, rules| {
        let rule = rules.named(&name).ok_or_else(|| Error::invalid(format!("there is no rule {}", shown(&name))))?;
        if let (None, Some(error)) = (&rule.traits, &rule.error) {
            return Err(Error::invalid(error));
        }
        let row = |Finding { depth, condition, holds, path }| {
            Reply::map([
                ("condition", Reply::Bytes(condition)),
                ("depth", Reply::count(depth)),
                ("holds", Reply::Bool(holds)),
                ("path", Reply::lines(path)),
            ])
        };
        Ok(Reply::Array(
            ENGINE
                .call::<Vec<Finding>>(host, &RuleRequest::Why { rule: rule.number, key: key.clone() })?
                .into_iter()
                .map(row)
                .collect(),
        ))
    })
}

/// An error may name a key, which not every reader of INFO may see, so only the rules are named.
pub fn info(host: &Host) -> Result<Vec<(String, Reply)>> {
    let view = VIEW.read(host)?;
    let rules = || view.databases.values().flat_map(Rules::iter);
    let sum = |counter: fn(&Rule) -> u64| Reply::count(rules().map(counter).sum::<u64>());
    let figures = [
        ("rules", Reply::count(rules().count())),
        ("evaluated", sum(|rule| rule.counters.evaluated)),
        ("entered", sum(|rule| rule.counters.entered)),
        ("exited", sum(|rule| rule.counters.exited)),
        ("failures", sum(|rule| rule.counters.failures)),
        (
            "rules_with_errors",
            Reply::lines(rules().filter(|rule| rule.error.is_some()).map(|rule| &rule.name).take(20)),
        ),
    ];
    Ok(figures.map(|(name, value)| (name.to_owned(), value)).into())
}
