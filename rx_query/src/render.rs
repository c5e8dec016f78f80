//! A set query's answer, or a traversal's results, as a reply.

use std::ops::Range;

use rx_base::{Meter, Result};
use rx_gremlin::run::Run;
use rx_gremlin::run::crowd::add_bulk;
use rx_gremlin::run::pipeline::{Flow, Traversal};
use rx_gremlin::run::value::Value;
use rx_host::Reply;
use rx_model::condition::{Condition, Field};
use rx_model::document::{Document, Kind, Role};
use rx_model::layout::is_reserved;
use rx_model::plain::Analysis;
use rx_model::search::{Answer, Detail};
use rx_model::value::Numeric;

use crate::options::{Options, Token};

pub fn answer(mut answer: Answer, options: &Options, condition: &Condition, meter: &Meter) -> Result<Reply> {
    if options.count {
        return Ok(Reply::count(answer.total));
    }
    let wanted = options.limit.map_or(usize::MAX, |(_, count)| count as usize);
    let mut next = None;
    if answer.keys.len() > wanted {
        answer.details.truncate(wanted);
        answer.keys.truncate(wanted);
        next = answer.details.last().map(|last| {
            Token { order: options.order.clone(), generation: answer.generation, place: last.place.clone() }.text()
        });
    }
    let results = match options.has_rows() {
        true => Reply::Array(
            answer.details.iter().map(|detail| row(detail, options, condition, meter)).collect::<Result<_>>()?,
        ),
        false => Reply::Keys(answer.keys),
    };
    if !options.has_summary() {
        return Ok(results);
    }
    let facets = answer
        .facets
        .into_iter()
        .map(|counts| Reply::map(counts.into_iter().map(|(value, count)| (value, Reply::count(count)))));
    let facets = Reply::map(options.facets.iter().zip(facets));
    Ok(Reply::map([
        ("total", Reply::count(answer.total)),
        ("results", results),
        ("next", Reply::optional(next)),
        ("facets", facets),
    ]))
}

fn row(
    Detail { place, score, document }: &Detail,
    options: &Options,
    condition: &Condition,
    meter: &Meter,
) -> Result<Reply> {
    meter.hold(256 + 2 * document.size())?;
    let mut row = vec![("key", Reply::bytes(&place.key))];
    row.extend(options.with_scores.then_some(("score", Reply::Double(*score))));
    row.extend(options.with_values.then(|| ("value", whole(document))));
    let needs_analysis = options.fields.is_some() || !options.highlights.is_empty();
    let longest = options.fields.iter().flatten().chain(&options.highlights).map(|name| name.len()).max().unwrap_or(0);
    let analysis =
        if needs_analysis { Analysis::within_limits(document, longest, meter)? } else { Analysis::default() };
    if let Some(fields) = &options.fields {
        meter.tick(fields.len() * analysis.0.len())?;
        row.push(("fields", Reply::map(fields.iter().map(|name| (name, field(&analysis, &place.key, name))))));
    }
    if !options.highlights.is_empty() {
        let ranges = options.highlights.iter().map(|name| Ok((name, highlight(&analysis, name, condition, meter)?)));
        row.push(("highlight", Reply::map(ranges.collect::<Result<Vec<_>>>()?)));
    }
    Ok(Reply::map(row))
}

fn whole(document: &Document) -> Reply {
    let pairs = || document.pairs().filter(|(field, _)| !is_reserved(field));
    let mut values = pairs().map(|(_, value)| value);
    match document.kind {
        Kind::Hash => Reply::map(pairs().map(|(field, value)| (field, Reply::bytes(value)))),
        Kind::List => Reply::lines(values),
        _ => Reply::optional(values.next()),
    }
}

/// A stored field as it is. A JSON path with several values gives an array.
fn field(analysis: &Analysis, key: &[u8], name: &[u8]) -> Reply {
    let texts = |is_wanted: fn(Role) -> bool| {
        analysis.field(name).filter(|entry| is_wanted(entry.role)).map(|entry| &entry.text[..]).collect::<Vec<_>>()
    };
    let stored = Some(texts(Role::is_stored)).filter(|stored| !stored.is_empty());
    match &stored.unwrap_or_else(|| texts(Role::is_scalar))[..] {
        [] => Reply::optional(Field::from_option(name).of_key(key)),
        [only] => Reply::bytes(only),
        several => Reply::lines(several),
    }
}

