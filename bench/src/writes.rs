//! What the modules cost a plain write.

use anyhow::Result;
use rx_cli::server::Setup;

use crate::contest::{Contender, PIPELINE, contest};
use crate::wire::{Wire, pack};

pub const KEYS: usize = 100_000;

/// Three short fields on each of [`KEYS`] keys in turn, with values that differ from those the key had.
pub fn hsets(count: usize, variant: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |n| {
        let mixed = n * 7 + variant * 13 + n / KEYS;
        pack(&[
            "HSET",
            &format!("user:{}", n % KEYS),
            "name",
            &format!("name{}", mixed % 50_000),
            "city",
            &format!("city{}", mixed % 1000),
            "age",
            &(mixed % 90).to_string(),
        ])
    })
}

/// Each round rewrites keys that exist, and ends when the last write can be found.
pub fn rewriting<'a>(name: &'a str, wire: &'a mut Wire, count: usize, has_modules: bool) -> Contender<'a> {
    let settle = pack(if has_modules { &["RXINDEX", "WAIT"] } else { &["PING", "x"] });
    Contender::new(name, wire, hsets(count, 0)).before(hsets(count.min(KEYS), 1).chain([settle.clone()])).last(settle)
}

pub fn run() -> Result<()> {
    let (mut indexed, mut bare) = (Wire::mercator()?, Wire::bare()?);
    let mut excluded = Wire::start(Setup::mercator()?.option("rx_indexer.exclude", "user:"))?;
    contest(
        "HSET, not pipelined",
        1,
        |_| 0,
        &mut [rewriting("Mercator", &mut indexed, 15_000, true), rewriting("bare", &mut bare, 15_000, false)],
    )?;
    for (work, wire) in [("HSET, pipelined, indexed", &mut indexed), ("HSET, pipelined, excluded", &mut excluded)] {
        contest(
            work,
            PIPELINE,
            |_| 0,
            &mut [rewriting("Mercator", wire, 2 * KEYS, true), rewriting("bare", &mut bare, 2 * KEYS, false)],
        )?;
    }
    Ok(())
}
