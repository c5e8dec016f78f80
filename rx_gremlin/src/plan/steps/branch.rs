//! Steps that send a traverser down one or more traversals.

use std::rc::Rc;

use rx_base::Result;
use sjiboleth::Argument;
use smallvec::{SmallVec, smallvec};

use super::Table;
use crate::plan::arguments::token;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::pipeline::{Built, Flow, Next, Progress, Traversal, each, stateful, stateless};
use crate::run::predicate::Predicate;
use crate::run::traverser::Traverser;

pub const STEPS: Table = &[
    ("union", union),
    ("choose", choose),
    ("branch", switch),
    ("optional", optional),
    ("coalesce", coalesce),
    ("local", local),
];

type Picked = SmallVec<[usize; 4]>;

#[derive(Default)]
struct Branching {
    progress: Vec<Progress>,
    /// The branches that have had a traverser. The others have nothing to count or fold.
    fed: Vec<bool>,
    /// Whether the steps after this one have said stop. A branch's own limit does not count.
    is_stopped: bool,
}

impl Branching {
    fn drive(
        &mut self,
        run: &Run,
        next: &mut Next,
        work: impl FnOnce(&mut [Progress], crate::run::pipeline::Sink) -> Result<()>,
    ) -> Result<Flow> {
        let is_stopped = &mut self.is_stopped;
        work(&mut self.progress, &mut |traverser| {
            *is_stopped = *is_stopped || next.push(run, traverser)? == Flow::Stop;
            Ok(if *is_stopped { Flow::Stop } else { Flow::More })
        })?;
        Ok(if self.is_stopped { Flow::Stop } else { Flow::More })
    }
}

/// Each branch sees all the traversers that are picked for it, so a count in it counts them all.
fn branches(branches: Vec<Traversal>, pick: impl Fn(&Run, &Traverser) -> Result<Picked> + 'static) -> Built {
    let branches = Rc::new(branches);
    let to_finish = branches.clone();
    stateful(
        move |run, state: &mut Branching, traverser, next| {
            state.progress.resize_with(branches.len(), Progress::default);
            state.fed.resize(branches.len(), false);
            let picked = pick(run, &traverser)?;
            picked.iter().for_each(|&index| state.fed[index] = true);
            state.drive(run, next, |progress, sink| {
                picked.into_iter().try_for_each(|index| {
                    branches[index].feed(&mut progress[index], sink).push(run, traverser.clone()).map(drop)
                })
            })
        },
        move |run, state, next| {
            let fed = std::mem::take(&mut state.fed);
            let flow = state.drive(run, next, |progress, sink| {
                to_finish
                    .iter()
                    .zip(progress)
                    .zip(fed)
                    .filter(|(_, is_fed)| *is_fed)
                    .try_for_each(|((branch, progress), _)| branch.finish(run, progress, sink))
            });
            state.is_stopped = false;
            flow
        },
    )
}

fn union(site: &mut Site) -> Built {
    let children = site.compiler.children(&site.call.arguments)?;
    let all: Picked = (0..children.len()).collect();
    branches(children, move |_, _| Ok(all.clone()))
}

fn choose(site: &mut Site) -> Built {
    let Some((test, outcomes @ ([_] | [_, _]))) = site.arguments().split_first() else { return switch(site) };
    let predicate = site.predicate(test)?;
    let traversal = if predicate.is_none() { site.child(test)? } else { Traversal::default() };
    let mut children = site.children(outcomes)?;
    children.resize_with(2, Traversal::default);
    branches(children, move |run, traverser| {
        let holds = predicate
            .as_ref()
            .map_or_else(|| traversal.yields(run, traverser), |predicate| predicate.holds(run, &traverser.value))?;
        Ok(smallvec![usize::from(!holds)])
    })
}

enum Pick {
    When(Predicate),
    Yields(Traversal),
    Any,
    None,
    Unproductive,
}

