//! The usual write under a unique index: an HSET of values that no row has. It needs no [trial](super::trial), and reads
//! only the columns that it does not set.

use bstr::BString;
use rx_host::Host;
use rx_index::ordered::schema::{Column, Source};
use rx_index::ordered::tuple::has_null;
use smallvec::SmallVec;

use crate::declared::catalog::Catalog;
use crate::declared::index::Index;
use crate::declared::record::Row;

/// The key's row after the write in each unique index of hashes that covers it, unless one may have a rival.
pub fn rows(host: &Host, catalog: &Catalog, key: &[u8], pairs: &[&[u8]]) -> Option<SmallVec<[Row; 1]>> {
    let given = |column: &Column| pairs.chunks(2).rfind(|pair| pair[0] == column.name.0).map(|pair| pair[1]);
    let hash = std::cell::LazyCell::new(|| host.open(key).filter(|hash| hash.kind == rx_model::document::Kind::Hash));
    let row = |index: &Index| {
        let columns = || index.definition.columns.iter();
        let stored = |column: &Column| given(column).is_none().then(|| hash.as_ref()?.field(&column.name.0)).flatten();
        let stored: SmallVec<[Option<BString>; 4]> = columns().map(stored).collect();
        let values =
            columns().zip(&stored).map(|(column, stored)| given(column).or(stored.as_deref().map(Vec::as_slice)));
        let row = Row::of_values(&index.definition, values);
        (has_null(&row.tuples[0]) || index.rows.holders(&row.tuples[0]).all(|holder| holder == key)).then_some(row)
    };
    catalog.indexes.values().filter(|index| is_concerned(index, key)).map(row).collect()
}

fn is_concerned(index: &Index, key: &[u8]) -> bool {
    index.definition.unique && index.is_stored() && index.definition.source == Source::Hash && index.covers(key)
}

/// Comes after the write. The other indexes hear of it from the feed.
pub fn put(catalog: &mut Catalog, key: &[u8], rows: SmallVec<[Row; 1]>) {
    let indexes = catalog.indexes.values_mut().filter(|index| is_concerned(index, key));
    indexes.zip(rows).for_each(|(index, row)| index.replace(key, row, false));
}
