//! The options of RXQUERY, and the commands beside it.

use rx_tests::{Client, Rig};
use serde_json::{Value as Json, json};

fn shop() -> Rig {
    let mut rig = super::rig();
    rig.all([
        "HSET p:1 t 'red lamp' price 10 colour red",
        "HSET p:2 t 'lamp lamp shade' price 9.5 colour blue",
        "HSET p:3 t 'a very long text about one lamp' price n/a colour red",
        "HSET p:4 t 'rare lamp' price 10",
        "HSET p:5 t chair colour red",
        "HSET p:6 t lamp",
    ]);
    rig
}

/// Every page, by way of the tokens. `between` runs after each.
fn pages(client: &mut Client, query: &str, mut between: impl FnMut(&mut Client)) -> Vec<Json> {
    let (mut keys, mut after) = (Vec::new(), String::new());
    loop {
        let page = client.ok(&format!("RXQUERY {query} WITHCOUNT {after}"));
        keys.extend(page["results"].as_array().unwrap().clone());
        between(client);
        match page["next"].as_str() {
            Some(token) => after = format!("AFTER {token}"),
            None => return keys,
        }
    }
}

#[test]
fn sorting_puts_numbers_first_and_missing_values_last() {
    let mut rig = shop();
    // The second form is answered from the keys and not by the index.
    for query in ["lamp", "'lamp & has(t)'"] {
        assert_eq!(rig.ok(&format!("RXQUERY {query} SORTBY price")), json!(["p:2", "p:1", "p:4", "p:3", "p:6"]));
        assert_eq!(
            rig.ok(&format!("RXQUERY {query} SORTBY price DESC SORTBY t ASC LIMIT 1 3")),
            json!(["p:4", "p:1", "p:2"])
        );
        assert_eq!(rig.ok(&format!("RXQUERY {query} SORTBY $key DESC LIMIT 0 2")), json!(["p:6", "p:4"]));
        assert_eq!(rig.ok(&format!("RXQUERY {query} LIMIT 9 9")), json!([]));
    }
    assert_eq!(rig.ok("RXQUERY g.V(p:1,p:2) SORTBY price"), json!(["p:2", "p:1"]));
}

#[test]
fn sorting_may_ignore_case_and_accents() {
    let mut rig = super::rig();
    rig.all(["HSET a n Zoe", "HSET b n émile", "HSET c n adam", "HSET d n Eva", "HSET e n 7"]);
    for query in ["*", "'* & has(n)'"] {
        assert_eq!(rig.ok(&format!("RXQUERY {query} SORTBY n")), json!(["e", "d", "a", "c", "b"]));
        assert_eq!(rig.ok(&format!("RXQUERY {query} SORTBY n NOCASE")), json!(["e", "c", "b", "d", "a"]));
        for order in ["NOCASE DESC", "DESC NOCASE"] {
            assert_eq!(
                pages(&mut rig, &format!("{query} SORTBY n {order} LIMIT 0 2"), |_| ()),
                ["a", "d", "b", "c", "e"]
            );
        }
    }
}

#[test]
fn a_snippet_is_the_passage_with_the_most_of_the_words() {
    let mut rig = super::rig();
    rig.ok("HSET h t 'A lamp, a lamp and a lamp. Then one two three. Its Red old lamp hums. Four five six.' u 'x y z'");
    assert_eq!(
        rig.ok("RXQUERY 'red lamp' SNIPPET t 5 SNIPPET u 2 SNIPPET none 2")[0]["snippet"],
        json!({
            "t": {"text": "Its Red old lamp hums", "start": 47, "highlight": [[4, 7], [12, 16]]},
            "u": {"text": "x y", "start": 0, "highlight": []},
            "none": null,
        })
    );
    assert_eq!(rig.ok("RXQUERY six SNIPPET t 2")[0]["snippet"]["t"]["text"], "five six.");
    rig.fails("RXQUERY lamp SNIPPET t 0", "at least one word");
}

