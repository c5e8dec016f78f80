//! Loading the modules, their settings and their place in the server.

use rx_cli::server::{MODULES, Server, library};
use rx_tests::{Client, Rig, bare, eventually, mercator, with};
use serde_json::json;

fn fill(client: &mut Client) {
    client.all([
        "HSET ann type person city Delft",
        "SET note 'from Delft'",
        "RPUSH log 'left Delft'",
        "SELECT 3",
        "HSET far city Delft",
        "SELECT 0",
    ]);
}

fn use_every_module(client: &mut Client) {
    assert_eq!(client.keys("delft"), "ann log note");
    client.load(json!({"subject": "ann", "predicate": "knows", "object": "bob"}));
    assert_eq!(client.keys("g.V(ann).out(knows)"), "bob");
    client.ok("RULE.SET known 'in(knows).has(city,Delft)'");
    assert_eq!(client.members("^rule:known"), "bob");
    assert_eq!(client.all(["SELECT 3", "RXQUERY delft"])[1], json!(["far"]));
    client.check();
}

#[test]
fn the_modules_load_in_any_order_at_start_or_on_a_server_with_data() {
    for turn in 0..2 * MODULES.len() {
        let mut order = MODULES;
        order.rotate_left(turn / 2);
        if turn % 2 == 1 {
            order.reverse();
        }
        let mut at_start = Rig::start(&with(&order));
        fill(&mut at_start);
        use_every_module(&mut at_start);

        let mut later = Rig::start(&bare());
        fill(&mut later);
        for module in order {
            later.ok(&format!("MODULE LOAD {}", library(module).unwrap().display()));
        }
        use_every_module(&mut later);
    }
}

#[test]
fn a_command_names_the_module_that_it_lacks() {
    Rig::start(&with(&["rx_query"])).fails("RXQUERY a", "rx_indexer module");
    Rig::start(&with(&["rx_rule", "rx_indexer"])).fails("RULE.SET r a", "rx_query module");
    let mut rig = Rig::start(&with(&["rx_query", "rx_indexer"]));
    rig.ok("HSET a n 1");
    rig.fails("RXQUERY a", "rx_index_store module");
    assert_eq!(rig.keys("g.V().has(n,1)"), "a");
    let mut alone = Rig::start(&with(&["rx_graphdb"]));
    assert_eq!(
        alone.load(json!({"subject": "a", "predicate": "p", "object": "b"})),
        json!({"vertices": 2, "edges": 1})
    );
}

#[test]
fn a_server_starts_again_after_config_rewrite_has_repeated_the_included_modules() {
    let folder = tempfile::tempdir().unwrap();
    let (snippet, file) = (folder.path().join("mercator.conf"), folder.path().join("redis.conf"));
    let lines = MODULES.map(|module| format!("loadmodule {}\n", library(module).unwrap().display()));
    std::fs::write(&snippet, lines.concat() + "rx_indexer.exclude tmp:\n").unwrap();
    std::fs::write(&file, format!("include {}\n", snippet.display())).unwrap();
    let setup = bare().file(&file);
    let mut rig = Rig::start(&setup);
    for _ in 0..3 {
        eventually("the stand-ins are gone", || !rig.ok("MODULE LIST").to_string().contains("again"));
        rig.ok("CONFIG REWRITE");
        assert_eq!(std::fs::read_to_string(&file).unwrap().matches("librx_").count(), MODULES.len());
        rig.restart(&setup);
        rig.ok("SET tmp:1 delft");
        fill(&mut rig);
        use_every_module(&mut rig);
    }
}

#[test]
fn the_modules_refuse_what_they_cannot_do_safely() {
    let mut rig = Rig::mercator();
    for module in MODULES {
        rig.fails(&format!("MODULE UNLOAD {module}"), "unloading");
        rig.fails(&format!("MODULE LOAD {}", library(module).unwrap().display()), "loading");
    }
    rig.ok("SET a still");
    assert_eq!(rig.keys("still"), "a");
    let refusal = |setup| Server::start(&setup).err().unwrap().to_string();
    assert!(refusal(with(&["rx_query"]).argument("fast")).contains("no load arguments"));
}

