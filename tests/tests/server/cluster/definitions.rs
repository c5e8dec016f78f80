//! Definitions are made once, and every shard has them.

use rx_tests::eventually;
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
    assert_eq!((cluster.ok("IDX.LIST"), cluster.ok("RULE.LIST")), (json!([]), json!([])));
    cluster.ok("IDX.CREATE raw SCHEMA STRING");
}
