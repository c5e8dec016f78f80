//! Definitions are made once, and every shard has them.

use rx_tests::{Cluster, eventually};
use serde_json::json;

use super::{QUESTIONS, members, twins, user};

#[test]
fn definitions_reach_a_new_shard_and_outlive_their_slot_and_a_restart() {
    let (mut cluster, mut single) = twins(2, 0);
    let new = cluster.grow();
    assert_eq!(cluster.nodes[new].ok("RXQUERY rule(young) COUNT"), single.ok("RXQUERY rule(young) COUNT"));
    // The slots of the graph, of the raw index, and of the first shard's definitions are among them.
    let mut slots: Vec<u32> = ["{shop}", "raw", "user:0", "user:1", "user:8"].map(|key| cluster.slot(key)).into();
    slots.extend([8191, 8190, 16383]);
    for slot in slots {
        let from = cluster.owner(slot);
        cluster.mover(from, new).migrate([slot]);
    }
    for round in 0..2 {
        for line in [user(0, 40 * round), user(1, 40 - 40 * round), format!("HSET {{shop}}c:2 blocked {}", 1 - round)] {
            eventually("the cluster is up", || cluster.run(&line).is_ok());
            single.ok(&line);
        }
        cluster.fails("HSET {shop}c:7 mail m8", "violation");
        for line in QUESTIONS.iter().chain(&["LRANGE {shop}held 0 -1"]) {
            assert_eq!(cluster.ok(line), single.ok(line), "{line}");
        }
        cluster.nodes.iter_mut().for_each(|node| node.check());
        for rule in ["young", "hold"] {
            assert_eq!(members(&mut cluster, rule), single.members(&format!("^rule:{rule}")));
            assert_eq!(cluster.ok(&format!("RULE.GET {rule}"))["error"], json!(null));
        }
        for node in &mut cluster.nodes {
            assert_eq!(node.ok("KEYS ^def:*stamps").as_array().unwrap().len(), 1);
        }
        (0..3).filter(|_| round == 0).for_each(|at| cluster.nodes[at].restart(&cluster.setups[at]));
        for node in &mut cluster.nodes {
            eventually("the node is up", || node.run("RXQUERY * COUNT").is_ok());
        }
    }

    assert_eq!(cluster.ok("RULE.DEL young"), 1);
    cluster.ok("IDX.DROP ages");
    cluster.nodes[1].server.kill().unwrap();
    for line in ["RULE.DEL hold", "RXQUERY red COUNT"] {
        cluster.nodes[0].fails(line, "does not answer");
    }
    cluster.nodes[1].restart(&cluster.setups[1]);
    for node in &mut cluster.nodes {
        eventually("the node is up", || node.run("RXQUERY * COUNT").is_ok());
        let status = node.ok("RXINDEX STATUS");
        assert_eq!((&status["rules"], &status["declared_indexes"]), (&json!(1), &json!(3)));
        assert_eq!(node.ok("KEYS ^rule:*young"), json!([]));
    }
    cluster.nodes.iter_mut().for_each(|node| _ = node.ok("FLUSHALL"));
    assert_eq!((cluster.ok("RULE.LIST"), cluster.ok("IDX.LIST")), (json!([]), json!([])));
    assert!(cluster.nodes.iter().any(|node| node.server.log().contains("a flush has removed the definitions")));
    cluster.ok("IDX.CREATE raw SCHEMA STRING");
}

const UNIQUE: &str = "IDX.CREATE mails TYPE HASH PREFIX {shop}c: UNIQUE SCHEMA mail STRING";

#[test]
fn definitions_stay_through_a_flush_while_any_shard_has_data() {
    let mut cluster = Cluster::start(3, 0);
    [UNIQUE, "RULE.SET r word", "HSET {shop}c:1 mail a"].iter().for_each(|line| drop(cluster.ok(line)));
    let slot = cluster.slot("{shop}");
    let shop = cluster.owner(slot);
    cluster.nodes[(shop + 1) % 3].ok("FLUSHALL");
    assert_eq!((cluster.ok("RULE.LIST").as_array().unwrap().len(), cluster.ok("IDX.LIST")), (1, json!(["mails"])));
    cluster.fails("HSET {shop}c:2 mail a", "violation");

    (0..20).for_each(|n| drop(cluster.ok(&format!("SET k{n} word"))));
    let node = &mut cluster.nodes[shop];
    let lines = [&["FLUSHALL"][..], &["HSET", "{shop}c:1", "mail", "a"], &["HSET", "{shop}c:2", "mail", "a"]];
    lines.iter().for_each(|line| node.send(line));
    assert!(lines.map(|_| node.receive())[1..].iter().any(Result::is_err));
    eventually("the index is back", || cluster.run("HSET {shop}c:1 mail a").is_ok());
    cluster.fails("HSET {shop}c:2 mail a", "violation");
    assert_eq!(members(&mut cluster, "r"), rx_tests::Client::sorted(&cluster.ok("RXQUERY word")));
}

