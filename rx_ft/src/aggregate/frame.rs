//! The rows of an aggregation, property by property, and what its steps do to them.

use foldhash::HashMap;
use rx_base::{Meter, Result};

use super::formulas::Compiled;
use super::reducers::Reducer;
use crate::search::matches;
use crate::value::Value;

pub struct Frame {
    pub rows: usize,
    /// By slot. One that no step has filled yet is empty.
    columns: Vec<Vec<Value>>,
}

/// A row in a group, by their numbers. A row with a list is in the group of each element.
pub type Member = (u32, u32);

impl Frame {
    pub fn new(rows: usize, columns: impl Iterator<Item = (usize, Vec<Value>)>) -> Self {
        let mut frame = Self { rows, columns: Vec::new() };
        columns.for_each(|(slot, values)| frame.set(slot, values));
        frame
    }

    fn set(&mut self, slot: usize, values: Vec<Value>) {
        self.columns.resize_with(self.columns.len().max(slot + 1), Vec::new);
        self.columns[slot] = values;
    }

    #[inline]
    pub fn get(&self, slot: usize, row: usize) -> &Value {
        &self.columns[slot][row]
    }

    pub fn apply(&mut self, formula: &Compiled, slot: usize, meter: &Meter) -> Result<()> {
        meter.hold(size_of::<Value>() * self.rows)?;
        let values = (0..self.rows).map(|row| formula(self, row, meter)).collect::<Result<_>>()?;
        self.set(slot, values);
        Ok(())
    }

    /// Each row may be kept once.
    fn keep(&mut self, rows: &[usize], meter: &Meter) -> Result<()> {
        for column in self.columns.iter_mut().filter(|column| !column.is_empty()) {
            meter.tick(column.len())?;
            *column = rows.iter().map(|&row| std::mem::take(&mut column[row])).collect();
        }
        self.rows = rows.len();
        Ok(())
    }

    pub fn filter(&mut self, formula: &Compiled, meter: &Meter) -> Result<()> {
        let passing = |row| formula(self, row, meter).map(|value| value.is_true().then_some(row)).transpose();
        self.keep(&(0..self.rows).filter_map(passing).collect::<Result<Vec<_>>>()?, meter)
    }

    pub fn arrange(&mut self, by: &[(usize, bool)], skip: u64, take: u64, meter: &Meter) -> Result<()> {
        let (mut rows, wanted) = ((0..self.rows).collect::<Vec<_>>(), skip.saturating_add(take) as usize);
        let order = |a: &usize, b: &usize| {
            let mut each = by
                .iter()
                .map(|&(slot, is_descending)| matches::order(self.get(slot, *a), self.get(slot, *b), is_descending));
            each.find(|order| order.is_ne()).unwrap_or(a.cmp(b))
        };
        meter.tick(4 * rows.len() + 40 * wanted.min(rows.len()))?;
        if wanted < rows.len() {
            rows.select_nth_unstable_by(wanted, order);
            rows.truncate(wanted);
        }
        rows.sort_unstable_by(order);
        self.keep(rows.get(skip as usize..).unwrap_or_default(), meter)
    }

    /// The groups come in the order of their first rows.
    pub fn grouped(&self, by: &[usize], reducers: &[Reducer], meter: &Meter) -> Result<Self> {
        meter.hold(size_of::<Member>() * self.rows)?;
        let mut members: Vec<Member> = (0..self.rows as u32).map(|row| (row, 0)).collect();
        let (mut groups, mut columns) = (self.rows.min(1), Vec::<Vec<Value>>::new());
        for &slot in by {
            let (mut finer, mut numbers) =
                (Vec::with_capacity(members.len()), HashMap::<(u32, &Value), u32>::default());
            let mut origins = Vec::new();
            for (row, group) in members {
                let items = self.get(slot, row as usize).items();
                meter.tick(2 * items.len().max(1))?;
                for value in if items.is_empty() { &[Value::Null] } else { items } {
                    let number = *numbers.entry((group, value)).or_insert(origins.len() as u32);
                    if number as usize == origins.len() {
                        meter.hold(64 + size_of::<Value>() * (by.len() + reducers.len()))?;
                        origins.push((group, value));
                    }
                    meter.push(&mut finer, (row, number))?;
                }
            }
            for column in &mut columns {
                meter.tick(origins.len())?;
                *column = origins.iter().map(|(group, _)| column[*group as usize].clone()).collect();
            }
            columns.push(
                origins.iter().map(|&(_, value)| if value.is_absent() { Value::Null } else { value.clone() }).collect(),
            );
            (groups, members) = (origins.len(), finer);
        }
        for reducer in reducers {
            columns.push(reducer.reduce(self, &members, groups, meter)?);
        }
        Ok(Self { rows: groups, columns })
    }
}