/// The bytes that match, as `[start, end]` with the end excluded. Where the field has several values, each range
/// ends with the number of its value.
fn highlight(analysis: &Analysis, name: &[u8], condition: &Condition, meter: &Meter) -> Result<Reply> {
    let entries: Vec<_> = analysis.field(name).filter(|entry| entry.role.is_scalar()).collect();
    let mut reply = Vec::new();
    for (number, entry) in entries.iter().enumerate() {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for words in condition.wanted_words() {
            entry.find(words, meter, |range| {
                ranges.push(range);
                true
            })?;
        }
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        let numbers = |range: Range<usize>| {
            [range.start, range.end]
                .into_iter()
                .chain((entries.len() > 1).then_some(number))
                .map(Reply::count)
                .collect()
        };
        reply.extend(ranges.into_iter().map(|range| Reply::Array(numbers(range))));
    }
    Ok(Reply::Array(reply))
}

/// The reply to a query that is one traversal.
pub fn results(run: &Run, traversal: &Traversal, options: &Options) -> Result<Reply> {
    let (skip, take) = options.limit.filter(|_| !options.count).unwrap_or((0, u64::MAX));
    let (mut seen, mut replies) = (0, Vec::new());
    traversal.run(run, run.start(), &mut |result| {
        let before = seen;
        add_bulk(&mut seen, result.bulk)?;
        let copies = seen.min(skip.saturating_add(take)).saturating_sub(before.max(skip));
        for _ in (0..copies).take_while(|_| !options.count) {
            let reply = if options.graphson {
                Reply::bytes(run.graphson(&result.value)?.to_string())
            } else {
                value_reply(run, &result.value)?
            };
            run.meter.push(&mut replies, reply)?;
        }
        // LIMIT cuts the reply, and not the writes.
        Ok(if seen >= skip.saturating_add(take) && !traversal.has_effect { Flow::Stop } else { Flow::More })
    })?;
    Ok(if options.count { Reply::count(seen) } else { Reply::Array(replies) })
}

fn value_reply(run: &Run, value: &Value) -> Result<Reply> {
    run.meter.hold(64)?;
    let array = |items: &mut dyn Iterator<Item = &Value>| {
        items.map(|item| value_reply(run, item)).collect::<Result<_>>().map(Reply::Array)
    };
    Ok(match value {
        Value::Null => Reply::Null,
        Value::Bool(truth) => Reply::Bool(*truth),
        Value::Number(Numeric::Double(real)) => Reply::Double(*real),
        // By way of its digits, so that 0.4f does not become 0.4000000059604645.
        Value::Number(Numeric::Float(real)) => Reply::Double(real.to_string().parse().unwrap_or(f64::NAN)),
        Value::Number(number) => number.to_i64().map_or_else(|| Reply::bytes(number.to_string()), Reply::Integer),
        Value::Untyped(text) => match &*value.settled() {
            Value::Number(Numeric::Double(_)) => Reply::Digits(text[..].into()),
            settled => value_reply(run, settled)?,
        },
        Value::Text(_) | Value::Id(_) | Value::Date(_) | Value::Uuid(_) | Value::Token(_) => {
            run.meter.hold(value.weight()).and(value.to_typed()).map(|typed| Reply::Bytes(typed.text()))?
        }
        Value::Vertex(node) | Value::Edge(node) => Reply::bytes(run.graph.key(*node)),
        Value::Property(property) => Reply::map([(&property.name, value_reply(run, &property.value)?)]),
        Value::List(items) => array(&mut items.iter())?,
        Value::Set(items) => array(&mut items.iter())?,
        Value::Path(path) => array(&mut path.objects.iter())?,
        Value::Entry(pair) => Reply::Map(vec![(value_reply(run, &pair[0])?, value_reply(run, &pair[1])?)]),
        Value::Map(map) | Value::Tree(map) => Reply::Map(
            map.iter()
                .map(|(key, value)| Ok((value_reply(run, key)?, value_reply(run, value)?)))
                .collect::<Result<_>>()?,
        ),
        Value::Graph(edges) => {
            Reply::map([("vertices", array(&mut run.vertices_of(edges).iter())?), ("edges", array(&mut edges.iter())?)])
        }
    })
}
