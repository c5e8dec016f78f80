//! Puts into a page from the store what the index does not hold: [opaque](rx_model::binary) values, and vectors in JSON.

use bstr::ByteSlice;
use rx_base::{Meter, Result};
use rx_host::Host;
use rx_model::binary::PLACEHOLDER;
use rx_model::document::{Document, Kind};
use rx_model::search::Detail;

/// Says whether the key still has them. `is_emptied` says that JSON may lack a vector. The caller makes sure that the key has
/// not been written since the store read it.
pub fn fill(host: &Host, detail: &mut Detail, is_emptied: bool, meter: &Meter) -> Result<bool> {
    let known = &detail.document;
    let Some(key) = host.open(&detail.place.key).filter(|key| key.kind == known.kind) else { return Ok(false) };
    let (mut whole, mut outcome) = (Document::new(known.kind), Ok(()));
    if known.kind != Kind::Hash {
        key.each(|field, value| {
            outcome = meter.hold(value.len()).map(|()| whole.push(field, value));
            outcome.is_ok()
        });
        outcome?;
    }
    for (field, value) in known.pairs() {
        match (field.strip_prefix(b"^"), known.kind) {
            (Some(name), _) => whole.attach(name, value),
            (None, Kind::Hash) if value == PLACEHOLDER || (is_emptied && value.contains_str("[]")) => {
                let Some(value) = key.field(field) else { return Ok(false) };
                meter.hold(value.len()).map(|()| whole.push(field, &value))?;
            }
            (None, Kind::Hash) => whole.push(field, value),
            (None, _) => {}
        }
    }
    detail.document = whole;
    Ok(detail.document.size() > 0)
}
