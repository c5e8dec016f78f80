//! The handlers of the RULE commands.

use bstr::BString;
use rx_base::{Error, Result, shown};
use rx_host::{Calling, Host, Reply, User};
use rx_model::layout::{self, RULE_DEFINITION, RULE_SET};
use rx_model::protocol::{Finding, Moment, RuleRequest, Traits};
use rx_model::stored::{Keys, RuleDefinition};
use rx_module::{Args, ClusterExt, FeedExt, Task};

use crate::members::Stored;
use crate::rule::{ENGINE, Rule, Rules, fresh_number};
use crate::view::VIEW;

/// Waits until the rules are up to date and, for a command that `writes`, until it may.
async fn ready(task: &Task, writes: bool) -> Result<()> {
    loop {
        task.caught_up(false).await?;
        if !(writes && task.is_paused()) {
            return task.in_db(task.db(), || VIEW.write(task).map(|mut view| view.redefine(task)));
        }
        task.unpaused().await?;
    }
}

fn with_rules<T>(task: &Task, look: impl FnOnce(&Rules) -> Result<T>) -> Result<T> {
    look(VIEW.read(task)?.databases.get(&task.db()).unwrap_or(&Rules::default()))
}

fn is_clause(rest: &[&[u8]]) -> bool {
    let mut args = Args::new(rest);
    args.keyword("ON") && (args.keyword("ENTER") || args.keyword("EXIT"))
}

pub async fn set(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let user = task.user()?;
    user.check_all_keys(task, "RULE.SET")?;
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
    task.claim(&name)?;
    ready(task, true).await?;
    check_definition(task, &user, &name, &definition)?;
    write(task, &name, &definition)?;
    loop {
        if !task.is_resumed() {
            task.settle(Moment::Turn)?;
        }
        if with_rules(task, |rules| is_filled(task, rules, &name))? {
            return Ok(Reply::Ok);
        }
        task.next_turn("").await?;
        ready(task, false).await?;
    }
}

/// Fails unless the rule compiles, and the user may run all that it would.
fn check_definition(host: &Host, user: &User, name: &BString, definition: &RuleDefinition) -> Result<()> {
    let rule = fresh_number();
    let traits: Traits =
        ENGINE.call(host, &RuleRequest::Compile { rule, name: name.clone(), definition: definition.clone() })?;
    ENGINE.call::<()>(host, &RuleRequest::Forget { rule })?;
    traits.commands.iter().try_for_each(|(command, arguments)| {
        if command == "MOVE" || command == "COPY" {
            user.check_all_databases(host, &format!("a rule that runs {command}"))?;
        }
        user.check(host, command, vec!["any key or channel"; *arguments])
    })
}

/// Whether there is nothing more to wait for after the rule has been set.
fn is_filled(host: &Host, rules: &Rules, name: &[u8]) -> Result<bool> {
    match rules.named(name) {
        _ if rules.is_outdated() => Ok(false),
        Some(Rule { retry_at: Some(_), error: Some(error), .. }) => {
            Err(Error::invalid(format!("the rule is set, but its set could not be filled: {error}")))
        }
        rule => Ok(rule.is_none_or(|rule| rule.fill.is_none() || host.is_replica())),
    }
}

/// Setting a rule to what it is keeps its set, so that no action is lost, and clears its error.
fn write(task: &Task, name: &[u8], definition: &RuleDefinition) -> Result<()> {
    let key = layout::prefixed(RULE_DEFINITION, name);
    if RuleDefinition::read(task.all_fields(&key)).as_ref() == Ok(definition) {
        if let Some(rules) = VIEW.write(task)?.databases.get_mut(&task.db())
            && let Some(slot) = rules.rules.find(name)
            && rules.rules[slot].error.take().is_some()
        {
            rules.renew(task, &[slot]);
        }
        return Ok(());
    }
    let state = [RuleDefinition::STATE, Stored::Filling.text()].map(str::as_bytes);
    task.call(Calling::Checked, "HSET", [&key[..]].into_iter().chain(definition.fields()).chain(state)).map(drop)
}

pub async fn delete(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    task.user()?.check_all_keys(task, "RULE.DEL")?;
    let name = BString::from(args.bytes("the name")?);
    ready(task, true).await?;
    let exists = with_rules(task, |rules| {
        match rules
            .iter()
            .find(|rule| rule.name != name && rule.traits.as_ref().is_some_and(|traits| traits.rules.contains(&name)))
        {
            Some(user) => Err(Error::invalid(format!("the rule {} refers to this one", shown(&user.name)))),
            None => Ok(rules.named(&name).is_some()),
        }
    })?;
    task.call(Calling::Checked, "DEL", [layout::prefixed(RULE_DEFINITION, &name)])?;
    task.call(Calling::Consequence, "UNLINK", [layout::prefixed(RULE_SET, &name)])?;
    Ok(Reply::count(u8::from(exists)))
}

/// A rule's size and counters tell of all keys.
async fn reading(task: &Task, look: impl FnOnce(&Rules) -> Result<Reply>) -> Result<Reply> {
    task.user()?.check_read_all("looking at rules")?;
    ready(task, false).await?;
    with_rules(task, look)
}

fn describe(task: &Task, rule: &Rule) -> Reply {
    let action = |text: &BString| Reply::optional(Some(text).filter(|text| !text.is_empty()));
    let is_filling =
        if task.is_replica() { rule.stored == Stored::Filling } else { rule.fill.is_some() || rule.repair.is_some() };
    let sets = task.membership().home.map(|home| ("sets", Reply::lines([layout::at_home(&rule.set_key, home)])));
    Reply::map(
        [
            ("name", Reply::bytes(&rule.name)),
            ("query", Reply::bytes(&rule.definition.query)),
            ("on_enter", action(&rule.definition.on_enter)),
            ("on_exit", action(&rule.definition.on_exit)),
            ("size", Reply::count(task.describe(&rule.set_key).map_or(0, |(_, size)| size))),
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

pub async fn list(task: &Task, _: Args<'_>) -> Result<Reply> {
    reading(task, |rules| {
        let mut all: Vec<&Rule> = rules.iter().collect();
        all.sort_by_key(|rule| &rule.name);
        Ok(Reply::Array(all.into_iter().map(|rule| describe(task, rule)).collect()))
    })
    .await
}

pub async fn get(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let name = BString::from(args.bytes("the name")?);
    reading(task, |rules| Ok(rules.named(&name).map_or(Reply::Null, |rule| describe(task, rule)))).await
}

pub async fn why(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let (name, key) = (BString::from(args.bytes("the name")?), BString::from(args.bytes("the key")?));
    task.claim(&key)?;
    reading(task, |rules| {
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
                .call::<Vec<Finding>>(task, &RuleRequest::Why { rule: rule.number, key: key.clone() })?
                .into_iter()
                .map(row)
                .collect(),
        ))
    })
    .await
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
