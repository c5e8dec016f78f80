//! `where` and `match`: traversals whose first and last `as()` refer to labels.

use rx_base::{Error, Result};
use rx_model::plain::any;
use sjiboleth::{Argument, ArgumentKind, Call, Step};

use super::Table;
use crate::plan::compile::{Compiler, infix, is_call};
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::by::Ring;
use crate::run::pipeline::{Built, Flow, Sink, Traversal, each, filter, stateless};
use crate::run::predicate::Predicate;
use crate::run::traverser::Traverser;
use crate::run::value::{Map, Text, Value};

pub const STEPS: Table = &[("where", condition), ("match", matching)];

enum Pattern {
    /// `as(start).body.as(end)`
    Walk {
        start: Option<Text>,
        body: Traversal,
        end: Option<Text>,
    },
    /// `where(start, predicate)`
    Compare {
        start: Option<Text>,
        predicate: Predicate,
        ring: Ring,
    },
    /// Only tests, even inside `match`.
    Where(Box<Pattern>),
    Not(Box<Pattern>),
    And(Vec<Pattern>),
    Or(Vec<Pattern>),
}

impl Compiler<'_> {
    fn pattern_of(&mut self, argument: &Argument) -> Result<Pattern> {
        match &argument.kind {
            ArgumentKind::Chain(chain) if !chain.rooted => self.pattern(&chain.steps),
            _ => Err(self.error(argument.at, "expected a traversal or a predicate")),
        }
    }

    fn pattern(&mut self, steps: &[Step]) -> Result<Pattern> {
        self.count_step()?;
        for (name, join) in [("or", Pattern::Or as fn(_) -> _), ("and", Pattern::And)] {
            match (infix(steps, name).filter(|_| !self.tally.ignores_connectives), steps) {
                (Some(parts), _) => {
                    return parts.into_iter().map(|part| self.pattern(part)).collect::<Result<_>>().map(join);
                }
                (None, [only @ Step::Call(call)]) if is_call(only, &[name]) => {
                    return call.arguments.iter().map(|part| self.pattern_of(part)).collect::<Result<_>>().map(join);
                }
                _ => {}
            }
        }
        if let [only @ Step::Call(call)] = steps {
            match &call.arguments[..] {
                [inner] if is_call(only, &["not"]) => return Ok(Pattern::Not(Box::new(self.pattern_of(inner)?))),
                _ if is_call(only, &["where"]) => {
                    return Ok(Pattern::Where(Box::new(self.where_pattern(call, Ring(Vec::new()))?)));
                }
                _ => {}
            }
        }
        let label = |step: Option<&Step>| match step {
            Some(step @ Step::Call(Call { arguments, .. })) if is_call(step, &["as"]) && arguments.len() == 1 => {
                self.name(&arguments[0]).map(Some)
            }
            _ => Ok(None),
        };
        let start = label(steps.first())?;
        let steps = &steps[usize::from(start.is_some())..];
        let end = label(steps.last())?;
        self.program.setup.tracks_labels |= start.is_some() || end.is_some();
        Ok(Pattern::Walk {
            start,
            body: self.traversal(&steps[..steps.len() - usize::from(end.is_some())], false)?,
            end,
        })
    }

    fn where_pattern(&mut self, call: &Call, ring: Ring) -> Result<Pattern> {
        let (start, last) = match &call.arguments[..] {
            [last] => (None, last),
            [start, last] => (Some(self.name(start)?), last),
            _ => return Err(self.error(call.at, "wrong arguments for where()")),
        };
        match self.predicate(last)? {
            Some(predicate) => {
                self.program.setup.tracks_labels = true;
                Ok(Pattern::Compare { start, predicate, ring })
            }
            None if start.is_none() && ring.0.is_empty() => self.pattern_of(last),
            None => Err(self.error(last.at, "expected a predicate")),
        }
    }
}

impl Pattern {
    fn holds(&self, run: &Run, traverser: &Traverser) -> Result<bool> {
        match self {
            Self::Where(inner) => inner.holds(run, traverser),
            Self::Not(inner) => Ok(!inner.holds(run, traverser)?),
            Self::And(parts) => Ok(!any(parts, |part| Ok(!part.holds(run, traverser)?))?),
            Self::Or(parts) => any(parts, |part| part.holds(run, traverser)),
            Self::Walk { start, body, end } => {
                let [start, end] =
                    [start, end].map(|label| label.as_ref().map(|label| run.required(traverser, label)).transpose());
                let (input, end) =
                    (start?.map_or_else(|| traverser.single(), |value| run.split(&traverser.single(), value)), end?);
                let is_wanted = |result: Traverser| {
                    Ok(if end.as_ref().is_none_or(|end| *end == result.value) { Flow::Stop } else { Flow::More })
                };
                Ok(body.run(run, input, &mut { is_wanted })? == Flow::Stop)
            }
            Self::Compare { start, predicate, ring } => {
                let value = start
                    .as_ref()
                    .map_or_else(|| Ok(traverser.value.clone()), |label| run.required(traverser, label))?;
                let Some(value) = ring.at(0).of_value(run, traverser, &value)? else { return Ok(false) };
                let mut index = 0;
                let mut resolve = |name: &Value| {
                    index += 1;
                    let name = name.as_text().ok_or_else(|| name.unfit("where", "the name of a label"))?;
                    ring.at(index).of_value(run, traverser, &run.required(traverser, name)?)
                };
                Ok(predicate.test_named(run, &value, &mut resolve, ring.0.is_empty())? == Some(true))
            }
        }
    }

    /// The labels that it reads, and those that it can give a value.
    fn labels(&self, binds: bool, needed: &mut Vec<Text>, bound: &mut Vec<Text>) {
        match self {
            Self::Walk { start, end, .. } => {
                needed.extend(start.clone());
                if binds { bound } else { needed }.extend(end.clone());
            }
            Self::Compare { start, predicate, .. } => needed.extend(start.clone().into_iter().chain(predicate.names())),
            Self::Where(inner) | Self::Not(inner) => inner.labels(false, needed, bound),
            Self::And(parts) | Self::Or(parts) => parts.iter().for_each(|part| part.labels(binds, needed, bound)),
        }
    }
}

fn condition(site: &mut Site) -> Built {
    let ring = site.ring()?;
    let pattern = site.compiler.where_pattern(site.call, ring)?;
    filter(move |run, traverser| pattern.holds(run, traverser))
}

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
        Pattern::Walk { start: Some(start), body, end } => {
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
