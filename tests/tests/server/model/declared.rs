//! What the three families of declared indexes must answer.

use rx_tests::Client;
use serde_json::{Value as Json, json};

use super::same;
use super::world::World;
use super::writes::WORDS;

pub const DEFINITIONS: [&str; 6] = [
    "IDX.CREATE vectors TYPE HASH PREFIX '' SCHEMA v VECTOR 2 L2",
    "IDX.CREATE ordered TYPE HASH PREFIX k SCHEMA n INT32 t STRING",
    "IDX.CREATE unique TYPE HASH PREFIX '' UNIQUE SCHEMA u STRING",
    "IDX.CREATE listed TYPE HASH SCHEMA n INT32",
    "IDX.CREATE raw SCHEMA INT32",
    "REJI.CREATE json COLUMNS a.b",
];

fn in_order<T: Ord>(rows: impl Iterator<Item = (T, String)>) -> Json {
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    rows.into_iter().map(|(_, id)| id).collect()
}

pub fn verify(client: &mut Client, world: &World) -> Result<(), String> {
    let covered = world.hashes.keys().filter(|key| world.is_covered(key));
    let by_distance =
        covered.flat_map(|key| world.pairs(key, "v").into_iter().map(|[x, y]| (x * x + y * y, key.clone())));
    let nearest: Json = in_order(by_distance).as_array().unwrap().iter().take(3).cloned().collect();
    same("the nearest", client.run("RXQUERY * NEAREST vectors [0,0] EXACT LIMIT 0 3")?, nearest)?;
    let mut expect = |line: &str, expected: Json| same(line, client.run(line)?, expected);
    let vertices = || world.hashes.keys().filter(|key| world.is_vertex(key)).cloned();
    let number = |key: &str| world.field(key, "n").and_then(|text| text.parse::<i32>().ok());
    let rows = |index: &str| world.hashes.get(&format!("^rows:{{{index}}}{index}")).cloned().unwrap_or_default();
    expect(
        "IDX.SELECT ordered WHERE *",
        in_order(
            vertices().filter(|key| key.starts_with('k')).map(|key| ((number(&key), world.field(&key, "t")), key)),
        ),
    )?;
    expect(
        "IDX.SELECT unique WHERE 'u IS NOT NULL'",
        in_order(vertices().filter_map(|key| Some((world.field(&key, "u")?, key)))),
    )?;
    expect(
        "IDX.SELECT listed WHERE *",
        in_order(rows("listed").into_keys().filter(|key| world.is_vertex(key)).map(|key| (number(&key), key))),
    )?;
    expect("IDX.SELECT raw WHERE '$1 >= 0'", in_order(rows("raw").into_iter().map(|(id, stored)| (stored, id))))?;
    let documents = || world.texts.iter().filter(|(key, _)| key.starts_with("doc:"));
    for word in WORDS {
        let holders = documents().filter(|(_, texts)| texts[0].contains(word));
        expect(&format!("REJI.KEYS json a.b {word}"), holders.map(|(key, _)| key.clone()).collect())?;
    }
    let entries =
        world.sets.iter().filter_map(|(set, members)| Some((set.strip_prefix("^2i:")?.split_once('}')?.1, members)));
    let entries = entries.filter(|(key, _)| world.keys.contains(*key));
    expect(
        "RX2I.QUERY doc rank_int 0 9",
        in_order(entries.flat_map(|(key, members)| members.iter().map(move |member| (member, key.to_owned())))),
    )?;
    expect("RX2I.QUERY doc $bucket doc", json!(documents().map(|(key, _)| key).collect::<Vec<_>>()))
}
