//! The set language.

use rx_tests::Client;
use serde_json::json;

#[track_caller]
fn expect(client: &mut Client, cases: &[(&str, &str)]) {
    for (query, keys) in cases {
        assert_eq!(client.keys(query), *keys, "{query}");
        // A group is tested on the keys themselves, so it must agree wherever the matches are hashes.
        let hashes = client.keys(&format!("({query}) & g.V().dedup()"));
        assert_eq!(client.keys(&format!("g.V().limit(1000).(({query}) & *)")), hashes, "as a group: {query}");
    }
}

#[test]
fn operators_combine_strings_hashes_and_lists() {
    let mut rig = super::rig();
    rig.all([
        "HSET h t 'red green'",
        "SET s 'green blue'",
        "RPUSH l blue red",
        "SADD set red",
        "HSET ^own t red",
        "HSET hidden ^t red",
    ]);
    expect(
        &mut rig,
        &[
            ("red", "h l"),
            ("red & green", "h"),
            ("red AND blue", "l"),
            ("red green", "h l s"),
            ("red | none", "h l"),
            ("red !green", "l"),
            ("red not green", "l"),
            ("!red", "hidden s"),
            ("red |& green", "l s"),
            ("red xor green xor blue", ""),
            ("(red | green) & !(blue)", "h"),
            ("blue & red green", "l s"),
            ("*", "h hidden l s"),
            ("\"red green\"", "h"),
            ("\"blue red\"", ""),
            ("$value = blue", "l"),
            ("@t:green", "h"),
            ("@t:(blue red)", "h"),
            ("...", ""),
        ],
    );
    assert_eq!(rig.ok("RXQUERY red & green COUNT"), 1);
    assert_eq!(rig.ok("RXQUERY count count"), 0);
    rig.fails("RXQUERY 'amsterdam age > 3'", "missing operator at column 11");
}

#[test]
fn text_needs_no_escaping_and_folds() {
    let mut rig = super::rig();
    rig.all([
        "HSET u:1 bio 'write to a.b+x@example.org'",
        "HSET d:1 id 0a1b2c3d-1111-4222 t 'rooms 30-45'",
        "HSET c:1 code IT name 'The Who'",
        "HSET d:2 t 'Crème BRÛLÉE'",
        "HSET d:3 t Молоко",
        "HSET d:4 t 東京都の天気",
        "HSET d:5 t '45 to 30 who the and'",
        "HSET d:6 t \"Søren's Straße in Amsterdam\"",
        "HSET d:7 t 気天",
    ]);
    expect(
        &mut rig,
        &[
            ("a.b+x@example.org", "u:1"),
            ("example", "u:1"),
            ("id = 0a1b2c3d-1111-4222", "d:1"),
            ("30-45", "d:1"),
            ("code = IT", "c:1"),
            ("code = it", ""),
            ("it", "c:1"),
            ("\"the who\"", "c:1"),
            ("“the who”", "c:1"),
            ("'and'", "d:5"),
            ("creme & brulee", "d:2"),
            ("CRÈME", "d:2"),
            ("мол*", "d:3"),
            ("天気", "d:4"),
            ("京都", "d:4"),
            ("soren's & strasse", "d:6"),
            ("amster*", "d:6"),
            ("*dam", "d:6"),
            ("a*st*m", "d:6"),
            ("amstrdam~", "d:6"),
            ("amstrdm~", ""),
            ("amstrdm~2", "d:6"),
            ("example.o*", "u:1"),
        ],
    );
    rig.fails("RXQUERY a~3", "one or two edits at column 1");
}

