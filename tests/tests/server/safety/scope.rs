//! Scans keep to the scope. A key that is named, or reached by an edge, is a vertex wherever it lies.

use rx_tests::{Rig, eventually, mercator};
use serde_json::json;

fn network() -> Rig {
    let mut rig = Rig::start(&mercator().option("rx_indexer.prefixes", "net:"));
    rig.all(["HSET session:1 t x", "HSET owner:1 t x", "HSET owner:2 t x boss owner:1", "SADD named session:1"]);
    rig.load(json!([
        {"subject": {"iri": "net:a", "t": "x"}, "predicate": "p", "object": ["net:b", "owner:1"]},
        {"subject": "owner:1", "predicate": "q", "object": "net:a"},
    ]));
    rig
}

#[test]
fn scans_keep_to_the_scope() {
    let mut rig = network();
    for (query, keys) in [
        ("g.V()", "net:a net:b"),
        ("g.V().count()", "2"),
        ("g.E().label()", "p p"),
        ("g.E().count()", "2"),
        ("has(t, x)", "net:a"),
        ("out()", "net:a"),
        ("has(t, x) ! (word & set(named))", "net:a"),
        ("g.V(net:a).(!out(p))", "net:a"),
        ("g.V().connectedComponent().values(ConnectedComponent.component)", "net:a net:a"),
        ("g.V(session:1).property(n, 1).V()", "net:a net:b"),
        ("g.V(session:1, owner:2).values(t)", "x x"),
        ("g.V(net:a).out().has(t).out(q)", "net:a"),
        ("set(named) & has(t, x)", "session:1"),
    ] {
        assert_eq!(rig.keys(query), keys, "{query}");
    }
    rig.fails("RXQUERY g.mergeV([(T.label):person,n:1])", "outside the scope");
    rig.query("g.V().drop()");
    assert_eq!(rx_tests::Client::sorted(&rig.ok("KEYS *")), "named owner:1 owner:2 session:1");
    assert_eq!(rig.ok("RXINDEX STATUS")["vertices"], 0);
    rig.check();
}

#[test]
fn links_rules_and_indexes_follow_keys_and_deadlines_out_of_scope() {
    let mut rig = network();
    rig.all([
        "G.LINK boss FROM owner: FIELD boss",
        "IDX.CREATE t TYPE HASH PREFIX session: SCHEMA t STRING",
        "SADD chosen net:b",
    ]);
    assert_eq!(rig.keys("g.V(net:a).out().in(boss)"), "owner:2");
    rig.all(["RULE.SET bossy out(p).in(boss)", "RULE.SET chosen set(chosen)", "DEBUG SET-ACTIVE-EXPIRE 0"]);
    assert_eq!([rig.members("^rule:bossy"), rig.members("^rule:chosen")], ["net:a", "net:b"]);
    rig.all(["PEXPIRE owner:2 30", "PEXPIRE session:1 30", "PEXPIRE chosen 30"]);
    eventually("the rules have noticed", || rig.ok("EXISTS ^rule:bossy ^rule:chosen") == 0);
    assert_eq!(rig.ok("IDX.CARD t"), 0);
    rig.check();
}
