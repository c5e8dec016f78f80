//! A reply as a value, and its results as rows under headings.

use std::collections::HashSet;

use bstr::BString;
use indexmap::{IndexMap, IndexSet};
use redis::Value;
use rx_model::stored::Typed;
use rx_model::value::Numeric;

/// A map's keys become text, as JSON needs, unless two of them would then be equal.
pub fn typed(value: Value) -> Typed {
    match value {
        Value::Int(number) => Typed::Number(Numeric::integer(number)),
        Value::Double(number) => Typed::Number(Numeric::Double(number)),
        Value::Boolean(truth) => Typed::Bool(truth),
        Value::BulkString(bytes) => Typed::Text(bytes.into()),
        Value::SimpleString(text) | Value::VerbatimString { text, .. } => Typed::Text(text.into()),
        Value::Okay => Typed::Text("OK".into()),
        Value::Array(items) | Value::Set(items) => Typed::List(items.into_iter().map(typed).collect()),
        Value::Map(entries) => {
            let mut entries: Vec<_> = entries.into_iter().map(|(key, value)| (typed(key), typed(value))).collect();
            if entries.iter().map(|(key, _)| key.text()).collect::<HashSet<_>>().len() == entries.len() {
                entries.iter_mut().for_each(|(key, _)| *key = Typed::Text(key.text()));
            }
            Typed::Map(entries)
        }
        _ => Typed::Null,
    }
}

pub struct Rows {
    pub headings: Vec<BString>,
    /// For each row, its cells by column.
    rows: Vec<IndexMap<usize, BString>>,
}

/// A list of one value, as `valueMap()` gives, stands for that value.
fn cell(value: &Typed) -> BString {
    match value {
        Typed::Null => BString::default(),
        Typed::List(items) if items.len() == 1 && !matches!(items[0], Typed::List(_) | Typed::Map(_)) => {
            cell(&items[0])
        }
        other => other.text(),
    }
}

/// A set query's result has its fields in a map of their own. They get columns, under a longer name where the short
/// one could mean something else.
fn spread<'a>(name: BString, value: &'a Typed, row: &mut Vec<(BString, &'a Typed)>) {
    let Typed::Map(fields) = value else { return row.push((name, value)) };
    for (field, value) in fields {
        let field = field.text();
        let is_taken = name == "highlight" || ["key", "score", "value"].iter().any(|own| field == *own);
        row.push((if is_taken { [&name[..], b".", &field].concat().into() } else { field }, value));
    }
}

impl Rows {
    /// A map's entries and a list's items get columns. Other results stand in one column.
    pub fn of_results(results: &[Typed], is_traversal: bool) -> Self {
        let (mut headings, mut rows) = (IndexSet::<BString>::new(), Vec::new());
        for result in results {
            let mut row = Vec::new();
            match result {
                Typed::Map(entries) if is_traversal => {
                    row.extend(entries.iter().map(|(name, value)| (name.text(), value)))
                }
                Typed::Map(entries) => entries.iter().for_each(|(name, value)| spread(name.text(), value, &mut row)),
                Typed::List(items) => row.extend((1..).map(|n: u64| n.to_string().into()).zip(items)),
                other => row.push((if is_traversal { "result" } else { "key" }.into(), other)),
            }
            rows.push(row.into_iter().map(|(name, value)| (headings.insert_full(name).0, cell(value))).collect());
        }
        Self { headings: headings.into_iter().collect(), rows }
    }

    pub fn of_entries(headings: [BString; 2], entries: &[(Typed, Typed)]) -> Self {
        let rows = entries.iter().map(|(key, value)| IndexMap::from([(0, cell(key)), (1, cell(value))]));
        Self { headings: headings.into(), rows: rows.collect() }
    }

    /// Each row, with a cell for every heading.
    pub fn cells(&self) -> impl Iterator<Item = impl Iterator<Item = &[u8]>> {
        self.rows.iter().map(|row| (0..self.headings.len()).map(|column| row.get(&column).map_or(&[][..], |cell| cell)))
    }
}