#[test]
fn rows_hold_values_fields_and_highlights() {
    let mut rig = super::rig();
    rig.all([
        "HSET h t 'Crème and crème brûlée' n 1 ^x hidden",
        "SET s creme",
        "RPUSH l b creme b",
        r#"SET j '{"a": {"b": ["x", "creme"], "c": 1}}'"#,
    ]);
    assert_eq!(
        rig.ok("RXQUERY 'creme ! $key = j' SORTBY $key WITHVALUES"),
        json!([{"key": "h", "value": {"t": "Crème and crème brûlée", "n": "1"}}, {"key": "l", "value": ["b", "creme", "b"]}, {"key": "s", "value": "creme"}])
    );
    assert_eq!(
        rig.ok("RXQUERY n=1 RETURN 3 n none ^x"),
        json!([{"key": "h", "fields": {"n": "1", "none": null, "^x": null}}])
    );
    assert_eq!(rig.ok("RXQUERY a.c=1 RETURN 2 a.b a.c")[0]["fields"], json!({"a.b": ["x", "creme"], "a.c": "1"}));
    assert_eq!(
        rig.ok("RXQUERY 'creme & \"creme brulee\" ! (nothing & creme)' HIGHLIGHT t")[0]["highlight"],
        json!({"t": [[0, 6], [11, 26]]})
    );
    assert_eq!(rig.ok("RXQUERY 'creme & $key = l' HIGHLIGHT $value")[0]["highlight"], json!({"$value": [[0, 5, 1]]}));
}

