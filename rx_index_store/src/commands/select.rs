//! A WHERE clause with its options, and the rows that it selects.

use std::cell::RefCell;
use std::ops::Range;

use bstr::BString;
use foldhash::HashSet;
use rx_base::{Error, Meter, Result};
use rx_host::{Host, Reply};
use rx_index::ordered::filter::Filter;
use rx_index::ordered::schema::Source;
use rx_index::ordered::{Snapshot, plan, tuple};
use rx_model::access::Access;
use rx_model::document::Kind;
use rx_model::lower::{Lowering, Parameters};
use rx_model::search::KeyList;
use rx_model::vector::VectorIndexes;
use rx_module::{Args, Caller, Task};
use smallvec::SmallVec;

use super::access::{check_read, reading, require_complete, scanning, sees};
use super::gathered::Rows;
use crate::declared::index::Index;
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, ready};

/// It has a snapshot of its index, and all else that it needs to run on any thread.
pub struct Selection {
    entries: Snapshot,
    name: BString,
    source: Source,
    access: Access,
    /// Whether the reply goes to a lead, which cuts the page from those of all shards.
    is_part: bool,
    /// None if the ranges hold only entries that pass it.
    filter: Option<Filter>,
    ranges: Vec<Range<Vec<u8>>>,
    is_descending: bool,
    offset: u64,
    limit: u64,
    counts: bool,
}

impl Selection {
    /// Reads what follows WHERE, up to the first argument that is no option. Before a command, the condition is one
    /// argument.
    pub fn parse(task: &Task, caller: &Caller, index: &mut Index, args: &mut Args, is_last: bool) -> Result<Self> {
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
        let lowering = Lowering {
            text: &text,
            parameters: &parameters,
            language: None,
            vectors: VectorIndexes::NONE,
            now: task.now(),
            moving: &moving,
            meter,
        };
        let filter = Filter::new(&index.definition, &lowering, &expr)?;
        let ranges = plan::ranges(&filter, index.definition.columns.len(), meter)?;
        let (name, source, access) = (index.name.clone(), index.definition.source, caller.user.access.clone());
        Ok(Self {
            entries: index.rows.snapshot(),
            name,
            source,
            access,
            is_part: task.is_part(),
            filter: (!filter.is_met_by_ranges()).then_some(filter),
            ranges,
            is_descending,
            offset: page.0,
            limit: page.1,
            counts,
        })
    }

    /// Visits the entries in index order, each with its id, for as long as `visit` returns true.
    fn each(
        &self,
        host: Option<&Host>,
        meter: &Meter,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let (source, mut seen) = (self.source, HashSet::default());
        let mut test = |whole: &[u8]| {
            let (cells, id) = tuple::split(whole);
            meter.tick(10)?;
            let passes = |filter: &Filter| filter.holds(&tuple::cells(cells).collect::<SmallVec<[_; 4]>>(), meter);
            let is_match = self.filter.as_ref().map_or(Ok(true), passes)?
                && sees(&self.access, meter, &self.name, source, host, id)?;
            // A record with an array has several entries.
            if is_match && (source != Source::Json || meter.hold(64 + id.len()).map(|()| seen.insert(id.to_vec()))?) {
                visit(whole, id)
            } else {
                Ok(true)
            }
        };
        for at in 0..self.ranges.len() {
            let range = &self.ranges[if self.is_descending { self.ranges.len() - 1 - at } else { at }];
            meter.tick(100)?;
            if !self.entries.scan(range, self.is_descending, &mut test)? {
                break;
            }
        }
        Ok(())
    }

    pub fn ids(&self, host: Option<&Host>, meter: &Meter) -> Result<KeyList> {
        let (mut ids, mut skipped) = (KeyList::default(), 0);
        self.each(host, meter, |_, id| {
            if skipped < self.offset {
                skipped += 1;
            } else if self.limit > 0 {
                meter.hold(2 * (4 + id.len())).map(|()| ids.push(id))?;
            }
            Ok((ids.len() as u64) < self.limit)
        })?;
        Ok(ids)
    }

    /// The entries of the page with their ids. A shard also gives those before it.
    pub fn entries(&self, host: Option<&Host>, meter: &Meter) -> Result<Vec<(BString, BString)>> {
        let (mut entries, mut seen, first) = (Vec::new(), 0, if self.is_part { 0 } else { self.offset });
        self.each(host, meter, |entry, id| {
            if seen >= first && self.limit > 0 {
                meter.hold(96 + 2 * entry.len()).map(|()| entries.push((entry.into(), id.into())))?;
            }
            seen += 1;
            Ok(seen < self.offset.saturating_add(self.limit))
        })?;
        Ok(entries)
    }

    pub fn rows(&self, rows: Vec<(BString, Reply)>) -> Rows {
        Rows { rows, is_descending: self.is_descending, skip: self.offset, take: self.limit }
    }

    /// That of IDX.SELECT.
    fn reply(&self, host: Option<&Host>, meter: &Meter) -> Result<Reply> {
        if !self.counts && self.is_part {
            let rows = self.entries(host, meter)?.into_iter().map(|(entry, id)| (entry, Reply::Bytes(id)));
            return Ok(Reply::packed(&self.rows(rows.collect())));
        } else if !self.counts {
            return self.ids(host, meter).map(Reply::Keys);
        }
        let mut count = 0_u64;
        let tally = |_: &[u8], _: &[u8]| {
            count += 1;
            Ok(true)
        };
        self.each(host, meter, tally).map(|()| Reply::count(count))
    }
}

/// The name of the index comes first, or after FROM.
fn name<'a>(args: &mut Args<'a>) -> Result<&'a [u8]> {
    if args.rest().get(2).is_some_and(|third| third.eq_ignore_ascii_case(b"WHERE")) {
        args.keyword("FROM");
    }
    args.bytes("the name")
}

fn with_selection<T>(
    task: &Task,
    caller: &Caller,
    mut args: Args,
    answer: impl FnOnce(&Index, Selection) -> Result<T>,
) -> Result<T> {
    let mut view = VIEW.write(task)?;
    let index = view.catalog(task).get_mut(name(&mut args)?)?;
    args.expect("WHERE")?;
    let selection = Selection::parse(task, caller, index, &mut args, true)?;
    args.finish().and_then(|()| answer(index, selection))
}

/// IDX.SELECT
pub async fn select(task: &Task, args: Args<'_>) -> Result<Reply> {
    let caller = ready(task, Needs::index(name(&mut { args })?)).await?;
    let complete = |index: &Index, selection| require_complete(task, &caller, index).map(|()| selection);
    let selection = with_selection(task, &caller, args, complete)?;
    if selection.source == Source::Json && caller.user.access.tells_apart([Kind::String, Kind::Json]) {
        // Only the main thread can tell which of the two a record is.
        let room = task.lasting_room();
        return rx_host::afford_reply(selection.reply(Some(task), &caller.meter)?, room);
    }
    scanning(task, &caller, move |meter| selection.reply(None, meter)).await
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
