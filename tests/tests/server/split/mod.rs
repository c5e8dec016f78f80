//! The index on a second server.

mod faults;

use rx_tests::{Certificates, Rig, bare, eventually, mercator, with};
use serde_json::json;

#[test]
fn the_index_lives_on_the_other_server_and_answers_the_same() {
    let mut rig = Rig::split();
    for n in 0..200 {
        assert_eq!(rig.all([format!("HSET k{n} t 'word w{n}' n {n}"), "RXQUERY word COUNT".into()])[1], n + 1);
    }
    rig.load(json!({"subject": "k1", "predicate": "p", "object": "k2"}));
    assert_eq!(rig.ok("RXQUERY 'n >= 198 | out(p)' SORTBY n DESC"), json!(["k199", "k198", "k1"]));
    assert_eq!(rig.keys("g.V().has(n,1).out()"), "k2");
    assert_eq!(rig.ok("RXFOREACH 'n > 99' DEL $"), 100);
    assert_eq!(rig.ok("RXINDEX STATUS")["keys"], 100);
    rig.check();
    let replies = rig.all(["MULTI", "RXQUERY word", "RXQUERY g.V().has(n,1)", "EXEC"]);
    assert!(
        replies[3][0]["error"].as_str().unwrap().contains("needs the index server") && replies[3][1] == json!(["k1"])
    );

    let mut index = rig.index.take().unwrap();
    assert_eq!(
        (index.ok("DBSIZE"), index.info("rx_index_store", "rx_index_store_data_servers")),
        (json!(0), "1".into())
    );
    let mut second = Rig::start(&index.as_index_for());
    second.ok("SET other word");
    assert_eq!((second.keys("word"), rig.keys("other | w1")), ("other".into(), "k1".into()));
    drop((rig, second));
    eventually("the departed servers' indexes are dropped", || {
        index.info("rx_index_store", "rx_index_store_data_servers") == "0"
    });
}

#[test]
fn a_write_that_comes_while_a_query_waits_is_part_of_its_moment() {
    let mut rig = Rig::split();
    rig.all(["HSET a n 1", "HSET b n 2", "HSET c n 1", "RXINDEX WAIT"]);
    let (mut index, mut asker) = (rig.index.take().unwrap(), rig.another_client());
    index.send(&["DEBUG", "SLEEP", "0.5"]);
    asker.send(&["RXFOREACH", "n = 1", "HSET", "$", "seen", "1"]);
    eventually("the query waits or is done", || {
        rig.info("clients", "blocked_clients") == "1" || rig.ok("HEXISTS c seen") == 1
    });
    let was_waiting = rig.all(["MULTI", "HEXISTS c seen", "HSET a n 2", "HSET b n 1", "EXEC"])[4][0] == 0;
    assert_eq!(asker.receive(), Ok(json!(2)));
    assert_eq!(rig.keys("seen = 1"), if was_waiting { "b c" } else { "a c" });
}

#[test]
fn an_index_server_that_is_down_gives_errors_and_is_refilled() {
    let mut rig = Rig::split();
    rig.all(["HSET a t word", "RULE.SET r word", "RXQUERY word"]);
    let mut index = rig.index.take().unwrap();
    index.server.kill().unwrap();
    rig.ok("HSET b t word");
    rig.fails("RXQUERY word", "the index server is unavailable");
    assert_eq!((rig.members("^rule:r"), rig.keys("g.V().has(t,word)")), ("a b".into(), "a b".into()));
    index.restart(&bare());
    eventually("the cause is named", || {
        rig.ok("RXINDEX STATUS")["link"].as_str().unwrap().contains("not loaded the rx_index_store module")
    });
    index.restart(&with(&["rx_index_store"]));
    eventually("the index is back", || {
        rig.run("RXQUERY word SORTBY $key").inspect(|keys| assert_eq!(*keys, json!(["a", "b"]))).is_ok()
    });
    rig.check();
}

#[test]
fn config_set_moves_the_index_and_the_password_is_kept_but_not_shown() {
    let mut index = Rig::start(&with(&["rx_index_store"]));
    index.ok("CONFIG SET requirepass 's3cr/et'");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("redis.conf");
    std::fs::write(&file, "").unwrap();
    let mut rig = Rig::start(&mercator().file(&file));
    rig.all([
        "SET a word",
        &format!("CONFIG SET rx_indexer.store redis://:s3cr%2Fet@127.0.0.1:{}", index.server.port),
        "CONFIG REWRITE",
    ]);
    assert_eq!(rig.keys("word"), "a");
    let shown =
        json!(rig.all(["CONFIG GET rx_indexer.store", "CONFIG GET *", "RXINDEX STATUS", "INFO everything", "SAVE"]))
            .to_string()
            + &rig.server.log();
    assert!(shown.contains("redis://:***@127.0.0.1") && !shown.contains("s3cr"));
    rig.restart(&rx_cli::server::Setup::default().file(&file));
    assert_eq!(
        (rig.keys("word"), index.info("rx_index_store", "rx_index_store_data_servers")),
        ("a".into(), "1".into())
    );
    rig.all(["CONFIG SET rx_indexer.store ''", "SET b word"]);
    assert_eq!((rig.keys("word"), rig.ok("RXINDEX STATUS")["store"].clone()), ("a b".into(), json!("embedded")));
}

