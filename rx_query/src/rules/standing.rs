//! One rule, compiled for each of the things that it does.

use std::rc::Rc;

use bstr::BString;
use rx_base::{Error, Meter, Result};
use rx_gremlin::plan::compile::{Compiler, Purpose};
use rx_gremlin::plan::query::{Context, Query};
use rx_gremlin::run::pipeline::Traversal;
use rx_gremlin::run::program::{Given, Program};
use rx_gremlin::run::value::Value;
use rx_gremlin::run::{KeySet, Run};
use rx_gremlin::sets::route::superset;
use rx_host::Host;
use rx_model::access::Access;
use rx_model::cluster::cross_slot;
use rx_model::condition::{Condition, Field};
use rx_model::lower::{Pace, Parameters};
use rx_model::protocol::{Finding, Traits, Verdict};
use rx_model::search::KeyList;
use rx_model::stored::RuleDefinition;
use sjiboleth::Expr;

use super::reach::walk_back;
use super::why::findings;
use crate::live::{Live, LiveCatalog, commit};
use crate::settings;
use crate::view::VIEW;

type Compiled<Body> = (Program, Body);

/// The query, once for each of its purposes.
struct Programs {
    membership: Compiled<Condition>,
    upkeep: Option<Compiled<Condition>>,
    entry: Option<Compiled<Condition>>,
}

pub struct Standing {
    name: BString,
    query: Query,
    programs: Programs,
    /// ON EXIT and ON ENTER.
    actions: [Option<(Query, Compiled<Traversal>)>; 2],
    /// The sets of the membership, and those of the upkeep if its write steps read more of them.
    sets: [KnownSets; 2],
}

/// For each set of a program that is worked out whole, its keys when they were last looked at.
type KnownSets = Vec<Option<Rc<KeySet>>>;

fn compile<Body>(
    host: &Host,
    name: &BString,
    query: &Query,
    purpose: Purpose,
    explains: bool,
    meter: &Meter,
    build: impl FnOnce(&mut Compiler, &Expr) -> Result<Body>,
) -> Result<Compiled<Body>> {
    let view = VIEW.read(host)?;
    let (language, vectors) = (view.settings.language, view.vectors(host.db()));
    // An action may refer to its own rule.
    let rule = Some(name).filter(|_| purpose != Purpose::Action);
    let (catalog, parameters, now) = (&LiveCatalog(host), &Parameters::default(), host.now());
    let (bounds, is_cluster) = (settings::bounds(), rx_host::is_cluster());
    query.compile(
        Context { catalog, bounds, now, is_cluster, purpose, parameters, language, vectors, meter, rule, explains },
        build,
    )
}

impl Programs {
    fn new(host: &Host, name: &BString, query: &Query, meter: &Meter) -> Result<Self> {
        let condition =
            |purpose| compile(host, name, query, purpose, false, meter, |compiler, expr| compiler.condition(expr));
        let membership = condition(Purpose::Membership)?;
        let upkeep = membership.0.writes.then(|| condition(Purpose::Upkeep)).transpose()?;
        let entry = (!membership.0.calls.is_empty()).then(|| condition(Purpose::Entry)).transpose()?;
        let Program { reach, givens, filters, moving, .. } = &upkeep.as_ref().unwrap_or(&membership).0;
        if moving.iter().any(|bound| bound.pace == Pace::Irregular || !matches!(bound.field, Field::Named(_))) {
            return Err(Error::invalid(
                "in a rule, NOW and TODAY may only have a duration added or subtracted, and be compared with a field",
            ));
        }
        let reads_sets = givens.iter().any(|(given, _)| matches!(given, Given::Members(_)));
        if rx_host::is_cluster() && (reach.jumps || reads_sets || !filters.is_empty()) {
            return Err(cross_slot("a rule with set(), or with a scan that is more than a filter, would read keys"));
        }
        Ok(Self { membership, upkeep, entry })
    }

    /// The one that reads all that the rule must follow. A write step may read more than decides the membership.
    fn widest(&self) -> &Program {
        &self.upkeep.as_ref().unwrap_or(&self.membership).0
    }
}

fn compile_action(host: &Host, name: &BString, query: &Query, meter: &Meter) -> Result<Compiled<Traversal>> {
    compile(host, name, query, Purpose::Action, false, meter, |compiler, expr| match expr {
        Expr::Traversal(traversal) if !traversal.rooted => compiler.traversal(&traversal.steps, false),
        _ => Err(Error::invalid(
            "an action is a traversal that starts at the key, such as property(seen, 1), with no g. before it",
        )),
    })
}

fn with_run<T>(host: &Host, program: &Program, meter: &Meter, work: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
    let (view, access) = (VIEW.read(host)?, Access::default());
    let graph = Live::new(host, &view, None, meter);
    let mut run = Run::new(&graph, &access, program, meter);
    run.graph.is_standing = true;
    work(&run)
}

