//! What an index reads of a key, and the row that it makes of that.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result};
use rx_host::Host;
use rx_index::ordered::rows::Tuples;
use rx_index::ordered::schema::{Definition, Source};
use rx_index::ordered::tuple::NULL;
use rx_model::document::{Document, Kind, Role, VALUE_FIELD, json_nodes};
use rx_model::stored::Escaped;
use serde::de::IgnoredAny;
use smallvec::smallvec;

/// Arrays in several columns give an entry for each combination, up to this many more than they have elements.
pub const MAX_COMBINATIONS: usize = 4096;
/// Parsing this many takes about 500 MB.
const MAX_JSON_NODES: usize = 3_000_000;

#[derive(Clone, Default, PartialEq)]
pub enum Record {
    #[default]
    Missing,
    /// The fields that were asked for.
    Hash(Vec<(BString, BString)>),
    /// A string or a RedisJSON document, whose text is there if it was asked for and may be JSON.
    Text(BString),
    /// A RedisJSON document that the server will not read out.
    Unreadable,
    Other,
}

#[derive(Default)]
pub struct Row {
    pub tuples: Tuples,
    /// Why a column is NULL, or why the row is left out.
    pub flaw: Option<Error>,
}

pub fn may_be_json(text: &[u8]) -> bool {
    matches!(text.trim_ascii(), [b'{', .., b'}'] | [b'[', .., b']'])
}

/// Takes only as long as the first value is, so a log of JSON lines is soon turned away.
fn is_json(text: &[u8]) -> bool {
    may_be_json(text) && serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

impl Record {
    /// Reads as much of a key as these indexes need.
    pub fn read<'a>(host: &Host, key: &[u8], mut definitions: impl Iterator<Item = &'a Definition>) -> Self {
        let Some(opened) = host.open(key) else { return Self::Missing };
        match opened.kind {
            // A replica keeps a key that is due until its primary deletes it.
            _ if opened.deadline().is_some_and(|deadline| deadline < host.now() && host.is_replica()) => Self::Missing,
            Kind::Hash => {
                let columns = definitions
                    .filter(|definition| definition.source == Source::Hash)
                    .flat_map(|definition| &definition.columns);
                let fields: Vec<_> =
                    columns.filter_map(|column| Some((column.name.0.clone(), opened.field(&column.name.0)?))).collect();
                if fields.is_empty() && opened.live_length() == 0 { Self::Missing } else { Self::Hash(fields) }
            }
            Kind::String | Kind::Json if !definitions.any(|definition| definition.source == Source::Json) => {
                Self::Text(BString::default())
            }
            Kind::String | Kind::Json => {
                let mut record = Self::Unreadable;
                opened.each(|_, text| {
                    record = Self::Text(if is_json(text) { text } else { b"" }.into());
                    true
                });
                record
            }
            _ => Self::Other,
        }
    }

    pub fn row(&self, key: &[u8], definition: &Definition) -> Row {
        match (definition.source, self) {
            (Source::Hash, Self::Hash(fields)) => {
                let value =
                    |name: &BString| fields.iter().find(|(field, _)| field == name).map(|(_, value)| &value[..]);
                Row::of_values(definition, definition.columns.iter().map(|column| value(&column.name.0)))
            }
            (Source::Json, Self::Text(text)) if may_be_json(text) => Row::of_json(definition, text),
            (Source::Json, Self::Unreadable) => Row {
                flaw: Some(Error::invalid("JSON.GET is refused, as it is while a slot is being moved")),
                ..Row::default()
            },
            (Source::Keys, _) if *self != Self::Missing && key.contains(&b':') => {
                Row { tuples: smallvec![Vec::new()], flaw: None }
            }
            _ => Row::default(),
        }
    }
}

