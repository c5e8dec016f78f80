//! Three whole jobs, as users would do them.

use rx_cli::server::{MODULES, library};
use rx_tests::{Client, Rig, bare, eventually, mercator};
use serde_json::json;

fn now(client: &mut Client) -> i64 {
    client.ok("TIME")[0].as_str().unwrap().parse().unwrap()
}

#[test]
fn accounts() {
    let mut primary = Rig::start(&bare());
    let now = now(&mut primary);
    let user = |n: i64| {
        format!("HSET user:{n} name 'Name{n} Smith' tenant t{} plan {} joined {}", n % 3, n % 4, now - n * 3600 - 1800)
    };
    primary.all((0..3000).map(user).chain((0..50).map(|n| format!("HSET login:{n} user user:{}", n % 5))));
    primary.ok("HSET user:7 name 'Zoë Müller-Åberg'");
    primary.all(MODULES.map(|module| format!("MODULE LOAD {}", library(module).unwrap().display())));
    primary.all([
        "HSET user:1 email Ann@Example.org",
        "IDX.CREATE email TYPE HASH PREFIX user: UNIQUE SCHEMA email STRING NOCASE",
    ]);
    primary.fails("HSET user:2 email ann@example.ORG", "Unique index violation: email");
    assert_eq!(primary.ok("RXQUERY @name:$q PARAMS 1 q 'zoe muller'"), json!(["user:7"]));

    let mut expected: Vec<i64> = (0..720).filter(|n| n % 3 == 1).collect();
    expected.sort_by_key(|n| (-(n % 4), -n));
    let (mut paged, mut after) = (Vec::new(), Some(String::new()));
    while let Some(token) = after {
        let page = primary.ok(&format!("RXQUERY 'tenant = t1 & joined >= TIME_SUB(NOW, DAYS(30))' SORTBY plan DESC SORTBY joined LIMIT 0 50 WITHCOUNT {token}"));
        assert_eq!(page["total"], 240);
        paged.extend(page["results"].as_array().unwrap().clone());
        after = page["next"].as_str().map(|token| format!("AFTER {token}"));
    }
    assert_eq!(paged, expected.iter().map(|n| format!("user:{n}")).collect::<Vec<_>>());

    let mut replica = primary.replica();
    assert_eq!(primary.ok("RXFOREACH '$bucket = login & user = user:2' UNLINK $"), 10);
    primary.wait_for(&mut replica);
    primary.ok(&format!("FAILOVER TO 127.0.0.1 {}", replica.server.port));
    eventually("the replica has taken over", || replica.info("replication", "role") == "master");
    replica.fails("HSET user:3 email ANN@example.org", "Unique index violation: email");
    replica.ok("HSET login:new user user:2");
    assert_eq!((replica.keys("user = user:2"), replica.keys("aberg")), ("login:new".into(), "user:7".into()));
    replica.check();
    let digest = (replica.ok("SAVE"), replica.digest()).1;
    replica.restart(&bare());
    assert_eq!(replica.digest(), digest);
}

#[test]
fn a_help_desk() {
    let mut rig = Rig::mercator();
    rig.all([
        "HSET user:1 name Ann",
        "HSET team:desk n 1",
        "HSET team:it n 1",
        "HSET team:hr n 1",
        "HSET queue:print n 1",
        "HSET queue:net n 1",
        "HSET queue:pay n 1",
    ]);
    rig.all([
        "SADD team:desk:members user:1",
        "SADD team:it:members team:desk",
        "SADD team:desk:queues print",
        "SADD team:it:queues net",
        "SADD team:hr:queues pay",
        "SADD muted:1 ticket:5",
    ]);
    let tickets = [
        ("print", "new", "printer jam in the east wing"),
        ("net", "waiting", "printer printer offline"),
        ("pay", "new", "printer"),
        ("net", "closed", "printer"),
        ("net", "new", "printer"),
        ("net", "new", "cable"),
    ];
    rig.all(
        tickets
            .iter()
            .zip(1..)
            .map(|((queue, status, text), n)| format!("HSET ticket:{n} queue {queue} status {status} text '{text}'")),
    );
    rig.all([
        "G.LINK member FROM team: SET :members",
        "G.LINK works FROM team: SET :queues TO queue:",
        "G.LINK in FROM ticket: FIELD queue TO queue:",
    ]);
    let query = "RXQUERY 'printer & status != closed & g.V(user:1).repeat(in(member)).emit().out(works).in(in) ! set(muted:1)' RANKED WITHCOUNT FACET status";
    assert_eq!(
        rig.ok(query),
        json!({"total": 2, "results": ["ticket:2", "ticket:1"], "next": null, "facets": {"status": {"new": 1, "waiting": 1}}})
    );
    assert_eq!(rig.all(["SREM team:it:members team:desk", query])[1]["results"], json!(["ticket:1"]));
}

#[test]
fn orders_to_hold() {
    let setup = mercator().option("appendonly", "yes").option("appendfsync", "always");
    let mut rig = Rig::start(&setup);
    let now = now(&mut rig);
    let order = |n: u32, customer: &str, total: u32, paid: u8, at: i64| {
        format!("HSET order:{n} customer {customer} total {total} paid {paid} at {at}")
    };
    rig.all([
        order(1, "ann", 900, 0, now - 5000),
        order(2, "ann", 100, 0, now - 5000),
        order(3, "ann", 900, 1, now - 5000),
        order(4, "cas", 900, 0, now - 5000),
    ]);
    rig.ok("G.LINK customer FROM order: FIELD customer");
    rig.load(
        [("ann", "phone"), ("bob", "phone"), ("cas", "tablet")]
            .iter()
            .map(
                |(who, device)| json!({"subject": who, "predicate": {"type": "uses", "iri": device}, "object": device}),
            )
            .collect(),
    );
    let query =
        "paid = 0 & total > 500 & at < TIME_SUB(NOW, MINUTES(15)) & out(customer).out(uses).in(uses).has(blocked,1)";
    rig.call(&["RULE.SET", "hold", query, "ON", "ENTER", "redis(XADD, holds, '*', order, @key)"]).unwrap();

    rig.ok("HSET bob blocked 1");
    assert_eq!(rig.members("^rule:hold"), "order:1");
    let placed = self::now(&mut rig) - 15 * 60 + 2;
    rig.ok(&order(5, "ann", 700, 0, placed));
    assert_eq!(rig.members("^rule:hold"), "order:1");
    rig.restart(&setup);
    eventually("the order is old enough", || rig.members("^rule:hold") == "order:1 order:5");

    let mut replica = rig.replica();
    rig.server.kill().unwrap();
    replica.all(["REPLICAOF NO ONE", "HSET cas blocked 1", "PEXPIRE ^edge:{bob}phone 20"]);
    eventually("the link has expired", || replica.members("^rule:hold") == "order:4");
    let entries = replica.ok("XRANGE holds - +");
    assert_eq!(
        entries.as_array().unwrap().iter().map(|entry| &entry[1][1]).collect::<Vec<_>>(),
        ["order:1", "order:5", "order:4"]
    );
    replica.check();
}
