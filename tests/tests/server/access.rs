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