fn pick(site: &mut Site, argument: &Argument) -> Result<Pick> {
    Ok(match token(argument, "Pick", &[("any", 0), ("none", 1), ("unproductive", 2)]) {
        Some(0) => Pick::Any,
        Some(1) => Pick::None,
        Some(_) => Pick::Unproductive,
        None if site.predicate(argument)?.is_none() && site.literal(argument)?.is_none() => {
            if site.is("branch") {
                return site.child(argument).map(Pick::Yields);
            }
            return Err(site.refuse("picks an option by a value or a predicate, not by a traversal"));
        }
        None => Pick::When(site.test(argument)?),
    })
}

/// `choose` takes the first option that fits, and lets a traverser pass if none does. `branch` takes all that fit.
fn switch(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let (by, takes_all) = (site.by(argument)?, site.is("branch"));
    let (mut picks, mut children) = (Vec::new(), Vec::new());
    for call in site.modulators(&["option"]) {
        let [choice, outcome] = &call.arguments[..] else { return Err(site.misuse_of(call)) };
        picks.push(pick(site, choice)?);
        children.push(site.child(outcome)?);
    }
    if !takes_all {
        picks.extend([Pick::None, Pick::Unproductive]);
        children.resize_with(picks.len(), Traversal::default);
    }
    branches(children, move |run, traverser| {
        let value = by.of(run, traverser)?;
        let those = |test: &dyn Fn(&Pick) -> Result<bool>| {
            picks
                .iter()
                .enumerate()
                .filter_map(|(index, pick)| test(pick).map(|fits| fits.then_some(index)).transpose())
                .collect::<Result<Picked>>()
        };
        let mut picked = those(&|pick| match (pick, &value) {
            (Pick::When(predicate), Some(value)) => predicate.holds(run, value),
            (Pick::Yields(test), Some(value)) => test.yields(run, &run.split(traverser, value.clone())),
            (pick, value) => Ok(matches!(pick, Pick::Unproductive) && value.is_none()),
        })?;
        if picked.is_empty() {
            picked = those(&|pick| Ok(matches!(pick, Pick::None)))?;
        }
        picked.truncate(if takes_all { usize::MAX } else { 1 });
        picked.extend(those(&|pick| Ok(matches!(pick, Pick::Any)))?);
        Ok(picked)
    })
}

/// Passes on what the first traversal with any result gives, as `keep` makes it. Says whether there was one.
fn first_productive(
    run: &Run,
    traversals: &[Traversal],
    traverser: &Traverser,
    next: &mut Next,
    keep: impl Fn(Traverser) -> Result<Traverser>,
) -> Result<Option<Flow>> {
    for traversal in traversals {
        let mut is_productive = false;
        let flow = traversal.run(run, traverser.single(), &mut |result| {
            is_productive = true;
            next.push(run, keep(result)?)
        })?;
        if is_productive {
            return Ok(Some(flow));
        }
    }
    Ok(None)
}

fn optional(site: &mut Site) -> Built {
    let children = site.compiler.children(site.exactly::<1>()?)?;
    stateless(move |run, traverser, next| {
        let flow = first_productive(run, &children, &traverser, next, |result| result.times(traverser.bulk))?;
        flow.map_or_else(|| next.push(run, traverser), Ok)
    })
}

fn coalesce(site: &mut Site) -> Built {
    let children = site.compiler.children(&site.call.arguments)?;
    stateless(move |run, traverser, next| {
        Ok(first_productive(run, &children, &traverser, next, |result| run.adopt(&traverser, result))?
            .unwrap_or(Flow::More))
    })
}

fn local(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let draws = site.tally.draws.get();
    let traversal = site.child(argument)?;
    // Running it once for a whole bulk gives the same, unless it draws lots or leaves traces.
    let is_pure = !traversal.has_effect && site.tally.draws.get() == draws;
    stateless(move |run, traverser, next| {
        let (runs, each_counts) = if is_pure { (1, traverser.bulk) } else { (traverser.bulk, 1) };
        each(0..runs, |_| {
            traversal.run(run, traverser.single(), &mut |result| next.push(run, result.times(each_counts)?))
        })
    })
}
