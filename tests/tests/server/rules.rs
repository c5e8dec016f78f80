//! Rules.

use rx_tests::{Client, Rig, bare, eventually, mercator};
use serde_json::json;

const LOG: &str = "ON ENTER 'redis(RPUSH, ^log, enter, @key)' ON EXIT 'redis(RPUSH, ^log, exit, @key)'";

/// The actions since the last call.
fn actions(client: &mut Client) -> String {
    let log = client.all(["RXINDEX WAIT", "LRANGE ^log 0 -1", "DEL ^log"]).remove(1);
    log.as_array().unwrap().iter().map(|part| part.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_rule_fills_its_set_follows_writes_and_applies_its_write_steps() {
    let mut rig = Rig::mercator();
    rig.all(["HSET ann type person age 15", "HSET bob type person age 40", "HSET rex type dog age 3"]);
    rig.ok("RULE.SET minors 'has(type,person).lt(age,21).property(isMinor,Y)' ON EXIT 'properties(isMinor).drop()'");
    assert_eq!((rig.members("^rule:minors"), rig.keys("isMinor = Y")), ("ann".into(), "ann".into()));
    for (write, members) in [
        ("HSET bob age 20", "ann bob"),
        ("HINCRBY ann age 10", "bob"),
        ("HDEL bob isMinor", "bob"),
        ("RENAME bob cas", "cas"),
        ("SET cas text", ""),
        ("HSET rex type person", "rex"),
        ("DEL rex", ""),
    ] {
        rig.ok(write);
        assert_eq!(
            [rig.members("^rule:minors"), rig.keys("isMinor = Y"), rig.keys("rule(minors)")],
            [members; 3],
            "{write}"
        );
    }
    let listed = &rig.ok("RULE.LIST")[0];
    assert_eq!(
        (&listed["name"], &listed["size"], &listed["entered"], &listed["exited"], &listed["error"]),
        (&json!("minors"), &json!(0), &json!(3), &json!(4), &json!(null))
    );
    rig.ok("RULE.SET minors age > 21");
    assert_eq!(
        (rig.members("^rule:minors"), rig.ok("RULE.GET minors")["query"].clone()),
        ("ann".into(), json!("age > 21"))
    );
    assert_eq!(
        rig.all(["RULE.DEL minors", "RULE.DEL minors", "HSET x age 50", "KEYS ^*", "RULE.GET minors"]),
        [json!(1), json!(0), json!(1), json!([]), json!(null)]
    );
}

#[test]
fn a_rule_that_cannot_be_kept_true_is_refused_with_the_reason() {
    let mut rig = Rig::mercator();
    rig.all(["RULE.SET a word", "RULE.SET b rule(a)"]);
    let digest = rig.digest();
    for (rule, cause) in [
        ("r coin(0.5)", "chance"),
        ("r g.V().sample(1)", "chance"),
        ("r g.V().limit(3)", "no order()"),
        ("r has(a).addV(x)", "give it a key"),
        ("r 'a &'", "at column 4"),
        ("r rule(none)", "no rule 'none'"),
        ("a rule(b)", "refers to itself"),
        ("r a ON ENTER b", "an action is a traversal"),
        ("r a ON EXIT outt()", "in ON EXIT"),
        ("r a ON ENTER redis(FLUSHALL)", "only data commands"),
        ("r 'at > TIME_SUB(UNIX(0), NOW)'", "duration"),
        ("r a ON ENTER", "one traversal"),
    ] {
        rig.fails(&format!("RULE.SET {rule}"), cause);
    }
    rig.fails("RULE.DEL a", "the rule 'b' refers to this one");
    assert_eq!(rig.digest(), digest);
}

#[test]
fn a_change_some_hops_away_moves_keys_that_nobody_wrote() {
    let mut rig = Rig::mercator();
    rig.all(["G.LINK boss FROM e FIELD boss", "HSET e1 boss e2", "HSET e2 boss e3", "HSET e9 n 1", "SADD away e2"]);
    rig.all([
        "RULE.SET under repeat(out(boss)).emit().has(vip,1)",
        "RULE.SET top '* ! out(boss)'",
        "RULE.SET here 'rule(under) ! out(boss).(set(away))'",
        "RULE.SET near g.V(e1).out()",
        "RULE.SET paid outE(pays).has(sum,gt(5))",
    ]);
    let mut expect = |write: &str, sets: [&str; 5]| {
        rig.ok(write);
        assert_eq!(
            ["under", "top", "here", "near", "paid"].map(|name| rig.members(&format!("^rule:{name}"))),
            sets,
            "{write}"
        );
    };
    expect("PING", ["", "e2 e9", "", "e2", ""]);
    expect("HSET e3 vip 1", ["e1 e2", "e3 e9", "e2", "e2", ""]);
    expect("SREM away e2", ["e1 e2", "e3 e9", "e1 e2", "e2", ""]);
    expect("HSET e1 boss e9", ["e2", "e3 e9", "e2", "e9", ""]);
    expect("RXQUERY g.V(e2).addE(pays).to(e9).property(id,p).property(sum,9)", ["e2", "e3 e9", "e2", "e9", "e2"]);
    expect("HSET ^edge:{e2}p sum 1", ["e2", "e3 e9", "e2", "e9", ""]);
    expect("RULE.SET under n = 1", ["e9", "e3 e9", "e9", "e9", ""]);
    expect("G.UNLINK boss", ["e9", "e1 e2 e3 e9", "e9", "", ""]);
    rig.check();
}

#[test]
fn a_write_evaluates_only_the_rules_and_keys_that_it_can_affect() {
    let mut rig = Rig::mercator();
    rig.all((0..500).flat_map(|n| [format!("HSET o{n} by c{}", n / 2), format!("HSET c{n} n 1")]));
    rig.all(
        (0..200)
            .map(|n| format!("RULE.SET r{n} 'kind = order & has(shop, {n})'"))
            .chain(["G.LINK by FROM o FIELD by".into(), "RULE.SET hop 'by IS NOT NULL & out(by).has(bad,1)'".into()]),
    );
    let evaluated = |rig: &mut Rig| rig.info("rx_rule", "rx_rule_evaluated").parse::<u32>().unwrap();
    let before = evaluated(&mut rig);
    rig.all(["HSET x kind order shop 7", "HSET c3 bad 1", "RXINDEX WAIT"]);
    assert_eq!(
        (evaluated(&mut rig) - before, rig.members("^rule:r7"), rig.members("^rule:hop")),
        (3, "x".into(), "o6 o7".into())
    );
}

#[test]
fn a_wide_change_and_a_fill_go_in_slices() {
    let mut rig = Rig::mercator();
    rig.all(
        (0..30_000)
            .map(|n| format!("HSET o{n} by c"))
            .chain(["HSET c bad 1".into(), "G.LINK by FROM o FIELD by".into()]),
    );
    rig.ok("RULE.SET r out(by).has(bad,1) ON EXIT redis(INCR,left)");
    assert_eq!(rig.ok("SCARD ^rule:r"), 30_000);
    assert_eq!(
        rig.all(["HSET c bad 0", "RXQUERY rule(r) COUNT", "RXINDEX WAIT", "SCARD ^rule:r", "GET left"])[1..],
        [json!(0), json!("OK"), json!(0), json!("30000")]
    );
    assert_eq!(rig.all(["MULTI", "RULE.SET all 'by = c'", "SCARD ^rule:all", "EXEC"])[3], json!(["OK", 30_000]));
}

#[test]
fn actions_run_once_for_each_change_and_never_for_a_fill() {
    let mut rig = Rig::mercator();
    rig.all(["HSET old n 1", &format!("RULE.SET r 'has(n,1).redis(RPUSH, ^log, inline)' {LOG}")]);
    assert_eq!(actions(&mut rig), "");
    rig.all(["HSET a n 1", "RXINDEX WAIT", "HSET a other 1"]);
    assert_eq!(actions(&mut rig), "inline enter a");
    rig.all(["MULTI", "HSET b n 1", "RXQUERY n=1", "HSET b n 2", "EXEC", "DEL a", "RXREINDEX"]);
    assert_eq!(actions(&mut rig), "exit a");
    rig.ok("PEXPIRE old 1");
    eventually("expiry is a change", || rig.ok("SCARD ^rule:r") == 0);
    assert_eq!(actions(&mut rig), "exit old");
    if rig.has_command("WAITAOF") {
        assert_eq!(rig.all(["HSET c n 1", "SMEMBERS ^rule:r"])[1], json!(["c"]));
    }
}

#[test]
fn the_clock_wakes_only_the_keys_whose_time_has_come() {
    let mut rig = Rig::mercator();
    let now: i64 = rig.ok("TIME")[0].as_str().unwrap().parse().unwrap();
    rig.all((0..100).map(|n| format!("HSET far{n} at {}", now + 5000)).chain([format!("HSET soon at {}", now - 58)]));
    rig.ok(&format!("RULE.SET r 'at BETWEEN TIME_SUB(NOW, SECONDS(61)) AND TIME_SUB(NOW, MINUTES(1))' {LOG}"));
    let before = rig.ok("RULE.GET r")["evaluated"].as_i64().unwrap();
    eventually("the key has come and gone", || rig.ok("LLEN ^log") == 4);
    assert_eq!(actions(&mut rig), "enter soon exit soon");
    assert!(rig.ok("RULE.GET r")["evaluated"].as_i64().unwrap() - before < 10);
}

#[test]
fn the_set_has_one_owner() {
    let mut rig = Rig::mercator();
    rig.all(["HSET a n 1", "HSET b n 1", &format!("RULE.SET r n=1 {LOG}")]);
    for tampering in [
        "DEL ^rule:r",
        "SREM ^rule:r a",
        "SADD ^rule:r stranger",
        "SET ^rule:r text",
        "EXPIRE ^rule:r 100",
        "RENAME ^rule:r ^elsewhere",
    ] {
        rig.ok(tampering);
        assert_eq!(
            (rig.members("^rule:r"), rig.ok("TTL ^rule:r"), actions(&mut rig)),
            ("a b".into(), json!(-1), String::new()),
            "{tampering}"
        );
    }
    rig.all(["MULTI", "DEL ^rule:r", "HSET c n 1", "DEL a", "EXEC"]);
    assert_eq!((actions(&mut rig), rig.members("^rule:r")), ("enter c exit a".into(), "b c".into()));
}

#[test]
fn a_difference_after_a_restart_fires_but_a_lost_set_does_not() {
    let mut rig = Rig::mercator();
    rig.all(["HSET a n 1", "HSET b n 1", &format!("RULE.SET r n=1 {LOG}"), "SAVE"]);
    for (offline, expected, members) in [
        (&["HSET c n 1", "DEL a"][..], "enter c exit a", "b c"),
        (&["DEL ^rule:r"], "", "b c"),
        (&["HSET ^def:rule:r state filling", "SREM ^rule:r b", "SADD ^rule:r x"], "", "b c"),
    ] {
        rig.restart(&bare());
        rig.all(offline.iter().chain(&["SAVE"]));
        rig.restart(&mercator());
        assert_eq!((actions(&mut rig), rig.members("^rule:r")), (expected.into(), members.into()));
        rig.ok("SAVE");
    }
}

#[test]
fn rules_that_set_each_other_off_stop_at_the_limit() {
    let mut rig = Rig::mercator();
    rig.all([
        "RULE.SET ping has(turn,ping).property(turn,pong)",
        "RULE.SET pong has(turn,pong).property(turn,ping)",
        "RULE.SET calm n=1",
        "HSET a turn ping",
    ]);
    rig.all([
        "RULE.SET up 'hasId(x).has(n)' ON ENTER 'redis(HINCRBY,y,n,1).redis(HDEL,x,n)'",
        "RULE.SET down 'hasId(y).has(n)' ON ENTER 'redis(HINCRBY,x,n,1).redis(HDEL,y,n)'",
        "HSET x n 5",
        "RXINDEX WAIT",
    ]);
    for (name, names) in [
        ("ping", "'ping', 'pong' set"),
        ("pong", "'ping', 'pong' set"),
        ("up", "rules 'up', 'down' set"),
        ("down", "rules 'up', 'down' set"),
    ] {
        let error = rig.ok(&format!("RULE.GET {name}"))["error"].to_string();
        assert!(error.contains(names) && error.contains("limit of 32 (rx_rule.max-rounds)"), "{name}: {error}");
    }
    assert_eq!(rig.ok("RULE.GET calm")["error"], json!(null));
    rig.check();
}

#[test]
fn a_failing_action_is_shown_and_fails_no_write() {
    let mut rig = Rig::mercator();
    rig.all(["SET log text", "RULE.SET r n=1 ON ENTER redis(RPUSH,log,@key)", "HSET a n 1", "RXINDEX WAIT"]);
    assert_eq!(rig.members("^rule:r"), "a");
    assert!(rig.ok("RULE.LIST")[0]["error"].as_str().unwrap().contains("the action for 'a' failed: WRONGTYPE"));
    assert_eq!([rig.info("rx_rule", "rx_rule_failures"), rig.info("rx_rule", "rx_rule_rules_with_errors")], ["1", "r"]);
    assert!(rig.server.log().contains("rule 'r': the action for 'a' failed"));
}

#[test]
fn a_pause_or_full_memory_delays_rules_and_loses_nothing() {
    let mut rig = Rig::mercator();
    let mut replica = rig.replica();
    rig.all([
        "HSET a n 1",
        "HSET b n 1",
        &format!("RULE.SET r n=1 {LOG}"),
        "MULTI",
        "PEXPIRE a 20",
        "CLIENT PAUSE 60000 WRITE",
        "EXEC",
    ]);
    eventually("the key is due", || rig.ok("RXQUERY_RO rule(r)") == json!(["b"]));
    assert_eq!(rig.members("^rule:r"), "a b");
    rig.ok("CLIENT UNPAUSE");
    assert_eq!(actions(&mut rig), "exit a");
    rig.all(["CONFIG SET maxmemory 1", "DEL b", "PING"]);
    rig.fails("RXINDEX WAIT 50", "timeout");
    rig.ok("CONFIG SET maxmemory 0");
    assert_eq!(actions(&mut rig), "exit b");
    rig.wait_for(&mut replica);
    assert_eq!(replica.digest(), rig.digest());
}

#[test]
fn why_shows_each_condition_and_the_path() {
    let mut rig = Rig::mercator();
    rig.load(
        json!({"subject": {"iri": "o", "total": 100}, "predicate": "customer", "object": {"iri": "c", "blocked": 1}}),
    );
    rig.ok("RULE.SET hold 'total > 500 & out(customer).has(blocked,1)'");
    assert_eq!(
        rig.ok("RULE.WHY hold o"),
        json!([
            {"condition": "intersection", "depth": 0, "holds": false, "path": []},
            {"condition": "field 'total' > 500", "depth": 1, "holds": false, "path": []},
            {"condition": "__.out(customer).has(blocked, 1)", "depth": 1, "holds": true, "path": ["o", "c"]},
        ])
    );
    rig.fails("RULE.WHY none o", "no rule");
}

#[test]
fn rules_belong_to_their_database() {
    let mut rig = Rig::mercator();
    rig.all(["RULE.SET r n=1", "SELECT 1", "HSET a n 1", "SWAPDB 0 1", "HSET b n 1", "RXINDEX WAIT"]);
    assert_eq!(rig.members("^rule:r"), "b");
    rig.all(["FLUSHDB", "HSET c n 1", "RXINDEX WAIT"]);
    assert_eq!((rig.ok("RULE.LIST"), rig.ok("DBSIZE")), (json!([]), json!(1)));
}

#[test]
fn a_rule_cannot_depend_on_itself_through_a_plain_set() {
    let mut rig = Rig::mercator();
    rig.fails("RULE.SET a 'k = 1 ! set(^rule:a)'", "refers to itself");
    rig.all(["RULE.SET a 'k = 1'", "RULE.SET b set(^rule:a)", "HSET x k 1"]);
    rig.fails("RULE.SET a 'k = 1 ! set(^rule:b)'", "refers to itself");
    assert_eq!(rig.members("^rule:b"), "x");
}

#[test]
fn a_property_that_a_rule_writes_follows_all_that_it_is_made_of() {
    let total = "property(total, __.in(part).values(price).sum())";
    for query in [format!("has(type,cart).{total}"), format!("g.V(cart).{total}")] {
        let mut rig = Rig::mercator();
        rig.all(["HSET cart type cart", "HSET l1 of cart price 9.50", "G.LINK part FROM l FIELD of"]);
        rig.call(&["RULE.SET", "r", &query]).unwrap();
        for (write, expected) in [
            ("PING", json!("9.50")),
            ("HSET l2 of cart price 18.00", json!("27.50")),
            ("HSET l1 price 0.1", json!("18.10")),
            ("HSET l2 price n/a", json!(null)),
            ("HSET l2 of other", json!("0.1")),
            ("DEL l1", json!(null)),
        ] {
            rig.ok(write);
            assert_eq!(rig.ok("HGET cart total"), expected, "{query} after {write}");
            rig.check();
        }
    }
}