#[test]
fn a_full_index_server_is_named_and_writes_go_on() {
    let mut rig = Rig::split();
    let mut index = rig.index.take().unwrap();
    let limit = index.info("memory", "used_memory").parse::<u64>().unwrap() + 1_000_000;
    index.ok(&format!("CONFIG SET maxmemory {limit}"));
    rig.all((0..60_000).map(|n| format!("HSET k{n} t 'word w{n}'")));
    eventually("the cause is named", || {
        let count = rig.run("RXQUERY word COUNT").inspect(|count| assert_eq!(*count, 60_000));
        rig.ok("HSET k0 t word");
        count.is_err_and(|error| error.contains("does not fit in its maxmemory"))
    });
    index.ok("CONFIG SET maxmemory 0");
    eventually("the index is back", || {
        rig.run("RXQUERY word COUNT").inspect(|count| assert_eq!(*count, 60_000)).is_ok()
    });
}

#[test]
fn an_index_server_that_hangs_fails_queries_long_before_their_time_limit() {
    let mut rig = Rig::split();
    rig.all(["CONFIG SET rx_query.timeout-ms 600000", "HSET a t word", "RXQUERY word"]);
    let index = rig.index.take().unwrap();
    let signal = |name: &str| {
        assert!(
            std::process::Command::new("kill")
                .args([name, &index.server.process_id().to_string()])
                .status()
                .unwrap()
                .success()
        )
    };
    signal("-STOP");
    rig.ok("HSET b t word");
    rig.fails("RXQUERY word", "it does not answer");
    let status = rig.ok("RXINDEX STATUS");
    assert!(
        status["link"] == "down: the index server is unavailable: it does not answer"
            && status["lag_ms"].as_u64() > Some(0),
        "{status}"
    );
    rig.ok("HSET c t word");
    signal("-CONT");
    eventually("it answers", || rig.run("RXQUERY word COUNT").inspect(|count| assert_eq!(*count, 3)).is_ok());
}

#[test]
fn the_link_speaks_tls_with_the_servers_own_certificates() {
    let (certificates, port) = (Certificates::generate().unwrap(), rx_cli::server::free_port().unwrap());
    let _index = Rig::start(&certificates.given_to(with(&["rx_index_store"])).option("tls-port", port.to_string()));
    let setup = mercator().option("rx_indexer.store", format!("rediss://127.0.0.1:{port}"));
    let mut rig = Rig::start(&certificates.given_to(setup.clone()));
    assert_eq!(rig.all(["SET a word", "RXQUERY word"])[1], json!(["a"]));
    let strangers = Certificates::generate().unwrap();
    Rig::start(&strangers.given_to(setup)).fails("RXQUERY word", "certificate");
}

#[test]
fn a_replica_and_other_databases_share_the_index_server_and_need_it_only_for_searches() {
    let mut index = Rig::start(&with(&["rx_index_store"]));
    // Declared indexes need rx_index_store on the data servers too.
    let setup = mercator().option("rx_indexer.store", index.server.url());
    let (mut rig, mut replica) = (Rig::start(&setup), Rig::start(&setup));
    replica.ok(&format!("REPLICAOF 127.0.0.1 {}", rig.server.port));
    rig.all(["HSET a t word", "SELECT 3", "HSET b t word", "IDX.CREATE i TYPE HASH PREFIX b UNIQUE SCHEMA t STRING"]);
    rig.wait_for(&mut replica);
    replica.ok("RXINDEX WAIT");
    assert_eq!(index.info("rx_index_store", "rx_index_store_data_servers"), "2");
    assert_eq!((rig.keys("word"), replica.keys("word")), ("b".into(), "a".into()));
    replica.all(["REPLICAOF NO ONE", "SELECT 3", "HSET c t word"]);
    assert_eq!((rig.keys("word"), replica.keys("word")), ("b".into(), "b c".into()));
    rig.refuses(&["EVAL", "return redis.call('RXQUERY', 'word')", "0"], "needs the index server");

    index.server.kill().unwrap();
    rig.fails("HSET b2 t word", "Unique index violation");
    assert_eq!(rig.ok("IDX.SELECT i WHERE t = word"), json!(["b"]));
}
