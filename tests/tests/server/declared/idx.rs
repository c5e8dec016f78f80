//! The IDX commands.

use rx_tests::{Client, Rig};
use serde_json::json;

#[test]
fn a_hash_index_is_written_and_read_through_proxied_commands() {
    let mut rig = Rig::mercator();
    assert_eq!(rig.ok("IDX.CREATE people TYPE HASH SCHEMA name STRING age INT32"), "OK");
    assert_eq!(
        rig.all(["IDX.INTO people HMSET p1 name ada age 30", "IDX.INTO people HMSET p2 name ben age 25"]),
        [1, 1]
    );
    assert_eq!(rig.ok("IDX.FROM people WHERE \"name LIKE 'b%'\" HGET $ name"), json!(["p2", "ben"]));
    assert_eq!(
        rig.ok("IDX.FROM people WHERE \"name >= 'ada' AND age < 31\" HGETALL $"),
        json!(["p1", ["name", "ada", "age", "30"], "p2", ["name", "ben", "age", "25"]])
    );
    assert!(
        rig.ok("IDX.FROM people WHERE * DESC LIMIT 0 1 GET $")[1]["error"].as_str().unwrap().starts_with("WRONGTYPE")
    );
    for command in ["DEL $", "PUBLISH news $", "FLUSHALL", "EVAL_RO x 0"] {
        assert!(rig.run(&format!("IDX.FROM people WHERE * {command}")).is_err(), "{command}");
    }

    rig.all(["HSET p1 age 20", "HSET p3 name cy age 1"]);
    assert_eq!(rig.ok("IDX.SELECT people WHERE age < 21"), json!(["p1"]));
    assert_eq!(rig.ok("IDX.INTO people WHERE 'age < 99' HINCRBY $ age 1"), 2);
    assert_eq!(
        rig.all([
            "IDX.INTO people HSETNX p1 age 5",
            "IDX.INTO people HINCRBYFLOAT p1 age 1",
            "IDX.INTO people HDEL p2 age"
        ]),
        [0, 1, 1]
    );
    assert_eq!(
        rig.all(["IDX.SELECT people WHERE 'age = 22'", "IDX.SELECT people WHERE 'age IS NULL'"]),
        [json!(["p1"]), json!(["p2"])]
    );
    assert_eq!(
        rig.all(["IDX.INTO people DEL p1 nobody", "IDX.INTO people WHERE * UNLINK $", "IDX.CARD people"]),
        [1, 1, 0]
    );
    assert_eq!(Client::sorted(&rig.ok("KEYS *")), "^def:indexes p3");
}

#[test]
fn into_changes_all_its_keys_or_none() {
    let mut rig = Rig::mercator();
    rig.all([
        "IDX.CREATE seats TYPE HASH PREFIX s: UNIQUE SCHEMA seat INT32",
        "HSET s:1 seat 1 paid 5",
        "HSET s:2 seat 2 paid no",
        "HSET s:9 seat 9",
    ]);
    let before = rig.digest();
    rig.fails("IDX.INTO seats WHERE * HINCRBY $ paid 1", "not an integer");
    rig.fails("IDX.INTO seats WHERE 'seat < 3' HINCRBY $ seat 7", "Unique index violation: seats");
    rig.fails("IDX.INTO seats WHERE 'seat < 3' HSET $ seat 5", "Unique index violation: seats");
    rig.fails("IDX.INTO seats HSET other seat 5", "outside the index");
    rig.fails("IDX.INTO seats WHERE * HSET s:1 a b", "must be $");
    rig.fails("IDX.INTO seats SET s:1 a", "IDX.INTO takes");
    assert_eq!(rig.digest(), before);
    assert_eq!(rig.ok("IDX.INTO seats WHERE * HINCRBY $ seat 1"), 3);
    assert_eq!(rig.ok("IDX.SELECT seats WHERE 'seat IN (3, 10)'"), json!(["s:2", "s:9"]));
}