impl Row {
    pub fn of_values<'a>(definition: &Definition, values: impl Iterator<Item = Option<&'a [u8]>>) -> Self {
        let (mut cells, mut flaw) = (Vec::with_capacity(64), None);
        for (column, value) in definition.columns.iter().zip(values) {
            if !value.is_some_and(|text| column.push(&mut cells, text)) {
                flaw = flaw.or(value.map(|text| column.mismatch(text)));
                cells.push(NULL);
            }
        }
        Self { tuples: smallvec![cells], flaw }
    }

    /// A raw row as it is stored: a JSON array of its values.
    pub fn pack(values: &[BString]) -> String {
        serde_json::to_string(&values.iter().cloned().map(Escaped).collect::<Vec<_>>()).expect("strings are JSON")
    }

    pub fn unpack(definition: &Definition, stored: &[u8]) -> Self {
        match serde_json::from_slice::<Vec<Escaped>>(stored) {
            Ok(values) if values.len() == definition.columns.len() => {
                Self::of_values(definition, values.iter().map(|value| Some(&value.0[..])))
            }
            _ => Self { flaw: Some(Error::invalid("the stored row cannot be read")), ..Self::default() },
        }
    }

    /// A record that lacks a column is no row.
    fn of_json(definition: &Definition, text: &[u8]) -> Self {
        if json_nodes(text) > MAX_JSON_NODES {
            let problem = format!("its JSON is over the limit of {MAX_JSON_NODES} commas and brackets");
            return Self { flaw: Some(Error::Invalid(problem)), ..Self::default() };
        }
        let (mut document, mut columns) = (Document::new(Kind::String), vec![Vec::new(); definition.columns.len()]);
        document.push(VALUE_FIELD, text);
        let (mut is_read, mut flaw) = (false, None);
        document.entries(|role, path, value| {
            is_read |= role == Role::Json;
            if let Some(at) = definition.column(path).filter(|_| role == Role::Leaf) {
                let mut cell = Vec::new();
                if !definition.columns[at].push(&mut cell, value) {
                    flaw.get_or_insert_with(|| definition.columns[at].mismatch(value));
                    cell.push(NULL);
                }
                columns[at].push(cell);
            }
        });
        if !is_read && text.is_utf8() && is_json(text) {
            return Self { flaw: Some(Error::invalid("its JSON nests too deeply")), ..Self::default() };
        }
        for cells in &mut columns {
            cells.sort_unstable();
            cells.dedup();
        }
        let combinations = columns.iter().map(Vec::len).fold(1, usize::saturating_mul);
        let bytes = columns.iter().map(|cells| cells.concat().len().saturating_mul(combinations / cells.len().max(1)));
        if combinations == 0 {
            return Self::default();
        } else if combinations > MAX_COMBINATIONS + columns.iter().map(Vec::len).sum::<usize>()
            || bytes.fold(0, usize::saturating_add) > 256 * (MAX_COMBINATIONS + text.len())
        {
            let problem = format!(
                "its arrays make too many combinations: the limit is {MAX_COMBINATIONS}, or fewer with long values"
            );
            return Self { flaw: Some(Error::Invalid(problem)), ..Self::default() };
        }
        let extend = |tuples: Tuples, cells: &Vec<Vec<u8>>| {
            tuples.iter().flat_map(|tuple| cells.iter().map(move |cell| [&tuple[..], cell].concat())).collect()
        };
        Self { tuples: columns.iter().fold(smallvec![Vec::new()], extend), flaw }
    }

    /// The tuples, unless the row should be in its index and cannot be.
    pub fn complete(self, key: &[u8]) -> Result<Tuples> {
        match self.flaw {
            Some(flaw) if self.tuples.is_empty() => Err(left_out(key, &flaw)),
            _ => Ok(self.tuples),
        }
    }
}

pub fn left_out(id: &[u8], flaw: &Error) -> Error {
    Error::invalid(format!("{} cannot be indexed: {}", rx_base::shown(id.as_bstr()), flaw.problem()))
}
