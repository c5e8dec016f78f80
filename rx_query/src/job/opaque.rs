//! Puts the [opaque](rx_model::binary) values into a page that the store has given with placeholders.

use rx_base::{Meter, Result};
use rx_host::Host;
use rx_model::binary::PLACEHOLDER;
use rx_model::document::{Document, Kind};
use rx_model::search::Detail;

/// Says whether the key still has them. The caller makes sure that it has not been written since the store read it.
pub fn fill(host: &Host, detail: &mut Detail, meter: &Meter) -> Result<bool> {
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
            (None, Kind::Hash) if value == PLACEHOLDER => {
                let Some(value) = key.field(field) else { return Ok(false) };
                meter.hold(value.len()).map(|()| whole.push(field, &value))?;
            }
            (None, Kind::Hash) => whole.push(field, value),
            (None, _) => {}
        }
    }
    detail.document = whole;
    Ok(true)
}