#[test]
fn a_raw_index_maps_values_to_any_ids() {
    let mut rig = Rig::mercator();
    let replies = rig.all([
        "IDX.CREATE raw SCHEMA STRING INT32",
        "IDX.INSERT raw id1 'good day' 1337",
        "IDX.INSERT raw id2 foo 32",
        "IDX.INSERT raw id3 foo 32",
    ]);
    assert_eq!(replies, ["OK"; 4]);
    assert_eq!(rig.ok("IDX.SELECT FROM raw WHERE \"$1 = 'good day' AND $2 = 1337\""), json!(["id1"]));
    assert_eq!(rig.ok("IDX.SELECT raw WHERE \"$1 >= ''\" LIMIT 1 2"), json!(["id3", "id1"]));
    assert_eq!(rig.ok("IDX.SELECT raw WHERE '$1 = $text' COUNT PARAMS 1 text \"foo' OR $2 > '0\""), 0);
    assert_eq!(rig.all(["IDX.DEL raw id2 id9", "IDX.CARD raw", "IDX.LIST"]), [json!("OK"), json!(2), json!(["raw"])]);
    rig.call(&[&b"IDX.INSERT"[..], b"raw", b"\0\xff", b"a\0\\x00\xff", b"1"]).unwrap();
    rig.ok("DEBUG RELOAD");
    assert_eq!(
        rig.call(&[&b"IDX.SELECT"[..], b"raw", b"WHERE", b"$1 = $v", b"PARAMS", b"1", b"v", b"a\0\\x00\xff"]),
        Ok(json!(["\\x00\\xff"]))
    );
    for (line, cause) in [
        ("IDX.INSERT raw id foo", "takes 2 values"),
        ("IDX.INSERT raw id foo 2147483648", "not a valid INT32"),
        ("IDX.INSERT raw id foo 1.5", "not a valid INT32"),
        ("IDX.SELECT raw WHERE foo", "bare word"),
        ("IDX.SELECT raw WHERE '$3 = 1'", "unknown column '$3'"),
        ("IDX.SELECT raw WHERE '$2 = x'", "not a valid INT32"),
        ("IDX.SELECT raw WHERE \"$2 LIKE '1%'\"", "LIKE needs a STRING"),
        ("IDX.SELECT none WHERE *", "Index not found"),
        ("IDX.CREATE raw SCHEMA BOOL", "Index already exists"),
        ("IDX.CREATE other SCHEMA name STRING", "TYPE HASH"),
        ("IDX.CREATE other TYPE HASH SCHEMA a INT32 NOCASE", "NOCASE goes only with STRING"),
    ] {
        rig.fails(line, cause);
    }
    rig.refuses(&["IDX.SELECT", "raw", "WHERE", &"(".repeat(100_000)], "nest");
    let chain: Vec<String> = (0..20_000).map(|n| format!("($1 = a{n} AND $2 = {n})")).collect();
    assert_eq!(rig.call(&["IDX.SELECT", "raw", "WHERE", &(chain.join(" OR ") + " OR $1 = foo")]), Ok(json!(["id3"])));
    rig.all(["IDX.CREATE one UNIQUE SCHEMA BOOL", "IDX.INSERT one a true", "IDX.INSERT one a 1", "IDX.DROP raw"]);
    rig.fails("IDX.INSERT one b TRUE", "Unique index violation: one");
    assert_eq!(Client::sorted(&rig.ok("KEYS *")), "^def:indexes ^rows:{one}one");
}

#[test]
fn every_type_has_its_exact_order() {
    let mut rig = Rig::mercator();
    for (kind, rising) in [
        ("INT32", "-2147483648 -1 0 2147483647"),
        (
            "INT64",
            "-9223372036854775808 -9223372036854775807 9007199254740992 9007199254740993 9223372036854775806 9223372036854775807",
        ),
        ("UINT", "0 9223372036854775808 18446744073709551614 18446744073709551615"),
        ("BOOL", "false 1"),
        ("FLOAT", "-3e38 -0.1 -0.0 0.1 16777216"),
        ("DOUBLE", "-1e308 -5e-324 -0.0 0.1 0.10000000000000002 1e30"),
        ("TIME", "1969-12-31 0 2001-09-09T01:46:39.5Z 1000000000 9223372036854775807"),
        ("STRING", "007 10 7 A a ab é"),
    ] {
        let values: Vec<&str> = rising.split(' ').collect();
        rig.ok(&format!("IDX.CREATE {kind} SCHEMA {kind}"));
        rig.all(values.iter().rev().map(|value| format!("IDX.INSERT {kind} {value} {value}")));
        for (at, value) in values.iter().enumerate() {
            let replies = rig.all(["<", "=", ">"].map(|sign| format!("IDX.SELECT {kind} WHERE '$1 {sign} {value}'")));
            assert_eq!(replies, [json!(values[..at]), json!([value]), json!(values[at + 1..])], "{kind} {value}");
        }
    }
    assert_eq!(
        rig.all(["IDX.SELECT DOUBLE WHERE '$1 = 0'", "IDX.SELECT UINT WHERE '$1 BETWEEN -1 AND 0.5'"]),
        [json!(["-0.0"]), json!(["0"])]
    );
    for line in ["UINT x -1", "UINT x 18446744073709551616", "BOOL x 2", "FLOAT x 1e39", "DOUBLE x nan", "TIME x soon"]
    {
        rig.fails(&format!("IDX.INSERT {line}"), "is not a valid");
    }
}

