//! The `mercator` program.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use rx_tests::{Client, Rig, eventually};
use serde_json::json;

pub fn mercator() -> Command {
    let found = rx_cli::server::library("rx_query")
        .unwrap()
        .ancestors()
        .map(|folder| folder.join("mercator"))
        .find(|path| path.is_file());
    Command::new::<PathBuf>(found.expect("the program is built"))
}

fn load(rig: &Rig, content: impl AsRef<[u8]>) -> Result<String, String> {
    let file = rig.server.dir.path().join("input");
    std::fs::write(&file, content).unwrap();
    let Output { status, stdout, stderr } =
        mercator().args(["load", "--url", &rig.server.url()]).arg(file).output().unwrap();
    if status.success() { Ok(String::from_utf8(stdout).unwrap()) } else { Err(String::from_utf8(stderr).unwrap()) }
}

struct Serving(Child);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn serve(port: u16, dir: &Path, options: &[&str]) -> (Serving, Client) {
    let child = Serving(
        mercator()
            .args(["serve", "--port", &port.to_string(), "--dir"])
            .arg(dir)
            .args(options)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let url = format!("redis://127.0.0.1:{port}");
    eventually("the server is up", || {
        redis::Client::open(&url[..])
            .unwrap()
            .get_connection()
            .is_ok_and(|mut connection| redis::cmd("DBSIZE").exec(&mut connection).is_ok())
    });
    (child, Client::new(&url))
}

#[test]
fn serve_keeps_its_data_and_listens_on_loopback_only() {
    let (folder, port) = (tempfile::tempdir().unwrap(), rx_cli::server::free_port().unwrap());
    let dir = folder.path().join("my data");
    let (first, mut client) = serve(port, &dir, &[]);
    client.all(["HSET a t word", "RULE.SET r word"]);
    assert_eq!(client.ok("CONFIG GET bind"), json!({"bind": "127.0.0.1"}));
    let second = mercator().args(["serve", "--port", &port.to_string(), "--dir"]).arg(&dir).output().unwrap();
    assert!(!second.status.success() && String::from_utf8_lossy(&second.stderr).contains("another server is using"));
    drop(first);
    let (_again, mut client) = serve(port, &dir, &[]);
    assert_eq!(client.keys("rule(r)"), "a");
}

#[test]
fn serve_starts_an_index_server_that_ends_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let (serving, mut client) = serve(rx_cli::server::free_port().unwrap(), folder.path(), &["--split"]);
    assert_eq!(client.all(["HSET a t word", "RXQUERY word"])[1], json!(["a"]));
    let url = client.ok("CONFIG GET rx_indexer.store")["rx_indexer.store"].as_str().unwrap().to_owned();
    assert_eq!(Client::new(&url).info("rx_index_store", "rx_index_store_data_servers"), "1");
    drop(serving);
    eventually("the index server has ended", || redis::Client::open(&url[..]).unwrap().get_connection().is_err());
}

#[test]
fn serve_starts_a_cluster_that_load_fills_and_that_keeps_its_data() {
    let folder = tempfile::tempdir().unwrap();
    let is_free = |port: u16| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok();
    let ports = |port: u16| [port, port + 1, port + 10_000, port + 10_001];
    let port = std::iter::repeat_with(|| fastrand::u16(2000..12_000))
        .find(|&port| ports(port).into_iter().all(is_free))
        .unwrap();
    for is_new in [true, false] {
        let (serving, mut client) = serve(port, folder.path(), &["--cluster", "2"]);
        eventually("the cluster is up", || client.run("RXQUERY * COUNT").is_ok());
        let file = folder.path().join("edges.csv");
        let rows: String = (0..50).map(|n| format!("{{t{}}}{n},{{t{}}}hub,p\n", n % 7, n % 7)).collect();
        std::fs::write(&file, format!("~from,~to,~label\n{rows}")).unwrap();
        let loaded =
            mercator().args(["load", "--url", &format!("redis://127.0.0.1:{port}")]).arg(file).output().unwrap();
        assert!(
            String::from_utf8_lossy(&loaded.stdout).contains(if is_new { "50 new edges" } else { " 0 new edges" }),
            "{loaded:?}"
        );
        assert_eq!(client.ok("RXQUERY out(p) COUNT"), 50);
        drop(serving);
        let lock = || std::fs::File::open(folder.path().join("mercator.lock")).unwrap().try_lock().is_ok();
        eventually("all shards have ended", || ports(port).into_iter().all(is_free) && lock());
    }
    let refused = mercator().args(["serve", "--dir"]).arg(folder.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("use --cluster 2"));
}