#[test]
fn comparisons_are_exact_and_a_missing_field_is_false() {
    let mut rig = super::rig();
    rig.all([
        "HSET p:1 note '' id 9007199254740992 price 9.50",
        "HSET p:2 x 1 id 9007199254740993 price 10",
        "HSET p:3 name lamp price n/a id -9223372036854775808",
        "HSET q 'first name' Bob",
    ]);
    expect(
        &mut rig,
        &[
            ("note = ''", "p:1"),
            ("note IS NULL & id > 0", "p:2"),
            ("note is not null", "p:1"),
            ("id = 9007199254740992", "p:1"),
            ("id == 9007199254740993", "p:2"),
            ("id > 9007199254740992", "p:2"),
            ("id < -9223372036854775807", "p:3"),
            ("lamp", "p:3"),
            ("price > 0", "p:1 p:2"),
            ("price = 9.5", "p:1"),
            ("price = '9.5'", ""),
            ("price < '9'", "p:2"),
            ("price != 10", "p:1 p:3"),
            ("NOT price = 10", "p:1 p:3 q"),
            ("price IN (10, 'n/a')", "p:2 p:3"),
            ("price NOT IN (10)", "p:1 p:3"),
            ("price BETWEEN 9.5 AND 10 AND x = 1", "p:2"),
            ("price NOT BETWEEN 1 AND 9.9", "p:2 p:3"),
            ("name LIKE 'l_m%'", "p:3"),
            ("name NOT LIKE 'x%'", "p:3"),
            ("`first name` LIKE 'b%'", ""),
            ("`first name` ILIKE 'b%'", "q"),
            ("$key LIKE 'p:%' ! $key = p:2", "p:1 p:3"),
            ("$bucket IS NULL", "q"),
        ],
    );
}

#[test]
fn times_may_be_unix_seconds_or_iso_8601() {
    let mut rig = super::rig();
    let now: i64 = rig.ok("TIME")[0].as_str().unwrap().parse().unwrap();
    rig.all([
        format!("HSET recent at {}", now - 3600),
        format!("HSET older at {}", now - 40 * 86_400),
        format!("HSET later at {}", now + 2 * 86_400),
    ]);
    rig.all(["HSET iso at 2001-09-09T03:46:40+02:00", "HSET day at 2001-09-09", "HSET text at soon"]);
    expect(
        &mut rig,
        &[
            ("at > TIME_SUB(NOW, HOURS(2))", "later recent"),
            ("at BETWEEN TIME_SUB(TODAY, DAYS(30)) AND NOW", "recent"),
            ("at > TIME_ADD(NOW, MINUTES(1))", "later"),
            ("at = UNIX(1000000000)", "iso"),
            ("at < TIME_SUB(UNIX(1000000000), SECONDS(1))", "day"),
            ("at <= UNIX('2001-09-09T01:46:40Z')", "day iso"),
            ("at = 'NOW'", ""),
        ],
    );
    rig.fails("RXQUERY 'at > DAYS(many)'", "neither a number nor an ISO 8601 time");
}

#[test]
fn json_is_searched_by_path_with_every_element() {
    let mut rig = super::rig();
    rig.all([
        r#"SET s '{"user": {"name": "Zo\u00eb", "id": 9007199254740993, "gone": null}, "tags": ["red", "blue"], "lines": [{"n": 1}, {"n": 5}], "ok": true}'"#,
        r#"HSET h meta '{"tags": ["red"], "a": {"b": 2.5}}' list '[1, 7]' broken '{"x": 1'"#,
    ]);
    expect(
        &mut rig,
        &[
            ("zoe", "s"),
            ("user.name = Zoë", "s"),
            ("user.id = 9007199254740993", "s"),
            ("user.id = 9007199254740992", ""),
            ("user.gone IS NOT NULL", ""),
            ("user IS NOT NULL", "s"),
            ("tags = blue", "s"),
            ("tags != red", ""),
            ("lines.n > 4", "s"),
            ("lines.n BETWEEN 2 AND 4", ""),
            ("ok = true", "s"),
            ("@user:zoe", "s"),
            ("name", ""),
            ("\"red blue\"", ""),
            ("meta.tags = red", "h"),
            ("meta.a.b < 3", "h"),
            ("@meta:red", "h"),
            ("list = 7", "h"),
            ("list = '[1, 7]'", "h"),
            ("@broken:x", "h"),
        ],
    );
}

