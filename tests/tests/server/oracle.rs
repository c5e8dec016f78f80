//! Comparisons, sorting and paging against SQLite, on random tables.

use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::Value;
use serde_json::json;

/// The first letter of a column says what it holds.
pub fn literal(rng: &mut Rng, column: &str) -> String {
    match &column[..1] {
        "n" => rng.u8(..9).to_string(),
        "b" => rng.u8(..2).to_string(),
        "i" => {
            [i64::MIN + 1, -3, 0, 1, 2, 1 << 53, (1 << 53) + 1, i64::MAX, rng.i64(-20..20)][rng.usize(..9)].to_string()
        }
        "r" => format!("{:?}", f64::from(rng.i32(-12..12)) / 4.0),
        _ => format!(
            "'{}'",
            (0..rng.usize(..4)).map(|_| ["a", "b", "B", "é", " ", "abcdefgh"][rng.usize(..6)]).collect::<String>()
        ),
    }
}

/// The same condition for Mercator and for SQLite, where a comparison with NULL must be made false.
pub fn condition(rng: &mut Rng, columns: &[&str], depth: u8) -> (String, String) {
    let column = columns[rng.usize(..columns.len())];
    let (a, b, not) = (literal(rng, column), literal(rng, column), ["", "NOT "][rng.usize(..2)]);
    let test = match rng.u8(..if depth == 0 { 7 } else { 14 }) {
        0..3 => format!("{column} {} {a}", ["=", "==", "!=", "<>", "<", "<=", ">", ">="][rng.usize(..8)]),
        3 => format!("{column} {not}IN ({a}, {b})"),
        4 => format!("{column} {not}BETWEEN {a} AND {b}"),
        5 if column.starts_with('t') => format!(
            "{column} {not}LIKE '{}'",
            (0..rng.usize(..4)).map(|_| ["%", "_", "a", "B", "é"][rng.usize(..5)]).collect::<String>()
        ),
        5 | 6 => format!("{column} IS {not}NULL"),
        operator => {
            let ((ours, theirs), (more, others)) =
                (condition(rng, columns, depth - 1), condition(rng, columns, depth - 1));
            let (word, sql) = [("AND", "AND"), ("OR", "OR"), ("XOR", "<>"), ("NOT", "AND NOT"), ("OR NOT", "OR NOT")]
                [usize::from(operator) % 5];
            return (format!("({ours} {word} {more})"), format!("({theirs} {sql} {others})"));
        }
    };
    (test.clone(), format!("coalesce({test}, 0)"))
}

#[test]
fn random_conditions_orders_and_pages_equal_sqlites() {
    let (mut rig, mut rng, mut matched) = (super::rig(), Rng::with_seed(7), 0);
    for rows in [5, 60, 700] {
        let sqlite = Connection::open_in_memory().unwrap();
        sqlite
            .execute_batch("PRAGMA case_sensitive_like = ON; CREATE TABLE rows (key TEXT, i INTEGER, r REAL, t TEXT)")
            .unwrap();
        rig.ok("FLUSHALL");
        for row in 0..rows {
            let cells = ["i", "r", "t"].map(|column| (rng.u8(..5) > 0).then(|| literal(&mut rng, column)));
            let fields: String = ["i", "r", "t"]
                .iter()
                .zip(&cells)
                .filter_map(|(column, cell)| Some(format!(" {column} {}", cell.as_ref()?)))
                .collect();
            rig.ok(&format!("HSET k{row} row 1{fields}"));
            sqlite
                .execute(
                    &format!(
                        "INSERT INTO rows VALUES ('k{row}', {})",
                        cells.map(|cell| cell.unwrap_or("NULL".into())).join(", ")
                    ),
                    [],
                )
                .unwrap();
        }
        for _ in 0..600 {
            let (ours, theirs) = condition(&mut rng, &["i", "r", "t"], 2);
            let order = [0, 1].map(|_| (["i", "r", "t"][rng.usize(..3)], ["ASC", "DESC"][rng.usize(..2)]));
            let (skip, take) = (rng.usize(..3).pow(3).to_string(), [1, 10, 1000][rng.usize(..3)].to_string());
            let by = order.map(|(column, direction)| format!("{column} {direction} NULLS LAST")).join(", ");
            let select = |sql: String| {
                sqlite
                    .prepare(&sql)
                    .unwrap()
                    .query_map([], |row| row.get::<_, Value>(0))
                    .unwrap()
                    .map(Result::unwrap)
                    .collect::<Vec<_>>()
            };
            let keys =
                select(format!("SELECT key FROM rows WHERE {theirs} ORDER BY {by}, key LIMIT {take} OFFSET {skip}"));
            let keys: Vec<String> =
                keys.into_iter().filter_map(|key| if let Value::Text(key) = key { Some(key) } else { None }).collect();
            let total = select(format!("SELECT key FROM rows WHERE {theirs}")).len();
            // With a traversal in it, the query is answered from the keys.
            let query = if rng.bool() { ours } else { format!("has(row) & ({ours} | has(none))") };
            let reply = rig
                .call(&[
                    "RXQUERY",
                    &query,
                    "SORTBY",
                    order[0].0,
                    order[0].1,
                    "SORTBY",
                    order[1].0,
                    order[1].1,
                    "LIMIT",
                    &skip,
                    &take,
                    "WITHCOUNT",
                ])
                .unwrap();
            assert_eq!((&reply["results"], &reply["total"]), (&json!(keys), &json!(total)), "{query} by {by}");
            matched += usize::from(!keys.is_empty());
        }
    }
    assert!(matched > 900, "{matched}");
}
