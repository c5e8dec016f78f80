//! The options that add up the matches: FACET, and GROUPBY with its figures.

use std::ops::Bound::{Excluded, Included, Unbounded};

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result, shown};
use rx_gremlin::plan::query::Query;
use rx_host::Reply;
use rx_model::condition::{Field, Test};
use rx_model::search::{Figure, Group, Grouping, Source, Tally, Total};
use rx_model::value::{Number, Untyped};
use rx_module::Args;

use crate::{options, render, settings};

/// The most bounds of one FACET … RANGES.
const MAX_BOUNDS: usize = 1000;

#[derive(Clone, Default)]
pub struct Tallies {
    /// Each with its field as the client named it.
    pub facets: Vec<(BString, Tally)>,
    by: Option<Source>,
    figure: Option<(Figure, Source)>,
    /// What the sources that are traversals stand for, by their numbers.
    pub traversals: Vec<Query>,
}

impl Tallies {
    /// What follows FACET.
    pub fn read_facet(&mut self, args: &mut Args) -> Result<()> {
        let name = args.bytes("the field of FACET")?;
        let (grouping, top) = match () {
            () if args.keyword("TOP") => (Grouping::Values, args.count("the count of TOP")?),
            () if args.keyword("RANGES") => (Grouping::Ranges(ranges(args)?), u64::MAX),
            () => (Grouping::Values, u64::MAX),
        };
        let is_plain = |grouping: &Grouping, top| (grouping, top) == (&Grouping::Values, u64::MAX);
        let differs = |known: &Tally| !(is_plain(&known.grouping, known.top) && is_plain(&grouping, top));
        if self.facets.iter().any(|(field, known)| field == name && differs(known)) {
            return Err(Error::invalid(format!("the field {} has a FACET already", shown(name))));
        }
        self.facets.push((name.into(), Tally::counting(Field::from_option(name), grouping, top)));
        Ok(())
    }

    /// What follows GROUPBY.
    pub fn read_grouping(&mut self, args: &mut Args) -> Result<()> {
        let source = self.source(args.bytes("the field or traversal of GROUPBY")?)?;
        self.by.replace(source).map_or(Ok(()), |_| Err(Error::invalid("a query has one GROUPBY")))
    }

    /// What follows the figure's `name`.
    pub fn read_figure(&mut self, figure: Figure, name: &str, args: &mut Args) -> Result<()> {
        let source = self.source(args.bytes(&format!("the field or traversal of {name}"))?)?;
        let twice = || Error::invalid("a query has one figure: COUNT, SUM, MIN, MAX or AVG");
        self.figure.replace((figure, source)).map_or(Ok(()), |_| Err(twice()))
    }

    /// Text that begins with a call is a traversal. A field with such a name stands in backticks, as in a query.
    fn source(&mut self, text: &[u8]) -> Result<Source> {
        let is_step = |name: &[u8]| {
            !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(byte))
        };
        Ok(match text {
            [b'`', name @ .., b'`'] => Source::Field(Field::Named(name.into())),
            [.., b')'] if text.split_once_str("(").is_some_and(|(name, _)| is_step(name)) => {
                self.traversals.push(Query::parse(text.into(), settings::bounds())?);
                Source::Traversal(self.traversals.len() as u32 - 1)
            }
            _ => Source::Field(Field::from_option(text)),
        })
    }

    pub fn is_grouped(&self) -> bool {
        self.by.is_some()
    }

    pub fn has_figure(&self) -> bool {
        self.figure.is_some()
    }

    /// Whether the reply is a figure, or a map of them, and has no results.
    pub fn is_the_reply(&self) -> bool {
        self.is_grouped() || self.has_figure()
    }

    /// `limit` is that of the query, which cuts the groups if they are the reply.
    pub fn for_page(&self, limit: Option<(u64, u64)>) -> Vec<Tally> {
        if !self.is_the_reply() {
            return self.facets.iter().map(|(_, facet)| facet.clone()).collect();
        }
        let top = limit.map_or(u64::MAX, |(skip, take)| skip.saturating_add(take));
        vec![Tally { by: self.by.clone(), grouping: Grouping::Values, figure: self.figure.clone(), top }]
    }

    pub fn facets_reply(&self, tallies: Vec<Vec<Group>>) -> Reply {
        let counts = |groups: Vec<Group>| {
            Reply::Map(
                groups.into_iter().map(|(name, total)| (Reply::Bytes(name), Reply::count(total.count))).collect(),
            )
        };
        Reply::map(self.facets.iter().map(|(name, _)| name).zip(tallies.into_iter().map(counts)))
    }

    /// The reply, if [they are it](Self::is_the_reply).
    pub fn reply(&self, tallies: Vec<Vec<Group>>, skip: u64) -> Result<Reply> {
        let mut groups = tallies.into_iter().flatten().skip(skip as usize);
        if self.is_grouped() {
            return groups
                .map(|(name, total)| Ok((Reply::Bytes(name), self.figure_reply(total)?)))
                .collect::<Result<_>>()
                .map(Reply::Map);
        }
        self.figure_reply(groups.next().map(|(_, total)| total).unwrap_or_default())
    }

    fn figure_reply(&self, total: Total) -> Result<Reply> {
        Ok(match self.figure {
            None => Reply::count(total.count),
            Some((Figure::Sum, _)) => {
                let sum = total.sum.unwrap_or_default().total();
                render::number(&sum.ok_or_else(|| Error::invalid("the sum has too many digits"))?)
            }
            Some((Figure::Mean, _)) => total.mean().map_or(Reply::Null, Reply::Double),
            Some((Figure::Least | Figure::Most, _)) => {
                total.extreme.map_or(Reply::Null, |extreme| render::stored(&extreme.1))
            }
        })
    }
}

/// What follows RANGES, up to the next option. Each range takes in its lower bound, and not its upper.
fn ranges(args: &mut Args) -> Result<Vec<(BString, Test)>> {
    let count = args.rest().iter().take_while(|argument| options::option(argument).is_none()).count();
    if !(2..=MAX_BOUNDS).contains(&count) {
        return Err(Error::invalid(format!("RANGES takes from 2 to {MAX_BOUNDS} bounds")));
    }
    let texts = args.take(count as u64, "")?;
    let are_times = texts.iter().any(|text| Untyped(text).iso_time().is_some());
    let bound = |text: &&[u8]| match &text.to_ascii_lowercase()[..] {
        b"-inf" => Ok(Number::Real(f64::NEG_INFINITY)),
        b"inf" | b"+inf" => Ok(Number::Real(f64::INFINITY)),
        _ => if are_times { Untyped(text).time() } else { Untyped(text).number() }.ok_or_else(|| {
            Error::invalid(format!("a bound of RANGES is a number, an ISO 8601 time, -inf or inf, not {}", shown(text)))
        }),
    };
    let bounds = texts.iter().map(bound).collect::<Result<Vec<_>>>()?;
    if !bounds.is_sorted_by(|low, high| {
        low.sortable_bits() < high.sortable_bits() || (low.approximate().is_finite() && low < high)
    }) {
        return Err(Error::invalid("the bounds of RANGES must rise"));
    }
    let finite = |bound: Number| Some(bound).filter(|bound| bound.approximate().is_finite());
    let range = |(names, bounds): (&[&[u8]], &[Number])| {
        let interval = (finite(bounds[0]).map_or(Unbounded, Included), finite(bounds[1]).map_or(Unbounded, Excluded));
        (names.join(&b".."[..]).into(), if are_times { Test::Times(interval) } else { Test::Numbers(interval) })
    };
    Ok(texts.windows(2).zip(bounds.windows(2)).map(range).collect())
}
