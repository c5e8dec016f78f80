//! Runaway work ends in an answer or in an error that names the limit.

use rx_model::condition::Condition;
use rx_tests::Rig;
use serde_json::json;

#[test]
fn deep_and_long_input_is_answered_or_refused() {
    let mut rig = Rig::mercator();
    rig.ok("HSET a t word");
    for open in ["(", "!", "not(", "where(", "@f:("] {
        rig.refuses(&["RXQUERY", &open.repeat(100_000)], "limit of 128 levels");
    }
    rig.refuses(&["G.SET", &"[".repeat(100_000)], "rx_graphdb.max-nesting");
    rig.refuses(&["RXQUERY", &format!("g.V(){}", ".out()".repeat(100_000))], "rx_query.max-steps");
    rig.refuses(&["RXQUERY", &format!("g.V().has(t,eq(1){})", ".or(eq(1))".repeat(50_000))], "up to 128 times");
    rig.refuses(&["RXQUERY", &format!("g.inject(1).math('{}1')", "(".repeat(100_000))], "formula");
    rig.refuses(&["RXQUERY", &"a ".repeat(600_000)], "rx_query.max-query-bytes");
    rig.refuses(&["G.SET", &" ".repeat(9 << 20)], "rx_graphdb.max-document-bytes");
    assert_eq!(rig.keys(&format!("{}word{}", "(".repeat(30), ")".repeat(30))), "a");
    assert_eq!(rig.keys(&((0..100_000).map(|n| format!("w{n}|")).collect::<String>() + "word")), "a");
    rig.call(&["SET", "json", &"[".repeat(100_000)]).unwrap();
    assert_eq!(rig.keys("*"), "a json");

    // At the highest settings, the deepest input still fits the stack.
    rig.ok("CONFIG SET rx_query.max-nesting 256 rx_query.max-steps 2048");
    assert_eq!(rig.keys(&format!("{}word{}", "(x | y |& word & ".repeat(255), " ! z)".repeat(255))), "a");
    assert_eq!(rig.keys(&format!("g.V().{}has(t){}", "where(".repeat(254), ")".repeat(254))), "a");
    assert_eq!(rig.keys(&format!("g.V(){}", ".union(optional(local(identity())))".repeat(500))), "a");
    assert_eq!(rig.keys(&format!("g.V(){}", ".flatMap(identity())".repeat(1000))), "a");
}

#[test]
fn endless_traversals_stop_at_a_limit() {
    let mut rig = Rig::mercator();
    rig.load(
        json!([{"subject": "a", "predicate": "p", "object": "b"}, {"subject": "b", "predicate": "p", "object": "a"}]),
    );
    rig.ok("CONFIG SET rx_query.timeout-ms 300 rx_query.max-memory 32mb");
    let before = rig.used_memory();
    for query in [
        "g.V(a).repeat(out())",
        "g.V(a).repeat(out()).times(10000000000)",
        "g.V(a).repeat(out()).emit().path()",
        "g.V(a).repeat(both()).times(100).count()",
        "g.V(a).repeat(both()).times(40)",
        "g.V(a).repeat(both()).times(40).fold()",
        "g.V(a).repeat(both()).times(40).path()",
        "g.inject(1).repeat(fold()).times(100000)",
        "g.inject(1).repeat(project(a,b)).times(100)",
        "g.inject(ab).repeat(concat(identity())).times(100)",
        "g.V(a).repeat(addV(x))",
        "g.V(a).repeat(out()).times(100000).tree()",
        "g.V(a).repeat(both()).times(50).addV(x)",
        "g.V(a).repeat(both()).times(50).redis(INCR,n)",
        "g.inject([1,2]).repeat(product(identity())).times(10)",
    ] {
        let error = rig.call(&["RXQUERY", query]).expect_err(query);
        assert!(error.contains("limit") || error.contains("timeout"), "{query}: {error}");
        let peak: i64 = rig.info("memory", "used_memory_peak").parse().unwrap();
        assert!(peak - before < 40 << 20, "{query} took {peak} bytes");
    }
    assert!(rig.used_memory() - before < 1 << 20);
    assert_eq!(rig.query("g.V(a).repeat(both()).times(40).count()"), json!([1u64 << 40]));
    assert_eq!(rig.query("g.V(a).repeat(out()).emit().limit(3)"), json!(["b", "a", "b"]));
    assert_eq!(rig.ok("DBSIZE"), 8);
}

#[test]
fn a_limit_on_a_vertex_with_a_million_edges_touches_only_its_own() {
    let mut rig =
        Rig::start(&rx_tests::mercator().option("rx_indexer.prefixes", "none").option("rx_query.timeout-ms", "100000"));
    let script = "for n = 1, 1000000 do redis.call('HSET', n, 'x', 1) redis.call('SADD', 'hub:fans', n) end redis.call('HSET', 'hub', 'x', 1)";
    rig.call(&["EVAL", script, "0"]).unwrap();
    rig.ok("G.LINK fan FROM hub SET :fans");
    assert_eq!(rig.query("g.V(hub).out().count()"), json!([1_000_000]));
    let profile = rig.query("g.V(hub).out().limit(5).profile()");
    assert_eq!((&profile[1]["step"], &profile[1]["traversers"]), (&json!("out()"), &json!(5)));
    let profile = rig.query("g.V(hub).out().in().out().limit(5).profile()");
    assert!(
        profile[1]["traversers"].as_i64().unwrap() <= 1_000_000
            && profile[4]["traversers"].as_i64().unwrap() <= 1_000_000
    );
}

