//! The values of some fields for all matches, from their columns.

use foldhash::HashMap;
use rx_base::Result;
use rx_model::condition::Field;
use rx_model::search::Coded;

use super::Work;
use crate::text::{Column, Keys, MISSING, SEVERAL, value_in};

/// Empty if a match may have anything but one plain value or none in one of the fields.
pub fn table(work: Work, fields: &[Field], matches: Keys) -> Result<Vec<Coded>> {
    work.meter.afford(16 * fields.len() * matches.len() as usize)?;
    let coded = |field: &Field| match field {
        Field::Named(name) => match work.index.fields.find(name) {
            Some(field) => of_values(work, field, matches),
            None => Ok(Some(Coded { codes: vec![0; matches.len() as usize], ..Coded::default() })),
        },
        _ => of_names(work, field, matches).map(Some),
    };
    Ok(fields.iter().map(coded).collect::<Result<Option<_>>>()?.unwrap_or_default())
}

fn of_names(Work { index, meter }: Work, field: &Field, matches: Keys) -> Result<Coded> {
    let mut coded = Coded::default();
    for text in matches.from(0).map(|key| field.of_key(index.keys.name(key))) {
        meter.hold(256 + text.map_or(0, <[u8]>::len))?;
        coded.texts.extend(text);
        coded.codes.push(text.map_or(0, |_| coded.texts.len() as u32));
    }
    Ok(coded)
}

fn of_values(work @ Work { index, meter }: Work, field: u32, matches: Keys) -> Result<Option<Coded>> {
    if index.fields[field].compound > 0 {
        return Ok(None);
    }
    let (cells, mut coded, mut is_plain) = (work.cells(Column::Value(field)), Coded::default(), true);
    // Where values seldom come twice, it costs more to look for them than to send them again.
    let is_varied = u64::from(index.fields[field].values) > 2 * matches.len();
    let (mut known, mut block, mut fresh) = (HashMap::<u32, u32>::default(), Vec::new(), Vec::new());
    matches.in_blocks(|keys| {
        meter.tick(keys.len() * (cells.cost() + 8) / 8)?;
        // The loads of a loop of their own overlap.
        block.clear();
        block.extend(keys.iter().map(|&key| cells.get(key)));
        for &cell in &block {
            is_plain &= cell != SEVERAL;
            let mut add = |value: u32| {
                fresh.push(value);
                (coded.texts.len() + fresh.len()) as u32
            };
            coded.codes.push(match cell {
                MISSING | SEVERAL => 0,
                _ if is_varied => add(value_in(cell)),
                _ => *known.entry(value_in(cell)).or_insert_with(|| add(value_in(cell))),
            });
        }
        for some in fresh.chunks(32) {
            index.fetch_values(some);
            coded.texts.extend(some.iter().map(|&value| index.text(value)));
        }
        meter.tick(4 * fresh.drain(..).count()).and_then(|()| meter.afford(2 * coded.texts.bytes()))
    })?;
    Ok(is_plain.then_some(coded))
}