#[test]
fn a_panic_in_any_callback_stays_away_from_the_server() {
    let mut rig = Rig::start(&mercator().modules(&["rx_probe"]).unwrap());
    rig.expects_panics = true;
    rig.fails("PROBE.PANIC command", "internal error: a command was told to panic");
    rig.fails("PROBE.PANIC task", "internal error: a task was told to panic");
    rig.fails("RXQUERY g.inject(panic).call(twice)", "the function 'twice' failed");
    rig.all(["PROBE.PANIC events", "FLUSHALL", "SET a alive"]);
    assert_eq!(rig.keys("alive"), "a");
    let log = rig.server.log();
    assert!(log.contains("an event was told to panic") && log.contains("a notification was told to panic"));
}

#[test]
fn another_module_can_query_and_add_a_function() {
    let mut rig = Rig::start(&mercator().modules(&["rx_probe"]).unwrap());
    rig.ok("HSET a n 21 t word");
    assert_eq!(rig.ok("PROBE.CALL RXQUERY word"), json!(["a"]));
    assert_eq!(rig.ok("PROBE.CALL EVAL \"return redis.call('RXQUERY', 'word')\" 0"), json!(["a"]));
    assert_eq!(rig.query("g.V(a).values(n).call('twice')"), json!([42]));
    assert_eq!(rig.query("g.V(a).values(n).call('twice', [plus: 1]).call(twice).with(plus, constant(4))"), json!([90]));
    rig.fails("RXQUERY g.V(a).call(twice)", "twice takes integers");
    rig.fails("RXQUERY g.V(a).call(thrice)", "no module that offers the function 'thrice'");
}

#[test]
fn every_command_has_docs_flags_and_key_specs() {
    let mut rig = Rig::mercator();
    let names = "rxquery rxquery_ro rxquerystore rxforeach rxexplain rxdescribe rxindex|status rxindex|wait rxindex|check rxreindex rxstore.call \
                 g.set g.get g.link g.unlink g.links g.sweep rule.set rule.del rule.list rule.get rule.why \
                 idx.create idx.select idx.into reji.create reji.keys rx2i.put rx2i.query rx2i.mapreduce rxunique.hash";
    for name in names.split_whitespace() {
        assert!(rig.ok(&format!("COMMAND DOCS {name}"))[name]["summary"].as_str().unwrap().ends_with('.'), "{name}");
    }
    let docs = rig.ok("COMMAND DOCS rxquery");
    let sortby =
        docs["rxquery"]["arguments"].as_array().unwrap().iter().find(|argument| argument["name"] == "sortby").unwrap();
    assert_eq!(
        (&sortby["flags"], &sortby["arguments"][2]["type"]),
        (&json!(["optional", "multiple"]), &json!("oneof"))
    );
    for (name, flag, arity) in [
        ("rxquery_ro", "readonly", -2),
        ("g.set", "denyoom", 2),
        ("rxquerystore", "write", -3),
        ("rule.why", "readonly", 3),
    ] {
        let info = rig.ok(&format!("COMMAND INFO {name}"));
        assert!(info[0][2].as_array().unwrap().contains(&json!(flag)) && info[0][1] == arity, "{info}");
    }
    assert_eq!(rig.ok("COMMAND GETKEYSANDFLAGS RXQUERYSTORE out a"), json!([["out", ["OW", "update"]]]));
    assert_eq!(rig.ok("COMMAND GETKEYSANDFLAGS G.GET ann 2"), json!([["ann", ["RO", "access"]]]));
    rig.fails("RXQUERY", "wrong number of arguments");
}

