//! Conditions on one element of a JSON array.

use serde_json::json;

use super::rig;

#[test]
fn one_element_meets_the_whole_condition() {
    let mut rig = rig();
    rig.all([
        r#"HSET a lines '[{"sku":"A","qty":9,"note":"red box"},{"sku":"B","qty":1,"parts":[{"n":1},{"n":5}]}]'"#,
        r#"HSET b lines '[{"sku":"A","qty":1},{"sku":"B","qty":9,"note":"red","at":"10,60"}]' scores [1,7,20]"#,
        r#"SET c '{"order":{"lines":[{"sku":"A","qty":6}]},"lines":{"sku":"A","qty":7},"scores":[1,20],"n":[4]}'"#,
        r#"RPUSH d '{"sku":"A","qty":1}' '{"sku":"B","qty":9}'"#,
        "HSET e scores 6",
    ]);
    for (query, keys) in [
        ("lines.sku = A & lines.qty > 5", "a b c"),
        ("@lines:(sku = A & qty > 5)", "a c"),
        ("@order.lines:(sku = A & qty > 5)", "c"),
        ("@lines:(sku != A & qty > 5)", "b"),
        ("@lines:(sku = B & note IS NULL)", "a"),
        ("@lines:(red & sku = B)", "b"),
        ("@lines:(@note:box & qty = 9)", "a"),
        ("@lines:(sku = B & @parts:(n > 2 & n < 6))", "a"),
        ("@lines:(@parts:(n > 2 & n < 5))", ""),
        ("@lines:(DISTANCE(at, 10, 60) < 5 & qty = 9)", "b"),
        ("@scores:($value > 5 & $value < 9)", "b e"),
        ("@n:($value = 4)", "c"),
        ("@$value:(sku = B & qty = 9)", "d"),
        ("@$value:(sku = A & qty = 9)", ""),
        ("lines IS NOT NULL ! @lines:(qty < 5)", "c"),
        ("g.V().(@lines:(sku = A & qty > 5))", "a"),
    ] {
        assert_eq!(rig.keys(query), keys, "{query}");
    }
    rig.fails("RXQUERY '@lines:(qty > 5 & out(p))'", "takes words, comparisons and places");

    rig.ok("RULE.SET big '@lines:(sku = A & qty > 5)'");
    assert_eq!(rig.members("^rule:big"), "a c");
    rig.all([r#"HSET b lines '[{"sku":"A","qty":8}]'"#, r#"HSET a lines '[{"sku":"A"},{"qty":8}]'"#]);
    assert_eq!(rig.members("^rule:big"), "b c");
    assert_eq!(rig.ok("RXQUERY '@lines:(sku = $s & qty = 8)' PARAMS 1 s A"), json!(["b"]));
    rig.check();
}

#[test]
fn a_rule_follows_the_clock_inside_an_element() {
    let mut rig = rig();
    rig.ok("RULE.SET late '@tasks:(due < NOW & done = no)'");
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    rig.ok(&format!(r#"HSET a tasks '[{{"due":{},"done":"no"}},{{"due":1,"done":"yes"}}]'"#, now + 0.2));
    rx_tests::eventually("the task is late", || rig.members("^rule:late") == "a");
}
