//! RXSUGGEST: the values of a field that complete what somebody has typed.
//!
//! It is a search for the typed words in that field, with a facet over the values that begin with them. So it holds under
//! ACLs, in a cluster and without the index, as any search does.

use bstr::BString;
use rx_base::{Error, Result};
use rx_host::Reply;
use rx_model::condition::{Condition, Field, Test, Words};
use rx_model::search::{Grouping, Tally};
use rx_model::text::Pattern;
use rx_module::{Args, Task};

use crate::job::Job;
use crate::options::Options;
use crate::shard::Brief;

/// Without LIMIT there are at most so many.
const USUAL_COUNT: u64 = 10;
/// Nobody types more than this into a field that completes.
const LONGEST_TEXT: usize = 1024;

/// The query that stands for the condition in the options.
pub const QUERY: &[u8] = b"*";

pub struct Typed {
    field: BString,
    text: BString,
    count: u64,
}

impl Typed {
    pub fn read(mut args: Args) -> Result<Self> {
        let (field, text) = (args.bytes("the field")?.into(), BString::from(args.bytes("the text")?));
        let count = if args.keyword("LIMIT") { args.count("the count of LIMIT")? } else { USUAL_COUNT };
        if text.len() > LONGEST_TEXT {
            return Err(Error::invalid(format!("the text is over the limit of {LONGEST_TEXT} bytes")));
        }
        args.finish().map(|()| Self { field, text, count })
    }

    fn patterns(&self, with_typos: bool) -> Vec<Pattern> {
        if with_typos { Pattern::beginning_with_typos(&self.text) } else { Pattern::beginning(&self.text, None) }
    }

    /// Those of one search.
    pub fn options(&self, with_typos: bool) -> Options {
        let (patterns, field) = (self.patterns(with_typos), Field::Named(self.field.clone()));
        let condition = match patterns.is_empty() {
            true => Condition::Compare(field.clone(), Test::Present),
            false => Condition::Words(Words::new(vec![self.field.clone()], patterns.clone())),
        };
        // Those without a typo come again, and may be the commonest.
        let top = if with_typos { self.count.saturating_mul(2) } else { self.count };
        let mut options = Options { condition: Some(condition), limit: Some((0, 0)), ..Options::default() };
        options.tallies.facets.push((self.field.clone(), Tally::counting(field, Grouping::Beginning(patterns), top)));
        options
    }

    /// The values without a typo, and if there is room those with one behind them. `search` gives the reply of a search
    /// with or without typos, which is a list of values.
    pub async fn complete(&self, mut search: impl AsyncFnMut(bool) -> Result<Reply>) -> Result<Reply> {
        let mut values: indexmap::IndexSet<BString> = search(false).await?.into_strings().collect();
        if (values.len() as u64) < self.count && self.patterns(true) != self.patterns(false) {
            values.extend(search(true).await?.into_strings());
        }
        Ok(Reply::lines(values.into_iter().take(self.count as usize)))
    }
}

pub async fn command(task: &Task, args: Args<'_>) -> Result<Reply> {
    let typed = Typed::read(args)?;
    let search = async |with_typos, brief| {
        Job::new(task, QUERY.into(), typed.options(with_typos), None, brief)?.run(false).await
    };
    match task.input::<Box<Brief>>()? {
        Some(brief) => search(brief.with_typos, Some(brief)).await,
        None => typed.complete(async |with_typos| search(with_typos, None).await).await,
    }
}
