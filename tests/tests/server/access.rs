//! Key ACLs.

use rx_tests::{Client, Rig};
use serde_json::json;

fn user(rig: &mut Rig, rules: &str) -> Client {
    rig.ok(&format!("ACL SETUSER u reset on >pw {rules}"));
    let mut client = rig.another_client();
    client.ok("AUTH u pw");
    client
}

fn office() -> Rig {
    let mut rig = super::rig();
    rig.load(json!([
        {"subject": {"iri": "pub:a", "t": "word", "c": "open"}, "predicate": "knows", "object": [{"iri": "pub:b", "t": "word rare"}, {"iri": "sec:x", "t": "word", "c": "hidden", "pin": 1}]},
        {"subject": "sec:x", "predicate": "knows", "object": "pub:c"},
    ]));
    rig.all(["SADD sec:set pub:a", "SADD pub:set pub:a sec:x", "RULE.SET r word"]);
    rig
}

#[test]
fn nothing_tells_a_user_of_keys_that_it_may_not_read() {
    let questions = [
        "RXQUERY word SORTBY $key",
        "RXQUERY word COUNT",
        "RXQUERY '!rare' SORTBY $key FACET c",
        "RXQUERY 'word rare' RANKED WITHSCORES",
        "RXQUERY * GROUPBY c",
        "RXQUERY * SUM pin",
        "RXQUERY * GROUPBY out(knows).values(t)",
        "RXSUGGEST c ''",
        "RXDESCRIBE",
        "RXQUERY set(pub:set)",
        "RXQUERY rule(r) SORTBY $key",
        "RXQUERY g.V().count()",
        "RXQUERY g.E().count()",
        "RXQUERY g.V(sec:x)",
        "RXQUERY g.V(pub:a).out().out()",
        "RXQUERY g.V().has(pin,1)",
        "RXQUERY in(knows)",
        "RXQUERY g.V(pub:a).shortestPath()",
        "RXQUERY g.V().pageRank().order().values(PageRank.pageRank)",
        "G.GET pub:a 5",
        "RXEXPLAIN word",
        "EVAL \"return redis.call('RXQUERY', 'word', 'COUNT')\" 0",
    ];
    let mut rig = office();
    // A script cannot reach an index server.
    let questions = &questions[..questions.len() - usize::from(rig.ok("RXINDEX STATUS")["store"] != "embedded")];
    let mut limited = user(&mut rig, "+@all ~pub:*");
    let answers = limited.all(questions);
    assert_eq!(answers[0], json!(["pub:a", "pub:b"]));
    for line in [
        "RXQUERY set(sec:set)",
        "G.GET sec:x",
        "RXINDEX STATUS",
        "RXINDEX CHECK",
        "RXREINDEX",
        "RULE.LIST",
        "RULE.WHY r sec:x",
        "RULE.SET x word",
        "RULE.DEL r",
        "G.LINK l FROM a FIELD f",
        "G.SWEEP",
    ] {
        limited.fails(line, "NOPERM");
    }
    // The answers are those of a database in which the hidden keys never were.
    rig.query("g.V(sec:x).drop()");
    assert_eq!(limited.all(questions), answers);
}

#[test]
fn key_patterns_mean_what_they_do_to_the_server() {
    let mut rig = super::rig();
    let keys = ["a", "ab", "abc", "b", "b]", "c-", "a*", "x:1", "é", "B"];
    rig.all(keys.map(|key| format!("SET '{key}' word")));
    for rules in [
        "~a*",
        "~?",
        "~??",
        "~[a-c]",
        "~[^a]*",
        "~[c-a]?",
        r"~a\\*",
        "~*b*",
        "%R~a %W~b",
        "~[ab",
        r"~b[\\]]",
        "~a '(+get ~x:*)'",
        "resetkeys",
        "allkeys",
        "%R~*",
    ] {
        let mut limited = user(&mut rig, &format!("+@all {rules}"));
        let readable: Vec<_> = keys.iter().filter(|key| limited.call(&["GET", key]).is_ok()).collect();
        assert_eq!(limited.keys("word"), Client::sorted(&json!(readable)), "{rules}");
    }
}