fn refresh(
    run: &Run,
    sets: &mut KnownSets,
    is_changed: impl Fn(&[u8]) -> bool,
    moved: &mut Vec<BString>,
) -> Result<()> {
    for (set, known) in (0..).zip(sets) {
        let keys = match run.program.given(set) {
            Given::Members(name) if is_changed(name) => Rc::new(run.members(name)?),
            Given::Elements(_) => {
                run.graph.is_confined.set(rx_host::is_cluster());
                run.graph.slot.set(None);
                match run.key_set(set) {
                    // Its elements are another shard's to keep.
                    Err(Error::Unsettled) => Rc::default(),
                    keys => keys?,
                }
            }
            _ => continue,
        };
        moved.extend(known.iter().flat_map(|known| known.symmetric_difference(&*keys)).cloned());
        *known = Some(keys);
    }
    Ok(())
}

impl Standing {
    pub fn new(host: &Host, name: BString, definition: RuleDefinition, meter: &Meter) -> Result<Self> {
        let query = Query::parse(definition.query.into(), settings::bounds())?;
        let action = |text: BString, place: &str| {
            let compiled = (!text.is_empty()).then(|| {
                Query::parse(text.into(), settings::bounds())
                    .and_then(|query| compile_action(host, &name, &query, meter).map(|compiled| (query, compiled)))
            });
            compiled.transpose().map_err(|error| Error::Server(format!("{error} (in {place})")))
        };
        let actions = [action(definition.on_exit, "ON EXIT")?, action(definition.on_enter, "ON ENTER")?];
        let programs = Programs::new(host, &name, &query, meter)?;
        let (own, all) = (programs.membership.0.givens.len(), programs.widest().givens.len());
        let sets = [vec![None; own], vec![None; if all > own { all } else { 0 }]];
        let mut standing = Self { sets, name, query, programs, actions };
        standing.refresh_sets(host, |_| true, meter).map(|_| standing)
    }

    pub fn traits(&self) -> Traits {
        let (Programs { membership: (membership, condition), upkeep, entry }, program) =
            (&self.programs, self.programs.widest());
        let givens = || program.givens.iter().map(|(given, _)| given);
        let programs = || self.actions.iter().flatten().map(|(_, (program, _))| program).chain([program]);
        let is_timed = !program.moving.is_empty();
        let may_write_outside = upkeep.is_some()
            && condition.any(&mut |part| matches!(part, Condition::Except(_) | Condition::Xor(_)) && part.has_givens());
        Traits {
            // A guard is tested on one key at one time.
            guard: if may_write_outside { Condition::All } else { timeless(superset(membership, condition), is_timed) },
            is_exact: !condition.needs_keys() && !is_timed,
            has_vectors: programs().any(|program| program.has_vectors),
            has_hops: !program.reach.hops.is_empty(),
            sets: givens()
                .filter_map(|given| if let Given::Members(key) = given { Some(key.clone()) } else { None })
                .collect(),
            is_global: program.reach.jumps || givens().any(|given| matches!(given, Given::Elements(_))),
            rules: programs().flat_map(|program| program.rules.iter().map(|(name, _)| name.clone())).collect(),
            commands: programs()
                .flat_map(|program| {
                    program
                        .calls
                        .iter()
                        .cloned()
                        .chain(program.writes.then(|| [("HDEL".into(), 2), ("DEL".into(), 1)]).into_iter().flatten())
                })
                .collect(),
            needs_graph: programs().any(|Program { reach, givens, .. }| {
                let is_whole = |(given, _): &(Given, BString)| matches!(given, Given::Elements(_));
                reach.needs_graph || reach.jumps || !reach.hops.is_empty() || givens.iter().any(is_whole)
            }),
            has_actions: entry.is_some() || self.actions.iter().any(Option::is_some),
        }
    }

    /// Works out again the `g.` traversals, and the `set()`s that `is_changed`. Gives the keys that came or went.
    fn refresh_sets(&mut self, host: &Host, is_changed: impl Fn(&[u8]) -> bool, meter: &Meter) -> Result<Vec<BString>> {
        let mut moved = Vec::new();
        for (program, sets) in [&self.programs.membership.0, self.programs.widest()]
            .into_iter()
            .zip(&mut self.sets)
            .filter(|(_, sets)| !sets.is_empty())
        {
            with_run(host, program, meter, |run| refresh(run, sets, &is_changed, &mut moved))?;
        }
        Ok(moved)
    }

    pub fn affected(
        &mut self,
        host: &Host,
        changed: &KeyList,
        linked: &KeyList,
        meter: &Meter,
    ) -> Result<Option<KeyList>> {
        let moved = self.refresh_sets(host, |name| changed.iter().any(|key| key == name), meter)?;
        let reach = &self.programs.widest().reach;
        if reach.jumps {
            return Ok(None);
        }
        let seeds = moved.iter().map(|key| &key[..]).chain(linked.iter());
        let mut affected = walk_back(&VIEW.read(host)?.databases[&host.db()].structure.adjacency, reach, seeds, meter)?;
        affected.extend(moved);
        // A `g.` traversal makes all its writes when any one of its keys is tested.
        let sets =
            self.programs.membership.0.givens.iter().zip(&self.sets[0]).filter(|_| self.programs.upkeep.is_some());
        affected.extend(
            sets.filter(|((given, _), _)| matches!(given, Given::Elements(_)))
                .filter_map(|(_, keys)| keys.as_ref()?.first()),
        );
        Ok(Some(affected))
    }

