//! Named collections that steps fill and later steps read.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rx_base::Result;

use super::Run;
use super::arithmetic::Operator;
use super::by::GroupValue;
use super::crowd::add_bulk;
use super::node_set::NodeSet;
use super::traverser::Traverser;
use super::value::{Map, Set, Text, Value};

pub type Counts = IndexMap<Value, u64, RandomState>;
pub type Groups = IndexMap<Value, Vec<Traverser>, RandomState>;

#[derive(Clone, Default)]
pub struct Tree(IndexMap<Value, Tree, RandomState>);

#[derive(Clone)]
pub enum Store {
    /// From `withSideEffect`, with the operator that adds to it.
    Value(Value, Operator),
    /// Values, each with the number of times that it was added.
    Bag(Counts),
    Counts(Counts),
    Groups(Groups, Rc<GroupValue>),
    Tree(Tree),
    Subgraph(Set),
}

#[derive(Clone)]
pub struct SideEffect {
    pub store: Store,
    /// The store as a value, until it changes.
    shown: Option<Value>,
    /// The elements among so many of the first values of a bag, which only grows.
    elements: Option<Rc<RefCell<(NodeSet, usize)>>>,
}

impl SideEffect {
    pub fn new(store: Store) -> Self {
        Self { store, shown: None, elements: None }
    }
}

impl Tree {
    pub fn add(&mut self, branch: Vec<Value>, run: &Run) -> Result<()> {
        // Refuses a branch too long to be a value, before anything recurses over it.
        branch.iter().try_fold(Value::Null, |inner, _| Value::list(vec![inner], run.meter))?;
        branch.into_iter().fold(self, |tree, value| tree.0.entry(value).or_default());
        Ok(())
    }

    fn value(&self, run: &Run) -> Result<Value> {
        Value::tree(
            self.0.iter().map(|(value, tree)| Ok((value.clone(), tree.value(run)?))).collect::<Result<_>>()?,
            run.meter,
        )
    }
}

pub fn count(counts: &mut Counts, value: Value, bulk: u64) -> Result<()> {
    add_bulk(counts.entry(value).or_default(), bulk)
}

impl Store {
    pub fn value(&self, run: &Run) -> Result<Value> {
        match self {
            Self::Value(value, _) => Ok(value.clone()),
            Self::Bag(counts) => {
                let mut items = Vec::new();
                counts.iter().try_for_each(|(value, &bulk)| run.spell_out(&mut items, value.clone(), bulk))?;
                Value::list(items, run.meter)
            }
            Self::Counts(counts) => Value::map(
                counts.iter().map(|(key, &count)| (key.clone(), Value::long(count as i64))).collect(),
                run.meter,
            ),
            Self::Groups(groups, reducer) => {
                let mut map = Map::default();
                for (key, members) in groups {
                    map.extend(reducer.apply(run, members)?.map(|value| (key.clone(), value)));
                }
                Value::map(map, run.meter)
            }
            Self::Tree(tree) => tree.value(run),
            Self::Subgraph(edges) => Value::graph(edges.clone(), run.meter),
        }
    }
}

impl Run<'_> {
    pub fn side_effect(&self, name: &Text) -> Result<Option<Value>> {
        // It is taken out while its value is worked out, since a group's traversal may use other side effects.
        let Some(mut effect) = self.side_effects.borrow_mut().remove(name) else { return Ok(None) };
        let value = effect.shown.take().map_or_else(|| effect.store.value(self), Ok)?;
        self.side_effects.borrow_mut().insert(name.clone(), SideEffect { shown: Some(value.clone()), ..effect });
        Ok(Some(value))
    }

    /// `change` must not run a traversal.
    pub fn change_side_effect(&self, name: &Text, change: impl FnOnce(&mut Store) -> Result<()>) -> Result<()> {
        let mut effects = self.side_effects.borrow_mut();
        let Some(effect) = effects.get_mut(name) else { return Ok(()) };
        effect.shown = None;
        change(&mut effect.store)
    }

    /// Lets `read` look at the elements in an aggregate. None if the name is not that of one.
    pub fn with_elements_of<T>(&self, name: &Text, read: impl FnOnce(&NodeSet) -> T) -> Option<T> {
        let mut effects = self.side_effects.borrow_mut();
        let SideEffect { store: Store::Bag(counts), elements, .. } = effects.get_mut(name)? else { return None };
        let mut elements = elements.get_or_insert_default().borrow_mut();
        let (nodes, known) = &mut *elements;
        nodes.expect(counts.len() - *known, self.graph.base.nodes.bound());
        counts[std::mem::replace(known, counts.len())..]
            .keys()
            .filter_map(Value::node)
            .for_each(|node| _ = nodes.insert(node));
        Some(read(nodes))
    }
}