#[test]
fn writes_need_the_users_own_permission_and_change_nothing_without_it() {
    let mut rig = office();
    let digest = rig.digest();
    let mut limited = user(&mut rig, "+@all -del ~pub:* %R~sec:*");
    for line in [
        "RXQUERY g.V().property(n,1)",
        "RXQUERY g.V(pub:a).addE(x).to(V(sec:x))",
        "RXQUERY g.addV(sec:y,person)",
        "RXQUERY g.V(pub:b).drop()",
        "RXQUERY g.V(pub:a).outE().property(n,1)",
        "RXQUERY g.V(pub:a).property(n,1).redis(SET,sec:y,1)",
        "RXFOREACH word HSET $ n 1",
        "RXQUERYSTORE sec:out word",
        r#"G.SET '{"subject":"pub:new","predicate":"p","object":"sec:x"}'"#,
        r#"G.SET '{"iri":"other"}'"#,
    ] {
        limited.fails(line, "NOPERM");
        assert_eq!(rig.digest(), digest, "{line}");
    }
    assert_eq!(limited.load(json!({"subject": "pub:new", "predicate": "p", "object": "pub:a"}))["edges"], 1);
    assert_eq!(limited.ok("RXFOREACH rare HSET $ n 1"), 1);
    user(&mut rig, "+@all -hset ~*").fails("RXQUERY g.V(pub:a).property(n,2)", "NOPERM");
    user(&mut rig, "+@all -xadd ~*")
        .fails("RULE.SET x word ON ENTER \"redis(XADD, s, '*', k, @key)\"", "may not run XADD");
}

#[test]
fn a_selector_gives_only_what_it_has_a_reading_command_for() {
    let mut rig = super::rig();
    rig.all(["HSET app:h t word", "HSET secret:h t word", r#"SET secret:s '{"t": "word"}'"#, "RPUSH secret:l word"]);
    rig.load(json!({"subject": "app:h", "predicate": "p", "object": "secret:h"}));
    for (selector, readable) in [
        ("+del", ""),
        ("+@write", ""),
        ("+@all -@read", ""),
        ("+exists +type +ttl +strlen +hlen", ""),
        ("+get", " secret:s"),
        ("+hgetall +lrange", " secret:h secret:l"),
        ("+@read", " secret:h secret:l secret:s"),
        ("+rxquery", " secret:h secret:l secret:s"),
    ] {
        let mut limited = user(&mut rig, &format!("~app:* +@all '(~secret:* {selector})'"));
        let sees_hash = readable.contains("secret:h");
        assert_eq!(limited.keys("word"), format!("app:h{readable}"), "{selector}");
        assert_eq!(limited.keys("g.V(app:h).out().values(t)") == "word", sees_hash, "{selector}");
        assert_eq!(limited.ok("G.GET app:h").to_string().contains("secret"), sees_hash, "{selector}");
        assert_eq!(limited.ok("RXQUERYSTORE app:out word"), 1 + readable.split_whitespace().count(), "{selector}");
    }
    let mut everywhere = user(&mut rig, "~app:* +@all '(~* +del)'");
    ["RXINDEX STATUS", "RULE.LIST", "RULE.SET r word"].iter().for_each(|line| everywhere.fails(line, "NOPERM"));
    // A command that is granted by name is meant to work.
    assert_eq!(user(&mut rig, "~secret:* +rxforeach +persist").ok("RXFOREACH word PERSIST $"), 3);
}

#[test]
fn a_user_of_one_database_writes_there_and_sees_no_other() {
    let mut rig = Rig::mercator();
    if rig.run("ACL SETUSER trial db=1").is_err() {
        return;
    }
    rig.all([
        format!("SET elsewhere {}", "x".repeat(9000)),
        "SELECT 1".into(),
        format!("SET here {}", "x".repeat(8000)),
    ]);
    rig.ok("IDX.CREATE n TYPE HASH PREFIX u: UNIQUE SCHEMA n INT32");
    let mut limited = user(&mut rig, "~* +@all db=1");
    assert_eq!(limited.all(["SELECT 1", "HSET u:1 n 1", "RXQUERY g.V(u:1).property(m,2)"])[1], 1);
    limited.fails("HSET u:2 n 1", "Unique index violation");
    assert_eq!(limited.ok("RXINDEX STATUS")["largest_keys"].as_object().unwrap().keys().collect::<Vec<_>>(), ["here"]);
    for line in ["RXINDEX CHECK", "RXREINDEX", "COPY u:1 u:1 DB 0", r#"RULE.SET r n=1 ON ENTER "redis(MOVE, @key, 0)""#]
    {
        limited.fails(line, "NOPERM");
    }
    let mut limited = user(&mut rig, "~none +@all '(~* +@all db=1)'");
    assert_eq!(limited.keys("*"), "");
}
