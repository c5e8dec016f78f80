//! What rules cost a write.

use anyhow::{Result, ensure};

use crate::contest::{Contender, PIPELINE, contest};
use crate::wire::{Wire, pack};
use crate::writes::{KEYS, rewriting};

fn with_rules(rules: impl IntoIterator<Item = String>) -> Result<Wire> {
    let mut wire = Wire::mercator()?;
    wire.feed(rules.into_iter().enumerate().map(|(number, query)| pack(&["RULE.SET", &format!("r{number}"), &query])))?;
    Ok(wire)
}

/// Orders of customers who live in towns, and a rule on the towns. Each town has twenty orders.
fn with_two_hop_rule(towns: usize) -> Result<Wire> {
    let mut wire = Wire::mercator()?;
    wire.feed((0..towns).map(|town| pack(&["HSET", &format!("town:{town}"), "closed", "0"])))?;
    wire.feed((0..5 * towns).map(|customer| {
        pack(&["HSET", &format!("customer:{customer}"), "town", &format!("town:{}", customer % towns)])
    }))?;
    wire.feed((0..20 * towns).map(|order| {
        pack(&["HSET", &format!("order:{order}"), "customer", &format!("customer:{}", order % (5 * towns))])
    }))?;
    wire.feed(
        [("town", "customer:"), ("customer", "order:")]
            .map(|(field, from)| pack(&["G.LINK", field, "FROM", from, "FIELD", field])),
    )?;
    wire.call(&["RULE.SET", "r0", "out(customer).out(town).has(closed,1)"])?;
    Ok(wire)
}

fn check(wire: &mut Wire, entered: std::ops::RangeFrom<f64>) -> Result<()> {
    ensure!(entered.contains(&wire.info("rx_rule", "rx_rule_entered")?), "the rules have had nothing to do");
    ensure!(
        wire.call(&["RXQUERY", "rule(r0) |& set(^rule:r0)"])?.items().is_empty(),
        "a rule's set differs from its query"
    );
    Ok(())
}

pub fn run() -> Result<()> {
    let (mut none, mut simple) = (Wire::mercator()?, with_rules(["age < 18".into()])?);
    contest(
        "HSET, pipelined",
        PIPELINE,
        |_| 0,
        vec![
            rewriting("under one simple rule", &mut simple, KEYS, true),
            rewriting("under none", &mut none, KEYS, true),
        ],
    )?;
    check(&mut simple, 1000.0..)?;

    // Under the 1,000, every write meets a rule on its value, and one in ten enters its set.
    let on_value = |number: usize| format!("city = city{number} & age < 9");
    let (mut one, mut many) = (with_rules([on_value(0)])?, with_rules((0..1000).map(on_value))?);
    contest(
        "HSET, pipelined",
        PIPELINE,
        |_| 0,
        vec![rewriting("under 1,000 rules", &mut many, KEYS, true), rewriting("under one", &mut one, KEYS, true)],
    )?;
    check(&mut many, 1000.0..)?;

    let (mut small, mut large) = (with_two_hop_rule(2000)?, with_two_hop_rule(20_000)?);
    let toggles = |towns: usize| {
        ["1", "0"].into_iter().flat_map(move |closed| {
            (0..2000).map(move |n| pack(&["HSET", &format!("town:{}", n * (towns / 2000)), "closed", closed]))
        })
    };
    let wait = || pack(&["RXINDEX", "WAIT"]);
    contest(
        "HSET that moves 20 keys two hops away",
        PIPELINE,
        |_| 0,
        vec![
            Contender::new("on 520,000 keys", &mut large, toggles(20_000)).last(wait()),
            Contender::new("on 52,000 keys", &mut small, toggles(2000)).last(wait()),
        ],
    )?;
    check(&mut large, 40_000.0..)
}
