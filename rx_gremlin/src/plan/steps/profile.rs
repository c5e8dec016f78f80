//! `profile()`: what each step got and how long it took.

use std::time::{Duration, Instant};

use rx_base::Result;

use crate::run::Run;
use crate::run::pipeline::{Flow, Memory, Next, Step, Traversal, stateful};
use crate::run::traverser::Traverser;
use crate::run::value::Value;

struct Timed(usize, Box<dyn Step>);

fn record(run: &Run, index: usize, traversers: u64, time: Duration) {
    let mut profile = run.profile.borrow_mut();
    let length = profile.len().max(index + 1);
    profile.resize(length, Default::default());
    profile[index] = (profile[index].0.saturating_add(traversers), profile[index].1 + time);
}

impl Step for Timed {
    fn push(&self, run: &Run, memory: &mut Memory, traverser: Traverser, next: &mut Next) -> Result<Flow> {
        let (start, bulk) = (Instant::now(), traverser.bulk);
        let flow = self.1.push(run, memory, traverser, next);
        record(run, 2 * self.0, bulk, start.elapsed());
        flow
    }

    fn finish(&self, run: &Run, memory: &mut Memory, next: &mut Next) -> Result<Flow> {
        let start = Instant::now();
        let flow = self.1.finish(run, memory, next);
        record(run, 2 * self.0 + 1, 0, start.elapsed());
        flow
    }
}

/// Times each step, and puts one map for each in the place of the results.
pub fn instrument(traversal: &mut Traversal, names: Vec<String>) -> Result<()> {
    let last = 2 * traversal.steps.len();
    traversal.steps = traversal
        .steps
        .drain(..)
        .enumerate()
        .map(|(index, step)| Box::new(Timed(index, step)) as Box<dyn Step>)
        .collect();
    let report = stateful(
        move |run, (): &mut (), traverser, _| {
            record(run, last, traverser.bulk, Duration::ZERO);
            Ok(Flow::More)
        },
        move |run, (), next| {
            record(run, last, 0, Duration::ZERO);
            let profile = run.profile.take();
            let rows = names.iter().zip(profile.windows(3).step_by(2)).map(|(name, times)| {
                // A step's time takes in that of the steps that it pushes to.
                let own = (times[0].1 + times[1].1).saturating_sub(times[2].1);
                let row = [
                    ("step", Value::text(name)),
                    ("traversers", Value::long(times[2].0 as i64)),
                    ("microseconds", Value::long(own.as_micros() as i64)),
                ];
                Ok(run.traverser(Value::map(
                    row.into_iter().map(|(key, value)| (Value::text(key), value)).collect(),
                    run.meter,
                )?))
            });
            next.push_all(run, rows.collect::<Result<Vec<_>>>()?)
        },
    )?;
    traversal.steps.push(report);
    Ok(())
}
