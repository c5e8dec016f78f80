//! A binary value has no words and is not copied, and no key makes the index many times its size.

use rx_tests::{Client, Rig};
use serde_json::json;

fn random(seed: u64, length: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| rng.u8(..)).take(length).collect()
}

fn index_memory(client: &mut Client) -> usize {
    client.ok("RXINDEX WAIT");
    client.ok("RXINDEX STATUS")["index_memory"].as_u64().unwrap() as usize
}

#[test]
fn binary_values_take_next_to_no_index() {
    let mut rig = Rig::mercator();
    for n in 0..2000 {
        rig.call(&[&b"SET"[..], format!("page:{n}").as_bytes(), &random(n, 4000)]).unwrap();
    }
    rig.all(["SETBIT bitmap 100000000 1", "PFADD visitors a b c"]);
    assert!(index_memory(&mut rig) < 200_000);
    let status = rig.ok("RXINDEX STATUS");
    assert_eq!([&status["keys"], &status["terms"], &status["too_large_keys"]], [2002, 0, 0]);
    assert_eq!(rig.ok("RXDESCRIBE"), json!({"$value": {"keys": 2002, "kinds": {"binary": 2002}}}));
    assert_eq!(rig.ok("PFCOUNT visitors"), 3);
    rig.check();
}

#[test]
fn a_binary_value_is_found_by_its_bytes_and_comes_back_whole() {
    for mut rig in [Rig::mercator(), Rig::split()] {
        let (a, b, id) = (random(1, 500), random(2, 500), b"\x01\x02\xfe\xff id");
        rig.call(&[&b"HSET"[..], b"h:a", b"title", b"sea chart", b"vector", &a, b"id", id]).unwrap();
        rig.call(&[&b"HSET"[..], b"h:b", b"title", b"star chart", b"vector", &b]).unwrap();
        rig.call(&[&b"RPUSH"[..], b"list", b"chart", &a]).unwrap();
        rig.call(&[&b"SET"[..], b"string", &b]).unwrap();
        let mut with = |query: &str, value: &[u8]| {
            Client::sorted(&rig.call(&[&b"RXQUERY"[..], query.as_bytes(), b"PARAMS", b"1", b"v", value]).unwrap())
        };
        assert_eq!(
            [with("vector = $v", &a), with("vector != $v", &a), with("$value = $v", &b)],
            ["h:a", "h:b", "string"]
        );
        assert_eq!([with("chart ! vector = $v", &b), with("g.V().has(vector, $v)", &b)], ["h:a list", "h:b"]);
        assert_eq!(
            [with("id = $v", id), with("id >= $v", id), with("vector IS NOT NULL", b"")],
            ["h:a", "h:a", "h:a h:b"]
        );
        let stored = rig.all(["HGETALL h:a", "HGETALL h:b", "LRANGE list 0 -1", "GET string"]);
        let rows = rig.ok("RXQUERY * SORTBY $key WITHVALUES");
        assert_eq!(rows.as_array().unwrap().iter().map(|row| row["value"].clone()).collect::<Vec<_>>(), stored);
        assert_eq!(rig.ok("RXQUERY star RETURN 1 vector")[0]["fields"]["vector"], stored[1]["vector"]);
        rig.check();
    }
}

#[test]
fn a_page_never_joins_an_old_match_to_a_new_binary_value() {
    let mut rig = Rig::mercator();
    let (mut writer, values) = (rig.another_client(), [random(1, 100), random(2, 100)]);
    rig.call(&[&b"HSET"[..], b"k", b"state", b"0", b"blob", &values[0]]).unwrap();
    let first = rig.ok("HGET k blob");
    std::thread::scope(|threads| {
        let writing = threads.spawn(|| {
            for n in 0..4000 {
                writer
                    .call(&[&b"HSET"[..], &b"k"[..], b"state", (n % 2).to_string().as_bytes(), b"blob", &values[n % 2]])
                    .unwrap();
            }
        });
        while !writing.is_finished() {
            let rows = rig.ok("RXQUERY state=0 RETURN 1 blob");
            assert!(rows.as_array().unwrap().iter().all(|row| row["fields"]["blob"] == first));
        }
    });
}

#[test]
fn declared_indexes_see_the_bytes() {
    let mut rig = Rig::mercator();
    rig.ok("IDX.CREATE digest TYPE HASH PREFIX f: UNIQUE SCHEMA digest STRING");
    let mut set = |key: &str, seed| rig.call(&[&b"HSET"[..], key.as_bytes(), b"digest", &random(seed, 64)]).is_ok();
    assert_eq!([set("f:1", 1), set("f:2", 2), set("f:3", 1)], [true, true, false]);
    rig.check();
}

#[test]
fn long_json_paths_cost_a_small_multiple_of_their_text() {
    let mut rig = Rig::mercator();
    rig.all(["CONFIG SET rx_query.timeout-ms 100000", "RULE.SET r 'short IS NULL & needle'", "SET other word"]);
    let names: Vec<String> = (0..12).map(|level| format!("{}{level}", "n".repeat(199))).collect();
    let leaves: Vec<String> = (0..60_000).map(|n| format!(r#""k{n:06}":{}"#, n % 10)).collect();
    let inner = format!(r#"{{{},"last":"needle"}}"#, leaves.join(","));
    let document = names.iter().rev().fold(inner, |inner, name| format!(r#"{{"{name}":{inner}}}"#));
    rig.call(&["SET", "doc", &document]).unwrap();
    let bytes = index_memory(&mut rig);
    assert!(bytes < 12 * document.len(), "{bytes} for {}", document.len());

    let path = names.join(".");
    assert_eq!(rig.keys(&format!("{path}.k000017 = 7 & @{}:needle ! {path}.k000017 = 8", names[..5].join("."))), "doc");
    assert_eq!((rig.keys(&format!("@{path}.k000001:needle")), rig.members("^rule:r")), (String::new(), "doc".into()));
    rig.check();
    rig.all(["DEL doc"]);
    assert!(index_memory(&mut rig) < bytes / 10);
    rig.check();
}
