//! The index against the plain test, on random keys and random queries.

use std::collections::BTreeMap;

use fastrand::Rng;
use rx_base::{Meter, Result};
use rx_model::access::Access;
use rx_model::condition::{Condition, Field};
use rx_model::document::{Document, Kind};
use rx_model::lower::Lowering;
use rx_model::plain::{Analysis, Subject};
use rx_model::search::{Content, Page, Search, SortBy};
use rx_model::text::Language;

use crate::text::Index;

const WORDS: &[&str] =
    &["run", "running", "runs", "Rün", "ran", "rune", "a", "b", "東京", "京", "x-y", "abcdefghij", "abcdefghik"];
const VALUES: &[&str] = &[
    "",
    "0",
    "-0.0",
    "1",
    "1.0",
    "2.5",
    "-3",
    "9007199254740992",
    "9007199254740993",
    "2024-01-01",
    "2024-01-01T00:00:01Z",
    "1704067200",
    "1704067201000",
    "2024-01-01 03:00:00 +05:00",
    "2024-01",
    "True",
    "abcdefghij",
    "abcdefgh",
    "abcdefgh\0",
    "[1,\"run\",[2.5]]",
    "{\"g\":\"a b\",\"h\":[1,{\"g\":2}],\"n\":null}",
    "[]",
];
const FIELDS: &[&str] = &["f", "g", "h", "f.g", "f.h", "f.h.g", "$value", "$key", "$bucket"];

fn pick(rng: &mut Rng, items: &[&'static str]) -> &'static str {
    items[rng.usize(..items.len())]
}

fn value(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => pick(rng, VALUES).into(),
        1 => rng.i32(-500..500).to_string(),
        2 => format!("{} w{}", pick(rng, WORDS), rng.u32(..2000)),
        _ => (0..rng.usize(1..5)).map(|_| pick(rng, WORDS)).collect::<Vec<_>>().join(" "),
    }
}

fn document(rng: &mut Rng) -> Document {
    let mut document = Document::new([Kind::Hash, Kind::Hash, Kind::String, Kind::List][rng.usize(..4)]);
    for field in &FIELDS[..if document.kind == Kind::String { 1 } else { rng.usize(1..5) }] {
        document.push(if document.kind == Kind::Hash { field } else { "$value" }.as_bytes(), value(rng).as_bytes());
    }
    if rng.u8(..4) == 0 {
        document.attach(b"g", value(rng).as_bytes());
    }
    document
}

fn query(rng: &mut Rng, depth: u8) -> String {
    let (word, other, field) = (pick(rng, WORDS), pick(rng, WORDS), pick(rng, FIELDS));
    let operand = |rng: &mut Rng| match rng.u8(..5) {
        0 => format!("UNIX({})", 1_704_067_199 + rng.u32(..3)),
        1 => pick(rng, &["0", "1", "2.5", "9007199254740993", "k:1", "k", "-200", "true", "2024-01-01"]).to_owned(),
        2 => rng.i32(-500..500).to_string(),
        _ => format!("'{}'", value(rng)),
    };
    match rng.u8(..if depth == 0 { 10 } else { 18 }) {
        0 => format!("{word}{}", pick(rng, &["", "", "^2.5", "^0"])),
        1 => format!("\"{word} {other}\"{}", pick(rng, &["", "", "~1", "~2^3"])),
        2 => pick(rng, &["ru*", "*n", "r*n*", "abcdefghi*", "w1*", "w*", "run-w*", "run~", "run~2", "w100~", "東~"])
            .into(),
        3 => format!("@`{field}`:{word}"),
        4 | 5 => format!("{field} {} {}", pick(rng, &["=", "!=", "<", "<=", ">", ">="]), operand(rng)),
        6 => format!("{field} {} ({}, {})", pick(rng, &["IN", "NOT IN"]), operand(rng), operand(rng)),
        7 => format!("{field} BETWEEN {} AND {}", operand(rng), operand(rng)),
        8 => format!(
            "{field} {} '{}'",
            pick(rng, &["LIKE", "ILIKE", "NOT LIKE"]),
            pick(rng, &["r%", "R_n%", "%1", "abcdefgh%", "[%", "", "k:1%"])
        ),
        9 => format!("{field} IS {}NULL", pick(rng, &["", "NOT "])),
        10 => format!("!({})", query(rng, depth - 1)),
        _ => format!(
            "({}) {} ({})",
            query(rng, depth - 1),
            pick(rng, &["&", "&", "|", "!", "|&"]),
            query(rng, depth - 1)
        ),
    }
}

struct Plain<'a>(&'a str, &'a Analysis);

impl Subject for Plain<'_> {
    fn key(&self) -> &[u8] {
        self.0.as_bytes()
    }

    fn is_covered(&self) -> Result<bool> {
        Ok(true)
    }

    fn analysis(&self) -> Result<&Analysis> {
        Ok(self.1)
    }

    fn is_given(&self, _: u32) -> Result<bool> {
        unreachable!("these queries name no set")
    }
}

