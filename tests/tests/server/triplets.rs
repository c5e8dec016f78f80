//! G.SET and G.GET.

use rx_tests::{Client, Rig};
use serde_json::{Value as Json, json};

fn get(client: &mut Client, arguments: &str) -> Json {
    serde_json::from_str(client.ok(&format!("G.GET {arguments}")).as_str().unwrap()).unwrap()
}

#[test]
fn triplets_become_hashes_and_link_sets_once() {
    let mut rig = Rig::mercator();
    let document = json!([
        {"subject": {"iri": "ann", "type": "person", "age": 40}, "predicate": {"type": "mother_of", "inverse": "child_of", "since": 2010}, "object": "bob",
         "tertiary": [{"predicate": "recorded_by", "object": "registry"}]},
        {"iri": "carl", "type": "person"},
    ]);
    assert_eq!(rig.load(document.clone()), json!({"vertices": 4, "edges": 3}));
    assert_eq!(rig.ok("HGETALL ann"), json!({"type": "person", "age": "40"}));
    let [edge, inverse, note] =
        ["mother_of", "child_of", "recorded_by"].map(|label| rig.keys(&format!("g.E().hasLabel({label})")));
    assert!(edge.starts_with("^edge:{ann}") && inverse.starts_with("^edge:{bob}") && note.starts_with("^edge:{ann}"));
    assert_eq!(
        rig.ok(&format!("HGETALL {edge}")),
        json!({"^label": "mother_of", "^from": "ann", "^to": "bob", "since": "2010"})
    );
    assert_eq!(rig.members("^links:{ann}ann"), format!("OE {inverse} SE {edge}"));
    assert_eq!(rig.members(&format!("^links:{{ann}}{edge}")), format!("EO bob ES ann SE {note}"));
    assert_eq!(rig.keys("g.V(ann).outE(mother_of).out(recorded_by)"), "registry");
    assert_eq!(rig.keys("g.V(registry).in().inV()"), "bob");

    let changes = rig.info("persistence", "rdb_changes_since_last_save");
    assert_eq!(rig.load(document), json!({"vertices": 0, "edges": 0}));
    assert_eq!(rig.info("persistence", "rdb_changes_since_last_save"), changes);
    rig.load(json!([{"iri": "bob", "type": "child"}, {"iri": "ann", "age": null, "city": "Delft"}]));
    assert_eq!(rig.query("g.V(bob, ann, registry).label()"), json!(["child", "person", "vertex"]));
    assert_eq!(rig.ok("HGETALL ann"), json!({"type": "person", "city": "Delft"}));
    rig.check();
}

#[test]
fn ends_may_be_arrays_and_nested_triplets_in_json_lines() {
    let mut rig = Rig::mercator();
    let lines = [
        json!({"subject": "a", "predicate": "likes", "object": ["b", {"iri": 7, "n": 1}]}),
        json!({"subject": "c", "predicate": "doubts", "object": {"subject": "a", "predicate": "likes", "object": "b"}}),
        json!([{"subject": "a", "predicate": {"type": "likes", "iri": "again"}, "object": "b"}]),
    ];
    let text = format!("\u{feff}{}\r\n\r\n", lines.map(|line| line.to_string()).join("\r\n"));
    assert_eq!(rig.call(&["G.SET", &text]).unwrap(), json!({"vertices": 4, "edges": 4}));
    assert_eq!(rig.keys("g.V(a).out(likes)"), "7 b b");
    assert_eq!(rig.keys("g.V(c).out(doubts).outV()"), "a");
    assert_eq!(rig.keys("g.E(again)"), "^edge:{a}again");
}

#[test]
fn values_keep_their_types() {
    let mut rig = Rig::mercator();
    rig.load(json!({"iri": "v", "text": "12", "int": 12, "long": 5_000_000_000u64, "real": 1.0, "zip": "007", "yes": true, "list": [1, "2"], "map": {"a": 1}, "small": {"@type": "g:Int64", "@value": 1}}));
    for (name, type_name) in [
        ("text", "STRING"),
        ("int", "INT"),
        ("long", "LONG"),
        ("real", "DOUBLE"),
        ("zip", "STRING"),
        ("yes", "BOOLEAN"),
        ("list", "LIST"),
        ("map", "MAP"),
        ("small", "LONG"),
    ] {
        assert_eq!(rig.keys(&format!("g.V().has({name}, typeOf(GType.{type_name}))")), "v", "{name}");
    }
    assert_eq!(rig.all(["HGET v text", "HGET v list"]), ["12", "[1,\"2\"]"]);
    assert_eq!(
        [rig.keys("g.V().has(text, 12L)"), rig.keys("g.V().has(int, '12')"), rig.keys("text = 12 & map.a = 1")],
        ["", "v", "v"]
    );
    rig.ok("HSET v text 13");
    assert_eq!(rig.query("g.V().values(text)"), json!([13]));
}

