//! FT.SUGADD and its kin. The key is a sorted set whose scores are all 0, and so in the order of its members.
//!
//! A member has the text in lower case, the text, its score and perhaps its payload, with a zero byte between them.

use std::time::Instant;

use bstr::{BString, ByteSlice};
use rx_base::Result;
use rx_host::{Calling, Reply};
use rx_model::text::{Fit, Pattern, fold_case};
use rx_module::{Args, Caller, Task};

use crate::arguments::{number, parsed_number, unknown};
use crate::replies::{lacking, real, refusal};

const AT_ONCE: &str = "512";

struct Suggestion {
    text: BString,
    score: f64,
    payload: Option<BString>,
}

impl Suggestion {
    fn read(member: &[u8]) -> Option<Self> {
        let mut parts = member.splitn_str(4, "\0").skip(1);
        Some(Self {
            text: parts.next()?.into(),
            score: parsed_number(parts.next()?)?,
            payload: parts.next().map(BString::from),
        })
    }

    fn member(&self) -> Vec<u8> {
        let payload = self.payload.as_ref().map(|payload| [b"\0", &payload[..]].concat()).unwrap_or_default();
        [start_of(&self.text), self.score.to_string().into(), payload].concat()
    }
}

/// What the member with this text begins with.
fn start_of(text: &[u8]) -> Vec<u8> {
    [&fold_case(text), &b"\0"[..], text, b"\0"].concat()
}

/// The next members that begin so. `from` is a bound of ZRANGEBYLEX.
fn members(task: &Task, key: &[u8], from: &[u8], beginning: &[u8], count: &str) -> Result<Vec<BString>> {
    let members = task.call(Calling::Read, "ZRANGEBYLEX", [key, from, b"+", b"LIMIT", b"0", count.as_bytes()])?;
    Ok(members.into_strings().take_while(|member| member.starts_with(beginning)).collect())
}

fn stored(task: &Task, key: &[u8], text: &[u8]) -> Result<Option<BString>> {
    let start = start_of(text);
    Ok(members(task, key, &[b"[", &start[..]].concat(), &start, "1")?.pop())
}

pub async fn add(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let (key, text, score) = (args.bytes("the key")?, args.bytes("the text")?, number(&mut args, "score")?);
    let is_added = args.keyword("INCR");
    let payload = args.keyword("PAYLOAD").then(|| args.bytes("the payload").map(BString::from)).transpose()?;
    let is_added = is_added | args.keyword("INCR");
    args.finish()?;
    if text.contains(&0) {
        return Err(lacking("a suggestion with a zero byte"));
    }
    let old = stored(task, key, text)?;
    let (known, kept) =
        old.as_ref().and_then(|old| Suggestion::read(old)).map_or((0.0, None), |old| (old.score, old.payload));
    let score = Some(if is_added { known + score } else { score }).filter(|score| score.is_finite());
    let member = Suggestion {
        text: text.into(),
        score: score.ok_or_else(|| refusal("ERR invalid score"))?,
        payload: payload.or(kept),
    }
    .member();
    task.call(Calling::Checked, "ZADD", [key, b"0", &member])?;
    old.filter(|old| *old != member).map(|old| task.call(Calling::Consequence, "ZREM", [key, &old])).transpose()?;
    task.call(Calling::Read, "ZCARD", [key])
}

pub async fn delete(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let key = args.bytes("the key")?;
    let member = stored(task, key, args.bytes("the text")?)?;
    member.map_or(Ok(Reply::Integer(0)), |member| task.call(Calling::Checked, "ZREM", [key, &member]))
}

pub async fn count(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    task.call(Calling::Read, "ZCARD", [args.bytes("the key")?])
}

/// It reads all that begin with the prefix, and with FUZZY all there are, a slice at a time.
pub async fn get(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let (caller, key, prefix) = (Caller::new(task)?, args.bytes("the key")?, fold_case(args.bytes("the prefix")?));
    let (mut is_fuzzy, mut has_scores, mut has_payloads, mut most) = (false, false, false, 5);
    while let Some(option) = args.optional() {
        match &option.to_ascii_uppercase()[..] {
            b"FUZZY" => is_fuzzy = prefix.len() <= Pattern::LONGEST_FUZZY,
            b"WITHSCORES" => has_scores = true,
            b"WITHPAYLOADS" => has_payloads = true,
            b"MAX" => most = args.count("MAX")? as usize,
            _ => return Err(unknown(option)),
        }
    }
    let typos = Pattern::within_edits(&prefix, 1, true);
    let (beginning, mut best) = (if is_fuzzy { &b""[..] } else { &prefix }, Vec::new());
    let (mut from, mut until) = ([b"[", beginning].concat(), task.slice_end()?);
    loop {
        let members = members(task, key, &from, beginning, AT_ONCE)?;
        let Some(last) = members.last() else { break };
        from = [b"(", &last[..]].concat();
        for member in &members {
            let folded = member.split_str("\0").next().unwrap_or_default();
            let fit = if folded.starts_with(&prefix) { Some(Fit::Exact) } else { typos.fit(folded, &caller.meter)? };
            // As in RediSearch, a typo and a long rest count against a suggestion.
            let worth = if fit == Some(Fit::Exact) { 1.0 } else { (-2f64).exp() }
                / (1.0 + folded.len().abs_diff(prefix.len()) as f64).sqrt();
            let found =
                fit.and_then(|_| Suggestion::read(member)).map(|one| Suggestion { score: one.score * worth, ..one });
            found.map(|one| caller.meter.hold(member.len()).map(|()| best.push(one))).transpose()?;
        }
        if best.len() / 2 > most {
            best.sort_by(|a, b| b.score.total_cmp(&a.score));
            best.truncate(most);
        }
        if Instant::now() > until {
            task.next_slice("").await?;
            until = task.slice_end()?;
        }
    }
    best.sort_by(|a, b| b.score.total_cmp(&a.score));
    let parts = |Suggestion { text, score, payload }| {
        [Some(Reply::Bytes(text)), has_scores.then(|| real(score)), has_payloads.then(|| Reply::optional(payload))]
    };
    Ok(Reply::Array(best.into_iter().take(most).flat_map(parts).flatten().collect()))
}