#[test]
fn settings_take_effect_by_config_set() {
    let mut rig = Rig::start(&mercator().option("rx_indexer.exclude", "tmp:"));
    rig.all(["HSET user:1 t running", "HSET user:old:1 t running", "HSET doc:1 t runs", "HSET tmp:1 t running"]);
    assert_eq!(rig.keys("*"), "doc:1 user:1 user:old:1");
    rig.ok("CONFIG SET rx_indexer.prefixes 'user: tmp:*' rx_indexer.exclude user:old:");
    assert_eq!(rig.keys("running"), "tmp:1 user:1");
    assert_eq!(rig.keys("!nothing"), "tmp:1 user:1");
    assert_eq!(rig.keys("g.V().has(t, running)"), "tmp:1 user:1");
    assert_eq!(rig.keys("has(t, runs) | $key = user:1"), "user:1");
    assert_eq!(rig.keys("g.V(doc:1) & runs"), "");
    rig.ok("CONFIG SET rx_indexer.prefixes '' rx_indexer.exclude '' rx_indexer.language english");
    assert_eq!(rig.keys("run"), "doc:1 tmp:1 user:1 user:old:1");
    assert_eq!(rig.keys("\"runs\""), "doc:1");
    assert_eq!(rig.keys("runni* & $bucket = tmp"), "tmp:1");
    rig.fails("CONFIG SET rx_indexer.language klingon", "the languages are none, arabic");
    rig.fails("CONFIG SET rx_indexer.store http://x", "expected redis://");
    assert_eq!(rig.ok("CONFIG GET rx_query.timeout-ms"), json!({"rx_query.timeout-ms": "5000"}));
    rig.check();
}

#[test]
fn status_and_info_tell_the_same_and_the_memory_is_the_servers() {
    let mut rig = Rig::mercator();
    rig.ok("CONFIG SET rx_indexer.exclude k");
    rig.all((0..20_000).map(|n| format!("HSET k{n} t 'word{n} common'")));
    let without = rig.used_memory();
    rig.all(["CONFIG SET rx_indexer.exclude ''".to_owned(), format!("SET big {}", "x".repeat(9000))]);
    let grown = rig.used_memory() - without;
    let status = rig.ok("RXINDEX STATUS");
    assert_eq!(
        (&status["keys"], &status["terms"], &status["vertices"]),
        (&json!(20_001), &json!(20_002), &json!(20_000))
    );
    assert_eq!((&status["building"], &status["backlog"], &status["link"]), (&json!(0), &json!(0), &json!("up")));
    assert!(status["largest_keys"]["big"].as_i64().unwrap() >= 9000);
    assert!(grown > 1_000_000 && status["memory"].as_i64().unwrap() > grown / 2, "{grown} {status}");
    assert_eq!(rig.info("rx_indexer", "rx_indexer_keys"), "20001");
}

#[test]
fn the_check_finds_a_write_that_nobody_announced_and_reindex_repairs_it() {
    let mut rig = Rig::start(&mercator().modules(&["rx_probe"]).unwrap());
    rig.load(
        json!([{"subject": {"iri": "a", "n": 1}, "predicate": {"type": "p", "iri": "e"}, "object": "b"}, {"iri": "c"}]),
    );
    rig.ok("RULE.SET one 'n = 1'");
    rig.check();
    rig.all(["PROBE.SILENT a n 2", "PROBE.SILENT d n 1", "PROBE.SILENT ^edge:{a}e ^to c", "SADD ^links:{c}c junk"]);
    let found = Client::sorted(&rig.ok("RXINDEX CHECK"));
    for difference in [
        "index: db 0 key 'a': is indexed with other content",
        "index: db 0 key 'd': is missing from the index",
        "graph: db 0 key 'd'",
        "graph: db 0 key '^edge:{a}e'",
        "links: db 0 key '^links:{c}c': lacks 'OE",
        "links: db 0 key '^links:{c}c': should not hold 'junk'",
        "links: db 0 key '^links:{b}b': should not hold",
        "rule 'one': db 0 key 'a': should not be in the set",
        "rule 'one': db 0 key 'd': is missing from the set",
    ] {
        assert!(found.contains(difference), "{difference} is not in {found}");
    }
    rig.all(["RXREINDEX", "RXINDEX WAIT"]);
    rig.check();
    assert_eq!(
        (rig.keys("n = 1"), rig.members("^rule:one"), rig.keys("g.V(a).out()")),
        ("d".into(), "d".into(), "c".into())
    );
}
