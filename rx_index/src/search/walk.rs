//! The first few of many matches in a field's order, found by going along the field's values until the page is full.

use std::ops::Bound::{Included, Unbounded};

use bstr::BString;
use rx_base::Result;
use rx_model::search::{Rank, Walker};
use rx_model::value::Untyped;

use super::rows::Matches;
use crate::text::{Domain, Keys, Position};

/// In the rising order of ranks.
const DOMAINS: [Domain; 3] = [Domain::Number, Domain::Time, Domain::Text];

fn domain_of<Text>(rank: &Rank<Text>) -> Option<Domain> {
    match rank {
        Rank::Number(_) => Some(Domain::Number),
        Rank::Time(_) => Some(Domain::Time),
        Rank::Text(_) => Some(Domain::Text),
        Rank::Missing => None,
    }
}

impl Matches<'_> {
    /// [`Rows::walk`](rx_model::search::Rows::walk)
    pub(super) fn walk_field(
        &self,
        field: u32,
        falls: bool,
        from: Option<&Rank<BString>>,
        wanted: usize,
        visit: Walker,
    ) -> Result<bool> {
        let Self { index, keys, meter, .. } = self;
        // If the matches are spread evenly, so many keys of the field are passed on the way to a full page.
        let passed = (wanted as u64).saturating_mul(index.keys_with_field(field).len()) / keys.len().max(1);
        if passed > keys.len() / 2 {
            return Ok(false);
        }
        // They may all lie at the far end, though. Then looking at each of them is the quicker way after all.
        let mut patience = keys.len();
        let domains = (0..3).map(|at| DOMAINS[if falls { 2 - at } else { at }]);
        for domain in domains.skip_while(|&domain| from.is_some_and(|from| domain_of(from) != Some(domain))) {
            let span = self.span_from(field, domain, from.filter(|from| domain_of(from) == Some(domain)), falls);
            for id in index.order(domain).ids_towards(span, falls) {
                let (value, holders) = (index.value(id), index.keys_with_value(id));
                meter.tick(6)?;
                patience = patience.saturating_sub(1);
                if patience == 0 {
                    return Ok(false);
                }
                // The order of text also has the numbers and the times.
                let rank = Rank::from(Untyped(value.text));
                if !value.role.is_scalar() || domain_of(&rank) != Some(domain) {
                    continue;
                }
                let rows: &mut dyn Iterator<Item = u32> = match holders {
                    Keys::Few(rows) => &mut rows.iter().copied().filter(|&row| keys.contains(row)),
                    Keys::Many(rows) => {
                        &mut meter.tick(rows.len() as usize / 16).map(|()| (rows & *keys).into_iter())?
                    }
                };
                for row in rows {
                    if !visit(&rank, row)? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    /// The field's values in one domain, from this rank on.
    fn span_from(&self, field: u32, domain: Domain, from: Option<&Rank<BString>>, falls: bool) -> (Position, Position) {
        fn onwards<T>(start: Option<T>, falls: bool) -> rx_model::value::Interval<T> {
            let start = start.map_or(Unbounded, Included);
            if falls { (Unbounded, start) } else { (start, Unbounded) }
        }
        let (index, counts) = (self.index, &self.index.fields[field]);
        match (from, domain) {
            (Some(Rank::Text(text)), _) => index.text_span(field, &onwards(Some(text), falls)),
            (Some(Rank::Number(start) | Rank::Time(start)), _) => {
                index.number_span(domain, field, onwards(Some(*start), falls))
            }
            (_, Domain::Text) if counts.times >= counts.values => Default::default(),
            (_, Domain::Text) => index.text_span(field, &onwards(None::<&[u8]>, falls)),
            _ => index.number_span(domain, field, onwards(None, falls)),
        }
    }
}
