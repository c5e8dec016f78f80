//! RXEXPLAIN: the plan of a query, which is not run.

use rx_host::{Args, Host, Pending, Reply};
use rx_base::Result;
use rx_model::condition::Condition;
use rx_model::protocol::Question;
use rx_model::search::{KeyList, Page};

use crate::job::{Body, Job};
use crate::options::Options;
use crate::program::Program;
use crate::sets::route::Route;

/// A heading with the lines under it, which the store may still have to give.
struct Section {
    heading: String,
    lines: Vec<String>,
    asked: Option<Pending<Vec<String>>>,
}

pub fn command(host: &Host, mut args: Args) -> Result<Reply> {
    let (text, options) = Options::with_query(&mut args)?;
    let (job, mut sections) = (Job::new(host, text, options, None, false, None)?, Vec::new());
    host.run_task(move |host, turn| {
        let caller = &job.caller;
        if sections.is_empty() {
            let Some(store) = caller.sync(host, turn, true)? else { return Ok(None) };
            let (program, body) = job.compile(host, true)?;
            // Estimates would tell a restricted user of keys that it may not read.
            let has_estimates = store == Ok(true) && caller.user.access.permits_all();
            let sets = || vec![KeyList::default(); program.givens.len()];
            sections = plan(&program, &body, |condition| {
                has_estimates.then(|| {
                    caller.ask(host, Question::Explain(caller.search(host, condition.clone(), sets(), Page::default())))
                })
            });
        }
        for section in &mut sections {
            if let Some(pending) = &section.asked {
                let Some(lines) = caller.receive(pending, turn)? else { return Ok(None) };
                (section.lines, section.asked) = (lines, None);
            }
        }
        let lines = sections.iter().flat_map(|section| {
            [section.heading.clone()].into_iter().chain(section.lines.iter().map(|line| format!("  {line}")))
        });
        Ok(Some(Reply::lines(lines)))
    })
}

fn plan(program: &Program, body: &Body, ask: impl Fn(&Condition) -> Option<Pending<Vec<String>>>) -> Vec<Section> {
    let outlined = |heading: &str, condition: &Condition| {
        let mut lines = Vec::new();
        condition.outline(0, &mut lines);
        Section { heading: heading.into(), lines, asked: None }
    };
    let lookup = |heading: &str, condition| Section { asked: ask(condition), ..outlined(heading, condition) };
    let mut sections = match body {
        Body::Traversal(_) => {
            vec![Section { heading: "traversal".into(), lines: program.outline.clone(), asked: None }]
        }
        Body::Set(condition, Route::Store) => vec![lookup("index search", condition)],
        Body::Set(condition, Route::Among(_)) => vec![outlined("test the keys of the sets", condition)],
        Body::Set(condition, Route::Candidates { probe, can_scan: true, .. }) if **probe == Condition::All => {
            vec![outlined("test all vertices", condition)]
        }
        Body::Set(_, Route::Candidates { probe, rest, .. }) => {
            vec![lookup("candidates from the index", probe), outlined("test each candidate", rest)]
        }
    };
    sections.extend(
        program.probes.iter().zip(1..).map(|(probe, number)| lookup(&format!("index lookup #{number}"), probe)),
    );
    sections.extend(program.givens.iter().zip(1..).map(|((_, text), number)| Section {
        heading: format!("set #{number}: {text}"),
        lines: Vec::new(),
        asked: None,
    }));
    sections
}
