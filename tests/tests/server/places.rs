//! Distances and polygons, against GEOSEARCH.

use rx_tests::Client;
use serde_json::{Value as Json, json};

use super::rig;

#[test]
fn a_radius_and_the_nearest_are_those_of_geosearch() {
    let (mut rig, mut rng) = (rig(), fastrand::Rng::with_seed(1));
    // GEOSEARCH does not look across the 180th meridian at every scale, so these stay away from it.
    let mut point = move || {
        let ((lon, lat), spread) =
            ([(10.75, 59.91), (-70.0, -33.0), (0.0, 0.0)][rng.usize(..3)], 10f64.powi(rng.i32(-4..2)));
        (lon + spread * (rng.f64() - 0.5), lat + spread * (rng.f64() - 0.5))
    };
    for round in 0..3 {
        // Later rounds move places, once the index has them in order.
        let writes = (0..3000).step_by(1 + 6 * round).flat_map(|key| {
            let (lon, lat) = point();
            let stored = if key % 3 == 0 {
                format!(r#"{{"type":"Point","coordinates":[{lon},{lat}]}}"#)
            } else {
                format!("{lon},{lat}")
            };
            [format!("HSET p{key} at '{stored}' x {lon} y {lat}"), format!("GEOADD geo {lon} {lat} p{key}")]
        });
        rig.all(writes.collect::<Vec<_>>());
        for query in 0..40 {
            let ((lon, lat), metres) = (point(), 3f64.powi(query % 13));
            let distance = format!("DISTANCE({}, {lon}, {lat})", ["at", "POINT(x, y)"][query as usize % 2]);
            let due = rig.ok(&format!("GEOSEARCH geo FROMLONLAT {lon} {lat} BYRADIUS {metres} m"));
            assert_eq!(rig.keys(&format!("{distance} <= {metres}")), Client::sorted(&due), "{distance} <= {metres}");

            let due = rig.ok(&format!("GEOSEARCH geo FROMLONLAT {lon} {lat} BYRADIUS 2000 km ASC COUNT 10 WITHDIST"));
            let own = rig.ok(&format!("RXQUERY * SORTBY {distance} LIMIT 0 10 WITHSCORES"));
            for at in 0..10 {
                let kilometres = due[at][1].as_f64().unwrap_or_else(|| due[at][1].as_str().unwrap().parse().unwrap());
                assert!((own[at]["distance"].as_f64().unwrap() - 1000.0 * kilometres).abs() < 0.06, "{own} {due}");
            }
        }
    }
    rig.check();
}

#[test]
fn places_join_the_rest_of_the_language() {
    let mut rig = rig();
    rig.all([
        "HSET oslo at 10.75,59.91 kind town",
        "HSET bergen at 5.32,60.39 kind town",
        "HSET east at 179.99,0",
        "HSET west at -179.99,0",
        "HSET pole at 123,90",
        "HSET swapped at 35.7,139.7",
        "HSET nowhere kind town",
    ]);
    rig.load(json!({"subject": "oslo", "predicate": "rail", "object": "bergen"}));
    for (query, keys) in [
        ("DISTANCE(at, 180, 0) < 2000", "east west"),
        ("distance(at, -57, 89.99) < 2000", "pole"),
        ("DISTANCE(at, 10.75, 59.91) BETWEEN 300000 AND 310000", "bergen"),
        ("kind = town & DISTANCE(at, 10.75, 59.91) > 1", "bergen"),
        ("INSIDE(at, 'POLYGON((10.75 59, 12 59, 12 61, 10.75 61, 10.75 59))')", "oslo"),
        ("out(rail).(DISTANCE(at, 5, 60) < 50000)", "oslo"),
        ("at IS NOT NULL & DISTANCE(at, 0, 0) IS NULL", "swapped"),
    ] {
        assert_eq!(rig.keys(query), keys, "{query}");
    }
    let order = "SORTBY 'DISTANCE(at, $lon, $lat)' PARAMS 2 lon 5 lat 60";
    assert_eq!(rig.ok(&format!("RXQUERY 'kind = town' {order}")), json!(["bergen", "oslo", "nowhere"]));
    assert_eq!(rig.ok(&format!("RXQUERY 'both(rail)' {order}")), json!(["bergen", "oslo"]));
    let first = rig.ok(&format!("RXQUERY * {order} LIMIT 0 1 WITHCOUNT"));
    let second = rig.ok(&format!("RXQUERY * {order} LIMIT 0 2 AFTER {}", first["next"].as_str().unwrap()));
    assert_eq!((&first["total"], second), (&Json::from(7), json!(["oslo", "pole"])));

    rig.ok("RULE.SET near 'DISTANCE(at, 10, 60) < 100000'");
    assert_eq!(rig.members("^rule:near"), "oslo");
    rig.all(["HSET bergen at 10,60.1", "HDEL oslo at"]);
    assert_eq!(rig.members("^rule:near"), "bergen");

    for (query, cause) in [
        ("DISTANCE(at, 35.7, 139.7) < 1", "off the globe"),
        ("DISTANCE(at, 1, 2) < 5km", "distances are in metres"),
        ("DISTANCE(at, 1, 2)", "compare the distance"),
        ("DISTANCE(at) < 1", "wrong arguments"),
        ("INSIDE(at, 'POLYGON((0 0, 1 0, 1 1))')", "ends with its first"),
    ] {
        rig.refuses(&["RXQUERY", query], cause);
    }
}

#[test]
fn no_match_and_no_point_give_an_empty_page() {
    let mut rig = rig();
    rig.all((0..200).map(|key| format!("HSET k{key} n {key}")));
    for _ in 0..50 {
        rig.all(["RXQUERY * SORTBY DISTANCE(at,0,0) LIMIT 0 10", "RXINDEX WAIT"]);
        assert_eq!(rig.ok("RXQUERY nosuchword SORTBY DISTANCE(at,0,0) LIMIT 0 10"), json!([]));
    }
}
