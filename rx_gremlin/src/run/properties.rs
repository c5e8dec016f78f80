//! Reading properties and labels: from the run's own writes, from the notes, or from the keys.

use std::cell::Ref;

use bstr::ByteSlice;
use foldhash::HashMap;
use rx_base::Result;
use rx_model::layout::{BETWEEN_LABELS, LABEL, is_reserved};
use rx_model::stored::Typed;

use super::reading::may_read_as_more;
use super::value::{Text, Value};
use super::view::GraphView;
use crate::graph::adjacency::{NodeId, Shape};
use crate::graph::notes::{Cell, LabelSets};

/// What a step reads of each element.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    Property(&'a [u8]),
    Label,
}

/// The same, with the place of its column among the notes.
#[derive(Clone, Copy)]
pub struct Noted<'a>(Reading<'a>, usize);

impl Noted<'_> {
    pub fn place(self) -> u64 {
        self.1 as u64
    }
}

impl GraphView<'_> {
    /// None if there is to be no column for it, or one would not have the run's own writes.
    pub fn noted<'r>(&self, reading: Reading<'r>) -> Option<Noted<'r>> {
        let name = match reading {
            _ if !self.has_columns || !self.overlay.borrow().transaction.is_empty() => return None,
            Reading::Property(name) if is_reserved(name) || self.computed(name).is_some() => {
                return None;
            }
            Reading::Property(name) => name,
            Reading::Label => LABEL,
        };
        let mut notes = self.base.notes.borrow_mut();
        let at = notes.column(name)?;
        if matches!(reading, Reading::Label) && notes.label_sets.is_none() {
            notes.label_sets = Some(LabelSets { unread: self.base.vertices.clone().into(), ..LabelSets::default() });
        }
        Some(Noted(reading, at))
    }

    #[inline]
    pub fn cell(&self, noted: Noted, node: NodeId) -> Result<Cell> {
        let cell = self.base.notes.borrow().columns[noted.1].get(node);
        if cell == Cell::UNKNOWN { self.note(noted, node).map(|(cell, _)| cell) } else { Ok(cell) }
    }

    /// Replaces `cells` by those of the nodes.
    #[inline]
    pub fn cells(
        &self,
        noted: Noted,
        nodes: impl Iterator<Item = NodeId> + Clone,
        cells: &mut Vec<Cell>,
    ) -> Result<()> {
        cells.clear();
        {
            let column = &self.base.notes.borrow().columns[noted.1];
            cells.extend(nodes.clone().map(|node| column.get(node)));
        }
        if cells.iter().fold(false, |lacks, cell| lacks | (*cell == Cell::UNKNOWN)) {
            for (cell, node) in cells.iter_mut().zip(nodes).filter(|(cell, _)| **cell == Cell::UNKNOWN) {
                *cell = self.cell(noted, node)?;
            }
        }
        Ok(())
    }

    /// Reads a node whose cell is unknown. The feed is silent about a hash that the adjacency does not have.
    #[cold]
    fn note(&self, Noted(reading, at): Noted, node: NodeId) -> Result<(Cell, Option<Typed>)> {
        let value = match self.read(reading, node)? {
            Some(Typed::Untyped(text)) if !may_read_as_more(&text) => Some(Typed::Text(text)),
            value => value,
        };
        if node >= self.base.nodes.bound() {
            return Ok((Cell::UNKEPT, value));
        }
        let notes = &mut *self.base.notes.borrow_mut();
        notes.has_grown = true;
        // What one with several labels answers to depends on where they come from.
        let has_several = matches!((reading, &value), (Reading::Label, Some(Typed::Text(label))) if label.contains_str(BETWEEN_LABELS));
        let cell =
            notes.columns[at].set(node, if has_several { Some(&Typed::Null) } else { value.as_ref() }, &mut notes.room);
        notes
            .label_sets
            .iter_mut()
            .filter(|_| matches!(reading, Reading::Label))
            .for_each(|sets| sets.sort_in(node, cell));
        Ok((cell, value))
    }

    fn read(&self, reading: Reading, node: NodeId) -> Result<Option<Typed>> {
        self.meter.tick(30)?;
        Ok(match reading {
            Reading::Property(name) => self.overlay.borrow().transaction.property(&self.keys, &self.key(node), name),
            Reading::Label => Some(Typed::Text(self.read_label(node)[..].into())),
        })
    }

    /// The cell that a string has in a column so far.
    pub fn cell_of_string(&self, noted: Noted, text: &[u8]) -> Cell {
        self.base.notes.borrow().columns[noted.1].string(text)
    }

    /// What a cell that is kept stands for.
    pub fn value_in(&self, noted: Noted, cell: Cell) -> Result<Option<Value>> {
        self.meter.tick(4)?;
        let column = &self.base.notes.borrow().columns[noted.1];
        Ok(match (cell.amount(), column.spelling(cell)) {
            (Some(amount), _) => Some(Value::Untyped(amount.text()[..].into())),
            (_, Some((b"", text))) => Some(Value::untyped(text)),
            (_, Some((b"string", text))) => Some(Value::text(text)),
            _ => column.value(cell).map(|value| Value::from_typed(value, self.meter)).transpose()?,
        })
    }

    fn value(&self, reading: Reading, node: NodeId) -> Result<Option<Value>> {
        let cell = |at: usize| self.base.notes.borrow().columns[at].get(node);
        let value = match self.noted(reading).map(|noted| (noted, cell(noted.1))) {
            Some((noted, Cell::UNKNOWN)) => self.note(noted, node)?.1,
            Some((noted, cell)) if cell.is_kept() => return self.value_in(noted, cell),
            _ => self.read(reading, node)?,
        };
        value.map(|value| Value::from_typed(value, self.meter)).transpose()
    }

    fn read_label(&self, node: NodeId) -> Text {
        if let Some(edge) = self.overlay.borrow().edges.get(&node) {
            return edge.label.clone();
        }
        match self.base_shape(node) {
            Shape::Edge(edge) => self.base.labels.name(edge.label).into(),
            _ => self.overlay.borrow().transaction.label(&self.keys, &self.key(node))[..].into(),
        }
    }

    pub fn label(&self, node: NodeId) -> Text {
        let noted = self.ends(node).is_none().then(|| self.value(Reading::Label, node));
        if let Some(Ok(Some(Value::Text(label)))) = noted { label } else { self.read_label(node) }
    }

    /// The values that an algorithm has given to the vertices under this name.
    pub fn computed(&self, name: &[u8]) -> Option<Ref<'_, HashMap<NodeId, Value>>> {
        Ref::filter_map(self.computed.borrow(), |all| {
            all.iter().rfind(|(known, _)| **known == *name).map(|(_, values)| values)
        })
        .ok()
    }

    pub fn property(&self, node: NodeId, name: &[u8]) -> Result<Option<Value>> {
        self.computed(name)
            .map_or_else(|| self.value(Reading::Property(name), node), |values| Ok(values.get(&node).cloned()))
    }

    /// The properties with these names, or all if there are no names.
    pub fn properties(&self, node: NodeId, names: &[Text]) -> Result<Vec<(Text, Value)>> {
        if !names.is_empty() {
            return names
                .iter()
                .filter_map(|name| self.property(node, name).map(|value| Some((name.clone(), value?))).transpose())
                .collect();
        }
        let stored = self.overlay.borrow().transaction.properties(&self.keys, &self.key(node));
        self.meter.tick(30 + 20 * stored.len())?;
        let computed = self.computed.borrow();
        let computed =
            computed.iter().filter_map(|(name, values)| Some(Ok((name.clone(), values.get(&node)?.clone()))));
        stored
            .into_iter()
            .map(|(name, value)| Ok((name[..].into(), Value::from_typed(value, self.meter)?)))
            .chain(computed)
            .collect()
    }
}
