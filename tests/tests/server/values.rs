//! A stored value means the same to a search, a traversal, a rule and a declared index.

use rx_tests::{Client, Rig};
use serde_json::json;

const NUMBERS: &[&str] = &[
    "0",
    "-0",
    "0.00",
    "4",
    "4.0",
    "007",
    "+7",
    "7",
    "9.5",
    "9.50",
    "18.00",
    ".5",
    "0.1",
    "0.10000000000000000001",
    "1e3",
    "1000",
    "1.5E-3",
    "0e12345",
    "1234",
    "01234",
    "-2.50",
    "9007199254740992",
    "9007199254740993",
    "9007199254740992.5",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "-9223372036854775809",
    "18446744073709551615",
    "1e19",
    "n/a",
    "12abc",
];
const BOOLEANS: &[&str] = &["true", "True", "TRUE", "false", "False", "1", "0", "2", "yes"];
const ISO: &[&str] = &[
    "2024-01-15T09:30:00Z",
    "2024-01-15T10:30:00+01:00",
    "2024-01-15 04:30:00 -0500",
    "2024-01-15 09:30:00 UTC",
    "2024-01-15",
    "2024-01-01T01:00:00+05:00",
    "2023-12-31T22:00:00Z",
    "2024-01-15T09:30:00.001Z",
    "1960-01-01",
    "9999-12-31T23:59:59",
];
const UNIX: &[&str] = &[
    "1705311000",
    "1705311000000",
    "1705311000001",
    "1705311000000000",
    "1705311000000000000",
    "1704060000",
    "-315619200000",
    "0",
];
const OPERATORS: [(&str, &str); 6] =
    [("=", "eq"), ("!=", "neq"), ("<", "lt"), ("<=", "lte"), (">", "gt"), (">=", "gte")];

/// One hash for each value, under the field `f`, and an index on it.
fn filled(values: &[&str], column: &str) -> Rig {
    let mut rig = Rig::mercator();
    rig.all(values.iter().enumerate().map(|(n, value)| format!("HSET k{n} f '{value}'")));
    rig.ok(&format!("IDX.CREATE i TYPE HASH PREFIX k SCHEMA f {column}"));
    rig
}

/// A random condition on `f`, as a search and as a predicate, from operands that are written both ways.
fn condition(rng: &mut fastrand::Rng, operands: &[(String, String)]) -> (String, String) {
    let [(a, x), (b, y)] = [0; 2].map(|_| &operands[rng.usize(..operands.len())]);
    match rng.usize(..9) {
        6 => (format!("f IN ({a}, {b})"), format!("within({x}, {y})")),
        7 => (format!("f NOT IN ({a}, {b})"), format!("without({x}, {y})")),
        8 => (format!("f BETWEEN {a} AND {b}"), format!("gte({x}).and(lte({y}))")),
        n => (format!("f {} {a}", OPERATORS[n].0), format!("{}({x})", OPERATORS[n].1)),
    }
}

/// Every way to ask gives the same keys. The index has only the values of its column's type.
fn agree(rig: &mut Rig, operands: &[(String, String)], seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let select =
        |rig: &mut Rig, condition: &str| Client::sorted(&rig.call(&["IDX.SELECT", "i", "WHERE", condition]).unwrap());
    let (typed, mut sizes) = (select(rig, "f IS NOT NULL"), std::collections::HashSet::new());
    for _ in 0..150 {
        let (search, predicate) = condition(&mut rng, operands);
        let (has, keys) = (format!("has(f, {predicate})"), rig.keys(&search));
        for query in [format!("g.V().{has}"), format!("g.V().limit(99).{has}"), format!("g.V().limit(99).({search})")] {
            assert_eq!(rig.keys(&query), keys, "{query} and {search}");
        }
        assert_eq!(rig.keys(&format!("g.V().where(values(f).is({predicate}))")), keys, "{predicate}");
        for query in [&search, &has] {
            rig.call(&["RULE.SET", "r", query]).unwrap();
            assert_eq!(rig.members("^rule:r"), keys, "the rule {query}");
        }
        let among: Vec<&str> = keys.split(' ').filter(|key| typed.split(' ').any(|typed| typed == *key)).collect();
        assert_eq!(select(rig, &search), among.join(" "), "the index and {search}");
        sizes.insert(keys.len());
    }
    assert!(sizes.len() > 3);
    rig.check();
}

