//! A radius and the nearest places beside RediSearch's GEO, with the answers of GEOSEARCH.

use anyhow::{Result, ensure};
use fastrand::Rng;
use rx_cli::server::Setup;

use crate::contest::{Contender, Entrants, PIPELINE, contest};
use crate::peers::REDISEARCH;
use crate::report::{Goal, Report};
use crate::wire::{Reply, Wire, pack_line};
use crate::{Cli, OURS};

const PLACES: usize = 200_000;
const TOWNS: u64 = 400;
const QUERIES: usize = 500;
/// The peers cannot search for the nearest without a radius. They get the least of these that has ten places.
const RADII: [u32; 8] = [250, 500, 1000, 2000, 4000, 8000, 32_000, 128_000];

/// Near the middle of one of the towns, some of which are far larger than others.
fn point(rng: &mut Rng) -> (String, String) {
    let town = &mut Rng::with_seed((rng.f64().powi(2) * TOWNS as f64) as u64);
    let mut near = |middle: f64| format!("{:.6}", middle + 0.1 * (rng.f64() + rng.f64() + rng.f64() - 1.5));
    (near(-10.0 + 40.0 * town.f64()), near(36.0 + 30.0 * town.f64()))
}

fn keys(reply: &Reply) -> Vec<String> {
    let mut keys: Vec<String> = reply.items().iter().map(Reply::text).collect();
    keys.sort();
    keys
}

/// Each row has the commands of Mercator, of RediSearch and of GEOSEARCH. Only the order of the keys may differ between
/// the first and the last.
fn race(work: &str, rows: &[[String; 3]], wires: &mut [Wire; 3], report: &mut Report) -> Result<()> {
    let commands = |side: usize| rows.iter().map(move |row| pack_line(&row[side]));
    // The first queries have the places put in order.
    wires[0].feed(commands(0).take(2))?;
    wires[0].is_busy_after(commands(0).take(2))?;
    for (ours, plain) in commands(0).zip(commands(2)) {
        ensure!(
            keys(&wires[0].ask(&ours)?) == keys(&wires[2].ask(&plain)?),
            "{} differs",
            String::from_utf8_lossy(&ours)
        );
    }
    let mut entrants: Entrants = Vec::new();
    for (side, (name, wire)) in [OURS, REDISEARCH, "GEOSEARCH"].into_iter().zip(wires).enumerate() {
        entrants.push(Contender::new(name, wire, commands(side)).loading(rows.len()));
    }
    let lead = contest(work, PIPELINE, |_| 0, entrants)?.lead_over(REDISEARCH);
    report.hold(format!("Places: {work}, times RediSearch"), lead, Goal::AtLeast(2.0));
    Ok(())
}

pub fn run(cli: &Cli, report: &mut Report) -> Result<()> {
    let (peers, rng) = (cli.peers()?, &mut Rng::with_seed(1));
    let mut wires = [peers.mercator()?, peers.redisearch()?, peers.start(Setup::default())?];
    wires[1].ask(&pack_line("FT.CREATE ix SCHEMA at GEO SORTABLE"))?;
    let places: Vec<_> = (0..PLACES).map(|number| (number, point(rng))).collect();
    for wire in &mut wires[..2] {
        wire.feed(places.iter().map(|(number, (lon, lat))| pack_line(&format!("HSET p:{number} at {lon},{lat}"))))?;
    }
    wires[2]
        .feed(places.iter().map(|(number, (lon, lat))| pack_line(&format!("GEOADD geo {lon} {lat} p:{number}"))))?;
    let centres: Vec<_> = (0..QUERIES).map(|_| point(rng)).collect();
    let plain = |(lon, lat): &(String, String), metres: u32| {
        format!("GEOSEARCH geo FROMLONLAT {lon} {lat} BYRADIUS {metres} m")
    };

    for (work, metres) in [("The places within 1 km", 1000), ("The places within 10 km", 10_000)] {
        let row = |centre @ (lon, lat): &(String, String)| {
            let theirs = format!("FT.SEARCH ix '@at:[{lon} {lat} {metres} m]' NOCONTENT LIMIT 0 100000");
            [format!("RXQUERY 'DISTANCE(at, {lon}, {lat}) <= {metres}'"), theirs, plain(centre, metres)]
        };
        race(work, &centres.iter().map(row).collect::<Vec<_>>(), &mut wires, report)?;
    }
    let mut rows = Vec::new();
    for centre @ (lon, lat) in &centres {
        let has_ten = |metres: &u32| {
            wires[2].ask(&pack_line(&plain(centre, *metres))).is_ok_and(|reply| reply.items().len() >= 10)
        };
        let metres = RADII.into_iter().find(has_ten).unwrap_or(u32::MAX);
        let nearest = format!("APPLY geodistance(@at,{lon},{lat}) AS metres SORTBY 2 @metres ASC MAX 10");
        rows.push([
            format!("RXQUERY * SORTBY DISTANCE(at,{lon},{lat}) LIMIT 0 10"),
            format!("FT.AGGREGATE ix '@at:[{lon} {lat} {metres} m]' LOAD 2 @__key @at {nearest}"),
            format!("{} ASC COUNT 10", plain(centre, metres)),
        ]);
    }
    race("The ten nearest places", &rows, &mut wires, report)
}
