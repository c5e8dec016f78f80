//! What a release has stored opens whole.
//!
//! Each folder of `tests/released` is named for a format version. It has an RDB and an AOF that the release wrote on
//! Redis 7.0, whose files every supported server reads, and the commands that made them.

use std::path::Path;

use rx_cli::server::Setup;
use rx_tests::{Client, Rig, bare, mercator};
use serde_json::{Value as Json, json};

fn open(setup: Setup, files: &[&str]) -> Rig {
    let mut rig = Rig::start(&bare());
    let (from, to) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("released/1"), rig.server.dir.path().to_owned());
    std::fs::create_dir(to.join("appendonlydir")).unwrap();
    files.iter().for_each(|file| _ = std::fs::copy(from.join(file), to.join(file)).unwrap());
    rig.restart(&setup);
    rig
}

/// Every key that the release wrote, with a fingerprint of its value.
fn contents(client: &mut Client) -> Vec<(String, Json)> {
    let keys = Client::sorted(&client.ok("KEYS *"));
    let keys = keys.split(' ').filter(|key| !key.starts_with("^due:"));
    keys.map(|key| (key.into(), client.call(&["DEBUG", "DIGEST-VALUE", key]).unwrap())).collect()
}

#[test]
fn format_version_1_opens_whole() {
    let expected = contents(&mut open(bare(), &["dump.rdb"]));
    let log = ["manifest", "1.base.rdb", "1.incr.aof"].map(|part| format!("appendonlydir/appendonly.aof.{part}"));
    for mut rig in [
        open(mercator(), &["dump.rdb"]),
        open(mercator().option("appendonly", "yes"), &log.each_ref().map(String::as_str)),
    ] {
        rig.check();
        assert_eq!(contents(&mut rig), expected);
        for (line, reply) in [
            (
                "RXQUERY 'creme | meta.gift.wrap = true | cat | day_int > 9' SORTBY $key",
                json!(["order:1", "order:2", "post:1", "todo:1"]),
            ),
            ("RXQUERY g.V(ann).outE(mother_of).has(since,2010).out(recorded_by)", json!(["registry"])),
            ("RXQUERY g.V(bob).out(child_of).values(zip,born,tags)", json!(["1234", 1990, ["a", "b"]])),
            ("RXQUERY g.V(order:1).out(placed_by).out(follows)", json!(["user:2"])),
            ("SMEMBERS ^rule:large", json!(["order:1"])),
            ("IDX.LIST", json!(["books", "listed", "mail", "raw"])),
            ("IDX.SELECT raw WHERE \"$1 = 'two words' OR $2 > 7\"", json!(["r2", "r1"])),
            ("IDX.SELECT listed WHERE stock = 5", json!(["item:1"])),
            ("REJI.KEYS books isbn 978-1", json!(["book:1"])),
            ("RX2I.QUERY post tag_bin news", json!(["post:1"])),
            ("EXPIRETIME guest", json!(9_999_999_999u64)),
        ] {
            assert_eq!(rig.ok(line), reply, "{line}");
        }
        assert_eq!(rig.ok("RXQUERY $key=blob:1 WITHVALUES")[0]["value"], rig.ok("GET blob:1"));
        rig.fails("HSET user:3 mail ZOE@example.org", "Unique index violation: mail");
        rig.fails(r#"SET book:2 '{"isbn": "978-1"}'"#, "Unique index violation: books");

        // No action has run again, and the rules and the dormant edge are alive.
        rig.all(["HSET user:1 age 9", "HSET user:2 age 30", "HSET gone back 1", "RXINDEX WAIT"]);
        assert_eq!(rig.all(["LRANGE entered 0 -1", "LRANGE exited 0 -1"]), [json!(["user:1"]), json!(["user:2"])]);
        assert_eq!(rig.keys("g.E(first).inV()"), "gone");
        assert_eq!(rig.all(["SELECT 3", "RXQUERY rule(teal)"])[1], json!(["other:1"]));
    }
}