fn alike<'a>(words: impl IntoIterator<Item = &'a &'a str>) -> Vec<(String, String)> {
    words.into_iter().map(|word| (word.to_string(), word.to_string())).collect()
}

#[test]
fn one_condition_on_numbers_gives_the_same_keys_every_way() {
    // In Gremlin 01234 is octal, and .5 no number.
    let operands = || NUMBERS[..NUMBERS.len() - 2].iter().filter(|word| !["01234", ".5"].contains(word));
    agree(&mut filled(NUMBERS, "INT64"), &alike(operands()), 1);
    agree(&mut filled(NUMBERS, "UINT"), &alike(operands()), 2);
    // A DOUBLE column rounds, so it gets only what it can tell apart.
    let short: Vec<&str> = NUMBERS.iter().copied().filter(|word| word.len() < 15).collect();
    agree(&mut filled(&short, "DOUBLE"), &alike(operands().filter(|word| word.len() < 15)), 3);
}

#[test]
fn one_condition_on_booleans_gives_the_same_keys_every_way() {
    agree(&mut filled(BOOLEANS, "BOOL"), &alike(&["true", "false"]), 4);
}

#[test]
fn one_condition_on_times_gives_the_same_keys_every_way() {
    let times: Vec<_> = ISO.iter().map(|time| (format!("UNIX('{time}')"), format!("datetime('{time}')"))).collect();
    let values = [ISO, UNIX, &["soon"]].concat();
    agree(&mut filled(&values, "TIME"), &times, 5);
    agree(&mut filled(&values, "INT64"), &times, 6);
}

#[test]
fn a_parameter_gives_the_same_keys_in_a_search_and_in_a_traversal() {
    let values = [NUMBERS, BOOLEANS, ISO, UNIX].concat();
    let mut rig = filled(&values, "STRING");
    for (value, (symbol, name)) in values.iter().flat_map(|value| OPERATORS.map(|operator| (value, operator))) {
        let mut keys =
            |query: String| Client::sorted(&rig.call(&["RXQUERY", &query, "PARAMS", "1", "p", value]).unwrap());
        let found = keys(format!("f {symbol} $p"));
        for query in [format!("g.V().has(f, {name}($p))"), format!("g.V().limit(99).has(f, {name}($p))")] {
            assert_eq!(keys(query), found, "f {symbol} {value}");
        }
    }
}

#[test]
fn a_parameter_equals_the_same_text_or_the_same_plain_decimal() {
    let mut rig = Rig::mercator();
    rig.all([
        "HSET a zip 01234",
        "HSET b zip 1234",
        "HSET c zip 0e12345",
        "HSET d zip 0",
        "HSET e zip 1234.0",
        "HSET f zip +1234",
    ]);
    for (value, keys) in [("1234", "b e"), ("01234", "a"), ("0", "d"), ("0e12345", "c"), ("+1234", "f")] {
        let list = if value.starts_with(['1', '0']) && value.len() < 5 {
            format!("[{value}]")
        } else {
            format!("[\"{value}\"]")
        };
        for query in [
            "zip = $z",
            "zip IN $list",
            "g.V().has(zip, $z)",
            "g.V().has(zip, within($list))",
            "eq(zip, $z)",
            "g.inject($list).unfold().as(z).V().where(eq(z)).by(zip).by()",
        ] {
            let reply = rig.call(&["RXQUERY", query, "PARAMS", "2", "z", value, "list", &list]).unwrap();
            assert_eq!(Client::sorted(&reply), keys, "{query} with {value}");
        }
    }
    assert_eq!(rig.ok("RXFOREACH 'zip = $z' PARAMS 1 z 0 DEL $"), 1);
}

