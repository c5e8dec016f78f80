//! `mercator check`.

use rx_tests::{Cluster, Rig, bare, mercator};

use super::client;

fn check(rig: &Rig) -> (i32, String) {
    let output = client(&rig.server.url(), "check").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_exit_status_says_whether_all_agrees() {
    let mut rig = Rig::start(&mercator().modules(&["rx_probe"]).unwrap());
    rig.all(["SELECT 5", "HSET a t word", "RXINDEX WAIT"]);
    assert_eq!(check(&rig), (0, "All agrees with the keys.\n".into()));
    rig.ok("PROBE.SILENT a t other");
    let (status, text) = check(&rig);
    assert!(status == 1 && text.contains("'a'") && text.contains("RXREINDEX"), "{text}");
    rig.restart(&bare());
    assert_eq!(check(&rig), (2, "mercator: the server has not loaded the rx_indexer module\n".into()));
}

#[test]
fn every_node_of_a_cluster_is_checked() {
    let mut cluster = Cluster::start(2, 1);
    cluster.ok("HSET a t word");
    rx_tests::eventually("all nodes are checked", || {
        check(&cluster.nodes[0]) == (0, "All agrees with the keys on 3 nodes.\n".into())
    });
    cluster.nodes[2].server.kill().unwrap();
    let (status, text) = check(&cluster.nodes[0]);
    assert!(status == 2 && text.contains(&format!("{} is not checked", cluster.nodes[2].server.port)), "{text}");
}
