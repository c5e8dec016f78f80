//! Random WHERE clauses over random schemas, against SQLite.

use fastrand::Rng;
use rusqlite::Connection;
use rx_tests::Rig;
use serde_json::json;

use crate::oracle::{condition, literal};

/// Each type with the kind of literal that fits it.
const TYPES: [(&str, &str, &str); 9] = [
    ("INT64", "i", "INTEGER"),
    ("TIME", "n", "INTEGER"),
    ("INT32", "n", "INTEGER"),
    ("UINT", "n", "INTEGER"),
    ("BOOL", "b", "INTEGER"),
    ("DOUBLE", "r", "REAL"),
    ("FLOAT", "r", "REAL"),
    ("STRING", "t", "TEXT"),
    ("STRING", "t", "TEXT"),
];

#[test]
fn random_conditions_over_random_schemas_equal_sqlites() {
    let (mut rig, mut rng, mut matched) = (Rig::mercator(), Rng::with_seed(11), 0);
    for _ in 0..40 {
        let schema: Vec<_> = (0..rng.usize(1..5)).map(|at| (at, TYPES[rng.usize(..TYPES.len())])).collect();
        let columns: Vec<String> = schema.iter().map(|(at, (_, kind, _))| format!("{kind}{at}")).collect();
        let typed = |sql: bool| {
            schema
                .iter()
                .map(|(at, kind)| format!("{} {}", columns[*at], if sql { kind.2 } else { kind.0 }))
                .collect::<Vec<_>>()
        };
        let sqlite = Connection::open_in_memory().unwrap();
        sqlite
            .execute_batch(&format!(
                "PRAGMA case_sensitive_like = ON; CREATE TABLE rows (key TEXT, {})",
                typed(true).join(", ")
            ))
            .unwrap();
        rig.all(["FLUSHALL".into(), format!("IDX.CREATE i TYPE HASH PREFIX k SCHEMA {}", typed(false).join(" "))]);
        for row in 0..rng.usize(1..200) {
            let cells: Vec<_> =
                columns.iter().map(|column| (rng.u8(..5) > 0).then(|| literal(&mut rng, column))).collect();
            let fields: String = columns
                .iter()
                .zip(&cells)
                .filter_map(|(column, cell)| Some(format!(" {column} {}", cell.as_ref()?)))
                .collect();
            rig.ok(&format!("HSET k{row} row 1{fields}"));
            let values: Vec<_> = cells.iter().map(|cell| cell.as_deref().unwrap_or("NULL")).collect();
            sqlite.execute(&format!("INSERT INTO rows VALUES ('k{row}', {})", values.join(", ")), []).unwrap();
        }
        for _ in 0..150 {
            let (ours, theirs) = condition(&mut rng, &columns.iter().map(String::as_str).collect::<Vec<_>>(), 3);
            let (direction, skip, take) =
                (["ASC", "DESC"][rng.usize(..2)], rng.usize(..3).to_string(), [3, 1000][rng.usize(..2)].to_string());
            let by: String = columns.iter().map(|column| format!("{column} {direction}, ")).collect();
            let sql =
                format!("SELECT key FROM rows WHERE {theirs} ORDER BY {by} key {direction} LIMIT {take} OFFSET {skip}");
            let keys: Vec<String> =
                sqlite.prepare(&sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
            assert_eq!(
                rig.call(&["IDX.SELECT", "i", "WHERE", &ours, direction, "LIMIT", &skip, &take]),
                Ok(json!(keys)),
                "{ours} on {schema:?}"
            );
            matched += usize::from(!keys.is_empty());
        }
    }
    assert!(matched > 3000, "{matched}");
}