    /// NOW is fixed when a query is compiled.
    fn catch_up_with_clock(&mut self, host: &Host, meter: &Meter) -> Result<()> {
        if !self.programs.widest().moving.is_empty() && self.programs.membership.0.now != host.now() {
            self.programs = Programs::new(host, &self.name, &self.query, meter)?;
        }
        Ok(())
    }

    pub fn test(&mut self, host: &Host, keys: &KeyList, write: bool, meter: &Meter) -> Result<Verdict> {
        self.catch_up_with_clock(host, meter)?;
        let (program, condition) = &self.programs.membership;
        let mut verdict = Verdict::default();
        with_run(host, program, meter, |run| {
            let known = self.sets[0].iter().enumerate();
            for (set, known) in known.filter(|(set, _)| matches!(program.givens[*set].0, Given::Elements(_))) {
                known.iter().for_each(|keys| _ = run.key_sets[set].set(keys.clone()));
            }
            for key in keys.iter() {
                let is_member = run.is_covered(key).and_then(|is_covered| Ok(is_covered && run.holds(condition, key)?));
                verdict.members.push(is_member.map_err(|error| verdict.failure.get_or_insert(error).clone()).ok());
                verdict.wakes.push(run.wake.take());
            }
            Ok(())
        })?;
        let Some((program, condition)) = self.programs.upkeep.as_ref() else { return Ok(verdict) };
        let mut apply = |keys: &mut dyn Iterator<Item = (usize, &[u8])>| {
            with_run(host, program, meter, |run| {
                for (index, key) in keys {
                    _ = run.is_covered(key)? && run.holds(condition, key)?;
                    verdict.wakes[index] = verdict.wakes[index].into_iter().chain(run.wake.take()).min();
                }
                verdict.failure = verdict.failure.take().or(run.passed_over.take());
                if write { commit(host, run, None) } else { run.graph.plan().map(|plan| !plan.writes.is_empty()) }
            })
        };
        // One key's failure must not cost the others their writes.
        let outcomes = match apply(&mut keys.iter().enumerate()) {
            Ok(wrote) => vec![Ok(wrote)],
            Err(_) => keys.iter().enumerate().map(|key| apply(&mut [key].into_iter())).collect(),
        };
        for outcome in outcomes {
            verdict.has_written |= outcome.unwrap_or_else(|error| {
                verdict.failure.get_or_insert(error);
                false
            });
        }
        Ok(verdict)
    }

    pub fn act(&mut self, host: &Host, key: &[u8], entered: bool, meter: &Meter) -> Result<()> {
        let mut outcome = Ok(false);
        if let Some((program, condition)) = self.programs.entry.as_ref().filter(|_| entered) {
            outcome =
                with_run(host, program, meter, |run| run.holds(condition, key).and_then(|_| commit(host, run, None)));
        }
        if let Some((query, compiled)) = &mut self.actions[usize::from(entered)] {
            if compiled.0.is_fleeting {
                *compiled = compile_action(host, &self.name, query, meter)?;
            }
            let (program, traversal) = &*compiled;
            let acted = with_run(host, program, meter, |run| {
                traversal
                    .exhaust(run, &run.traverser(Value::Vertex(run.graph.stand_in(key))))
                    .and_then(|_| commit(host, run, None))
            });
            outcome = outcome.and(acted);
        }
        outcome.map(drop)
    }

    pub fn why(&self, host: &Host, key: &[u8], meter: &Meter) -> Result<Vec<Finding>> {
        let (mut program, condition) =
            compile(host, &self.name, &self.query, Purpose::Membership, true, meter, |compiler, expr| {
                compiler.condition(expr)
            })?;
        program.setup.tracks_paths = true;
        with_run(host, &program, meter, |run| findings(run, &condition, key))
    }
}

/// With `is_timed`, a superset that holds whatever the time is.
fn timeless(condition: Condition, is_timed: bool) -> Condition {
    fn has_time(condition: &Condition) -> bool {
        condition.any(&mut |part| match part {
            Condition::Element(_, inner) => has_time(inner),
            _ => matches!(part, Condition::Compare(_, rx_model::condition::Test::Times(_))),
        })
    }
    match condition {
        Condition::And(operands) => Condition::all_of(
            operands
                .into_iter()
                .map(|operand| timeless(operand, is_timed))
                .filter(|operand| *operand != Condition::All)
                .collect(),
        ),
        other if is_timed && has_time(&other) => Condition::All,
        other => other,
    }
}