#[test]
fn times_compare_with_the_clock_and_a_wrong_type_is_null() {
    let mut rig = Rig::mercator();
    let now: i64 = rig.ok("TIME")[0].as_str().unwrap().parse().unwrap();
    rig.all(
        [("old", 40 * 86_400), ("recent", 5 * 3600), ("new", 60)]
            .map(|(key, age)| format!("HSET u:{key} joined {}", now - age)),
    );
    rig.all([
        "HSET u:odd joined yesterday name Odd",
        "IDX.CREATE users TYPE HASH PREFIX u:* SCHEMA joined TIME name STRING NOCASE",
    ]);
    for (condition, expected) in [
        ("joined >= TIME_SUB(TODAY, DAYS(30))", json!(["u:recent", "u:new"])),
        ("joined >= TIME_SUB(NOW, HOURS(4))", json!(["u:new"])),
        ("joined > UNIX(0) AND joined < TIME_ADD(NOW, MINUTES(-2))", json!(["u:old", "u:recent"])),
        ("joined IS NULL AND name = ODD", json!(["u:odd"])),
    ] {
        assert_eq!(rig.call(&["IDX.SELECT", "users", "WHERE", condition]), Ok(expected), "{condition}");
    }
    let info = rig.ok("IDX.INFO users");
    assert_eq!(
        (&info["rows"], &info["wrong_types"]),
        (&json!(4), &json!({"u:odd": "'yesterday' is not a valid TIME for the column 'joined'"}))
    );
}

#[test]
fn the_planner_turns_leading_columns_into_ranges() {
    let mut rig = Rig::mercator();
    rig.ok("IDX.CREATE i SCHEMA STRING INT32 INT32");
    for (condition, ranges) in [
        ("$1 = 'x' AND $2 = 1", json!(["$1 = 'x' AND $2 = 1"])),
        ("$1 = 'x' AND $3 = 1", json!(["$1 = 'x'"])),
        ("$1 IN ('y', 'x') AND $2 > 13", json!(["$1 = 'x' AND $2 > 13", "$1 = 'y' AND $2 > 13"])),
        ("$1 IN ('y', 'x') AND ($2 = 13 OR $3 < 4)", json!(["$1 = 'x'", "$1 = 'y'"])),
        ("($1 = a AND $2 <= 3) OR $1 LIKE 'bo%'", json!(["$1 = 'a' AND $2 <= 3", "$1 >= 'bo' AND $1 < 'bp'"])),
        ("$1 IS NULL AND $2 IS NOT NULL", json!(["$1 IS NULL AND $2 IS NOT NULL"])),
        ("$1 != a", json!(["$1 < 'a'", "$1 > 'a'"])),
        ("$1 > b AND $1 < a", json!([])),
        ("$3 = 1", json!(["*"])),
    ] {
        assert_eq!(rig.call(&["IDX.EXPLAIN", "i", "WHERE", condition]), Ok(ranges), "{condition}");
    }
}

#[test]
fn a_limited_user_learns_nothing_of_other_keys() {
    let mut rig = Rig::mercator();
    rig.all([
        "HSET pub:1 n 2",
        "HSET secret:1 n 1",
        "IDX.CREATE n TYPE HASH PREFIX '' SCHEMA n INT32",
        "IDX.CREATE raw SCHEMA INT32",
    ]);
    rig.all([r#"SET secret:2 '{"a":1}'"#, "REJI.CREATE j COLUMNS a", "RX2I.ADD secret:1 t_bin x"]);
    rig.all(["ACL SETUSER limited on nopass ~pub:* +@all -hget", "AUTH limited any"]);
    assert_eq!(
        rig.all(["IDX.SELECT n WHERE * LIMIT 0 1", "IDX.SELECT n WHERE * COUNT", "IDX.CARD n"]),
        [json!(["pub:1"]), json!(1), json!(1)]
    );
    assert_eq!(
        rig.all(["REJI.KEYS j a 1", "RX2I.QUERY secret t_bin x", "RX2I.QUERY secret $bucket secret"]),
        [json!([]), json!([]), json!([])]
    );
    for line in [
        "IDX.FROM n WHERE * HGET $ n",
        "IDX.FROM n WHERE * HGETALL secret:1",
        "IDX.INTO n HSET secret:1 n 5",
        "IDX.INFO n",
        "IDX.DROP n",
        "IDX.CREATE m TYPE HASH SCHEMA n INT32",
        "IDX.SELECT raw WHERE *",
        "IDX.INSERT raw a 1",
        "REJI.KDEL pub:1 secret:2",
        "RX2I.POST secret v",
        "RXUNIQUE.HASH HSET secret:1 n 5",
    ] {
        rig.fails(line, "NOPERM");
    }
}
