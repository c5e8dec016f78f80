//! `match` in general. One of plain walks is [rewritten](crate::plan::rewrite) and does not come here.

use rx_base::{Error, Result};

use super::Table;
use super::pattern::Pattern;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::pipeline::{Built, Flow, Sink, each, stateless};
use crate::run::traverser::Traverser;
use crate::run::value::{Map, Text, Value};

pub const STEPS: Table = &[("match", matching)];

/// A pattern of `match`, with the labels that must have values before it can run.
struct Clause {
    pattern: Pattern,
    needs: Vec<Text>,
    binds: Vec<Text>,
}

impl Clause {
    fn new(pattern: Pattern) -> Self {
        let (mut needs, mut binds) = (Vec::new(), Vec::new());
        pattern.labels(true, &mut needs, &mut binds);
        if !matches!(pattern, Pattern::Walk { .. }) {
            needs.retain(|label| !binds.contains(label));
        }
        Self { pattern, needs, binds }
    }
}

fn is_bound(run: &Run, traverser: &Traverser, label: &Text) -> bool {
    traverser.labelled(label).next().is_some() || run.side_effects.borrow().contains_key(label)
}

/// Finds every way to satisfy all of `open`, trying first whatever is ready and can only rule out.
fn solve(run: &Run, open: &[&Pattern], traverser: Traverser, found: Sink) -> Result<Flow> {
    let readiness = |pattern: &&Pattern| {
        let (mut needs, mut binds) = (Vec::new(), Vec::new());
        pattern.labels(true, &mut needs, &mut binds);
        let is_walk = matches!(pattern, Pattern::Walk { .. });
        let is_ready =
            needs.iter().all(|label| is_bound(run, &traverser, label) || (!is_walk && binds.contains(label)));
        is_ready.then(|| binds.iter().filter(|label| !is_bound(run, &traverser, label)).count())
    };
    run.meter.tick(20 * open.len())?;
    let Some((_, chosen)) =
        open.iter().enumerate().filter_map(|(index, pattern)| Some((readiness(pattern)?, index))).min()
    else {
        return if open.is_empty() {
            found(traverser)
        } else {
            Err(Error::invalid("the patterns of match() cannot be solved: one starts at a label that none binds"))
        };
    };
    let mut rest = open.to_vec();
    match rest.remove(chosen) {
        Pattern::And(parts) => solve(run, &parts.iter().chain(rest).collect::<Vec<_>>(), traverser, found),
        Pattern::Or(parts) => each(parts, |part| {
            solve(run, &[part].into_iter().chain(rest.iter().copied()).collect::<Vec<_>>(), traverser.clone(), found)
        }),
        Pattern::Walk { start: Some(start), body, end, .. } => {
            let known = end.as_ref().and_then(|end| traverser.labelled(end).next());
            body.run(run, run.split(&traverser.single(), run.required(&traverser, start)?), &mut |result| {
                if known.is_some_and(|known| *known != result.value) {
                    return Ok(Flow::More);
                }
                let mut extended = run.adopt(&traverser, result)?;
                end.iter()
                    .filter(|_| known.is_none())
                    .for_each(|end| run.label(&mut extended, std::slice::from_ref(end)));
                solve(run, &rest, extended, found)
            })
        }
        test if test.holds(run, &traverser)? => solve(run, &rest, traverser, found),
        _ => Ok(Flow::More),
    }
}

fn matching(site: &mut Site) -> Built {
    site.program.setup.tracks_labels = true;
    let clauses = site
        .arguments()
        .iter()
        .map(|argument| site.pattern_of(argument).map(Clause::new))
        .collect::<Result<Vec<_>>>()?;
    if clauses.is_empty() || clauses.iter().any(|clause| matches!(clause.pattern, Pattern::Walk { start: None, .. })) {
        return Err(site.refuse("needs patterns that begin with as()"));
    }
    let is_test = |clause: &&Clause| matches!(clause.pattern, Pattern::Where(_) | Pattern::Not(_));
    let walks = || clauses.iter().filter(|clause| !is_test(clause));
    let labels: Vec<Text> = walks().flat_map(|clause| clause.needs.iter().chain(&clause.binds)).cloned().collect();
    let starts: Vec<Text> =
        walks().chain(clauses.iter().filter(is_test)).flat_map(|clause| clause.needs.clone()).collect();
    // The incoming value stands for the label from which the others can be reached.
    let reached_from = |start: &Text| {
        let mut reached = vec![start];
        for _ in &clauses {
            let more = clauses
                .iter()
                .filter(|clause| clause.needs.iter().all(|label| reached.contains(&label)))
                .flat_map(|clause| &clause.binds);
            reached.extend(more.filter(|label| !reached.contains(label)).collect::<Vec<_>>());
        }
        labels.iter().filter(|label| reached.contains(label)).count()
    };
    if clauses.len() > site.max_depth.min(32) {
        return Err(site.refuse("takes at most 32 patterns"));
    }
    let first = starts.iter().rev().max_by_key(|start| reached_from(start)).cloned();
    stateless(move |run, mut traverser, next| {
        if let Some(first) =
            first.as_ref().filter(|_| !starts.iter().any(|start| traverser.labelled(start).next().is_some()))
        {
            run.label(&mut traverser, std::slice::from_ref(first));
        }
        solve(run, &clauses.iter().map(|clause| &clause.pattern).collect::<Vec<_>>(), traverser, &mut |solved| {
            let bindings: Map = labels
                .iter()
                .filter_map(|label| Some((Value::Text(label.clone()), solved.labelled(label).next()?.clone())))
                .collect();
            next.push(run, run.split(&solved, Value::map(bindings, run.meter)?))
        })
    })
}