#[test]
fn totals_and_facets_count_all_matches_in_both_protocols() {
    let mut rig = shop();
    let query = "RXQUERY lamp SORTBY $key LIMIT 4 5 FACET colour FACET $bucket";
    assert_eq!(
        rig.ok(query),
        json!({"total": 5, "results": ["p:6"], "next": null, "facets": {"colour": {"red": 2, "blue": 1}, "$bucket": {"p": 5}}})
    );
    let mut resp2 = Client::with_url(&rig.server.url());
    assert_eq!(
        resp2.ok(query),
        json!([
            "total",
            5,
            "results",
            ["p:6"],
            "next",
            null,
            "facets",
            ["colour", ["red", 2, "blue", 1], "$bucket", ["p", 5]]
        ])
    );
    assert_eq!(resp2.ok("RXQUERY chair RETURN 1 t"), json!([["key", "p:5", "fields", ["t", "chair"]]]));
    assert_eq!(resp2.query("g.inject(0.1, 0.4f, true, [a: 1])"), json!(["0.1", "0.4", 1, ["a", 1]]));
    rig.ok(r#"HSET p:7 t lamp colour '["red", "red", "green"]'"#);
    assert_eq!(
        rig.ok("RXQUERY lamp LIMIT 0 0 FACET colour")["facets"],
        json!({"colour": {"red": 3, "blue": 1, "green": 1}})
    );
}

#[test]
fn whole_answers_and_pages_miss_nothing() {
    let mut rig = super::rig();
    rig.all((0..25_000).map(|n| format!("HSET k{n} t common group {} same 1", n / 1000)));
    let all = rig.query("common");
    assert_eq!(all.as_array().unwrap().len(), 25_000);
    assert_eq!(rig.ok("RXQUERY common LIMIT 9000 4000").as_array().unwrap()[..], all.as_array().unwrap()[9000..13_000]);
    assert_eq!(pages(&mut rig, "common LIMIT 0 5000", |_| ()), *all.as_array().unwrap());

    let (expected, mut step) = (rig.ok("RXQUERY group=3 SORTBY $key"), 0);
    for query in ["group=3", "'has(group,3) & common'"] {
        let paged = pages(&mut rig, &format!("{query} SORTBY same LIMIT 0 70"), |client| {
            step += 1;
            client.all((3000..4000).step_by(7).map(|n| format!("HSET k{n} other {step}")));
        });
        assert_eq!(paged, *expected.as_array().unwrap());
    }
    for _ in 0..20 {
        let outcome =
            rig.run("RXQUERY '*o* & group >= 0 & t LIKE \"%m%\"' SORTBY group DESC RANKED WITHCOUNT TIMEOUT 1");
        assert!(
            outcome
                .as_ref()
                .map_or_else(|error| error.contains("timeout after 1 ms"), |reply| reply["total"] == 25_000)
        );
    }
}

#[test]
fn a_token_is_refused_where_it_would_mislead() {
    let mut rig = shop();
    let token = |rig: &mut Rig, order: &str| {
        rig.ok(&format!("RXQUERY lamp {order} LIMIT 0 2 WITHCOUNT"))["next"].as_str().unwrap().to_owned()
    };
    let (unsorted, sorted) = (token(&mut rig, ""), token(&mut rig, "SORTBY price"));
    rig.fails(&format!("RXQUERY lamp SORTBY t AFTER {sorted}"), "another order");
    rig.fails("RXQUERY lamp AFTER nonsense", "not one that RXQUERY gave");
    rig.ok("RXREINDEX");
    rig.fails(&format!("RXQUERY lamp AFTER {unsorted}"), "has been rebuilt");
    assert_eq!(rig.ok(&format!("RXQUERY lamp SORTBY price AFTER {sorted}")), json!(["p:4", "p:3", "p:6"]));
    for (options, cause) in [
        ("LIMIT 0", "missing the count of LIMIT"),
        ("LIMIT -1 2", "whole number"),
        ("COUNT WITHVALUES", "WITHCOUNT"),
        ("COUNT stray", "unexpected argument 'stray'"),
        ("FORMAT xml", "expected GRAPHSON"),
    ] {
        rig.fails(&format!("RXQUERY lamp {options}"), cause);
    }
}

#[test]
fn matches_can_be_stored_and_acted_on() {
    let mut rig = shop();
    rig.ok("SET out 'to be replaced'");
    assert_eq!(rig.ok("RXQUERYSTORE out lamp & red"), 2);
    assert_eq!(rig.members("out"), "p:1 p:3");
    assert_eq!(rig.ok("RXQUERYSTORE out 'lamp rare' RANKED LIMIT 0 1"), 1);
    assert_eq!(rig.members("out"), "p:4");
    assert_eq!(rig.all(["RXQUERYSTORE out nothing", "EXISTS out"]), [0, 0]);
    rig.fails("RXQUERYSTORE ^rule:x lamp", "reserved");

    assert_eq!(rig.ok("RXFOREACH 'price = $p' PARAMS 1 p 10 HINCRBY $ price 1"), 2);
    assert_eq!(rig.keys("price = 11"), "p:1 p:4");
    assert_eq!(rig.ok("RXFOREACH red UNLINK $"), 3);
    assert_eq!(rig.keys("*"), "p:2 p:4 p:6");
    rig.fails("RXFOREACH lamp LPUSH $ x", "at the key 'p:2', after 0 of 3 keys");
    for command in
        ["FLUSHALL", "CONFIG GET x", "EVAL 'return 1' 0", "BLPOP $ 0", "RXQUERY a", "SHUTDOWN", "SELECT 1", "KEYS *"]
    {
        rig.fails(&format!("RXFOREACH lamp {command}"), "only data commands");
    }
    rig.fails("RXFOREACH lamp HSET $", "wrong number of arguments");
    rig.fails("RXQUERY_RO g.V().drop()", "write steps");
    assert_eq!(rig.ok("RXQUERY_RO lamp COUNT"), 3);
}

#[test]
fn explain_and_describe_show_the_plan_and_the_fields() {
    let mut rig = shop();
    // There are no estimates while an index server is away.
    let mut plan = json!(null);
    rx_tests::eventually("the index is there", || {
        plan = rig.ok("RXEXPLAIN 'lamp & price < 10'");
        plan.to_string().contains("about")
    });
    assert_eq!(
        plan,
        json!([
            "index search",
            "  intersection (about 2 keys)",
            "    field 'price' < 10 (about 2 keys, 1 values)",
            "    word 'lamp' (about 5 keys, 1 terms)"
        ])
    );
    let plan = rig.ok("RXEXPLAIN g.V().has(colour,blue).out().drop()").to_string();
    assert!(
        plan.contains("V() [starts from index lookup #1]") && plan.contains("field 'colour' is 'blue' (about 1 keys"),
        "{plan}"
    );
    rig.ok("HSET q:1 at 2024-01-01 price 1");
    assert_eq!(rig.ok("RXDESCRIBE p:")["price"], json!({"keys": 4, "kinds": {"text": 1, "number": 3}}));
    assert_eq!(
        rig.ok("RXDESCRIBE q"),
        json!({"at": {"keys": 1, "kinds": {"time": 1}}, "price": {"keys": 1, "kinds": {"number": 1}}})
    );
    assert_eq!(rig.ok("DBSIZE"), 7);
}
