//! Conditions in words, for RXEXPLAIN and RULE.WHY.

use std::ops::Bound;

use rx_base::shown;

use crate::condition::{Condition, Field, Origin, Test, Words};
use crate::place::Around;
use crate::text::Pattern;
use crate::value::Interval;

impl Condition {
    /// One line for this condition, without its operands.
    pub fn heading(&self) -> String {
        match self {
            Self::All => "all indexed keys".into(),
            Self::Words(Words { fields, patterns, gap, .. }) => {
                let kind = if patterns.len() == 1 { "word" } else { "phrase" };
                let field = listed(fields.iter().map(|field| format!(" in {}", shown(field))), " or");
                let gap = if *gap > 0 { format!(" with up to {gap} words between") } else { String::new() };
                format!("{kind} {}{gap}{field}", listed(patterns.iter().map(pattern), " "))
            }
            Self::Compare(Field::Named(name), test) => format!("field {} {}", shown(name), described(test)),
            Self::Compare(Field::Key, test) => format!("$key {}", described(test)),
            Self::Compare(Field::Bucket, test) => format!("$bucket {}", described(test)),
            Self::Distance(origin, interval) => {
                let (what, from) = match &**origin {
                    Origin::Place(Around { place, centre }) => (place.name(), format!("{},{}", centre.lon, centre.lat)),
                    Origin::Vector(target) => {
                        (format!("the vector in {}", shown(&target.index.name)), "the query's".into())
                    }
                };
                match range(interval, f64::to_string) {
                    bounds if bounds.is_empty() => format!("{what} is present"),
                    bounds => format!("distance of {what} from {from} {bounds}"),
                }
            }
            Self::Inside(area) => format!("{} inside {} sides", area.0.name(), area.1.sides()),
            Self::Element(path, inner) => format!("one element of {} meets {}", shown(path), inner.in_one_line()),
            Self::Given(set) => format!("set #{}", set + 1),
            Self::And(_) => "intersection".into(),
            Self::Or(_) => "union".into(),
            Self::Xor(_) => "exclusive or".into(),
            Self::Except(_) => "difference".into(),
        }
    }

    fn in_one_line(&self) -> String {
        match self.operands() {
            [] => self.heading(),
            operands => format!("{} ({})", self.heading(), listed(operands.iter().map(Self::in_one_line), ", ")),
        }
    }

    /// The same for a comparison that further tests have been joined to.
    pub fn heading_with(&self, others: &[&Test]) -> String {
        others.iter().fold(self.heading(), |heading, test| format!("{heading} and {}", described(test)))
    }

    /// The headings of this condition and of all inside it, indented by their depth.
    pub fn outline(&self, depth: usize, lines: &mut Vec<String>) {
        lines.push(format!("{}{}", "  ".repeat(depth), self.heading()));
        self.operands().iter().for_each(|operand| operand.outline(depth + 1, lines));
    }
}

fn listed(items: impl Iterator<Item = String>, between: &str) -> String {
    const LISTED: usize = 10;
    let items =
        items.take(LISTED + 1).enumerate().map(|(index, item)| if index < LISTED { item } else { "...".into() });
    items.collect::<Vec<_>>().join(between)
}

fn pattern(pattern: &Pattern) -> String {
    match pattern {
        Pattern::Exact(word) => shown(word),
        Pattern::Stem { stem, .. } => format!("stem {}", shown(stem)),
        Pattern::Wildcard(glob) => glob.to_string(),
        Pattern::Fuzzy(typos) => format!("{}~{}", shown(&typos.word), typos.edits),
    }
}

fn described(test: &Test) -> String {
    match test {
        Test::Present => "is present".into(),
        Test::Opaque => "is binary".into(),
        Test::OneOf(choices) => {
            let numbers = choices.numbers().map(|number| number.to_string());
            format!("is {}", listed(numbers.chain(choices.texts.iter().map(shown)), " or "))
        }
        Test::Texts(texts) | Test::Dated { texts, .. } => range(texts, |text| shown(text)),
        Test::Numbers(interval) => range(interval, ToString::to_string),
        Test::Times(interval) => range(interval, |seconds| format!("UNIX({seconds})")),
        Test::Tags(tags) => format!("has the tag {}", listed(tags.wanted.iter().map(ToString::to_string), " or ")),
        Test::Shape(shape) => format!("is a shape that is {:?} to the query's", shape.0),
        Test::Like { glob, ignore_case } => format!("matches {glob}{}", if *ignore_case { " in any case" } else { "" }),
    }
}

fn range<T>((low, high): &Interval<T>, show: impl Fn(&T) -> String) -> String {
    let side = |(symbol, bound): (&str, &Bound<T>)| match bound {
        Bound::Included(value) => Some(format!("{symbol}= {}", show(value))),
        Bound::Excluded(value) => Some(format!("{symbol} {}", show(value))),
        Bound::Unbounded => None,
    };
    listed([(">", low), ("<", high)].into_iter().filter_map(side), " and ")
}