#[test]
fn a_bad_document_names_the_place_and_changes_nothing() {
    let mut rig = Rig::mercator();
    rig.all(["SET text x", "SET ^links:{blocked}blocked x"]);
    rig.load(json!({"subject": "a", "predicate": {"type": "p", "iri": "e"}, "object": "b"}));
    let digest = rig.digest();
    for (bad, cause) in [
        (r#"{"subject": "x", "object": "y"}"#, "the triplet has no predicate at $[1]"),
        (r#"{"subject": "x", "predicate": {"n": 1}, "object": "y"}"#, "the predicate has no type at $[1].predicate"),
        (r#"{"subject": "x", "predicate": "p", "object": ["y", null]}"#, "at $[1].object[1]"),
        (r#"{"subject": "x", "predicate": "p", "objet": "y"}"#, "did you mean 'object'?"),
        (
            r#"{"subject": "x", "predicate": "p", "object": "text"}"#,
            "WRONGTYPE key 'text' is not a hash at $[1].object",
        ),
        (r#"{"subject": "x", "predicate": "p", "object": "blocked"}"#, "is not a set"),
        (
            r#"{"subject": "x", "predicate": "p", "object": "y", "tertiary": [{"predicate": ""}]}"#,
            "at $[1].tertiary[0].predicate",
        ),
        (
            r#"{"subject": "a", "predicate": {"type": "p", "iri": "e"}, "object": "y"}"#,
            "already exists with other ends",
        ),
        (r#"{"iri": "^rule:x"}"#, "reserved at $[1].iri"),
        (r#"{"iri": "x", "^types": 1}"#, "reserved at $[1].^types"),
        (r#"{"iri": "x", "n": 1e999}"#, "out of range at $[1].n"),
        (r#"{"iri": "x",}"#, "invalid JSON: trailing comma at line 1 column 30"),
        ("3", "expected a triplet"),
    ] {
        rig.refuses(&["G.SET", &format!(r#"[{{"iri": "new"}}, {bad}]"#)], cause);
        assert_eq!(rig.digest(), digest, "{bad}");
    }
    rig.refuses(&["G.SET", "{\"iri\": 1}\n{\"iri\": []}"], "document 2, $.iri");
    rig.fails("G.SET ''", "empty");
}

#[test]
fn a_neighbourhood_loads_back_to_the_same_keys() {
    let mut rig = Rig::mercator();
    rig.load(json!([
        {"subject": {"iri": "a{x}", "^label": "thing", "n": "1", "^properties": {"iri": 2}}, "predicate": {"type": "p", "iri": "e", "w": 0.5, "^properties": {"type": "own"}}, "object": "b}",
         "tertiary": {"predicate": "says", "object": "c", "tertiary": {"predicate": "and", "object": "c", "tertiary": {"predicate": "so", "object": "c", "tertiary": {"predicate": "on", "object": "c", "tertiary": {"predicate": "deep", "object": "c"}}}}}},
        {"subject": "b}", "predicate": "p", "object": ["d", "b}"]},
        {"subject": "d", "predicate": "p", "object": "far"},
    ]));
    rig.call(&[&b"HSET"[..], b"d", b"raw", b"\xff\0"]).unwrap();
    assert_eq!(get(&mut rig, "far 0"), json!([{"iri": "far"}]));
    assert_eq!(get(&mut rig, "far")[2], json!({"subject": "d", "predicate": "p", "object": "far"}));
    assert_eq!((get(&mut rig, "far").as_array().unwrap().len(), rig.ok("G.GET none")), (3, Json::Null));
    rig.ok("HDEL d ^label");
    let (whole, digest) = (get(&mut rig, "far 10"), rig.digest());
    rig.ok("FLUSHALL");
    rig.load(whole);
    assert_eq!(rig.digest(), digest);
    rig.ok("DEL far");
    assert!(!get(&mut rig, "d").to_string().contains("far"));
    rig.fails("G.GET d -1", "whole number");
}
