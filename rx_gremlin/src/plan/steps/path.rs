//! Steps that label a traverser or look back along its path.

use foldhash::HashSet;
use rx_base::{Error, Result, shown};
use sjiboleth::ArgumentKind;
use smallvec::SmallVec;

use super::Table;
use crate::plan::arguments::token;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::batch::Batch;
use crate::run::by::{Ring, column};
use crate::run::pipeline::{Built, Flow, Memory, Next, Step, Takes, map, map_value};
use crate::run::sieve::{Sieve, sieve, sift_one_by_one};
use crate::run::traverser::{Trail, Traverser};
use crate::run::value::{Map, Path, Text, Value};

pub const STEPS: Table = &[
    ("as", label),
    ("select", select),
    ("path", path),
    ("simplePath", |site| cycles(site, false)),
    ("cyclicPath", |site| cycles(site, true)),
];

fn label(site: &mut Site) -> Built {
    let labels = site.names(site.arguments())?;
    if labels.is_empty() {
        return Err(site.misused());
    }
    Ok(Box::new(Labelling(labels)))
}

struct Labelling(Vec<Text>);

impl Step for Labelling {
    fn push(&self, run: &Run, _: &mut Memory, mut traverser: Traverser, next: &mut Next) -> Result<Flow> {
        run.label(&mut traverser, &self.0);
        next.push(run, traverser)
    }

    fn takes(&self, run: &Run) -> Takes {
        if self.0.iter().any(|label| run.program.setup.tracks(label)) { Takes::Traversers } else { Takes::Batches }
    }

    fn push_batch(&self, run: &Run, _: &mut Memory, batch: Batch, next: &mut Next) -> Result<Flow> {
        next.push_batch(run, batch)
    }
}

/// Which of the objects with one label is meant.
#[derive(Clone, Copy, PartialEq)]
enum Pop {
    First,
    Last,
    All,
    /// All, or the only one.
    Mixed,
}

fn selected(run: &Run, traverser: &Traverser, pop: Pop, name: &Text) -> Result<Option<Value>> {
    if pop == Pop::Last {
        return run.scoped(traverser, name);
    }
    if let Some(value) = run.outside_path(traverser, name)? {
        return Ok(Some(value));
    }
    run.meter.tick(traverser.history().count())?;
    let mut objects: Vec<Value> = traverser.labelled(name).cloned().collect();
    if objects.is_empty() || pop == Pop::First || (pop == Pop::Mixed && objects.len() == 1) {
        return Ok(objects.pop());
    }
    objects.reverse();
    Value::list(objects, run.meter).map(Some)
}

fn select(site: &mut Site) -> Built {
    if let [only] = site.arguments()
        && let Some(keys) = token(only, "Column", &[("keys", true), ("values", false)])
    {
        return map_value(move |run, value| column(run, value, keys));
    }
    let pops = [("first", Pop::First), ("last", Pop::Last), ("all", Pop::All), ("mixed", Pop::Mixed)];
    let pop = if let [first, _, ..] = site.arguments() { token(first, "Pop", &pops) } else { None };
    let (arguments, pop, ring) =
        (&site.arguments()[usize::from(pop.is_some())..], pop.unwrap_or(Pop::Last), site.ring()?);
    if let [only] = arguments
        && let ArgumentKind::Chain(_) = only.kind
    {
        site.program.setup.tracks_labels = true;
        let traversal = site.child(only)?;
        return map(move |run, traverser| {
            let found = match (traversal.first(run, traverser)?, traverser.value.as_map()) {
                (Some(key), Some(map)) if map.contains_key(&key) => map.get(&key).cloned(),
                (Some(Value::Text(name) | Value::Untyped(name) | Value::Id(name)), _) => {
                    selected(run, traverser, pop, &name)?
                }
                _ => None,
            };
            found.map_or(Ok(None), |value| ring.at(0).of_value(run, traverser, &value))
        });
    }
    let names = site.names(arguments)?;
    if names.is_empty() {
        return Err(site.misused());
    }
    site.program.setup.read_labels.extend(names.iter().cloned());
    map(move |run, traverser| {
        let Some(found) =
            names.iter().map(|name| selected(run, traverser, pop, name)).collect::<Result<Option<Vec<_>>>>()?
        else {
            return Ok(None);
        };
        match ring.of_all(run, traverser, &found)? {
            Some(values) if names.len() > 1 => {
                Value::map(names.iter().cloned().map(Value::Text).zip(values).collect::<Map>(), run.meter).map(Some)
            }
            values => Ok(values.and_then(|mut values| values.pop())),
        }
    })
}