fn problems(index: &Index) -> Vec<String> {
    let mut problems = Vec::new();
    problems.extend(
        index.keys.ids().filter(|&id| !index.is_posted(id)).map(|_| "cannot be found by all of its content".to_owned()),
    );
    index.audit(&Meter::unlimited(), &mut |_, problem| problems.push(problem.to_owned())).unwrap();
    problems
}

#[test]
fn the_index_answers_as_the_plain_test_does_through_random_histories() {
    let meter = Meter::unlimited();
    let mut answered = 0;
    for (seed, keys) in [(1, 10), (2, 200), (3, 1500), (4, 1500)] {
        let (mut rng, language) = (Rng::with_seed(seed), Language::named(b"english").filter(|_| seed % 2 == 0));
        let (mut index, mut model) = (Index::new(language, false), BTreeMap::new());
        for round in 0..12 {
            for _ in 0..keys {
                let key = format!("{}{}", pick(&mut rng, &["k:", "k:", "j:", ""]), rng.usize(..keys / 3));
                if rng.u8(..10) < if round % 4 == 3 { 9 } else { 2 } {
                    index.remove(key.as_bytes());
                    model.remove(&key);
                } else {
                    let document = document(&mut rng);
                    index.put(key.as_bytes(), &document);
                    model.insert(key, Analysis::within_limits(&document, usize::MAX, &Meter::unlimited()).unwrap());
                }
            }
            assert_eq!(problems(&index), [""; 0]);
            for _ in 0..150 {
                let text = query(&mut rng, 2);
                let lowering = Lowering {
                    text: text.as_bytes(),
                    parameters: &Default::default(),
                    language,
                    now: 0,
                    moving: &Default::default(),
                    meter: &meter,
                };
                let condition = lowering
                    .condition(&sjiboleth::parse(text.as_bytes(), 128).unwrap(), &mut |_| Ok(Condition::All))
                    .unwrap();
                let expected: Vec<&[u8]> = model
                    .iter()
                    .filter(|(key, analysis)| condition.holds(&Plain(key, analysis), &meter).unwrap())
                    .map(|(key, _)| key.as_bytes())
                    .collect();
                let search = Search {
                    db: 0,
                    condition,
                    given: Vec::new(),
                    access: Access::default(),
                    page: Page::all_keys(),
                    limits: meter.remaining(),
                };
                let answer = super::answer(&index, &search, &meter).unwrap();
                let mut found: Vec<&[u8]> = answer.keys.iter().collect();
                found.sort();
                assert_eq!(found, expected, "seed {seed}: {text}");
                let paged = |page: Page| super::answer(&index, &Search { page, ..search.clone() }, &meter).unwrap();
                assert_eq!(paged(Page::default()).total, expected.len() as u64, "seed {seed}: {text}");
                // A whole ranking skips nothing, so its pages are what shorter ones must give.
                let ranking = Some(search.condition.wanted_words().into_iter().cloned().collect());
                let ranked = Page { order: vec![SortBy::Score], ranking, detailed: true, ..Page::all_keys() };
                let (all, first) = (paged(ranked.clone()), rng.usize(..4));
                let after =
                    first.checked_sub(1).and_then(|last| all.details.get(last)).map(|last| last.place.clone().into());
                let skipped = if after.is_some() { first } else { 0 };
                let top = paged(Page { after, take: 3, ..ranked });
                assert!(top.keys.iter().eq(all.keys.iter().skip(skipped).take(3)), "seed {seed}: {text}");
                for (detail, whole) in top.details.iter().zip(all.details.iter().skip(skipped)) {
                    assert_eq!(detail.score, whole.score, "seed {seed}: {text}");
                }
                // The same for the order of a field, which a short page finds by a walk.
                let by = |rng: &mut Rng| SortBy::Field {
                    field: Field::from_option(pick(rng, FIELDS).as_bytes()),
                    descending: rng.bool(),
                };
                let sorted = Page {
                    order: (0..rng.usize(1..3)).map(|_| by(&mut rng)).collect(),
                    detailed: true,
                    ..Page::all_keys()
                };
                let all = paged(sorted.clone());
                let first = rng.usize(..=all.keys.len()) * rng.usize(..2);
                let after = first.checked_sub(1).map(|last| all.details[last].place.clone().into());
                let page = paged(Page { after, take: 3, ..sorted });
                assert!(page.keys.iter().eq(all.keys.iter().skip(first).take(3)), "seed {seed}: {text}");
                answered += usize::from(!found.is_empty());
            }
        }
    }
    assert!(answered > 3000, "most queries should match something, but {answered} did");
}