#[test]
fn a_new_shard_takes_no_duplicate_with_its_first_slot() {
    let mut cluster = Cluster::start(2, 0);
    [UNIQUE, "HSET {shop}c:1 mail a"].iter().for_each(|line| drop(cluster.ok(line)));
    let (slot, new) = (cluster.slot("{shop}"), cluster.grow());
    let from = cluster.owner(slot);
    let mut mover = cluster.mover(from, new);
    let try_duplicate = |cluster: &mut Cluster| {
        cluster.nodes[new].ok("ASKING");
        let error = cluster.nodes[new].run("HSET {shop}c:2 mail a").unwrap_err();
        assert!(error.contains("TRYAGAIN") || error.contains("violation"), "{error}");
        error.contains("violation")
    };
    mover.begin(slot);
    try_duplicate(&mut cluster);
    mover.carry(slot, 1);
    try_duplicate(&mut cluster);
    mover.finish(slot);
    eventually("the index is there", || try_duplicate(&mut cluster));
}

#[test]
fn wait_counts_the_replicas_of_the_shard_that_wrote() {
    let mut cluster = Cluster::start(2, 2);
    let slot = cluster.slot("{shop}");
    let owner = cluster.owner(slot);
    let port = cluster.nodes[owner].server.port.to_string();
    let replica = (2..4).find(|&at| cluster.nodes[at].info("replication", "master_port") == port).unwrap();
    let mut client = cluster.nodes[1 - owner].another_client();
    let write = |n: u8| format!(r#"G.SET '{{"iri": "{{shop}}a", "n": {n}}}'"#);
    client.ok(&write(1));
    eventually("both shards have their replica", || client.ok("WAIT 1 300") == 1);

    cluster.nodes[replica].server.kill().unwrap();
    let mut bystander = cluster.nodes[1 - owner].another_client();
    client.ok(&write(2));
    assert_eq!(client.ok("WAIT 1 200"), 0);
    bystander.ok("RXQUERY \"g.V('{shop}a')\"");
    assert_eq!(bystander.ok("WAIT 1 5000"), 1);
    client.fails("WAIT one 0", "the number of replicas");
}

#[test]
fn a_flush_that_saves_leaves_the_definitions_in_their_slot_and_on_the_replica() {
    let mut cluster = Cluster::start(2, 2);
    [UNIQUE, "HSET {shop}c:1 mail a"].iter().for_each(|line| drop(cluster.ok(line)));
    let slot = cluster.slot("{shop}");
    let flushed = 1 - cluster.owner(slot);
    let mut names = (0..).map(|n| format!("k{n}"));
    let key = names.find(|key| cluster.nodes[flushed].run(&format!("GET {key}")).is_ok()).unwrap();
    let port = cluster.nodes[flushed].server.port.to_string();
    let replica = (2..4).find(|&at| cluster.nodes[at].info("replication", "master_port") == port).unwrap();
    cluster.nodes[flushed].ok("CONFIG SET save '3600 1'");
    for lines in [&["FLUSHALL"][..], &["MULTI", &format!("SET {key} 1"), "FLUSHALL", "EXEC"]] {
        cluster.nodes[flushed].all(lines);
        assert_eq!(cluster.ok("IDX.LIST"), json!(["mails"]));
        let node = &mut cluster.nodes[flushed];
        let keys = rx_tests::Client::sorted(&node.ok("KEYS *"));
        assert!(keys.contains("indexes") && keys.split(' ').all(|key| node.ok(&format!("EXISTS {key}")) == 1));
        eventually("the replica has them", || rx_tests::Client::sorted(&cluster.nodes[replica].ok("KEYS *")) == keys);
    }
}
