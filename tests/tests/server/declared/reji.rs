//! The REJI commands.

use rx_tests::{Rig, mercator};
use serde_json::json;

const FIRST: &str = r#"{"author": "Vries, Ida", "title": "Dunes"}"#;
const SECOND: &str = r#"{"author": "Vries, Ida", "title": "Dykes"}"#;

#[test]
fn records_are_put_found_and_deleted() {
    let mut rig = Rig::mercator();
    assert_eq!(rig.ok(r#"REJI.CREATE '{"name": "by", "columns": ["author"]}'"#), json!([]));
    assert_eq!(
        rig.all([format!("REJI.PUT b1 '{FIRST}'"), format!("REJI.PUT b2 '{SECOND}'"), "REJI.PUT note plain".into()]),
        ["OK"; 3]
    );
    assert_eq!(rig.ok("REJI.KEYS by author 'Vries, Ida'"), json!(["b1", "b2"]));
    assert_eq!(rig.ok("REJI.GET by author 'Vries, Ida'"), json!([FIRST, SECOND]));
    assert_eq!(rig.ok("REJI.KEYS by author Vries"), json!([]));

    assert_eq!(rig.ok(r#"REJI.CREATE '{"name": "one", "columns": ["author"], "unique": "true"}'"#), json!(["b2"]));
    assert_eq!(rig.ok("REJI.KEYS one author 'Vries, Ida'"), json!(["b1"]));
    assert_eq!(rig.ok(&format!("REJI.PUT b1 '{FIRST}'")), "OK");
    for key in ["b2", "b3"] {
        assert_eq!(rig.run(&format!("REJI.PUT {key} '{SECOND}'")), Err("Unique index violation: one".into()));
    }
    assert_eq!(rig.run(&format!("REJI.PUTNX note '{FIRST}'")), Err("Key is not unique".into()));
    assert_eq!(rig.all(["REJI.PUTNX new {}", "REJI.KDEL b1 note"]), ["OK"; 2]);
    assert_eq!(rig.ok("REJI.KEYS one author 'Vries, Ida'"), json!(["b2"]));
    assert_eq!(
        rig.all(["REJI.DROP one", "REJI.DEL by author 'Vries, Ida'", "EXISTS b1 b2 note new"]),
        [json!("OK"), json!("OK"), json!(1)]
    );
    for line in ["REJI.DROP one", "REJI.KEYS one author x"] {
        assert_eq!(rig.run(line), Err("Index not found".into()));
    }
    assert_eq!(rig.run("REJI.CREATE by COLUMNS a"), Err("Index already exists".into()));
    rig.fails(r#"REJI.CREATE '{"name": "x", "colums": []}'"#, "unknown field `colums`");
    rig.fails("REJI.CREATE '{'", "not valid");
}

#[test]
fn columns_are_paths_and_arrays_under_a_prefix() {
    let mut rig = Rig::start(&mercator().option("rx_indexer.exclude", "b:"));
    rig.all(["DEBUG SET-ACTIVE-EXPIRE 0", "REJI.CREATE both PREFIX b: COLUMNS author.id tags"]);
    let record = |id: &str| format!(r#"'{{"author": {{"id": {id}}}, "tags": ["x", "y", "x"]}}'"#);
    rig.all([
        format!("SET b:1 {}", record("9007199254740993")),
        format!("SET b:2 {}", record("9007199254740992")),
        format!("SET c:1 {}", record("9007199254740993")),
    ]);
    assert_eq!(rig.ok("REJI.KEYS both tags y author.id 9007199254740993"), json!(["b:1"]));
    assert_eq!(rig.ok("IDX.SELECT both WHERE \"tags >= ''\""), json!(["b:2", "b:1"]));
    rig.fails("REJI.KEYS both tags y", "missing the column 'author.id'");
    rig.ok(&format!("REJI.PUT b:3 {} EX 100", record("3")));
    assert_eq!(
        rig.all(["TTL b:3", "PEXPIRE b:3 5", "DEBUG SLEEP 0.02", "REJI.KEYS both tags y author.id 3"]),
        [json!(100), json!(1), json!("OK"), json!([])]
    );

    let many = json!((0..100).collect::<Vec<_>>());
    rig.call(&["SET", "b:wide", &json!({"author": {"id": many}, "tags": many}).to_string()]).unwrap();
    rig.fails("REJI.KEYS both tags 1 author.id 1", "'b:wide' cannot be indexed");
    let mut limited = rig.another_client();
    limited.all(["ACL SETUSER limited on nopass ~b:? +@all", "AUTH limited any"]);
    assert_eq!(limited.ok("REJI.KEYS both tags y author.id 9007199254740993"), json!(["b:1"]));
    rig.ok("DEL b:wide");
    rig.check();
}
