//! Steps that add, change and drop elements.

use rx_base::{Error, Result, shown};
use rx_model::layout::TYPE;
use sjiboleth::{Argument, ArgumentKind, Call};

use super::Table;
use crate::graph::adjacency::NodeId;
use crate::plan::arguments::{Source, is_null, token};
use crate::plan::compile::Purpose;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::pipeline::{Built, Flow, each, filter, pass, stateless};
use crate::run::token::T;
use crate::run::traverser::Traverser;
use crate::run::value::{Map, Text, Token, Value};

pub const STEPS: Table = &[("addV", add_vertex), ("addE", add_edge), ("property", property), ("drop", drop_step)];

impl Site<'_, '_, '_> {
    /// Counts a write step, and says whether this purpose leaves it out. What follows a step that `replaces` the
    /// traverser's element then goes with it.
    pub fn skips_write(&mut self, replaces: bool) -> bool {
        self.program.writes = true;
        let is_skipped = matches!(self.purpose, Purpose::Membership | Purpose::Entry);
        self.tally.effects += usize::from(!is_skipped);
        if is_skipped && replaces {
            self.rest.retain(|step| crate::plan::compile::is_call(step, &["redis"]));
        }
        is_skipped
    }
}

/// The text of an id or a label.
pub fn name_of(value: &Value, what: &str) -> Result<Text> {
    match (value, value.as_text()) {
        (_, Some(text)) if what == "label" && (text.is_empty() || text.starts_with(b"~")) => {
            Err(Error::invalid(format!("{} cannot be a label", shown(text))))
        }
        (_, Some(text)) => Ok(text.clone()),
        (Value::Number(_) | Value::Uuid(_), _) => Ok(value.to_typed()?.text()[..].into()),
        _ => Err(Error::invalid(format!("the {what} cannot be a value of type {}", value.type_name()))),
    }
}

/// What `property()` steps and the maps of `mergeV` give an element.
#[derive(Default)]
pub struct Content {
    pub id: Option<Text>,
    pub label: Option<Text>,
    pub properties: Vec<(Text, Value)>,
}

impl Content {
    pub fn add(&mut self, key: &Value, value: Value) -> Result<()> {
        match &key.as_text().map_or_else(|| key.clone(), |name| Value::Text(name.clone())) {
            Value::Token(Token::Id) => self.id = Some(name_of(&value, "id")?),
            Value::Token(Token::Label) => self.label = Some(name_of(&value, "label")?),
            Value::Text(name) if name.is_empty() || name.starts_with(b"~") => {
                return Err(Error::invalid(format!("{} cannot be the name of a property", shown(name))));
            }
            Value::Text(name) => self.properties.push((name.clone(), value)),
            _ => {
                return Err(Error::invalid(format!(
                    "the name of a property cannot be a value of type {}",
                    key.type_name()
                )));
            }
        }
        Ok(())
    }

    fn write(&self, run: &Run, node: NodeId) -> Result<NodeId> {
        self.properties.iter().try_for_each(|(name, value)| run.graph.set_property(node, name, value)).map(|()| node)
    }

    pub fn update(&self, run: &Run, node: NodeId) -> Result<NodeId> {
        if self.id.is_some() || self.label.is_some() {
            Err(Error::invalid("an element's id and label cannot be changed"))
        } else {
            self.write(run, node)
        }
    }

    /// With `may_exist`, a vertex that is there is updated.
    pub fn create_vertex(&self, run: &Run, may_exist: bool) -> Result<NodeId> {
        let label = self.label.as_deref().unwrap_or(b"vertex");
        let key = self.id.as_ref().map_or_else(|| run.graph.fresh_key(label), |id| id.to_vec());
        let has_type = self.label.is_none()
            && self.id.is_some()
            && self.properties.first().is_some_and(|(name, _)| **name == *TYPE);
        match run.graph.add_vertex(&key, (!has_type).then_some(label))? {
            (node, is_new) if is_new || may_exist => self.write(run, node),
            _ => Err(Error::invalid(format!("a vertex with the id {} already exists", shown(key)))),
        }
    }

    /// With `may_exist`, an edge with these ends and this label is updated.
    pub fn create_edge(&self, run: &Run, ends: [NodeId; 2], may_exist: bool) -> Result<NodeId> {
        let label = self.label.clone().unwrap_or_else(|| b"edge"[..].into());
        let existing = if may_exist { run.graph.edges_between(ends, &label)?.first().copied() } else { None };
        self.write(run, existing.map_or_else(|| run.graph.add_edge(ends, &label, self.id.as_deref()), Ok)?)
    }
}

/// The keys and values of `property()` steps.
#[derive(Default)]
struct Assignments {
    pairs: Vec<(Source, Source)>,
    /// Names that were given with `list` or `set`. They cannot get a second value.
    appended: Vec<(usize, bool)>,
    /// Whether a rule keeps them true. A property then goes when its traversal yields nothing or fails, and is never stale.
    follows: bool,
}

