//! A user with random selectors gets the answers of a database that has only the keys which it may read.

use fastrand::Rng;
use rx_tests::Rig;

use super::queries::Query;
use super::world::World;
use super::writes::pick;
use super::{same, strings};

const KEYS: &[&str] = &["~k[0-2]*", "%R~k[3-5]*", "%W~k*", "~x* ~k6*", "~*"];
const COMMANDS: &[&str] =
    &["+del", "+@write", "+get", "+hgetall +smembers", "+lrange +exists", "+@read", "+@all -@read"];

pub fn verify(rig: &mut Rig, rng: &mut Rng) -> Result<(), String> {
    let selectors: Vec<String> = (0..3).map(|_| format!("'({} {})'", pick(rng, KEYS), pick(rng, COMMANDS))).collect();
    let rules = format!("~set ~k0* +@all {}", selectors.join(" "));
    rig.ok(&format!("ACL SETUSER u reset on nopass {rules}"));
    let world = World::read_some(rig, |client, key| {
        let read = match client.call(&["TYPE", key]).unwrap().as_str().unwrap() {
            "string" => "GET K",
            "hash" => "HGETALL K",
            "list" => "LRANGE K 0 -1",
            "set" => "SMEMBERS K",
            _ => "DUMP K",
        };
        client
            .run(&format!("ACL DRYRUN u {}", read.replace(" K", &format!(" {key}"))))
            .is_ok_and(|verdict| verdict == "OK")
    });
    let mut user = rig.another_client();
    user.ok("AUTH u any");
    (0..3).map(|_| Query::random(rng, 2)).try_for_each(|query| {
        same(
            &format!("for {rules}, {query}"),
            strings(&mut user, &["RXQUERY", &format!("{query} | nothing")])?,
            query.matches(&world),
        )
    })?;
    // On Redis 7.0 the user would stand in the way of the next unique index.
    rig.run("ACL DELUSER u").map(drop)
}
