//! RXDESCRIBE: the fields of the keys under a prefix.

use foldhash::HashMap;
use rx_base::{Meter, Result};
use rx_model::access::Access;
use rx_model::document::Role;
use rx_model::search::FieldSummary;

use crate::text::{Domain, Index};

pub fn describe(index: &Index, prefix: &[u8], access: &Access, meter: &Meter) -> Result<Vec<FieldSummary>> {
    // Each with the last key that was counted.
    let mut fields: HashMap<u32, (FieldSummary, Option<u32>)> = HashMap::default();
    for key in &index.all {
        meter.tick(2)?;
        let name = index.keys.name(key);
        if !name.starts_with(prefix) || !access.allows(name, || index.summaries[key as usize].kind(), meter)? {
            continue;
        }
        meter.tick(10 * index.values_of(key).len())?;
        for value in index.values_of(key).map(|value| index.value(value)) {
            let (summary, last) = fields.entry(value.field).or_default();
            if last.is_none() {
                summary.name = index.fields.name(value.field).into_owned().into();
                meter.hold(128 + summary.name.len())?;
            }
            summary.keys += u64::from(last.replace(key) != Some(key));
            let domain = [Domain::Number, Domain::Time].into_iter().find(|domain| domain.has(value));
            let kind = match value.role {
                role if value.is_prose || role.has_words(value.start) => domain.unwrap_or(Domain::Text) as usize,
                Role::Json | Role::Branch => 3,
                _ => 4,
            };
            summary.kinds[kind] += 1;
        }
    }
    let mut summaries: Vec<FieldSummary> = fields.into_values().map(|(summary, _)| summary).collect();
    summaries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(summaries)
}