#[test]
fn a_snapshot_answers_as_the_index_did_while_that_is_rewritten() {
    let (mut rng, mut index, meter) = (Rng::with_seed(7), Index::new(None, false), Meter::unlimited());
    let contents = |index: &Index| {
        let search = Search {
            db: 0,
            condition: Condition::All,
            given: Vec::new(),
            access: Access::default(),
            page: Page { detailed: true, content: Content::Whole, ..Page::all_keys() },
            limits: meter.remaining(),
        };
        let details = super::answer(index, &search, &meter).unwrap().details;
        details.into_iter().map(|detail| (detail.place.key, detail.document)).collect::<Vec<_>>()
    };
    let mut snapshots = Vec::new();
    for round in 0..8 {
        for _ in 0..2000 {
            let key = rng.u32(..2000).to_string();
            if rng.u8(..4) < round % 4 {
                index.remove(key.as_bytes())
            } else {
                index.put(key.as_bytes(), &document(&mut rng))
            }
        }
        snapshots.push((index.clone(), contents(&index)));
    }
    for (snapshot, expected) in snapshots {
        assert!(contents(&snapshot) == expected && problems(&snapshot).is_empty());
    }
}

#[test]
fn the_audit_finds_a_lost_and_a_stray_posting() {
    let mut index = Index::new(None, false);
    for key in ["a", "b"] {
        let mut document = Document::new(Kind::Hash);
        document.push(b"f", format!("both {key}").as_bytes());
        index.put(key.as_bytes(), &document);
    }
    let term = index.terms.find(b"a").unwrap();
    index.lists.insert(&mut index.terms[term], 1);
    assert_eq!(problems(&index), ["the index holds entries that no key accounts for"]);
    index.lists.remove(&mut index.terms[term], 0);
    assert_eq!(problems(&index), ["cannot be found by all of its content"]);
}

#[test]
fn frequencies_are_exact_through_rewrites() {
    let (mut rng, mut index) = (Rng::with_seed(1), Index::new(None, false));
    for _ in 0..2000 {
        let (mut document, vocabulary) = (Document::new(Kind::List), rng.u32(1..3000));
        let words: Vec<String> =
            (0..rng.usize(1..80)).map(|_| format!("w{}", rng.u32(..vocabulary) >> rng.u32(..8))).collect();
        // Elements of a list that are equal share one value.
        words.chunks(rng.usize(1..9)).for_each(|part| document.push(b"$value", part.join(" ").as_bytes()));
        let key = rng.u32(..300).to_be_bytes();
        index.put(&key, &document);
        for word in &words {
            let frequency = index.frequency(index.terms.find(word.as_bytes()).unwrap(), index.keys.find(&key).unwrap());
            assert_eq!(frequency as usize, words.iter().filter(|other| *other == word).count());
        }
    }
    assert_eq!(problems(&index), [""; 0]);
}

#[test]
fn values_stay_in_order_however_many_fields_there_are() {
    let mut index = Index::new(None, false);
    for key in ["a long value 1", "a long value 0"] {
        let mut document = Document::new(Kind::Hash);
        (0..70_000).for_each(|field| document.push(field.to_string().as_bytes(), key.as_bytes()));
        index.put(key.as_bytes(), &document);
    }
    for field in [0, 253, 254, 255, 65_535, 65_536, 69_999] {
        let span = index.text_span(field, &(std::ops::Bound::Excluded("a long value 0"), std::ops::Bound::Unbounded));
        let found: Vec<_> = index
            .order(crate::text::Domain::Text)
            .ids(span)
            .map(|id| index.value(id))
            .map(|value| (value.field, value.text))
            .collect();
        assert_eq!(found, [(field, &b"a long value 1"[..])]);
    }
}
