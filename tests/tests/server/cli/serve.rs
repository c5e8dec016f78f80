//! `mercator serve` and `mercator demo`.

use std::path::Path;
use std::process::{Child, Stdio};

use rx_tests::{Client, eventually};
use serde_json::json;

use super::mercator;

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
            .args(["--", "--appendfsync", "no"])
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