#[test]
fn a_triplet_document_cannot_multiply_without_bound() {
    let mut rig = Rig::mercator();
    let many: Vec<String> = (0..3000).map(|n| format!("v{n}")).collect();
    rig.ok("CONFIG SET rx_graphdb.max-memory 20mb");
    let nested =
        json!({"subject": {"subject": "a", "predicate": "p", "object": many}, "predicate": "q", "object": many});
    rig.refuses(&["G.SET", &nested.to_string()], "rx_graphdb.max-memory");
    assert_eq!(rig.ok("DBSIZE"), 0);
}

#[test]
fn a_client_may_leave_while_its_query_waits() {
    let mut rig = Rig::mercator();
    rig.all(["DEBUG POPULATE 100000", "RXREINDEX"]);
    for _ in 0..20 {
        rig.another_client().send(&["RXQUERY", "*alu*"]);
    }
    rig.ok("RXINDEX WAIT");
    rx_tests::eventually("no client is blocked", || rig.info("clients", "blocked_clients") == "0");
    assert_eq!(rig.ok("RXQUERY value COUNT"), 100_000);
}

#[test]
fn the_stores_command_survives_garbage() {
    let mut rig = Rig::mercator();
    rig.ok("SET a word");
    let (mut rng, version) = (fastrand::Rng::with_seed(1), rx_model::protocol::VERSION.to_string());
    for _ in 0..3000 {
        let message: Vec<u8> = (0..rng.usize(..40)).map(|_| rng.u8(..7)).collect();
        drop(rig.call(&[&b"RXSTORE.CALL"[..], version.as_bytes(), &message]).unwrap());
    }
    let and = rx_model::protocol::encode(&Condition::And(vec![Condition::All]));
    let deep = [&[2, 0, 0, 0, 0][..], &and[..2].repeat(1_000_000)].concat();
    assert!(
        rig.call(&[&b"RXSTORE.CALL"[..], version.as_bytes(), &deep]).unwrap().as_str().unwrap().contains("malformed")
    );
    rig.fails("RXSTORE.CALL 999 x", "different releases");
    assert_eq!(rig.keys("word"), "a");
}

#[test]
fn a_query_that_was_seen_before_meets_the_limits_and_parameters_of_now() {
    let mut rig = Rig::mercator();
    let replies = rig.all(["MSET a x b y", "RXQUERY ((($w))) PARAMS 1 w x", "RXQUERY ((($w))) PARAMS 1 w y"]);
    assert_eq!(replies[1..], [json!(["a"]), json!(["b"])]);
    rig.ok("CONFIG SET rx_query.max-nesting 2");
    rig.fails("RXQUERY ((($w))) PARAMS 1 w x", "rx_query.max-nesting");
}

#[test]
fn input_that_would_take_its_size_squared_is_answered_or_refused() {
    let mut rig = Rig::mercator();
    assert_eq!(rig.query(&format!("{}a", "a like|".repeat(140_000))), json!([]));
    rig.refuses(&["RXQUERY", &"g. ".repeat(340_000)], "over the limit");
    let (objects, idle): (Vec<u32>, _) = ((0..20_000).collect(), json!({"predicate": "p", "object": []}));
    let loaded =
        rig.load(json!({"subject": "a", "predicate": "p", "object": objects, "tertiary": vec![idle; 200_000]}));
    assert_eq!(loaded["edges"], 20_000);
}

#[test]
fn one_large_value_cannot_take_more_than_the_limits() {
    let mut rig = Rig::mercator();
    rig.all(["CONFIG SET rx_query.max-memory 64mb", "REJI.CREATE r PREFIX json COLUMNS a"]);
    rig.call(&["SET", "json", &format!("[{}0]", "0,".repeat(5_000_000))]).unwrap();
    rig.fails("RXQUERY word", "rx_query.max-memory");
    rig.fails("REJI.KEYS r a 1", "over the limit of 3000000");
    rig.ok("DEL json");
    rig.call(&["HSET", "text", "f", &"01".repeat(500_000)]).unwrap();
    rig.refuses(&["RXQUERY", "g.V().has(f, regex('[01]*1[01]{5000}[^01]'))"], "over the limit of 39976");
    assert_eq!(rig.keys("g.V().has(f, regex('^(01)+$'))"), "text");
}

#[test]
fn commands_actions_and_waits_keep_to_the_time_limit() {
    let mut rig = Rig::mercator();
    rig.all((0..100_000).map(|n| format!("HSET k{n} n {n}")));
    rig.all(["EVAL \"for n = 1, 100000 do redis.call('SADD', 'big', 'm' .. n) end\" 0", "RXINDEX WAIT"]);
    rig.all(["RULE.SET slow 'n < 0' ON ENTER repeat(identity())", "CONFIG SET rx_query.timeout-ms 200"]);
    rig.fails("RXFOREACH 'n < 10000' SMEMBERS big", "of 10000 keys");
    rig.fails("RXQUERY 'g.V().limit(10000).redis(SMEMBERS, big)'", "of 10000 commands");

    rig.ok("CONFIG SET rx_query.timeout-ms 20");
    rig.ok("EVAL \"for n = 1, 150 do redis.call('HSET', 'k' .. n, 'n', -1) end\" 0");
    assert!(rig.ok("SCARD ^rule:slow").as_u64().unwrap() < 150);
    rig.ok("RXINDEX WAIT");
    assert_eq!((rig.ok("SCARD ^rule:slow"), rig.ok("RULE.GET slow")["failures"].clone()), (json!(150), json!(150)));

    rig.ok("CONFIG SET rx_query.timeout-ms 1");
    let replies = rig.all(["MULTI", "RXREINDEX", "G.LINKS", "EXEC"]);
    assert!(replies[3][1]["error"].as_str().unwrap().contains("in MULTI or a script"), "{replies:?}");
}
