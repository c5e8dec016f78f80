//! Gives the candidates that the store has found for NEAREST their exact distances, from the keys.

use rx_base::Result;
use rx_host::Host;
use rx_model::document::{Kind, stored_fields};
use rx_model::search::{Detail, Rank};
use rx_model::vector::Target;
use rx_module::Task;

/// So many are measured between two looks at the clock.
const AT_ONCE: usize = 32;

fn distance(host: &Host, key: &[u8], target: &Target) -> Option<f64> {
    let (key, index, mut found) = (host.open(key)?, &target.index, None);
    let vector = |field: &[u8], value: &[u8]| index.find(key.kind, field, value)?.1.ok();
    if key.kind == Kind::Hash {
        found = stored_fields(&index.field).find_map(|field| vector(field, &key.field(field)?));
    } else if key.kind.is_one_value() {
        key.each(|field, value| {
            found = vector(field, value);
            true
        });
    }
    found.map(|vector| target.distance(&vector))
}

/// Says whether each still has a vector. The caller makes sure that none has been written since the store read it.
pub async fn measure(task: &Task, candidates: &mut [Detail], target: &Target) -> Result<bool> {
    let mut until = task.slice_end()?;
    for (number, detail) in candidates.iter_mut().enumerate() {
        if number % AT_ONCE == AT_ONCE - 1 && std::time::Instant::now() > until {
            task.next_slice("while measuring vectors").await?;
            until = task.slice_end()?;
        }
        let Some(distance) = distance(task, &detail.place.key, target) else { return Ok(false) };
        detail.place.ranks[0] = Rank::real(distance);
    }
    Ok(true)
}
