//! From a filter to the ranges of entries that can pass it.

use std::ops::Range;

use rx_base::{Meter, Result};
use smallvec::SmallVec;

use super::filter::Filter;
use super::intervals::{Intervals, LOWEST_VALUE};
use super::schema::Definition;
use super::tuple::{self, END, NULL, PAST};

/// The work, in bytes of intervals, after which no more columns are taken in. The ranges are then wider, and the
/// filter leaves out the rest.
const EFFORT: usize = 8 << 20;

struct Planner<'a> {
    filter: &'a Filter,
    columns: usize,
    effort: usize,
    meter: &'a Meter,
    ranges: Vec<Range<Vec<u8>>>,
}

/// Sorted ranges that do not overlap.
pub fn ranges(filter: &Filter, columns: usize, meter: &Meter) -> Result<Vec<Range<Vec<u8>>>> {
    let mut planner = Planner { filter, columns, effort: 0, meter, ranges: Vec::new() };
    planner.descend(&[])?;
    Ok(planner.ranges)
}

impl Planner<'_> {
    /// Plans the entries that begin with the cells `fixed`.
    fn descend(&mut self, fixed: &[u8]) -> Result<()> {
        let cells: SmallVec<[&[u8]; 4]> = tuple::cells(fixed).collect();
        for Range { start, end } in self.possible(self.filter, true, &cells)? {
            let is_point = end.strip_suffix(&[PAST]) == Some(&start[..]);
            if is_point && cells.len() + 1 < self.columns && self.effort < EFFORT {
                self.descend(&[fixed, &start].concat())?;
            } else if fixed.is_empty() {
                self.ranges.push(start..end);
            } else {
                self.meter.hold(64 + 2 * (fixed.len() + end.len()))?;
                self.effort += 2 * fixed.len();
                self.ranges.push([fixed, &start].concat()..[fixed, &end].concat());
            }
        }
        Ok(())
    }

    /// The cells of the column after `fixed` with which the filter can come out as `wanted`.
    fn possible(&mut self, filter: &Filter, wanted: bool, fixed: &[&[u8]]) -> Result<Intervals> {
        let cells = match filter {
            Filter::Within(column, cells) if *column == fixed.len() && wanted => cells.clone(),
            Filter::Within(column, cells) if *column == fixed.len() => cells.clone().complement(),
            Filter::Within(column, _) | Filter::Like { column, .. }
                if *column < fixed.len() && filter.holds(fixed, self.meter)? != wanted =>
            {
                Intervals::default()
            }
            Filter::Not(inner) => self.possible(inner, !wanted, fixed)?,
            Filter::And(operands) | Filter::Or(operands) | Filter::Xor(operands)
                if wanted || !matches!(filter, Filter::Xor(_)) =>
            {
                let sets: Vec<Intervals> =
                    operands.iter().map(|operand| self.possible(operand, wanted, fixed)).collect::<Result<_>>()?;
                if matches!(filter, Filter::And(_)) == wanted {
                    Intervals::intersection(sets)
                } else {
                    Intervals::new(sets.into_iter().flatten())
                }
            }
            _ => Intervals::all(),
        };
        self.effort += 64 + cells.size();
        self.meter.tick(10 + cells.size() / 8).map(|()| cells)
    }
}

/// A range, as the condition that its entries meet.
pub fn explain(range: &Range<Vec<u8>>, definition: &Definition) -> String {
    let (mut start, mut end, mut parts) = (&range.start[..], &range.end[..], Vec::new());
    for name in definition.columns.iter().map(|column| &column.name.0) {
        let (whole_start, whole_end) = (start, end);
        let (low, high) = (tuple::take_cell(&mut start), tuple::take_cell(&mut end));
        if let Some(cell) = low.filter(|_| low == high) {
            parts.push(if cell == [NULL] {
                format!("{name} IS NULL")
            } else {
                format!("{name} = {}", tuple::value(cell))
            });
            if start.is_empty() {
                break;
            }
            continue;
        }
        let upper =
            high.map(|cell| format!("{name} {} {}", if end.is_empty() { "<" } else { "<=" }, tuple::value(cell)));
        match (whole_start, low) {
            ([NULL], _) => parts.extend(upper.map(|upper| format!("({name} IS NULL OR {upper})"))),
            (bound, _) if bound == LOWEST_VALUE && whole_end == [END] => parts.push(format!("{name} IS NOT NULL")),
            (bound, Some(cell)) if bound != LOWEST_VALUE => {
                parts.push(format!("{name} {} {}", if start.is_empty() { ">=" } else { ">" }, tuple::value(cell)));
                parts.extend(upper);
            }
            _ => parts.extend(upper),
        }
        break;
    }
    if parts.is_empty() { "*".into() } else { parts.join(" AND ") }
}
