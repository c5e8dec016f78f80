//! A condition with its terms and values looked up, and its operands in the order that does the least work.

use std::borrow::Cow;

use roaring::RoaringBitmap;
use rx_base::{Error, Meter, Result};
use rx_model::condition::{Condition, Field, Test};
use rx_model::search::KeyList;

use super::comparison::{ComparisonPlan, by_key};
use super::union::{Union, from_unsorted};
use super::words::WordsPlan;
use super::{Set, intersect};
use crate::text::Index;

pub struct Plan<'a> {
    condition: &'a Condition,
    /// About how many keys match.
    estimate: u64,
    node: Node<'a>,
}

enum Node<'a> {
    All,
    Keys(RoaringBitmap),
    Words(WordsPlan<'a>),
    Comparison(ComparisonPlan<'a>),
    ByKey(&'a Field, &'a Test),
    Operator(Vec<Plan<'a>>),
}

impl<'a> Plan<'a> {
    pub fn new(index: &Index, condition: &'a Condition, given: &[KeyList], meter: &Meter) -> Result<Self> {
        meter.hold(size_of::<Self>())?;
        let all = index.keys.len() as u64;
        let (estimate, node) = match condition {
            Condition::All => (all, Node::All),
            Condition::Given(set) => {
                let keys =
                    given.get(*set as usize).ok_or_else(|| Error::invalid("a set is missing from the search"))?;
                meter.tick(10 * keys.len())?;
                let keys = from_unsorted(keys.iter().filter_map(|key| index.keys.find(key)).collect());
                (keys.len(), Node::Keys(keys))
            }
            Condition::Words(words) => {
                WordsPlan::new(index, words, meter).map(|plan| (plan.estimate(index), Node::Words(plan)))?
            }
            Condition::Compare(Field::Named(name), test) => match index.fields.find(name) {
                Some(field) => ComparisonPlan::new(index, field, test, meter)
                    .map(|plan| (plan.estimate(index), Node::Comparison(plan)))?,
                None => (0, Node::Keys(RoaringBitmap::new())),
            },
            Condition::Compare(field @ Field::Key, test @ Test::OneOf(choices)) if choices.are_texts() => {
                (choices.texts.len() as u64, Node::ByKey(field, test))
            }
            Condition::Compare(field, test) => (all, Node::ByKey(field, test)),
            Condition::And(_) | Condition::Or(_) | Condition::Xor(_) | Condition::Except(_) => {
                let operands = condition.operands().iter().map(|operand| Self::new(index, operand, given, meter));
                let mut operands = operands.collect::<Result<Vec<_>>>()?;
                if let Condition::And(_) = condition {
                    operands.sort_by_key(|operand| operand.estimate);
                }
                let counted = if let Condition::Or(_) | Condition::Xor(_) = condition { operands.len() } else { 1 };
                (operands.iter().take(counted).map(|operand| operand.estimate).sum(), Node::Operator(operands))
            }
        };
        Ok(Self { condition, estimate: estimate.min(all), node })
    }

    /// The matches among `within`, or among all keys.
    pub fn run<'s>(&'s self, index: &'s Index, within: Option<&RoaringBitmap>, meter: &Meter) -> Result<Set<'s>> {
        if within.is_some_and(RoaringBitmap::is_empty) {
            return Ok(Set::default());
        }
        let operands = match &self.node {
            Node::All => return intersect(Cow::Borrowed(&index.all), within, meter),
            Node::Keys(keys) => return intersect(Cow::Borrowed(keys), within, meter),
            Node::Words(plan) => return plan.run(index, within, meter),
            Node::Comparison(plan) => return plan.run(index, within, meter),
            Node::ByKey(field, test) => return by_key(index, field, test, within, meter),
            Node::Operator(operands) => operands,
        };
        let Some((first, others)) = operands.split_first() else { return Ok(Set::default()) };
        others.iter().try_fold(first.run(index, within, meter)?, |keys, operand| {
            let narrows = matches!(self.condition, Condition::And(_) | Condition::Except(_));
            let other = operand.run(index, if narrows { Some(&keys) } else { within }, meter)?;
            meter.tick(5 + (keys.len().min(4096 * 16) + other.len()) as usize / 32)?;
            Ok(match (self.condition, keys) {
                (Condition::And(_), _) => other,
                (Condition::Or(_), Cow::Owned(keys)) => Cow::Owned(keys | &*other),
                (Condition::Or(_), keys) => Cow::Owned(&*keys | &*other),
                (Condition::Xor(_), keys) => Cow::Owned(keys.into_owned() ^ &*other),
                (_, keys) => Cow::Owned(keys.into_owned() - &*other),
            })
        })
    }

    /// Whether the matches are a union of posting lists.
    fn is_union(&self) -> bool {
        match (&self.node, self.condition) {
            (Node::Words(plan), _) => plan.alternatives().is_some(),
            (Node::Comparison(_), _) => true,
            (Node::Operator(operands), Condition::Or(_)) => operands.iter().all(Self::is_union),
            _ => false,
        }
    }

    /// Adds the lists of such a union.
    fn unite<'s>(&self, index: &'s Index, union: &mut Union<'s>, meter: &Meter) -> Result<()> {
        match &self.node {
            Node::Words(plan) => {
                let terms = plan.alternatives().unwrap_or_default();
                union.extend(terms.iter().map(|&term| index.keys_with_term(term)), meter)
            }
            Node::Comparison(plan) => plan.unite(index, union, meter),
            Node::Operator(operands) => operands.iter().try_for_each(|operand| operand.unite(index, union, meter)),
            _ => unreachable!("the plan is a union"),
        }
    }

    /// The number of matches, where possible without making the set of them.
    pub fn count(&self, index: &Index, meter: &Meter) -> Result<u64> {
        if self.is_union() {
            let mut union = Union::default();
            return self.unite(index, &mut union, meter).and_then(|()| union.count(index, meter));
        }
        let is_term = |plan: &Self| matches!(&plan.node, Node::Words(words) if words.alternatives().is_some_and(|terms| terms.len() == 1));
        match (&self.node, self.condition) {
            (Node::Operator(operands), Condition::And(_)) if operands.len() == 2 && is_term(&operands[1]) => {
                let (fewer, more) = (operands[0].run(index, None, meter)?, operands[1].run(index, None, meter)?);
                meter.tick(fewer.len() as usize / 16).map(|()| fewer.intersection_len(&more))
            }
            _ => self.run(index, None, meter).map(|keys| keys.len()),
        }
    }

    pub fn explain(&self, depth: usize, lines: &mut Vec<String>) {
        let breadth = match &self.node {
            Node::Words(plan) => format!(", {} terms", plan.terms()),
            Node::Comparison(plan) => format!(", {} values", plan.breadth),
            _ => String::new(),
        };
        let estimate = if let Condition::Given(_) = self.condition {
            String::new()
        } else {
            format!(" (about {} keys{breadth})", self.estimate)
        };
        lines.push(format!("{}{}{estimate}", "  ".repeat(depth), self.condition.heading()));
        if let Node::Operator(operands) = &self.node {
            operands.iter().for_each(|operand| operand.explain(depth + 1, lines));
        }
    }
}