/// The part of a path between `from()` and `to()`, seen through the `by()`s.
struct View {
    ends: [Option<Text>; 2],
    ring: Ring,
}

impl View {
    fn new(site: &mut Site) -> Result<Self> {
        site.exactly::<0>()?;
        site.program.setup.tracks_paths = true;
        let mut view = Self { ends: [None, None], ring: Ring(Vec::new()) };
        for call in site.modulators(&["from", "to", "by"]) {
            match (call.name.to_ascii_lowercase().as_str(), &call.arguments[..]) {
                ("by", _) => view.ring.0.push(site.by_of(call)?),
                (end, [label]) => view.ends[usize::from(end == "to")] = Some(site.name(label)?),
                _ => return Err(site.misuse_of(call)),
            }
        }
        Ok(view)
    }

    fn of(&self, run: &Run, traverser: &Traverser) -> Result<Option<Path>> {
        let Path { objects, labels } = traverser.path();
        run.meter.tick(4 * objects.len())?;
        let place = |label: &Text| {
            labels
                .iter()
                .rposition(|labels| labels.contains(label))
                .ok_or_else(|| Error::invalid(format!("the path has no label {}", shown(label))))
        };
        let (from, to) = (
            self.ends[0].as_ref().map_or(Ok(0), place)?,
            self.ends[1].as_ref().map_or(Ok(objects.len()), |label| place(label).map(|last| last + 1))?,
        );
        if from > to {
            return Err(Error::invalid("the label in from() comes after that in to()"));
        }
        Ok(self
            .ring
            .of_all(run, traverser, &objects[from..to])?
            .map(|objects| Path { objects, labels: labels[from..to].to_vec() }))
    }
}

fn path(site: &mut Site) -> Built {
    let view = View::new(site)?;
    map(move |run, traverser| view.of(run, traverser)?.map(|path| Value::path(path, run.meter)).transpose())
}

fn cycles(site: &mut Site, wanted: bool) -> Built {
    sieve(Cycles { view: View::new(site)?, wanted })
}

struct Cycles {
    view: View,
    wanted: bool,
}

impl Cycles {
    /// Whether the path that has led to the traverser has an object twice, if it is short and is wanted as it is.
    fn at_a_glance(&self, traverser: &Traverser) -> Option<bool> {
        let is_plain = self.view.ring.0.is_empty() && self.view.ends == [None, None];
        let repeats =
            |(at, trail): (usize, &Trail)| traverser.history().take(at).any(|later| later.value == trail.value);
        let is_light = || traverser.history().zip(0..).all(|(trail, at)| at < 16 && trail.value.node().is_some());
        (is_plain && is_light()).then(|| traverser.history().enumerate().any(repeats))
    }
}

impl Sieve for Cycles {
    fn passes(&self, run: &Run, traverser: &Traverser) -> Result<bool> {
        let has_cycle = |path: Path| path.objects.iter().collect::<HashSet<_>>().len() < path.objects.len();
        let has_cycle = self
            .at_a_glance(traverser)
            .map_or_else(|| self.view.of(run, traverser).map(|path| path.map(has_cycle)), |has| Ok(Some(has)));
        Ok(has_cycle? == Some(self.wanted))
    }

    fn sifts(&self, _: &Run) -> bool {
        self.view.ring.0.is_empty()
    }

    fn sift(&self, run: &Run, batch: &mut Batch) -> Result<()> {
        let Some(has_cycle) = self.at_a_glance(batch.parent).filter(|_| batch.has_elements()) else {
            return sift_one_by_one(self, run, batch);
        };
        let passed: SmallVec<[_; 16]> = batch.parent.history().filter_map(|trail| trail.value.node()).collect();
        batch.retain(|_, _, item| Ok((has_cycle | passed.contains(&item.node)) == self.wanted))
    }
}