#[test]
fn parameters_are_always_data() {
    let mut rig = super::rig();
    rig.all(["HSET one t a n 5 zip 007", "HSET two t 'b a' n 50 zip 7", "HSET three t 'c or x'"]);
    let mut ask =
        |query: &str, value: &str| Client::sorted(&rig.call(&["RXQUERY", query, "PARAMS", "1", "q", value]).unwrap());
    for (query, value, keys) in [
        ("$q", "a) | (*", "one two"),
        ("$q", "a b", "two"),
        ("$q", "x OR c", "three"),
        ("$q", "*", ""),
        ("$q", "", ""),
        ("@t:$q", "B", "two"),
        ("t = $q", "a | b", ""),
        ("n > $q", "10", "two"),
        ("zip = $q", "007", "one"),
        ("t LIKE $q", "%a", "one two"),
        ("g.V().has(t, $q)", "a", "one"),
        ("g.V().has(n, $q)", "5", "one"),
        ("g.V($q)", "one).drop(", ""),
    ] {
        assert_eq!(ask(query, value), keys, "{query} with {value}");
    }
    rig.fails("RXQUERY $q", "unknown parameter 'q' at column 1");
    rig.fails("RXQUERY $q PARAMS 2 q a", "count is that of the pairs");
}

#[test]
fn any_bytes_are_matched_and_returned_unchanged() {
    let mut rig = super::rig();
    let (key, field, value) = (&b"k\0\r\n\xff"[..], &b"f\0\n\xfe"[..], &b"caf\xe9\0 hello\r\n"[..]);
    rig.call(&[&b"HSET"[..], key, field, value]).unwrap();
    let equal = [b"`", field, b"` = '", value, b"'"].concat();
    for query in [&b"hello"[..], b"caf\xe9", &equal, &[b"g.V('", key, b"')"].concat()] {
        let keys: Vec<Vec<u8>> = redis::cmd("RXQUERY").arg(query).query(&mut rig.connection).unwrap();
        assert_eq!(keys, [key]);
    }
    let escaped = |bytes: &[u8]| bytes.escape_ascii().to_string();
    assert_eq!(
        rig.ok("RXQUERY hello WITHVALUES"),
        json!([{"key": escaped(key), "value": {escaped(field): escaped(value)}}])
    );
    rig.refuses(&[&b"RXQUERY"[..], b"g.V().\xff\r\n\0"], "expected a step");
    rig.refuses(&["RXQUERY", "set(Ā\n"], "expected ')'");
    rig.check();
}

#[test]
fn sets_and_traversals_mix_with_words() {
    let mut rig = super::rig();
    rig.all([
        "HSET a t red",
        "HSET b t red",
        "HSET c t blue",
        "SADD muted b gone muted",
        "ZADD top 1 a 2 c",
        "SET text x",
    ]);
    rig.load(json!([{"subject": "a", "predicate": {"type": "likes", "iri": "e"}, "object": "c"}, {"subject": "c", "predicate": "likes", "object": "b"}]));
    for (query, keys) in [
        ("red ! set(muted)", "a"),
        ("set(muted)", "b muted"),
        ("set(top) & red", "a"),
        ("set(none) | blue", "c"),
        ("red & out(likes)", "a"),
        ("red & !out(likes)", "b"),
        ("g.V(a).out() | g.V(c).out()", "b c"),
        ("g.V().out() & red", "b"),
        ("out(likes).has(t,red) | x", "c text"),
        ("g.V(a).outE() | blue", "^edge:{a}e c"),
        ("set(top) & out().out()", "a"),
        ("has(t,red) |& in(likes)", "a c"),
        ("!g.V(a,b)", "c text"),
    ] {
        assert_eq!(rig.keys(query), keys, "{query}");
    }
    rig.fails("RXQUERY set(text)", "WRONGTYPE key 'text' is not a set");
    rig.fails("RXQUERY 'red & g.V().count()'", "must yield vertices or edges");
}
