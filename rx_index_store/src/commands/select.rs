//! A WHERE clause with its options, and the rows that it selects.

use std::cell::RefCell;
use std::ops::Range;

use bstr::BString;
use foldhash::HashSet;
use rx_base::{Error, Result};
use rx_host::Reply;
use rx_index::ordered::filter::Filter;
use rx_index::ordered::schema::Source;
use rx_index::ordered::{plan, tuple};
use rx_model::lower::{Lowering, Parameters};
use rx_model::search::KeyList;
use rx_module::{Args, Caller, Task};
use smallvec::SmallVec;

use super::access::{check_read, reading, require_complete, sees};
use super::gathered::Rows;
use crate::declared::index::Index;
use crate::declared::state::VIEW;
use crate::declared::waiting::Needs;

pub struct Selection {
    filter: Filter,
    ranges: Vec<Range<Vec<u8>>>,
    is_descending: bool,
    offset: u64,
    limit: u64,
    counts: bool,
}

impl Selection {
    /// Reads what follows WHERE, up to the first argument that is no option. Before a command, the condition is one
    /// argument.
    pub fn parse(task: &Task, caller: &Caller, index: &Index, args: &mut Args, is_last: bool) -> Result<Self> {
        check_read(caller, index)?;
        let is_option = |word: &[u8]| {
            ["ASC", "DESC", "LIMIT", "COUNT", "PARAMS"]
                .iter()
                .any(|option| word.eq_ignore_ascii_case(option.as_bytes()))
        };
        let text = args.query(|rest| !is_last || is_option(rest[0]))?;
        let (mut is_descending, mut page, mut counts, mut parameters) =
            (false, (0, u64::MAX), false, Parameters::default());
        loop {
            if args.keyword("DESC") {
                is_descending = true;
            } else if args.keyword("LIMIT") {
                page = (args.count("the offset of LIMIT")?, args.count("the count of LIMIT")?);
            } else if is_last && args.keyword("COUNT") {
                counts = true;
            } else if args.keyword("PARAMS") {
                parameters.extend(args.parameters()?);
            } else if !args.keyword("ASC") {
                break;
            }
        }
        if text.len() as u64 > caller.limits.text_bytes {
            return Err(Error::limit("the query's text", caller.limits.text_bytes, "rx_query.max-query-bytes"));
        }
        let expr = sjiboleth::parse(&text, caller.limits.nesting as usize)?;
        let (moving, meter) = (RefCell::default(), &caller.meter);
        let lowering =
            Lowering { text: &text, parameters: &parameters, language: None, now: task.now(), moving: &moving, meter };
        let filter = Filter::new(&index.definition, &lowering, &expr)?;
        let ranges = plan::ranges(&filter, index.definition.columns.len(), meter)?;
        Ok(Self { filter, ranges, is_descending, offset: page.0, limit: page.1, counts })
    }

    /// Visits the entries in index order, each with its id, for as long as `visit` returns true.
    fn each(&self, caller: &Caller, index: &Index, mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>) -> Result<()> {
        require_complete(caller, index)?;
        let (source, mut seen) = (index.definition.source, HashSet::default());
        let mut test = |whole: &[u8]| {
            let mut entry = whole;
            let cells: SmallVec<[&[u8]; 4]> = std::iter::from_fn(|| tuple::take_cell(&mut entry)).collect();
            let id = &entry[1..];
            caller.meter.tick(10)?;
            let is_match = self.filter.holds(&cells, &caller.meter)? && sees(caller, index, id)?;
            // A record with an array has several entries.
            if is_match
                && (source != Source::Json || caller.meter.hold(64 + id.len()).map(|()| seen.insert(id.to_vec()))?)
            {
                visit(whole, id)
            } else {
                Ok(true)
            }
        };
        for at in 0..self.ranges.len() {
            let range = &self.ranges[if self.is_descending { self.ranges.len() - 1 - at } else { at }];
            caller.meter.tick(100)?;
            if !index.rows.scan(range, self.is_descending, &mut test)? {
                break;
            }
        }
        Ok(())
    }

    pub fn ids(&self, caller: &Caller, index: &Index) -> Result<KeyList> {
        let (mut ids, mut skipped) = (KeyList::default(), 0);
        self.each(caller, index, |_, id| {
            if skipped < self.offset {
                skipped += 1;
            } else if self.limit > 0 {
                caller.meter.hold(2 * (4 + id.len())).map(|()| ids.push(id))?;
            }
            Ok((ids.len() as u64) < self.limit)
        })?;
        Ok(ids)
    }

    /// The entries of the page with their ids. A shard also gives those before it.
    pub fn entries(&self, task: &Task, caller: &Caller, index: &Index) -> Result<Vec<(BString, BString)>> {
        let (mut entries, mut seen, first) = (Vec::new(), 0, if task.is_part() { 0 } else { self.offset });
        self.each(caller, index, |entry, id| {
            if seen >= first && self.limit > 0 {
                caller.meter.hold(96 + 2 * entry.len()).map(|()| entries.push((entry.into(), id.into())))?;
            }
            seen += 1;
            Ok(seen < self.offset.saturating_add(self.limit))
        })?;
        Ok(entries)
    }

    pub fn rows(&self, rows: Vec<(BString, Reply)>) -> Rows {
        Rows { rows, is_descending: self.is_descending, skip: self.offset, take: self.limit }
    }
}

/// The name of the index comes first, or after FROM.
fn name<'a>(args: &mut Args<'a>) -> Result<&'a [u8]> {
    if args.rest().get(2).is_some_and(|third| third.eq_ignore_ascii_case(b"WHERE")) {
        args.keyword("FROM");
    }
    args.bytes("the name")
}

fn with_selection(
    task: &Task,
    caller: &Caller,
    mut args: Args,
    answer: impl FnOnce(&Index, Selection) -> Result<Reply>,
) -> Result<Reply> {
    let mut view = VIEW.write(task)?;
    let index = view.catalog(task).get(name(&mut args)?)?;
    args.expect("WHERE")?;
    let selection = Selection::parse(task, caller, index, &mut args, true)?;
    args.finish().and_then(|()| answer(index, selection))
}

/// IDX.SELECT
pub async fn select(task: &Task, args: Args<'_>) -> Result<Reply> {
    reading(task, Needs::index(name(&mut Args::new(args.rest()))?), |caller| {
        with_selection(task, caller, args, |index, selection| {
            if !selection.counts && task.is_part() {
                let rows =
                    selection.entries(task, caller, index)?.into_iter().map(|(entry, id)| (entry, Reply::Bytes(id)));
                return Ok(Reply::packed(&selection.rows(rows.collect())));
            } else if !selection.counts {
                return selection.ids(caller, index).map(Reply::Keys);
            }
            let mut count = 0_u64;
            let tally = |_: &[u8], _: &[u8]| {
                count += 1;
                Ok(true)
            };
            selection.each(caller, index, tally).map(|()| Reply::count(count))
        })
    })
    .await
}

/// IDX.EXPLAIN
pub async fn explain(task: &Task, args: Args<'_>) -> Result<Reply> {
    reading(task, Needs::default(), |caller| {
        with_selection(task, caller, args, |index, selection| {
            Ok(Reply::lines(selection.ranges.iter().map(|range| plan::explain(range, &index.definition))))
        })
    })
    .await
}
