//! Declared indexes through builds, restarts, replication and eviction.

use rx_tests::{Client, Rig, eventually, mercator};
use serde_json::{Value as Json, json};

fn define(client: &mut Client) {
    client.all([
        "IDX.CREATE raw SCHEMA STRING INT64",
        "IDX.INSERT raw a x 2",
        "IDX.INSERT raw b x 1",
        "IDX.INSERT raw c y 1",
        "IDX.DEL raw c",
        "IDX.CREATE listed TYPE HASH UNIQUE SCHEMA email STRING",
        "IDX.INTO listed HSET u:1 email a",
        "IDX.INTO listed HSET u:2 email b",
        "HSET u:3 email a",
        "HSET u:2 email c",
        "REJI.CREATE json COLUMNS n",
        r#"RX2I.PUT d:1 '{"n": 1}' INDEX t_bin x"#,
    ]);
}

fn answers(client: &mut Client) -> Json {
    client
        .all([
            "IDX.SELECT raw WHERE *",
            "IDX.SELECT listed WHERE * DESC",
            "REJI.KEYS json n 1",
            "RX2I.QUERY d t_bin x",
            "RXQUERY t_bin = x",
            "RXINDEX CHECK",
        ])
        .into()
}

fn expected() -> Json {
    json!([["b", "a"], ["u:2", "u:1"], ["d:1"], ["d:1"], ["d:1"], []])
}

#[test]
fn definitions_and_rows_survive_every_kind_of_restart() {
    for (log, preamble, step) in
        [("no", "yes", "SAVE"), ("yes", "yes", "PING"), ("yes", "yes", "BGREWRITEAOF"), ("yes", "no", "BGREWRITEAOF")]
    {
        let setup = mercator().option("appendonly", log).option("aof-use-rdb-preamble", preamble);
        let mut rig = Rig::start(&setup);
        define(&mut rig);
        rig.ok(step);
        eventually("the log is rewritten", || rig.info("persistence", "aof_rewrite_in_progress") == "0");
        rig.restart(&setup);
        rig.fails("HSET u:2 email a", "Unique index violation: listed");
        assert_eq!(answers(&mut rig), expected(), "{step}");
    }
}

#[test]
fn a_replica_gets_each_row_as_a_command() {
    let mut primary = Rig::mercator();
    let mut early = primary.replica();
    define(&mut primary);
    let mut late = primary.replica();
    primary.wait_for(&mut early);
    assert_eq!([answers(&mut early), answers(&mut late)], [expected(), expected()]);
    assert_eq!(early.digest(), primary.digest());
    assert!(early.info("commandstats", "cmdstat_idx.insert").starts_with("calls=5,"));
    assert!(!early.ok("INFO commandstats").to_string().contains("rxunique"));
    early.all(["CONFIG SET replica-read-only no", "ACL SETUSER limited on nopass ~pub:* +@all", "AUTH limited any"]);
    early.fails("IDX.INSERT raw z x 1", "NOPERM");
}

#[test]
fn a_build_blocks_only_its_client_and_a_restart_opens_no_gap() {
    let mut rig = Rig::mercator();
    rig.ok("EVAL \"for n = 1, 150000 do redis.call('HSET', 'u:' .. n, 'n', n) end\" 0");
    let create = "IDX.CREATE n TYPE HASH PREFIX u: UNIQUE SCHEMA n INT32";
    let (mut leaver, mut creator) = (rig.another_client(), rig.another_client());
    leaver.send(&create.replace("CREATE n", "CREATE left").split(' ').collect::<Vec<_>>());
    creator.send(&create.split(' ').collect::<Vec<_>>());
    eventually("both wait", || rig.info("clients", "blocked_clients") == "2");
    drop(leaver);
    rig.all(["HSET u:0 n 0", "DEL u:7"]);
    assert_eq!(creator.receive(), Ok("OK".into()));
    assert_eq!(rig.all(["IDX.CARD n", "IDX.LIST", "SAVE"])[..2], [json!(150_000), json!(["n"])]);
    rig.restart(&mercator().option("rx_query.timeout-ms", "60000"));
    rig.fails("HSET u:new n 149999", "Unique index violation: n");
    rig.ok("DEBUG RELOAD");
    rig.fails("EVAL \"return redis.call('HSET', 'u:new', 'n', 5)\" 0", "Unique index violation: n");
}