impl Assignments {
    fn push(&mut self, site: &mut Site, call: &Call) -> Result<()> {
        site.count_step()?;
        self.follows = site.purpose == Purpose::Upkeep;
        // with() passes options to a provider, and there are none to take.
        if call.name.eq_ignore_ascii_case("with") {
            return Ok(());
        }
        let cardinalities = [("single", None), ("list", Some(false)), ("set", Some(true))];
        let is_map = |argument: &Argument| matches!(argument.kind, ArgumentKind::Map(_)) || is_null(argument);
        let cardinality = match &call.arguments[..] {
            [first, _, _, ..] => token(first, "Cardinality", &cardinalities),
            [first, second] if is_map(second) => token(first, "Cardinality", &cardinalities),
            _ => None,
        };
        let before = self.pairs.len();
        match &call.arguments[usize::from(cardinality.is_some())..] {
            [entries] => {
                let entries = match &*site.value(entries)?.opened(site.lowering.meter)? {
                    Value::Null => Map::default(),
                    other => other.as_map().cloned().ok_or_else(|| site.misuse_of(call))?,
                };
                self.pairs
                    .extend(entries.into_iter().map(|(key, value)| (Source::Constant(key), Source::Constant(value))));
            }
            [key, Argument { at, kind: ArgumentKind::Bare(word) }]
                if token(key, "T", T).is_none()
                    && word.len() > 4
                    && word[0] == b'0'
                    && word.iter().all(|digit| (b'0'..=b'7').contains(digit)) =>
            {
                return Err(
                    site.error(*at, "this would be stored as an octal number: quote it, or write it in decimal")
                );
            }
            [key, value] => self.pairs.push(match token(key, "T", &T[..2]) {
                Some(token) => (
                    Source::Constant(Value::Token(token)),
                    if is_null(value) { site.source(value)? } else { site.name_source(value)? },
                ),
                None => (site.name_source(key)?, site.source(value)?),
            }),
            [_, _, _, ..] => return Err(site.error(call.at, "properties of properties are not supported")),
            _ => return Err(site.misuse_of(call)),
        }
        self.appended.extend((before..self.pairs.len()).filter_map(|index| Some((index, cardinality??))));
        Ok(())
    }

    fn content(&self, run: &Run, traverser: &Traverser, element: Option<NodeId>) -> Result<Content> {
        let mut content = Content::default();
        for (index, (key, value)) in self.pairs.iter().enumerate() {
            let value = match value {
                Source::Traversal(traversal) if self.follows => match traversal.first(run, traverser) {
                    Err(error @ Error::Invalid(_)) => {
                        run.passed_over.set(Some(error));
                        Value::Null
                    }
                    value => value?.unwrap_or_default(),
                },
                _ => value.get(run, traverser, "property")?,
            };
            let key = key.get(run, traverser, "property")?;
            if let (Some((_, is_set)), Value::Text(name)) = (self.appended.iter().find(|(at, _)| *at == index), &key) {
                let pending =
                    content.properties.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone());
                let stored = element.map_or(Ok(None), |node| run.graph.property(node, name))?;
                if pending.or(stored).is_some_and(|known| !(*is_set && known == value)) {
                    return Err(Error::invalid(format!(
                        "several values for the property {} are not supported: store a list",
                        shown(name)
                    )));
                }
            }
            content.add(&key, value)?;
        }
        Ok(content)
    }
}

/// Each of a bulk of traversers writes for itself.
pub fn for_each_one(write: impl Fn(&Run, &Traverser) -> Result<Vec<Value>> + 'static) -> Built {
    stateless(move |run, traverser, next| {
        let single = traverser.single();
        each(0..traverser.bulk, |_| {
            run.meter
                .tick(100)
                .and_then(|()| each(write(run, &single)?, |value| next.push(run, run.split(&single, value))))
        })
    })
}

fn property(site: &mut Site) -> Built {
    if site.skips_write(false) {
        return pass();
    }
    let mut assignments = Assignments::default();
    assignments.push(site, site.call)?;
    stateless(move |run, traverser, next| {
        let node = traverser.value.node().ok_or_else(|| traverser.value.unfit("property", "a vertex or an edge"))?;
        each(0..traverser.bulk, |_| {
            assignments.content(run, &traverser, Some(node))?.update(run, node).map(|_| Flow::More)
        })?;
        next.push(run, traverser)
    })
}

fn add_vertex(site: &mut Site) -> Built {
    if site.skips_write(true) {
        return pass();
    }
    let mut assignments = Assignments::default();
    let token = |token| Source::Constant(Value::Token(token));
    match site.arguments() {
        [] => {}
        [.., label] if is_null(label) => return Err(site.refuse("needs a label that is not null")),
        [label] => assignments.pairs.push((token(Token::Label), site.name_source(label)?)),
        [key, kind] => assignments.pairs.extend([
            (token(Token::Id), site.name_source(key)?),
            (Source::Constant(Value::text(TYPE)), site.name_source(kind)?),
        ]),
        _ => return Err(site.misused()),
    }
    let is_keyed = site.arguments().len() == 2;
    site.modulators(&["property", "with"]).into_iter().try_for_each(|call| assignments.push(site, call))?;
    let may_exist = site.purpose == Purpose::Upkeep;
    if may_exist && !assignments.pairs.iter().any(|(key, _)| matches!(key, Source::Constant(Value::Token(Token::Id)))) {
        return Err(
            site.refuse("would add a vertex each time that the rule is evaluated: give it a key, or use ON ENTER")
        );
    }
    for_each_one(move |run, traverser| {
        let mut content = assignments.content(run, traverser, None)?;
        if !is_keyed {
            content.label.get_or_insert_with(|| b"vertex"[..].into());
        }
        Ok(vec![Value::Vertex(content.create_vertex(run, may_exist)?)])
    })
}