#[test]
fn sums_and_orders_take_text_as_it_reads_and_give_it_back_unchanged() {
    let mut rig = Rig::mercator();
    rig.all([
        "HSET a price 9.50 w 0.1 at 2024-01-01T01:00:00+05:00 zip 01234",
        "HSET b price 18.00 w 0.2 at 2023-12-31T22:00:00Z zip 1234",
        "HSET c price 4 tiny 0.00001 at 2023-12-31T21:00:00Z ts 1705311000",
    ]);
    for (query, expected) in [
        ("g.V().has(price, gt(5)).count()", json!([2])),
        ("g.V().values(price).sum()", json!(["31.50"])),
        ("g.V().values(price).mean()", json!([10.5])),
        ("g.V().values(price).max()", json!(["18.00"])),
        ("g.V().values(price).fold().min(local)", json!([4])),
        ("g.V().values(w).sum()", json!([0.3])),
        ("g.V().values(w).fold(0, sum)", json!([0.3])),
        ("g.V(a).math('_ * 2').by(price)", json!([19.0])),
        ("g.V().order().by(price).values(price)", json!([4, "9.50", "18.00"])),
        ("g.V().order().by(at)", json!(["a", "c", "b"])),
        ("g.V(a).as(x).V().where(gt(x)).by(price)", json!(["b"])),
        ("g.V().has(at, gt('2023-12-31T20:30:00Z')).order()", json!(["b", "c"])),
        ("g.V().values(zip).substring(0, 2).order()", json!(["01", "12"])),
        ("g.V().values(zip).asNumber()", json!([1234, 1234])),
        ("g.V().values(ts).dateAdd(DT.day, 1)", json!(["2024-01-16T09:30:00Z"])),
    ] {
        assert_eq!(rig.query(query), expected, "{query}");
    }
    assert_eq!(rig.ok("RXQUERY * SORTBY at"), json!(["a", "c", "b"]));
    assert_eq!([rig.keys("at > '2023-12-31T20:30:00Z'"), rig.keys("ts > 2024-01-01")], ["b c", "c"]);
    assert_eq!(Client::with_url(&rig.server.url()).query("g.V().values(tiny)"), json!(["0.00001"]));
    rig.fails("RXQUERY g.V().values(at).sum()", "but got the string '2024");
}

#[test]
fn a_recorded_type_is_that_type_alone_and_untyped_text_stays_so_in_a_copy() {
    let mut rig = Rig::mercator();
    rig.query("g.addV(a, t).property(price, '9.50').property(on, 'true')");
    rig.load(json!({"iri": "b", "price": "9.50", "on": "true"}));
    rig.ok("HSET c price 9.50 on true tiny 0.00001");
    rig.query("g.addV(d, t).property(price, V(c).values(price)).property(on, True)");
    let (copy, digest) = (rig.ok("G.GET c"), rig.digest());
    rig.ok("DEL c");
    rig.call(&["G.SET", copy.as_str().unwrap()]).unwrap();
    assert_eq!(rig.digest(), digest);
    for (query, keys) in [("has(price, gt(5))", "c d"), ("has(on, true)", "c d"), ("has(price, '9.50')", "a b c d")] {
        assert_eq!(rig.keys(query), keys, "{query}");
    }
}

#[test]
fn has_looks_inside_a_list_as_a_search_does() {
    let mut rig = Rig::mercator();
    rig.query("g.addV(a, t).property(f, [chess, 5L, datetime('2020-01-01')]).addV(b, t).property(f, [1, 9])");
    rig.ok(r#"HSET c f '["go", ["5.0"]]'"#);
    for (predicate, keys) in [
        ("chess", "a"),
        ("5", "a c"),
        ("neq(chess)", "b c"),
        ("between(4, 6)", "a c"),
        ("gt(datetime('2019-01-01'))", "a"),
        ("within(go, 9)", "b c"),
        ("[1, 9]", "b"),
    ] {
        for source in ["g.V()", "g.V(a, b, c)"] {
            assert_eq!(rig.keys(&format!("{source}.has(f, {predicate})")), keys, "{source} {predicate}");
        }
    }
}

#[test]
fn ids_have_one_order() {
    let mut rig = Rig::mercator();
    let ids = ["2", "10", "33", "100", "-x", "1e5", "a"];
    rig.all(ids.map(|id| format!("HSET {id} n 1")));
    for query in
        ["g.V().order().by(id).id()", "g.V().id().order()", "g.V().order().id()", "g.V().order().by(id()).id()"]
    {
        assert_eq!(rig.query(query), json!(ids), "{query}");
    }
    for (at, last) in ids.iter().enumerate() {
        for bound in [format!("'{last}'"), "$p".into()] {
            let query = format!("g.V().has(id, gt({bound})).order().by(id)");
            assert_eq!(
                rig.call(&["RXQUERY", &query, "PARAMS", "1", "p", last]).unwrap(),
                json!(ids[at + 1..]),
                "{query}"
            );
        }
    }
}
