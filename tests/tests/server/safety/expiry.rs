//! Nothing is written inside the server's walks, and an expiry ends what it should even where no module saw it.

use std::time::Duration;

use rx_tests::{Rig, eventually, mercator, with};
use serde_json::json;

#[test]
fn an_action_drops_hashes_whose_fields_the_server_is_expiring() {
    for has_echo in [false, true] {
        // The echo is another module's write from inside the walk, which must not draw ours in after it.
        let mut rig = Rig::start(&with(&["rx_probe"]).modules(&rx_cli::server::MODULES).unwrap());
        if !rig.has_command("HPEXPIRE") {
            return;
        }
        rig.all(
            [r#"RULE.SET r "lease IS NOT NULL" ON EXIT "drop()""#].into_iter().chain(has_echo.then_some("PROBE.ECHO")),
        );
        let lease = |n| {
            [
                format!("HSET h{n} lease 1 other 1"),
                format!("HEXPIRE h{n} 60 FIELDS 1 other"),
                format!("HPEXPIRE h{n} 50 FIELDS 1 lease"),
            ]
        };
        rig.all((0..200).flat_map(lease));
        // Any command would let the feed see the deadlines before the server's walk does.
        std::thread::sleep(Duration::from_millis(400));
        eventually("all are dropped", || rig.ok("DBSIZE") == 1 + u8::from(has_echo));
        assert_eq!(rig.ok("RULE.GET r")["exited"], 200);
    }
}

#[test]
fn a_rule_writes_apart_from_an_expiry_or_eviction_and_together_with_a_command() {
    let mut rig = Rig::start(&mercator().option("appendonly", "yes").option("rx_rule.max-rounds", "400"));
    rig.all(["G.LINK next FROM k FIELD next", r#"RULE.SET r "out(next)" ON EXIT "redis(DEL, @key)""#]);
    rig.all((0..300).map(|n| format!("HSET k{n} next k{}", (n + 1) % 300)));
    rig.all((0..300).step_by(10).map(|n| format!("PEXPIRE k{n} 30")));
    eventually("the ring has unravelled", || rig.ok("DBSIZE") == 2);

    rig.all([r#"RULE.SET s "t = x" ON EXIT "redis(INCR, left)""#, "HSET a t x", "EXPIRE a 1000"]);
    rig.ok("CONFIG SET maxmemory-policy volatile-random maxmemory 1");
    eventually("it is evicted", || rig.ok("EXISTS a") == 0);
    rig.ok("CONFIG SET maxmemory 0");
    eventually("it has left", || rig.ok("GET left") == "1");

    rig.all(["DEBUG SET-ACTIVE-EXPIRE 0", "SET lazy 1 PX 1", "SET other 1 PX 1"]);
    let replies = rig.all(["SET lazy 1 PX 1", "DEBUG SLEEP 0.01", "HSET lazy t x", "SCARD ^rule:s"]);
    // Redis 7.0 has no jobs.
    assert!(replies[3] == 1 || rig.info("server", "redis_version").starts_with("7.0"));
    rig.check();
}

#[test]
fn safe_code_cannot_read_a_value_that_a_call_has_freed() {
    let mut rig = Rig::start(&with(&["rx_probe"]));
    rig.expects_panics = true;
    for write in ["SET k value", "HSET k f v", "RPUSH k a"] {
        rig.ok(write);
        rig.fails("PROBE.MISUSE k while", "lent out");
        assert_eq!(rig.all(["EXISTS k", "PROBE.MISUSE k before", "EXISTS k"]), [1, 0, 0]);
    }
}

/// `s:1` and `kept` have an edge and a deadline, and `s:1` an entry and a row too. `deleted` had, and its edge is dormant.
fn with_deadline(rig: &mut Rig, milliseconds: u32) {
    rig.load(json!({"subject": "ann", "predicate": "has", "object": ["s:1", "kept", "deleted"]}));
    rig.all(["RX2I.ADD s:1 t_bin x", "IDX.CREATE listed TYPE HASH SCHEMA n INT32", "IDX.INTO listed HSET s:1 n 1"]);
    rig.all(["s:1", "kept", "deleted"].map(|key| format!("PEXPIRE {key} {milliseconds}")));
    rig.all(["RXINDEX WAIT", "PERSIST kept", "DEL deleted", "RXINDEX WAIT"]);
    assert_eq!(rig.ok("KEYS ^due:*").as_array().unwrap().len(), 1);
}

fn assert_new_life(rig: &mut Rig) {
    rig.all(["HSET s:1 n 2", "HSET deleted n 2", "RXINDEX WAIT"]);
    assert_eq!(rig.keys("g.V(ann).out()"), "deleted kept");
    assert_eq!(rig.ok("RX2I.QUERY s t_bin x"), json!([]));
    eventually("no deadline is kept", || rig.ok("KEYS ^due:*") == json!([]));
    rig.check();
}

#[test]
fn a_key_that_expires_while_the_server_is_down_leaves_nothing_to_its_next_life() {
    for setup in [mercator(), mercator().option("appendonly", "yes"), mercator().option("rx_indexer.prefixes", "ann")] {
        let mut rig = Rig::start(&setup);
        with_deadline(&mut rig, 700);
        rig.ok("SAVE");
        rig.server.kill().unwrap();
        std::thread::sleep(Duration::from_millis(750));
        rig.restart(&setup);
        assert_new_life(&mut rig);
    }
}

#[test]
fn a_snapshot_right_behind_the_deadline_has_it() {
    for save in ["SAVE", "BGSAVE"] {
        let mut rig = Rig::mercator();
        rig.load(json!({"subject": "ann", "predicate": "has", "object": "s"}));
        rig.all(["PEXPIRE s 300", save]);
        eventually("it is saved", || rig.info("persistence", "rdb_bgsave_in_progress") == "0");
        rig.server.kill().unwrap();
        std::thread::sleep(Duration::from_millis(350));
        rig.restart(&mercator());
        rig.ok("HSET s n 1");
        assert_eq!(rig.keys("g.V(ann).out()"), "", "{save}");
    }
}

#[test]
fn a_snapshot_right_behind_a_deletion_keeps_the_edges_dormant() {
    let mut rig = Rig::mercator();
    rig.load(json!({"subject": "ann", "predicate": "has", "object": "s"}));
    rig.all(["PEXPIRE s 1000", "RXINDEX WAIT"]);
    rig.all(["DEL s", "BGSAVE"]);
    eventually("it is saved", || rig.info("persistence", "rdb_bgsave_in_progress") == "0");
    std::thread::sleep(Duration::from_millis(1050));
    rig.restart(&mercator());
    rig.ok("HSET s n 1");
    assert_eq!(rig.keys("g.V(ann).out()"), "s");
}

#[test]
fn a_key_that_expires_during_a_failover_leaves_nothing_to_its_next_life() {
    // The primary tells of the expiry, or hands over first.
    for expiry in ["EXISTS s:1", "PING"] {
        let mut primary = Rig::mercator();
        let mut replica = primary.replica();
        with_deadline(&mut primary, 700);
        primary.wait_for(&mut replica);
        primary.all(["DEBUG SLEEP 0.75", expiry, "FAILOVER"]);
        eventually("the replica has taken over", || replica.info("replication", "role") == "master");
        assert_new_life(&mut replica);
        replica.wait_for(&mut primary);
        assert_eq!(primary.digest(), replica.digest());
    }
}

#[test]
fn no_action_is_lost_during_a_build() {
    let setup = mercator().option("appendonly", "yes");
    let mut rig = Rig::start(&setup);
    rig.all(["DEBUG POPULATE 150000", "HSET boss on 1", "G.LINK by FROM k FIELD by"]);
    let logged = |name: &str, query: &str| {
        format!(r#"RULE.SET {name} "{query}" ON ENTER "redis(INCR, {name}:in)" ON EXIT "redis(INCR, {name}:out)""#)
    };
    rig.all([logged("plain", "has(on, 2)"), logged("hop", "out(by).has(on, 1)"), "BGREWRITEAOF".into()]);
    eventually("the log has the keys", || rig.info("persistence", "aof_rewrite_in_progress") == "0");
    for (cause, rules) in [
        ("RXREINDEX", &["plain", "hop"][..]),
        ("CONFIG SET rx_indexer.exclude other:", &["plain", "hop"]),
        ("CONFIG SET rx_indexer.max-memory 1", &["plain", "hop"]),
        ("a restart", &["plain"]),
    ] {
        rig.all(["RXINDEX WAIT", "DEL plain:in plain:out hop:in hop:out"]);
        if cause == "a restart" {
            rig.restart(&setup)
        } else {
            drop(rig.ok(cause))
        }
        let (mut rounds, mut while_building) = (0, 0);
        while rounds < 20 || rig.info("rx_indexer", "rx_indexer_building") == "1" {
            while_building += usize::from(rig.info("rx_indexer", "rx_indexer_building") == "1");
            rig.ok(&format!("HSET k{rounds} on 2 by boss"));
            rig.ok(&format!("DEL k{rounds}"));
            rounds += 1;
        }
        rig.ok("RXINDEX WAIT");
        assert!(while_building > 0, "{cause}");
        for rule in rules {
            assert_eq!(
                rig.ok(&format!("MGET {rule}:in {rule}:out")),
                json!(vec![rounds.to_string(); 2]),
                "{rule} after {cause}"
            );
        }
    }
    rig.check();
}