/// The vertex that a value is or names.
pub fn end_of(run: &Run, value: &Value) -> Result<NodeId> {
    let found = match value {
        Value::Vertex(node) | Value::Edge(node) => return Ok(*node),
        _ => run.graph.find(&name_of(value, "end of an edge")?)?,
    };
    found.ok_or_else(|| Error::invalid(format!("there is no vertex {}", shown(run.printed(value).unwrap_or_default()))))
}

fn add_edge(site: &mut Site) -> Built {
    if site.skips_write(true) {
        return pass();
    }
    let (mut assignments, mut ends) = (Assignments::default(), [None, None]);
    match site.arguments() {
        [Argument { kind: ArgumentKind::Field(field), .. }, labels @ ..] if matches!(labels.len(), 1 | 2) => {
            return link_by_field(field[..].into(), site.names(labels)?);
        }
        [label] if is_null(label) => return Err(site.refuse("needs a label that is not null")),
        [label] => assignments.pairs.push((Source::Constant(Value::Token(Token::Label)), site.name_source(label)?)),
        _ => return Err(site.misused()),
    }
    for call in site.modulators(&["from", "to", "property", "with"]) {
        match (call.name.to_ascii_lowercase().as_str(), &call.arguments[..]) {
            ("property" | "with", _) => assignments.push(site, call)?,
            (end, [argument]) => ends[usize::from(end == "to")] = Some(site.name_source(argument)?),
            _ => return Err(site.misuse_of(call)),
        }
    }
    site.program.setup.tracks_labels = true;
    let may_exist = site.purpose == Purpose::Upkeep;
    for_each_one(move |run, traverser| {
        let [from, to] = ends.each_ref().map(|end| match end {
            None if traverser.is_start() => Err(Error::invalid("g.addE() needs both from() and to()")),
            None => end_of(run, &traverser.value),
            // A string is a label if there is one by that name, and otherwise a key.
            Some(Source::Constant(Value::Text(name))) => {
                end_of(run, &run.scoped(traverser, name)?.unwrap_or_else(|| Value::Text(name.clone())))
            }
            Some(source) => end_of(run, &source.get(run, traverser, "addE")?),
        });
        Ok(vec![Value::Edge(assignments.content(run, traverser, None)?.create_edge(run, [from?, to?], may_exist)?)])
    })
}

/// `addE(@field, label[, inverse])`. As in G.SET, a missing vertex is created and an edge is added only once.
fn link_by_field(field: Text, labels: Vec<Text>) -> Built {
    for_each_one(move |run, traverser| {
        let node = traverser.value.node().ok_or_else(|| traverser.value.unfit("addE", "an element"))?;
        let key = run.graph.property(node, &field)?.map(|value| name_of(&value, "end of an edge")).transpose()?;
        let Some(key) = key.filter(|key| !key.is_empty()) else { return Ok(Vec::new()) };
        let other =
            run.graph.find(&key)?.map_or_else(|| run.graph.add_vertex(&key, None).map(|(other, _)| other), Ok)?;
        let edges =
            labels.iter().zip([[node, other], [other, node]]).map(|(label, ends)| run.graph.ensure_edge(ends, label));
        Ok(vec![Value::Edge(edges.collect::<Result<Vec<_>>>()?[0])])
    })
}

fn drop_step(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    if site.skips_write(true) {
        return pass();
    }
    filter(|run, Traverser { value, .. }| {
        match value {
            Value::Vertex(node) | Value::Edge(node) => run.graph.drop_element(*node),
            Value::Property(property) => {
                run.graph.set_property(property.owner.node().unwrap_or_default(), &property.name, &Value::Null)
            }
            _ => Err(value.unfit("drop", "an element or a property")),
        }
        .map(|()| false)
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::{Memory, check};

    #[test]
    fn later_steps_see_the_writes() {
        check(&[
            ("g.V('bob').property('age', 28).values('age')", "28"),
            ("g.V('bob').addE('lives').to(__.V('oslo')).inV().in().count()", "3"),
        ]);
    }

    #[test]
    fn a_dropped_vertex_takes_its_edges_along_and_a_snapshot_keeps_them() {
        let mut graph = Memory::sample();
        let mut snapshot = graph.clone();
        graph.ask("g.V('cy').drop()");
        assert_eq!(graph.ask("g.E().count()"), "2");
        assert_eq!(snapshot.ask("g.V('ann').out('knows').id()"), "bob, cy");
    }
}
