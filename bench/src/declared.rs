//! A declared index against a sorted set that the application keeps.

use anyhow::Result;

use crate::contest::{Contender, PIPELINE, contest};
use crate::report::{Goal, Report};
use crate::wire::{Reply, Wire, pack};

const ROWS: usize = 1_000_000;
const QUERIES: usize = 50_000;

/// The sum of the numbers in the ids, if there are ten.
fn checksum(reply: &Reply) -> Option<i64> {
    let numbers = reply.items().iter().map(|id| id.text().strip_prefix("id")?.parse::<i64>().ok());
    numbers.sum::<Option<i64>>().filter(|_| reply.items().len() == 10)
}

pub fn run(report: &mut Report) -> Result<()> {
    let (mut ours, mut theirs) = (Wire::mercator()?, Wire::bare()?);
    let rows = || (0..ROWS).map(|n| n * 7919 % ROWS).map(|n| (format!("id{n}"), n.to_string()));
    ours.call(&["IDX.CREATE", "scores", "SCHEMA", "INT64"])?;
    ours.feed(rows().map(|(id, score)| pack(&["IDX.INSERT", "scores", &id, &score])))?;
    theirs.feed(rows().map(|(id, score)| pack(&["ZADD", "scores", &score, &id])))?;
    let low = |query: usize| query * 104_729 % (ROWS - 10);
    let bounds = || (0..QUERIES).map(|query| (low(query).to_string(), (low(query) + 9).to_string()));
    let selects =
        bounds().map(|(low, high)| pack(&["IDX.SELECT", "scores", "WHERE", &format!("$1 >= {low} AND $1 <= {high}")]));
    let ranges = bounds().map(|(low, high)| pack(&["ZRANGEBYSCORE", "scores", &low, &high]));
    let rates = contest(
        "Ten rows of a million",
        PIPELINE,
        |query| 10 * low(query) as i64 + 45,
        vec![
            Contender::new("IDX.SELECT", &mut ours, selects).answer(checksum),
            Contender::new("ZRANGEBYSCORE", &mut theirs, ranges).answer(checksum),
        ],
    )?;
    report.hold(
        "Ten rows of a million, times ZRANGEBYSCORE",
        rates.ratio("IDX.SELECT", "ZRANGEBYSCORE"),
        Goal::AtLeast(0.8),
    );
    Ok(())
}
