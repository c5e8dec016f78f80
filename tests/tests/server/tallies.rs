//! What adds up the matches: facets, figures by group, and RXSUGGEST.

use rx_tests::Rig;
use serde_json::json;

fn orders() -> Rig {
    let mut rig = super::rig();
    rig.all([
        "HSET c:1 country NL",
        "HSET c:2 country BE",
        "HSET o:1 buyer 1 state paid total 0.10 at 2024-01-05",
        "HSET o:2 buyer 1 state paid total 0.20 at 2024-02-05",
        "HSET o:3 buyer 2 state paid total 30 at 2024-02-06",
        "HSET o:4 buyer 2 state open total 10",
        "HSET o:5 buyer 1 state open total ''",
        "HSET o:6 buyer 1 state lost",
        "G.LINK placed_by FROM o: FIELD buyer TO c:",
    ]);
    rig
}

/// The second is answered from the keys and not by the index.
const ALL_ORDERS: [&str; 2] = ["'buyer > 0'", "'buyer > 0 & hasNot(none)'"];

#[test]
fn a_facet_gives_the_largest_counts_or_those_between_bounds() {
    let mut rig = orders();
    for query in ALL_ORDERS {
        let facets =
            "FACET state TOP 2 FACET total RANGES -inf 0.2 10 inf FACET at RANGES 2024-01-01 2024-02-01 2025-01-01";
        assert_eq!(
            rig.ok(&format!("RXQUERY {query} LIMIT 0 0 {facets}"))["facets"].to_string(),
            json!({
                "state": {"paid": 3, "open": 2},
                "total": {"-inf..0.2": 1, "0.2..10": 1, "10..inf": 2},
                "at": {"2024-01-01..2024-02-01": 1, "2024-02-01..2025-01-01": 2},
            })
            .to_string()
        );
    }
    for (options, cause) in [
        ("FACET total RANGES 5", "from 2 to 1000 bounds"),
        ("FACET total RANGES 5 5", "must rise"),
        ("FACET total RANGES 5 ten", "not 'ten'"),
        ("FACET total FACET total TOP 1", "has a FACET already"),
    ] {
        rig.fails(&format!("RXQUERY * {options}"), cause);
    }
}

#[test]
fn figures_are_exact_for_all_matches_and_by_group() {
    let mut rig = orders();
    for query in ALL_ORDERS {
        for (options, expected) in [
            ("SUM total", json!("40.30")),
            ("MIN total", json!("0.10")),
            ("MAX at", json!("2024-02-06")),
            ("AVG total", json!(10.075)),
            ("SUM none", json!(0)),
            ("AVG none", json!(null)),
            ("GROUPBY state", json!({"paid": 3, "open": 2, "lost": 1})),
            ("GROUPBY state COUNT LIMIT 1 1", json!({"open": 2})),
            ("GROUPBY buyer SUM total", json!({"2": 40, "1": "0.30"})),
            ("GROUPBY state MAX total", json!({"paid": 30, "open": 10})),
            ("GROUPBY out(placed_by).values(country) SUM total", json!({"BE": 40, "NL": "0.30"})),
            ("GROUPBY state SUM out(placed_by).in(placed_by).count()", json!({"paid": 10, "open": 6, "lost": 4})),
        ] {
            // As text, since the order of the groups matters.
            assert_eq!(rig.ok(&format!("RXQUERY {query} {options}")).to_string(), expected.to_string(), "{options}");
        }
        rig.fails(&format!("RXQUERY {query} SUM state"), "need numbers");
    }
    for (options, cause) in [
        ("SUM total MAX total", "one figure"),
        ("SUM total COUNT", "one figure"),
        ("SUM total LIMIT 0 1", "cuts only the groups"),
        ("GROUPBY state RANKED", "no other option"),
        ("GROUPBY out().drop()", "write"),
    ] {
        rig.fails(&format!("RXQUERY * {options}"), cause);
    }
}

#[test]
fn suggestions_are_the_commonest_values_and_then_those_with_a_typo() {
    let mut rig = super::rig();
    let cities =
        [("Amsterdam", 3), ("Amstelveen", 4), ("Amersfoort", 1), ("New Amsterdam", 9), ("Almere", 9), ("Zoë’s", 1)];
    rig.all(
        cities.iter().flat_map(|&(city, count)| (0..count).map(move |n| format!("HSET '{city}{n}' city '{city}'"))),
    );
    for (arguments, expected) in [
        ("ams LIMIT 2", json!(["Amstelveen", "Amsterdam"])),
        ("AMSTER", json!(["Amsterdam", "Amstelveen"])),
        ("amtser", json!(["Amsterdam"])),
        ("'new am'", json!(["New Amsterdam"])),
        ("zoe", json!(["Zoë’s"])),
        ("'' LIMIT 2", json!(["Almere", "New Amsterdam"])),
        ("'*)|'  LIMIT 1", json!(["Almere"])),
        ("rotterdam", json!([])),
    ] {
        assert_eq!(rig.ok(&format!("RXSUGGEST city {arguments}")), expected, "{arguments}");
    }
    assert_eq!(rig.ok("RXSUGGEST none ams"), json!([]));
    rig.fails(&format!("RXSUGGEST city {}", "a".repeat(2000)), "limit of 1024 bytes");
}
