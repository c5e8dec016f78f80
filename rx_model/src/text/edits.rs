//! How far apart two words are.

/// The fewest insertions, deletions, replacements and perhaps swaps of neighbours that turn `wanted` into `word`, or with
/// `is_beginning` into a beginning of it. None if that is more than `most`, which must be small.
pub fn edits<T: PartialEq>(wanted: &[T], word: &[T], most: u8, is_beginning: bool, has_swaps: bool) -> Option<u8> {
    let same = wanted.iter().zip(word).take_while(|(a, b)| a == b).count();
    let (wanted, word) = (&wanted[same..], &word[same..]);
    if wanted.is_empty() || word.is_empty() {
        let left = if is_beginning { wanted.len() } else { wanted.len() + word.len() };
        return u8::try_from(left).ok().filter(|left| *left <= most);
    }
    let fewer = most.checked_sub(1)?;
    let is_swap = has_swaps && matches!((wanted, word), ([a, b, ..], [c, d, ..]) if a == d && b == c);
    let steps = [(1, 1), (1, 0), (0, 1), (2, 2)].into_iter().take(3 + usize::from(is_swap));
    steps
        .filter_map(|(a, b)| edits(&wanted[a..], &word[b..], fewer, is_beginning, has_swaps))
        .min()
        .map(|rest| rest + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_count_is_that_of_a_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [a, b] = [(); 2].map(|()| (0..rng.usize(..7)).map(|_| rng.char('a'..='c')).collect::<String>());
            let whole = strsim::osa_distance(&a, &b);
            let beginning = (0..=b.len()).map(|end| strsim::osa_distance(&a, &b[..end])).min().unwrap();
            for (is_beginning, due) in [(false, whole), (true, beginning)] {
                let counted = super::edits(a.as_bytes(), b.as_bytes(), 2, is_beginning, true);
                assert_eq!(counted, (due <= 2).then_some(due as u8), "{a} {b}");
            }
        }
    }
}
