//! Where the words of a query stand in a result: HIGHLIGHT and SNIPPET.

use std::ops::Range;

use rx_base::{Meter, Result};
use rx_host::Reply;
use rx_model::condition::Condition;
use rx_model::plain::{Analysis, Entry};
use rx_model::text::next_word;

/// The bytes of an occurrence, and which of the query's words it is.
type Mark = (Range<usize>, usize);

fn scalars<'a>(analysis: &'a Analysis, name: &[u8]) -> impl Iterator<Item = &'a Entry> {
    analysis.field(name).filter(|entry| entry.role.is_scalar())
}

/// In the order of their starts.
fn marks(entry: &Entry, condition: &Condition, meter: &Meter) -> Result<Vec<Mark>> {
    let mut marks = Vec::new();
    for (clause, words) in condition.wanted_words().into_iter().enumerate() {
        entry.find(words, meter, |range, _| {
            marks.push((range, clause));
            true
        })?;
        meter.afford(128 * marks.len())?;
    }
    marks.sort_by_key(|(range, _)| range.start);
    Ok(marks)
}

/// Each as its start and its end, and then `suffix`. Those that overlap are joined.
fn ranges(marks: impl Iterator<Item = Range<usize>>, suffix: Option<usize>) -> impl Iterator<Item = Reply> {
    let mut ranges: Vec<Range<usize>> = marks.collect();
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    let numbers = move |range: Range<usize>| [range.start, range.end].into_iter().chain(suffix).map(Reply::count);
    ranges.into_iter().map(move |range| Reply::Array(numbers(range).collect()))
}

/// The bytes that match, as `[start, end]` with the end excluded. Where the field has several values, each range
/// ends with the number of its value.
pub fn highlight(analysis: &Analysis, name: &[u8], condition: &Condition, meter: &Meter) -> Result<Reply> {
    let (entries, mut reply): (Vec<_>, _) = (scalars(analysis, name).collect(), Vec::new());
    for (number, entry) in entries.iter().enumerate() {
        let marks = marks(entry, condition, meter)?.into_iter().map(|(range, _)| range);
        reply.extend(ranges(marks, (entries.len() > 1).then_some(number)));
    }
    Ok(Reply::Array(reply))
}

/// The passage of so many words that has the most of the query's words, and then the most occurrences. It is the first
/// of equals, and so the start of a field without any.
pub fn snippet(analysis: &Analysis, name: &[u8], length: usize, condition: &Condition, meter: &Meter) -> Result<Reply> {
    let mut best: Option<(Merit, Range<usize>, &Entry, Vec<Mark>)> = None;
    for entry in scalars(analysis, name) {
        let marks = marks(entry, condition, meter)?;
        let (merit, bytes) = best_passage(&entry.text, &marks, length, meter)?;
        if best.as_ref().is_none_or(|(known, ..)| merit > *known) {
            best = Some((merit, bytes, entry, marks));
        }
    }
    let Some((_, Range { start, end }, entry, marks)) = best else { return Ok(Reply::Null) };
    let inside = marks.into_iter().map(|(range, _)| range).filter(|range| range.start < end && range.end > start);
    let shifted = inside.map(|range| range.start.max(start) - start..range.end.min(end) - start);
    Ok(Reply::map([
        ("text", Reply::bytes(&entry.text[start..end])),
        ("start", Reply::count(start)),
        ("highlight", Reply::Array(ranges(shifted, None).collect())),
    ]))
}

/// The number of different words of the query in a passage, and of their occurrences.
type Merit = (usize, usize);

fn best_passage(text: &[u8], marks: &[Mark], length: usize, meter: &Meter) -> Result<(Merit, Range<usize>)> {
    let (mut words, mut folded) = (Vec::<Range<usize>>::new(), Vec::new());
    while let Some(word) = next_word(text, words.last().map_or(0, |last| last.end), &mut folded) {
        meter.tick(3).and_then(|()| meter.push(&mut words, word))?;
    }
    let place = |byte: usize| words.partition_point(|word| word.end <= byte);
    let mut counts = vec![0; marks.iter().map(|(_, clause)| clause + 1).max().unwrap_or(0)];
    let (mut best, mut marked, mut different, mut end) = ((0, 0), 0..0, 0, 0);
    for (start, (first, clause)) in marks.iter().enumerate() {
        let from = place(first.start);
        while let Some((_, next)) =
            marks.get(end).filter(|(range, _)| end == start || place(range.end - 1).saturating_sub(from) < length)
        {
            (different, end) = (different + usize::from(counts[*next] == 0), end + 1);
            counts[*next] += 1;
        }
        if (different, end - start) > best {
            (best, marked) = ((different, end - start), from..place(marks[end - 1].0.end - 1) + 1);
        }
        counts[*clause] -= 1;
        different -= usize::from(counts[*clause] == 0);
    }
    // The marked words stand in the middle, as far as the text reaches.
    let from =
        marked.start.saturating_sub(length.saturating_sub(marked.len()) / 2).min(words.len().saturating_sub(length));
    let to = from.saturating_add(length);
    Ok((
        best,
        if from == 0 { 0 } else { words[from].start }..if to >= words.len() { text.len() } else { words[to - 1].end },
    ))
}
