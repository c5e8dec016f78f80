//! A query means what its writer can have meant, or it is an error.

use rx_tests::{Client, Rig};
use serde_json::json;

fn people() -> Rig {
    let mut rig = Rig::mercator();
    rig.all([
        "HSET a name 'Ann Lane' bio 'apple pie' zip 1234 low -100",
        "HSET b name 'Lane Ann' bio 'letter q' zip 1234.0",
        "HSET c name Bob bio 'ann lands a 30-45 job at 100%' zip x",
        "IDX.CREATE zips TYPE HASH PREFIX '' SCHEMA zip STRING",
    ]);
    rig
}

#[test]
fn a_parameter_stays_data_in_every_form() {
    let mut rig = people();
    for (query, q, keys) in [
        ("$q*", "ann la", "a b c"),
        ("@name:$q*", "lane an ", "a b"),
        ("$q*", "a*", "a b c"),
        ("$q*", "* |", ""),
        ("$q~", "aplpe pei", "a"),
        ("$q~", "an", ""),
        ("$q~", "1235", ""),
        ("\"$q\"", "ann lane", "a"),
        ("\"$q\"", "ann la*", ""),
        ("ANY($q)", "bob -pie", "a c"),
        ("@name|bio:ANY($q)", "bob pie 1234", "a c"),
        ("zip IN $q", r#"["1234", "x"]"#, "a c"),
        ("zip IN $q", "[1234]", "a b"),
        ("zip NOT IN $q", "[]", "a b c"),
        ("zip = TEXT($q)", "1234", "a"),
    ] {
        for query in [query.to_owned(), format!("g.V().limit(9).({query})")] {
            assert_eq!(
                Client::sorted(&rig.call(&["RXQUERY", &query, "PARAMS", "1", "q", q]).unwrap()),
                keys,
                "{query}, {q}"
            );
        }
    }
    assert_eq!(rig.ok(r#"IDX.SELECT zips WHERE 'zip IN $q' PARAMS 1 q '["x", 1234]'"#), json!(["a", "c"]));
    for (query, cause) in [
        ("*$q*", "cannot be a part of"),
        ("$q~2", "cannot be a part of"),
        ("\"dear $q\"", "cannot be a part of"),
        ("$key = user:$q", "cannot be a part of"),
        ("zip IN $q", "no JSON array"),
        ("$other*", "unknown parameter"),
    ] {
        rig.refuses(&["RXQUERY", query, "PARAMS", "1", "q", "ann"], cause);
    }

    // Where it is not given, as in a rule, the quotes search for it.
    rig.call(&["RULE.SET", "r", "\"$q\""]).unwrap();
    assert_eq!(rig.ok("RXQUERY rule(r) PARAMS 1 q bob"), json!(["b"]));
}

#[test]
fn words_mean_what_they_say() {
    let mut rig = people();
    for (query, keys) in [
        ("\"ann lan*\"", "a c"),
        ("\"ann lan *\"", ""),
        ("@name|zip:(lane | x)", "a b c"),
        ("@bio:q|@name:bob", "b c"),
        ("lnae~", "a b"),
        ("-100 & pie", "a"),
        ("30-45 & 100% & 30[45]", "c"),
        ("'-pie' & \"pie?\"", "a"),
        ("has(name, regex('^\\w{3,21}$'))", "c"),
    ] {
        assert_eq!(rig.keys(query), keys, "{query}");
    }
}

#[test]
fn the_operators_of_other_languages_are_errors_with_our_spelling() {
    let mut rig = people();
    for (query, hint) in [
        ("apple -pie", "a ! b"),
        ("apple - pie", "a ! b"),
        ("apple -\"a pie\"", "a ! b"),
        ("-@name:ann", "a ! b"),
        ("-zip > 3", "a ! b"),
        ("+apple +pie", "a & b"),
        ("war^5", "no weights"),
        ("@name:(ann lane)^2.5", "no weights"),
        ("\"ann lane\"~2", "no distance"),
        ("%wrd%", "word~"),
        ("lan?", "wor*"),
        ("/la.e/", "regex"),
        ("zip:[1 TO 5]", "BETWEEN"),
        ("ts > NOW*1000", "TIME_SUB"),
        ("ts > TODAY-86400", "TIME_SUB"),
        ("@lines:(sku = A & qty > 5)", "takes only words"),
    ] {
        rig.refuses(&["RXQUERY", query], hint);
    }
}

#[test]
fn a_missing_field_and_a_pattern_for_a_prefix_are_errors() {
    let mut rig = people();
    rig.fails("RXQUERY g.V(a).property(n,1).redis(SET,x,@nickname)", "has no field 'nickname'");
    assert_eq!(rig.all(["EXISTS x", "HEXISTS a n"]), [0, 0]);
    for line in
        ["CONFIG SET rx_indexer.prefixes t*:prod:", "CONFIG SET rx_indexer.exclude a,*:b", "G.LINK l FROM t*: FIELD f"]
    {
        rig.fails(line, "only at its end");
    }
}

#[test]
fn tertiary_may_stand_inside_a_predicate() {
    let mut rig = Rig::mercator();
    let by = |object: &str| json!({"predicate": "by", "object": object});
    rig.load(
        json!({"subject": "a", "predicate": {"type": "p", "tertiary": [by("c")]}, "object": "b", "tertiary": by("d")}),
    );
    assert_eq!([rig.keys("g.V(a).outE(p).out(by)"), rig.keys("g.V(a).outE(p).properties().key()")], ["c d", ""]);
}

#[test]
fn a_time_is_the_same_in_every_unit_and_spelling_wherever_it_is_compared() {
    let mut rig = Rig::mercator();
    let same = [
        "1705311000",
        "1705311000000",
        "1705311000000000",
        "1705311000000000000",
        "1.705311e12",
        "2024-01-15T09:30:00Z",
        "2024-01-15 10:30:00 +01:00",
        "2024-01-15 09:30:00 UTC",
        "2024-01-15 09:30:00 +0000 UTC",
        "2024-01-15 04:30:00.000 -0500",
    ];
    rig.all(same.iter().enumerate().map(|(n, time)| format!("HSET {n} at '{time}'")));
    rig.all([
        "HSET after at 1705311000001",
        "HSET end at 9999-12-31T23:59:59",
        "HSET old at -315619200000",
        "HSET no at soon",
    ]);
    rig.ok("IDX.CREATE times TYPE HASH PREFIX '' SCHEMA at TIME");
    for (condition, keys) in [
        ("at = UNIX(1705311000)", "0 1 2 3 4 5 6 7 8 9"),
        ("at > UNIX(1705311000000)", "after end"),
        ("at BETWEEN 1705311000001 AND NOW", "after"),
        ("at > TIME_SUB(NOW, DAYS(1))", "end"),
        ("at > UNIX('9999-12-31')", "end"),
        ("at < UNIX(0) & at > UNIX('1959-01-01')", "old"),
    ] {
        rig.call(&["RULE.SET", "r", condition]).unwrap();
        let declared = Client::sorted(&rig.call(&["IDX.SELECT", "times", "WHERE", condition]).unwrap());
        let answers = [
            rig.keys(condition),
            rig.keys(&format!("g.V().limit(99).({condition})")),
            rig.members("^rule:r"),
            declared,
        ];
        assert_eq!(answers, [keys; 4], "{condition}");
    }
    rig.check();
}