#[test]
fn an_edit_of_the_stored_rows_is_followed_and_a_silent_one_is_found() {
    let mut rig = Rig::start(&mercator().modules(&["rx_probe"]).unwrap());
    define(&mut rig);
    assert_eq!(
        rig.all(["HDEL ^rows:{raw}raw a", "IDX.INSERT raw d z 1", "IDX.SELECT raw WHERE *"])[2],
        json!(["b", "d"])
    );
    rig.all(["PROBE.SILENT u:1 email z", r#"PROBE.SILENT ^rows:{raw}raw b '["x","5"]'"#]);
    let found = rig.ok("RXINDEX CHECK").to_string();
    assert!(
        found.contains("index 'listed': db 0 key 'u:1': differs")
            && found.contains("index 'raw': db 0 key 'b': differs"),
        "{found}"
    );
    rig.ok("RXREINDEX");
    rig.check();
    rig.ok(r#"HSET ^def:indexes later '{"version":2,"source":"raw","prefix":null,"unique":false,"columns":[]}'"#);
    rig.fails("IDX.CARD later", "unknown format version 2");
    assert_eq!(rig.ok("IDX.DROP later"), "OK");
}

#[test]
fn a_definition_survives_eviction() {
    let mut rig = Rig::mercator();
    rig.all([
        "IDX.CREATE n TYPE HASH PREFIX u: UNIQUE SCHEMA n INT32",
        "CONFIG SET maxmemory-policy allkeys-random maxmemory 1",
    ]);
    eventually("it is evicted", || rig.info("stats", "evicted_keys") != "0");
    rig.all(["CONFIG SET maxmemory 0", "HSET u:1 n 1"]);
    rig.fails("HSET u:2 n 1", "Unique index violation: n");
    eventually("it is written back", || rig.ok("HEXISTS ^def:indexes n") == 1);
}

/// Many keys come before the definitions in the file, and many after.
#[test]
fn a_unique_index_is_whole_as_soon_as_a_snapshot_or_a_log_is_loaded() {
    for keeps_log in ["no", "yes"] {
        let setup = mercator().option("appendonly", keeps_log);
        let mut rig = Rig::start(&setup);
        let users = |numbers: std::ops::Range<u32>| numbers.map(|n| format!("HSET u:{n} mail m{n}"));
        rig.all(["SELECT 3".into()].into_iter().chain(users(0..3000)));
        rig.ok("IDX.CREATE mails TYPE HASH PREFIX u: UNIQUE SCHEMA mail STRING");
        rig.all(users(3000..6000));
        rig.all(["DEL u:1", "HSET u:2 mail other", "RENAME u:3 u:three", "SWAPDB 3 1", "SELECT 2", "SET k v", "SAVE"]);
        rig.restart(&setup);
        let taken = ["m0", "m5999", "other", "m3"].map(|mail| format!("HSET u:new mail {mail}"));
        rig.ok("SELECT 1");
        taken.iter().for_each(|write| rig.fails(write, "Unique index violation"));
        rig.all(["HSET u:a mail m1", "HSET u:b mail m2"]);
        rig.check();

        // No turn of the event loop can build anything between the commands of a transaction.
        let replies = rig.all(["MULTI", "DEBUG RELOAD", "INFO rx_indexer", "EXEC"]).pop().unwrap();
        assert!(replies[1].as_str().unwrap().contains("declared_rows:6001"), "{replies}");
        assert_eq!(rig.ok("HGET u:a mail"), "m1");
    }
}