#[test]
fn the_demo_shows_a_search_a_traversal_and_a_rule() {
    let shown = String::from_utf8(mercator().arg("demo").output().unwrap().stdout).unwrap();
    assert!(
        ["[cleo]", "[Daan Vermeer]", "> SMEMBERS ^rule:parents_of_minors\n[]", "Stopped"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
}

const NODES: &str =
    "~id,~label,name:string,age:int,height:double,zip:string\n1,person,\"Zoë, Jr\",40,1.75,1234\n2,person,Bob,,2,007\n";

#[test]
fn graph_csv_loads_the_same_however_it_was_saved() {
    let mut rig = Rig::mercator();
    assert!(
        load(&rig, "~from,~to,~label,since:long\n1,2,knows,2010\n")
            .unwrap()
            .contains("1 records, 2 new vertices, 1 new edges")
    );
    load(&rig, NODES).unwrap();
    assert_eq!(
        rig.query("g.V().hasLabel(person).out(knows).valueMap()"),
        json!([{"name": ["Bob"], "height": [2.0], "zip": ["007"]}])
    );
    assert_eq!(rig.query("g.V(1).values(zip, age)"), json!(["1234", 40]));
    assert!(load(&rig, NODES).unwrap().contains("0 new vertices"));

    let digest = (rig.ok("FLUSHALL"), load(&rig, NODES).unwrap(), rig.digest()).2;
    let utf16: Vec<u8> = format!("\u{feff}{NODES}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spreadsheet = "sep=;\r\nStaff list;;\r\n\r\n~ID;~Label; name:String ;age:Int;height:Double;zip:string;\r\n1;person;Zoë, Jr;40;1,75;1234;\r\n;;;;;;\r\n2;person;Bob;;2;007;\r\n";
    for variant in [
        format!("\u{feff}{}", NODES.replace('\n', "\r\n")).into_bytes(),
        NODES.replace('\n', "\r").into_bytes(),
        utf16,
        spreadsheet.into(),
    ] {
        rig.ok("FLUSHALL");
        load(&rig, &variant).unwrap();
        assert_eq!(rig.digest(), digest, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn json_graphson_and_graphml_load() {
    let mut rig = Rig::mercator();
    let graphson = r#"{"id":{"@type":"g:Int32","@value":1},"label":"person","outE":{"knows":[{"id":"e","inV":2,"properties":{"w":{"@type":"g:Float","@value":0.5}}}]},"properties":{"name":[{"id":0,"value":"A & B"}]}}
                      {"id":2,"label":"person"}"#;
    let graphml = r#"<?xml version="1.0"?><graphml><key id="l" for="node" attr.name="labelV"><default>person</default></key><key id="n" for="node" attr.name="name" attr.type="string"/>
                     <key id="labelE" for="edge"/><key id="w" for="edge" attr.name="w" attr.type="float"/><graph><node id="1"><data key="n">A &amp; B</data></node><node id="2"/>
                     <edge id="e" source="1" target="2"><data key="labelE">knows</data><data key="w">0.5</data></edge></graph></graphml>"#;
    let triplets = r#"[{"iri": 1, "^label": "person", "name": "A & B"}, {"iri": 2, "^label": "person"}]
                      {"subject": 1, "predicate": {"type": "knows", "iri": "e", "w": {"@type": "g:Float", "@value": 0.5}}, "object": 2}"#;
    let digests =
        [graphson, graphml, triplets].map(|content| (rig.ok("FLUSHALL"), load(&rig, content).unwrap(), rig.digest()).2);
    assert!(digests[0] == digests[1] && digests[1] == digests[2], "{digests:?}");
    assert_eq!(rig.query("g.E(e).outV().values(name)"), json!(["A & B"]));
}

#[test]
fn a_broken_file_names_the_place_and_says_what_was_loaded() {
    let mut rig = Rig::mercator();
    rig.ok("SET text x");
    for (content, cause) in [
        (&b"~id,n:int\na,1\nb,1.234,5\n"[..], "line 3: '5' stands in column 3"),
        (b"~id;n:double\nc;1,234\n", "line 2: '1,234' in the column n is no double"),
        (b"~id,n\nd,caf\xe9\n", "line 2: the text is not UTF-8"),
        (b"~id,n:colour\n", "unknown type"),
        (b"~from,~to\n", "edges need ~from, ~to and ~label"),
        (b"id,name\n1,x\n", "found no header"),
        (b"~id\ne\ntext\nf\n", "line 3: key 'text' is not a hash"),
        (b"[{\"iri\": \"g\"},\n {\"iri\" 1}]", "line 2 column 9. Loaded before that: 1 records"),
        (b"{\"iri\": \"h\"}\n{\"subject\": 1}", "record 2: the triplet has no predicate"),
        (b" \n", "empty"),
        (b"~id,a\n```\n", "line 2: \"```\" has one cell"),
        (b"<html/>", "not GraphML"),
        (b"<graphml><node id='i'/>", "ends before"),
        (b"~id,a,b\nj,\"open,1\nk,2,3\n", "line 2: a quote is opened"),
    ] {
        let error = load(&rig, content).unwrap_err();
        assert!(error.contains(cause) && error.lines().count() == 1, "{error}");
    }
    assert_eq!(rig.keys("g.V()"), "a e g h i");
    rig.restart(&rx_tests::bare());
    assert!(load(&rig, NODES).unwrap_err().contains("rx_graphdb"));
}
