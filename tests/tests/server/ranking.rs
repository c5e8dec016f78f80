//! RANKED: the scores, and which spellings of a word come first.

use rx_tests::Rig;
use serde_json::json;

/// What one word adds to a score. `fields` has its occurrences in each field of the key, with the length of that field.
fn bm25f(fields: &[(usize, usize)], having: usize, keys: usize, average_length: f64) -> f64 {
    let thinned = |&(count, length): &(usize, usize)| count as f64 / (0.25 + 0.75 * length as f64 / average_length);
    let presence: f64 = fields.iter().map(thinned).sum();
    let rarity = (1.0 + ((keys - having) as f64 + 0.5) / (having as f64 + 0.5)).ln();
    rarity * presence * 2.2 / (presence + 1.2)
}

fn ranked(rig: &mut Rig, query: &str) -> String {
    let keys = rig.call(&["RXQUERY", query, "RANKED"]).unwrap();
    keys.as_array().unwrap().iter().map(|key| key.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_scores_are_those_of_bm25f() {
    let mut rig = super::rig();
    rig.all([
        "HSET a title 'rare lamp' price 10",
        "HSET b title lamp body 'lamp lamp shade'",
        "HSET c body 'a very long text about one lamp'",
        "HSET d title chair",
    ]);
    // The fields of three words or more have five on average.
    let lamp = |fields: &[(usize, usize)]| bm25f(fields, 3, 4, 5.0);
    let expected =
        [("a", lamp(&[(1, 2)]) + bm25f(&[(1, 2)], 1, 4, 5.0)), ("b", lamp(&[(1, 1), (2, 3)])), ("c", lamp(&[(1, 7)]))];
    // The second form is answered from the keys and not by the index.
    for query in ["'lamp rare'", "'(lamp rare) & hasNot(none)'", "'(lamp rare) ! chair'"] {
        let rows = rig.ok(&format!("RXQUERY {query} RANKED WITHSCORES"));
        assert_eq!(rows.as_array().unwrap().len(), 3);
        for (row, (key, score)) in rows.as_array().unwrap().iter().zip(expected) {
            assert!(row["key"] == key && (row["score"].as_f64().unwrap() - score).abs() < 1e-6, "{query}: {row}");
        }
        assert_eq!(rig.ok(&format!("RXQUERY {query} RANKED LIMIT 1 1")), json!(["b"]));
    }
}

#[test]
fn the_best_of_many_rewritten_keys_are_those_that_bm25f_picks() {
    let (mut rig, mut rng) = (super::rig(), fastrand::Rng::with_seed(3));
    let mut keys: Vec<[Vec<u8>; 2]> = vec![Default::default(); 600];
    let writes = (0..1800).map(|write| {
        keys[write % 600] = [1..3, 3..12].map(|lengths| (0..rng.usize(lengths)).map(|_| rng.u8(..8)).collect());
        let [a, b] = keys[write % 600].each_ref().map(|words| words.iter().map(|word| format!(" w{word}")));
        format!("HSET k{:03} a '{}' b '{}'", write % 600, a.collect::<String>(), b.collect::<String>())
    });
    rig.all(writes);
    let average = keys.iter().map(|[_, b]| b.len()).sum::<usize>() as f64 / 600.0;
    for word in 0..8 {
        let in_field = |words: &Vec<u8>| (words.iter().filter(|other| **other == word).count(), words.len());
        let score = |key: &usize| bm25f(&keys[*key].each_ref().map(in_field), 1, 2, average);
        let mut order: Vec<usize> = (0..600).collect();
        order.sort_by(|a, b| score(b).total_cmp(&score(a)));
        let best: Vec<String> = order[..5].iter().map(|key| format!("k{key:03}")).collect();
        assert_eq!(rig.ok(&format!("RXQUERY w{word} RANKED LIMIT 0 5")), json!(best), "w{word}");
    }
}

#[test]
fn a_short_field_and_a_weight_count_for_more() {
    let mut rig = super::rig();
    rig.all([
        "HSET a title 'oak table' body 'it goes well with any lamp that you may have at home'",
        "HSET b title 'brass lamp' body 'it goes well with any table that you may have at home'",
    ]);
    assert_eq!([ranked(&mut rig, "lamp"), ranked(&mut rig, "table")], ["b a", "a b"]);
    assert_eq!([ranked(&mut rig, "oak brass^2"), ranked(&mut rig, "oak^2 brass")], ["b a", "a b"]);
    assert_eq!(ranked(&mut rig, "@title:lamp | @body:(lamp)^9"), "a b");
}

#[test]
fn an_exact_word_comes_before_its_stem_and_that_before_a_typo() {
    let mut rig = super::rig();
    rig.all(["CONFIG SET rx_indexer.language english", "MSET a lamb b lamps c lamp d lmap e limb"]);
    assert_eq!(ranked(&mut rig, "lamp"), "c b");
    assert_eq!(ranked(&mut rig, "lamp | lamp~"), "c b a d");
    assert_eq!(ranked(&mut rig, "lamp~2"), "c b a d e");
    assert_eq!(ranked(&mut rig, "lamp*"), "c b");
}

#[test]
fn joined_words_marks_and_particles_are_found() {
    let mut rig = super::rig();
    rig.all([
        "MSET w:1 'free Wi-Fi here' w:2 'free wifi here' o 'Ann O’Brien' k:1 '서울에서 만나요' k:2 '서울 만나요'",
        "MSET c:1 'in C today' c:2 'in C# today' c:3 'in C++ today'",
        "RULE.SET wireless 'wifi | obrien | 서울'",
        "SET w:3 wi-fi",
    ]);
    assert_eq!([rig.keys("wifi"), rig.keys("wi-fi")], ["w:1 w:2 w:3"; 2]);
    assert_eq!([rig.keys("obrien"), rig.keys("brien")], ["o"; 2]);
    assert_eq!(ranked(&mut rig, "서울"), "k:2 k:1");
    assert_eq!(rig.members("^rule:wireless"), "k:1 k:2 o w:1 w:2 w:3");
    for (word, order) in [("c", "c:1 c:2 c:3"), ("c#", "c:2 c:1 c:3"), ("C++", "c:3 c:1 c:2")] {
        assert_eq!(ranked(&mut rig, word), order);
        assert_eq!(rig.call(&["RXQUERY", "$q", "RANKED", "PARAMS", "1", "q", word]).unwrap()[0], order[..3]);
    }
}

#[test]
fn prefixes_typos_and_suggestions_know_joined_words_and_marks() {
    let mut rig = super::rig();
    rig.all(["HSET a t 'Wi-Fi router'", "HSET b t 'wifi stick'", "HSET c t 'C++ primer'", "HSET d t 'x rays'"]);
    assert_eq!([rig.keys("wi-fi*"), rig.keys("wi-f*"), rig.keys("wi-fi~")], ["a b"; 3]);
    for (query, text, count) in [("$q*", "wi-f", 2), ("$q~", "wi-fi", 2), ("$q~", "c++", 1)] {
        assert_eq!(rig.ok(&format!("RXQUERY {query} COUNT PARAMS 1 q {text}")), count, "{query} {text}");
    }
    assert_eq!(rig.ok("RXSUGGEST t wifi"), serde_json::json!(["Wi-Fi router", "wifi stick"]));
    assert_eq!(rig.ok("RXSUGGEST t c++"), serde_json::json!(["C++ primer"]));
}
