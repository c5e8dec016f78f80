//! The documents of RedisJSON. These tests run if REDISJSON names its library, or that of valkey-json.

use rx_cli::server::Setup;
use rx_tests::{Rig, eventually, mercator};
use serde_json::json;

fn setup() -> Option<Setup> {
    std::env::var_os("REDISJSON").map(|library| mercator().option("loadmodule", library))
}

#[test]
fn documents_are_searched_as_strings_are_and_follow_every_write() {
    let Some(setup) = setup() else { return };
    let mut rig = Rig::start(&setup);
    rig.all([
        r#"JSON.SET u:1 $ '{"name":"Ann Lee","age":30,"tags":["a"],"at":"10,60","emb":[1,0]}'"#,
        r#"JSON.SET u:2 $ '{"name":"Bob","age":40,"tags":[],"emb":[0,1]}'"#,
        r#"SET u:3 '{"name":"Cy Lee","age":"old"}'"#,
        "RULE.SET over 'age > 35'",
        "IDX.CREATE ages TYPE JSON PREFIX u: SCHEMA age INT32",
        "IDX.CREATE e TYPE JSON PREFIX u: SCHEMA emb VECTOR 2 L2",
    ]);
    let mut replica = Rig::start(&setup);
    replica.ok(&format!("REPLICAOF 127.0.0.1 {}", rig.server.port));
    assert_eq!((rig.keys("lee"), rig.members("^rule:over")), ("u:1 u:3".into(), "u:2".into()));
    assert_eq!(rig.ok("IDX.INFO ages")["wrong_type_count"], 1);
    for (write, query, keys) in [
        ("JSON.NUMINCRBY u:1 $.age 20", "age = 50", "u:1"),
        (r#"JSON.ARRAPPEND u:2 $.tags '"new"'"#, "tags = new", "u:2"),
        (r#"JSON.STRAPPEND u:2 $.name '" Lee"'"#, "lee", "u:1 u:2 u:3"),
        (r#"JSON.MERGE u:2 $ '{"at":"10,60.001"}'"#, "DISTANCE(at, 10, 60) < 200", "u:1 u:2"),
        ("JSON.SET u:2 $.emb [1,0.5]", "DISTANCE(e, [1,1]) < 0.6", "u:2"),
        ("JSON.DEL u:1 $.tags", "tags IS NOT NULL", "u:2"),
        (r#"JSON.MSET u:4 $ '{"age":36}' u:5 $ '{"age":1}'"#, "age < 37", "u:4 u:5"),
        ("RENAME u:5 u:6", "age = 1", "u:6"),
        ("JSON.DEL u:6", "age = 1", ""),
    ] {
        rig.ok(write);
        assert_eq!(rig.keys(query), keys, "{write}");
    }
    let stored = rig.ok("JSON.GET u:1");
    rig.wait_for(&mut replica);
    eventually("the server has saved", || rig.run("SAVE").is_ok());
    rig.restart(&setup);
    for client in [&mut rig, &mut replica] {
        assert_eq!(client.ok("IDX.SELECT ages WHERE age > 30"), json!(["u:4", "u:2", "u:1"]));
        assert_eq!(client.ok("RXQUERY * NEAREST e [1,0] LIMIT 0 1 WITHVALUES")[0]["value"], stored);
        assert_eq!(client.members("^rule:over"), "u:1 u:2 u:4");
        client.check();
    }
}

#[test]
fn a_unique_index_checks_their_commands() {
    let Some(setup) = setup() else { return };
    let (mut rig, mut replica) = (Rig::start(&setup), Rig::start(&setup));
    replica.ok(&format!("REPLICAOF 127.0.0.1 {}", rig.server.port));
    rig.wait_for(&mut replica);
    rig.all([
        "IDX.CREATE ids TYPE JSON PREFIX u: UNIQUE SCHEMA id INT32",
        r#"JSON.SET u:1 $ '{"id":1}'"#,
        r#"SET u:2 '{"id":2}'"#,
    ]);
    rig.ok(r#"JSON.MSET u:3 $ '{"id":3}' u:4 $ '{"id":4}'"#);
    for write in [
        r#"JSON.SET u:5 $ '{"id":2}'"#,
        "JSON.SET u:3 $.id 1",
        "JSON.NUMINCRBY u:1 $.id 1",
        r#"JSON.MSET u:5 $ '{"id":7}' u:6 $ '{"id":7}'"#,
        r#"SET u:5 '{"id":1}'"#,
    ] {
        rig.fails(write, "Unique index violation");
    }
    rig.ok("JSON.NUMINCRBY u:1 $.id 10");
    assert_eq!(rig.ok("IDX.SELECT ids WHERE id > 0"), json!(["u:2", "u:3", "u:4", "u:1"]));
    rig.wait_for(&mut replica);
    assert_eq!((replica.ok("JSON.GET u:1"), replica.ok("DBSIZE")), (json!(r#"{"id":11}"#), rig.ok("DBSIZE")));
    rig.check();
}

#[test]
fn reading_one_takes_the_permission_of_its_own_command() {
    let Some(setup) = setup() else { return };
    let mut rig = Rig::start(&setup);
    rig.all([
        r#"JSON.SET doc $ '{"n":1}'"#,
        r#"SET text '{"n":1}'"#,
        "IDX.CREATE ns TYPE JSON PREFIX '' SCHEMA n INT32",
    ]);
    for (user, command, key) in [("a", "get", "text"), ("b", "json.get", "doc")] {
        let mut client = rig.another_client();
        client.all([format!("ACL SETUSER {user} on nopass +@all (~* +{command})"), format!("AUTH {user} any")]);
        assert_eq!((client.keys("n = 1"), client.ok("IDX.SELECT ns WHERE n = 1")), (key.into(), json!([key])));
    }
}
