//! Uniqueness against plain writes.

use rx_tests::{Client, Rig, eventually, mercator};
use serde_json::json;

fn with_indexes() -> Rig {
    let mut rig = Rig::mercator();
    rig.all([
        "IDX.CREATE email TYPE HASH PREFIX u: UNIQUE SCHEMA email STRING NOCASE",
        "IDX.CREATE seat TYPE HASH PREFIX u: UNIQUE SCHEMA row INT32 seat DOUBLE",
        "REJI.CREATE isbn UNIQUE PREFIX b: COLUMNS n",
        "HSET u:1 email a@x row 1 seat 2",
        r#"SET b:1 '{"n":1}'"#,
    ]);
    rig
}

#[test]
fn every_command_that_would_make_a_duplicate_fails_and_changes_nothing() {
    let mut rig = with_indexes();
    rig.all([
        "HSET u:2 row 1 seat 1",
        "HSET out email A@X",
        r#"MSET b:2 '{"n":0}' b:3 '{"n":' text '{"n":1}'"#,
        "SELECT 1",
        "HSET u:7 email a@x",
        "SELECT 0",
    ]);
    let mut lines = vec![
        "HSET u:2 name x email A@x",
        "hset u:3 email b email a@x",
        "HMSET u:2 seat 2.0",
        "HSETNX u:2 email a@x",
        "HINCRBY u:2 seat 1",
        "HINCRBYFLOAT u:2 seat 1.0",
        "RENAME out u:3",
        "RENAMENX out u:3",
        "COPY u:1 u:3",
        "COPY u:1 u:2 REPLACE",
        "COPY b:1 b:4",
        r#"SET b:2 ' {"x": 0, "n": [5, "1"]}'"#,
        r#"SET b:2 '{"n":1}' XX GET EX 5"#,
        r#"SETNX b:4 '{"n":1}'"#,
        r#"GETSET b:2 '{"n":1}'"#,
        r#"SETEX b:2 9 '{"n":1}'"#,
        r#"PSETEX b:2 9000 '{"n":1}'"#,
        r#"MSET other 1 b:4 '{"n":7}' b:5 '{"n":7}'"#,
        r#"MSETNX b:4 '{"n":1}'"#,
        "APPEND b:3 1}",
        "SETRANGE b:2 5 1",
        "SETBIT b:2 47 1",
        "BITFIELD b:2 INCRBY u8 40 1",
        "BITOP OR b:4 text text",
        r#"RX2I.PUT b:4 '{"n":1}' INDEX t_bin x"#,
        "EVAL \"return redis.call('HSET', 'u:2', 'email', 'a@x')\" 0",
        "RXFOREACH '$key = u:2' HSET $ email a@x",
        "RXQUERY g.V('u:2').property(name,x).addE(knows).to(V('u:1')).V('u:2').property(email,'a@x')",
        r#"G.SET '[{"iri": "u:5", "email": "new"}, {"iri": "u:6", "email": "NEW"}]'"#,
    ];
    lines.extend(rig.has_command("HSETEX").then_some("HSETEX u:2 EX 9 FIELDS 1 email a@x"));
    lines.extend(rig.has_command("MSETEX").then_some(r#"MSETEX 1 b:4 '{"n":1}' EX 9"#));
    let before = rig.digest();
    lines.iter().for_each(|line| rig.fails(line, "Unique index violation: "));
    rig.ok("SELECT 1");
    ["MOVE u:7 0", "COPY u:7 u:8 DB 0"].iter().for_each(|line| rig.fails(line, "Unique index violation: email"));
    assert_eq!(rig.digest(), before);
    rig.check();
}

#[test]
fn writes_that_make_no_duplicate_reply_as_they_do_without_the_modules() {
    let (mut rig, mut bare) = (with_indexes(), Rig::start(&rx_tests::bare()));
    bare.all(["HSET u:1 email a@x row 1 seat 2", r#"SET b:1 '{"n":1}'"#]);
    for line in [
        "HSET u:1 email A@x",
        "HMSET u:2 email b seat 2",
        "HSET u:3 seat 2",
        "HSETNX u:2 email a@x",
        "HINCRBY u:2 email 1",
        "HINCRBYFLOAT u:2 seat 0.1",
        "HSET u:2 email a@x odd",
        "HSET u:2",
        "RENAME u:1 u:4",
        "RENAME u:4 u:4",
        "RENAME u:none u:5",
        "RENAMENX u:4 u:2",
        "COPY u:4 u:2",
        "COPY u:4 u:9 DB 1",
        "COPY u:4 u:9 DB 99",
        "MOVE u:3 1",
        "SET u:s text",
        "HSET u:s email a@x",
        r#"SET b:2 '{"n":1}' XX"#,
        r#"SET b:2 '{"n":2}' GET"#,
        r#"SET b:2 '{"n":1}' NX"#,
        r#"SET b:2 '{"n":1}' WRONG"#,
        r#"MSET b:1 '{"n":2}' b:2 '{"n":1}'"#,
        r#"MSETNX b:1 '{"n":1}'"#,
        "APPEND b:1 ' '",
        "SETBIT b:bits 100000 1",
        "BITFIELD b:bits GET u4 0 OVERFLOW FAIL INCRBY u2 0 9",
    ] {
        assert_eq!(rig.run(line), bare.run(line), "{line}");
    }
    assert_eq!(rig.ok("EVAL \"return redis.call('SET', 'b:7', '{}').ok\" 0"), "OK");
    rig.all(["DEL ^def:indexes b:7"]);
    assert_eq!(rig.digest(), bare.digest());
}

#[test]
fn a_transaction_is_checked_write_by_write() {
    let mut rig = with_indexes();
    let long = "x".repeat(100_000);
    let (first, second, other) =
        (format!("HSET u:5 email {long}a"), format!("HSET u:6 email {long}a"), format!("HSET u:6 email {long}b"));
    let lines = [
        "MULTI",
        "HSET u:2 email a@x",
        "DEL u:1",
        "HSET u:3 email a@x",
        &first,
        &second,
        &other,
        "SWAPDB 0 1",
        "HSET u:4 email a@x",
        "SELECT 1",
        "HSET u:4 email a@x",
        "EXEC",
    ];
    let refused = json!({"error": "Unique index violation: email"});
    assert_eq!(rig.all(lines)[11], json!([refused, 1, 1, 1, refused, 1, "OK", 1, "OK", refused]));
    rig.all(["DEBUG SET-ACTIVE-EXPIRE 0", "MULTI", "PEXPIRE u:3 1", "EXEC", "DEBUG SLEEP 0.01", "HSET u:4 email a@x"]);
    rig.all(["RULE.SET copy 'has(wants)' ON ENTER \"property(email,'a@x')\"", "HSET u:8 wants 1", "RXINDEX WAIT"]);
    assert!(rig.ok("RULE.GET copy")["error"].as_str().unwrap().contains("Unique index violation: email"));
    rig.check();
}

#[test]
fn one_of_fifty_clients_wins_a_value() {
    let mut rig = with_indexes();
    let mut clients: Vec<Client> = (0..50).map(|_| rig.another_client()).collect();
    clients
        .iter_mut()
        .enumerate()
        .for_each(|(n, client)| client.send(&["HSET", &format!("u:r{n}"), "name", "x", "email", "prize"]));
    assert_eq!(clients.iter_mut().filter_map(|client| client.receive().ok()).count(), 1);
    assert_eq!(rig.ok("KEYS u:r*"), rig.ok("IDX.SELECT email WHERE email = prize"));
}

/// Makes `u:2` a copy of `u:1`, as a file that was written without the modules could.
fn load_duplicate(rig: &mut Rig) {
    rig.all(["RENAME ^def:indexes aside", "RXINDEX WAIT", "COPY u:1 u:2", "RENAME aside ^def:indexes", "RXINDEX WAIT"]);
}

#[test]
fn restore_is_checked() {
    let mut rig = with_indexes();
    let restore = |from: &str, to: &str, more: &str| {
        format!("EVAL \"return redis.call('RESTORE', '{to}', 0, redis.call('DUMP', '{from}'){more})\" 0")
    };
    let digest = rig.digest();
    rig.fails(&restore("u:1", "u:2", ""), "Unique index violation: email");
    rig.fails(&restore("b:1", "b:2", ", 'REPLACE'"), "Unique index violation: isbn");
    rig.fails(&restore("u:1", "u:1", ""), "BUSYKEY");
    rig.fails(&restore("u:1", "u:2", "").replace("RESTORE", "RESTORE-ASKING"), "Unique index violation: email");
    assert_eq!(rig.digest(), digest);
    rig.all([restore("u:1", "u:1", ", 'REPLACE'"), "HSET free email other".into(), restore("free", "u:2", "")]);
    assert_eq!(rig.ok("IDX.SELECT email WHERE email = other"), json!(["u:2"]));
}

#[test]
fn a_write_that_has_no_rule_is_checked_or_refused() {
    let renamed = [("HSETNX", "NEWSET"), ("SETNX", "NEWPUT"), ("RENAMENX", "NEWMOVE"), ("RPUSH", "NEWPUSH")];
    let setup =
        renamed.into_iter().fold(mercator(), |setup, (old, new)| setup.option("rename-command", old).argument(new));
    let mut rig = Rig::start(&setup);
    rig.all([
        "IDX.CREATE email TYPE HASH PREFIX u: UNIQUE SCHEMA email STRING",
        "REJI.CREATE n UNIQUE PREFIX u: COLUMNS n",
    ]);
    rig.all(["HSET u:1 email a", r#"SET u:json '{"n": 1}'"#, "HSET other email a"]);
    rig.ok(&format!("MODULE LOAD {}", rx_cli::server::library("rx_probe").unwrap().display()));
    let digest = rig.digest();
    rig.fails("NEWSET u:2 email a", "Unique index violation: email");
    rig.fails(r#"NEWPUT u:2 '{"n": 1}'"#, "Unique index violation: n");
    rig.fails("NEWMOVE other u:2", "NEWMOVE cannot be checked");
    rig.fails("PROBE.WRITE u:2 email a", "PROBE.WRITE cannot be checked");
    assert_eq!(rig.digest(), digest);
    let allowed =
        ["NEWSET u:2 email b", "NEWSET u:2 email a", "NEWPUSH u:list a", "NEWPUSH u:list a", "NEWMOVE other free"];
    assert_eq!(rig.all(allowed), [1, 0, 1, 2, 1]);
    rig.fails("HSET u:3 email b", "Unique index violation: email");
    rig.ok("PROBE.WRITE free email a");
    rig.check();
}

#[test]
fn a_renamed_command_that_makes_no_duplicate_works_from_the_first_time_on() {
    let renamed = [("EVAL", "RUN"), ("WATCH", "EYE")];
    let setup =
        renamed.into_iter().fold(mercator(), |setup, (old, new)| setup.option("rename-command", old).argument(new));
    let mut rig = Rig::start(&setup);
    rig.ok("IDX.CREATE email TYPE HASH PREFIX u: UNIQUE SCHEMA email STRING");
    let replies =
        rig.all(["EYE u:1", "RUN \"return redis.call('HSET', KEYS[1], 'email', 'a')\" 1 u:1", "MULTI", "PING", "EXEC"]);
    assert_eq!([&replies[1], &replies[4]], [&json!(1), &json!(null)]);
}

#[test]
fn a_wrapper_runs_no_wrapper() {
    let mut rig = Rig::mercator();
    rig.refuses(&[&["RXUNIQUE.HASH"; 5000][..], &["HSET", "k", "f", "v"]].concat(), "no write that an index checks");
    rig.fails("EVAL \"return redis.call('RXUNIQUE.KEY', 'EVAL', 'return 1', 1, 'k')\" 0", "not allowed");
}

#[test]
fn no_plain_command_of_the_server_is_diverted_without_need() {
    let mut rig = with_indexes();
    rig.all(["CONFIG RESETSTAT", "LPUSH u:l a", "SORT u:l ALPHA STORE u:m", "ZADD u:z 1 a", "PFADD u:p a", "INCR u:n"]);
    rig.all(["EXPIRE u:1 100", "HDEL u:1 x", "EVAL 'return 1' 1 u:1", "BLPOP u:l 1", "XADD u:x * a b", "DEL u:1"]);
    assert!(!rig.ok("INFO commandstats").to_string().contains("rxunique"));
}

#[test]
fn a_new_index_waits_for_the_transactions_that_are_open() {
    let mut rig = Rig::mercator();
    let mut other = rig.another_client();
    rig.ok("HSET u:1 email a");
    other.all(["MULTI", "HSET u:2 email a"]);
    rig.send(&["IDX.CREATE", "email", "TYPE", "HASH", "PREFIX", "u:", "UNIQUE", "SCHEMA", "email", "STRING"]);
    let mut third = rig.another_client();
    eventually("it waits", || third.info("clients", "blocked_clients") == "1");
    assert_eq!(other.ok("EXEC"), json!([1]));
    assert!(rig.receive().unwrap_err().contains("'u:1' and 'u:2'"));
    assert_eq!(rig.ok("IDX.LIST"), json!([]));
}

#[test]
fn duplicates_that_cannot_be_refused_are_listed() {
    let mut rig = with_indexes();
    load_duplicate(&mut rig);
    assert_eq!(rig.ok("IDX.INFO email")["duplicates"], json!({"u:2": "u:1"}));
    assert_eq!(rig.ok("RXINDEX CHECK")[0], "index 'email': db 0 key 'u:2': has the same unique value as 'u:1'");
    rig.fails("IDX.CREATE again TYPE HASH PREFIX u: UNIQUE SCHEMA email STRING", "'u:1' and 'u:2'");
    assert_eq!(rig.ok("IDX.LIST"), json!(["email", "isbn", "seat"]));
    rig.ok("HSET u:2 email other seat 9");
    rig.check();
}

#[test]
fn only_covered_writes_are_diverted_and_no_user_is_locked_out() {
    let mut rig = Rig::mercator();
    rig.all([
        "ACL SETUSER app on nopass ~u:app:* +hset",
        "ACL SETUSER cache on nopass ~cache:* +hset +set",
        "IDX.CREATE plain TYPE HASH PREFIX u: SCHEMA email STRING",
        "HSET u:1 email a",
    ]);
    let create = "IDX.CREATE email TYPE HASH PREFIX u: UNIQUE SCHEMA email STRING";
    assert!(rig.run(create).unwrap_err().ends_with("First run: ACL SETUSER app +rxunique.hash"));
    rig.all([
        "ACL SETUSER app +rxunique.hash",
        create,
        "HSET u:1 name x",
        "HSET v:1 email a",
        "SET u:2 {}",
        "RENAME u:2 v:2",
    ]);
    assert!(!rig.ok("INFO commandstats").to_string().contains("rxunique"));
    let mut app = rig.another_client();
    assert_eq!(app.all(["AUTH app any", "HSET u:app:1 email b"])[1], 1);
    app.fails("HSET u:app:2 email a", "Unique index violation");
    app.fails("HSET u:1 email c", "NOPERM");
    app.fails("RXUNIQUE.HASH SET u:app:1 x", "NOPERM");
    rig.all(["IDX.DROP email", "CONFIG RESETSTAT", "HSET u:3 email a"]);
    assert!(!rig.ok("INFO commandstats").to_string().contains("rxunique"));
}

#[test]
fn a_hash_with_an_old_duplicate_can_still_be_written() {
    let mut rig = with_indexes();
    load_duplicate(&mut rig);
    assert_eq!(rig.all(["HSET u:2 seat 3", "HSETNX u:2 email other", "IDX.INTO seat HSET u:2 age 3"]), [0, 0, 1]);
    rig.fails("HSET u:3 email a@x", "Unique index violation: email");
}

#[test]
fn unusual_json_does_not_get_past_an_index() {
    let mut rig = with_indexes();
    rig.refuses(&["SET", "b:2", r#"{"n": 1, "cut": "\\ud83d \ud83d\ude00 \ud83d"}"#], "Unique index violation: isbn");
    rig.call(&["SET", "b:2", r#"{"n": "\\ud83d \ud83d\ude00 \ud83d"}"#]).unwrap();
    assert_eq!(rig.call(&["REJI.KEYS", "isbn", "n", "\\ud83d \u{1f600} \u{fffd}"]), Ok(json!(["b:2"])));
    let deep = format!(r#"{{"n": 1, "z": {}{}}}"#, "[".repeat(200), "]".repeat(200));
    rig.refuses(&["SET", "b:3", &deep], "nests too deeply");

    let long = json!({"n": (2..50_000).collect::<Vec<_>>()}).to_string();
    assert_eq!([0, 1].map(|_| rig.call(&["SET", "b:4", &long])), [Ok("OK".into()), Ok("OK".into())]);
    rig.all(["APPEND b:log {}", "APPEND b:log {}", "CONFIG RESETSTAT", "APPEND b:log {}"]);
    assert!(!rig.ok("INFO commandstats").to_string().contains("cmdstat_copy"));
}

#[test]
fn a_write_right_behind_a_load_is_checked() {
    let mut rig = with_indexes();
    rig.send(&["DEBUG", "RELOAD"]);
    rig.send(&["HSET", "u:2", "email", "a@x"]);
    assert_eq!([rig.receive(), rig.receive()], [Ok("OK".into()), Err("Unique index violation: email".into())]);
}

#[test]
fn a_diverted_write_is_admitted_as_the_plain_one_would_be() {
    let mut rig = with_indexes();
    rig.ok("CONFIG SET maxmemory 1");
    rig.fails("HSET u:2 email b", "OOM");
    rig.fails("COPY u:1 u:3 DB 1", "OOM");
    assert_eq!(
        rig.call(&["EVAL", "#!lua flags=allow-oom\nreturn redis.call('HSET', 'u:2', 'email', 'b')", "0"]),
        Ok(json!(1))
    );
    rig.all(["RENAME u:2 u:3", "CONFIG SET maxmemory 0", "SET ^scratch mine"]);
    rig.fails("HINCRBY u:1 row 1", "^scratch is reserved");
    rig.all(["ACL SETUSER limited on nopass ~pub:* +@all", "AUTH limited any", "MULTI", "SET pub:1 x"]);
    rig.fails("HSET u:4 email c", "NOPERM");
    rig.fails("EXEC", "EXECABORT");
}

#[test]
fn an_expired_field_is_null_and_its_value_is_free() {
    let mut rig = with_indexes();
    if rig.has_command("HPEXPIRE") {
        rig.all([
            "DEBUG SET-ACTIVE-EXPIRE 0",
            "HSET u:2 email b",
            "HPEXPIRE u:2 20 FIELDS 1 email",
            "HPEXPIRE u:1 20 FIELDS 1 email",
        ]);
        rig.ok("DEBUG SLEEP 0.05");
        assert_eq!(
            rig.all(["IDX.SELECT email WHERE *", "IDX.SELECT email WHERE 'email IS NULL'"]),
            [json!(["u:1"]), json!(["u:1"])]
        );
        assert_eq!(rig.ok("HSET u:3 email a@x"), 1);
    }
}
