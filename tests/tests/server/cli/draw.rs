//! `mercator draw`.

use rx_tests::Rig;
use serde_json::json;

use super::run;

fn drawn(rig: &Rig, query: &str, file: &str) -> String {
    run(rig, &format!("draw {query} -o {file}")).unwrap();
    std::fs::read_to_string(rig.server.dir.path().join(file)).unwrap()
}

fn triangle() -> Rig {
    let mut rig = Rig::mercator();
    rig.load(json!([
        {"subject": {"iri": "a", "type": "person", "name": "<script>\"\\N&\u{1b}"}, "predicate": "</text>", "object": ["b", "c", "a"]},
        {"subject": {"iri": "b", "type": "person", "code": "BEE"}, "predicate": "owns", "object": {"iri": "c", "type": "<cat>"}},
    ]));
    rig
}

#[test]
fn the_result_decides_which_edges_are_drawn() {
    let rig = triangle();
    for (query, vertices, edges) in [
        ("'*'", 3, 4),
        ("person", 2, 2),
        ("'g.V(a,c)'", 2, 2),
        ("'g.V()' SORTBY $key DESC LIMIT 0 2", 2, 1),
        ("'g.V(c).inE()'", 3, 2),
        ("'g.V(c).in().path()'", 3, 2),
        ("'g.V(b).outE().inV().tree()'", 2, 1),
    ] {
        let dot = drawn(&rig, query, "out.dot");
        assert_eq!((dot.matches("fillcolor").count(), dot.matches("->").count()), (vertices, edges), "{query}");
    }
    for (arguments, cause) in [
        ("'g.V().count()' -o a.svg", "no vertex or edge"),
        ("person WITHVALUES -o a.svg", "no keys to draw"),
        ("person -o a.png", "must end in .svg"),
        ("'g.V().drop()' -o a.svg", "write steps"),
        ("'g.V(' -o a.svg", "^"),
    ] {
        let error = run(&rig, &format!("draw {arguments}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn labels_have_colours_and_text_stays_text() {
    let mut rig = triangle();
    let svg = drawn(&rig, "'g.E()'", "out.svg");
    let (mut reader, mut fills) = (quick_xml::Reader::from_str(&svg), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(tag) => {
                assert!(["svg", "marker", "g", "title", "text"].contains(&str::from_utf8(tag.name().0).unwrap()))
            }
            quick_xml::events::Event::Empty(tag) if tag.try_get_attribute("rx").unwrap().is_some() => {
                fills.push(tag.try_get_attribute("fill").unwrap().unwrap().value.into_owned());
            }
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    // Three vertices, and two labels in the legend.
    assert_eq!((fills.len(), fills.iter().collect::<std::collections::BTreeSet<_>>().len()), (5, 2));
    assert!(svg.contains(r"&lt;script&gt;&quot;\N&amp;\u{1b}") && svg.contains(">&lt;/text&gt;<"), "{svg}");
    assert!(drawn(&rig, "'g.V(a)'", "out.gv").contains(r#"label="<script>\"\\N&amp;\\u{1b}""#));
    assert!(drawn(&rig, "person --caption code", "out.svg").contains(">BEE<"));
    rig.all((0..501).map(|n| format!("HSET many:{n} n 1")));
    assert!(run(&rig, "draw '*' -o out.svg").unwrap_err().contains("over 500 vertices"));
}
