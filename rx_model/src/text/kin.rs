//! The other spellings that a word of a query finds: `c#` for `c`, and a Korean noun with its particle.

use smallvec::SmallVec;

/// What may stand at the end of a name.
pub(super) const MARKS: [&[u8]; 2] = [b"#", b"++"];

/// Korean particles that follow any noun, those that follow a consonant, and those that follow a vowel.
const PARTICLES: [&str; 3] = [
    "의 에 에서 에게 에게서 께 께서 한테 도 만 까지 부터 보다 처럼 마다 조차 밖에 에는 에도 에서는 에서도 에서의 에게는 에게도 까지는 \
     부터는 만의 만을 만은 들 들이 들은 들을 들의 들과 들도 들에게 입니다",
    "이 은 을 과 으로 이나 이랑 이다 이란 이며 이고 과의 과는 으로는 으로도 으로서 으로써 으로부터 으로의",
    "가 는 를 와 로 나 랑 란 와의 와는 로는 로도 로서 로써 로부터 로의",
];

/// The word without a `#` or `++` at its end.
#[inline]
pub fn unmarked(word: &[u8]) -> &[u8] {
    match word {
        [bare @ .., b'#'] | [bare @ .., b'+', b'+'] => bare,
        _ => word,
    }
}

/// Those that the word can take, if it ends in a Korean syllable.
fn particles(word: &[u8]) -> impl Iterator<Item = &'static str> {
    /// The number of a syllable's last consonant: 0 for none, and this for ㄹ, which takes 로 as a vowel does.
    const RIEUL: u32 = 8;
    let syllable = bstr::decode_last_utf8(word).0.filter(|last| ('가'..='힣').contains(last));
    syllable.map(|last| (last as u32 - '가' as u32) % 28).into_iter().flat_map(|ending| {
        let [any, after_consonant, after_vowel] = PARTICLES.map(str::split_ascii_whitespace);
        let fits = move |particle: &&str| ending == 0 || (ending == RIEUL && particle.starts_with('로'));
        any.chain(after_consonant.filter(move |_| ending != 0)).chain(after_vowel.filter(fits))
    })
}

pub(super) fn has_particle(noun: &[u8], word: &[u8]) -> bool {
    word.strip_prefix(noun).is_some_and(|rest| rest.len() >= 3 && particles(noun).any(|known| known.as_bytes() == rest))
}

/// Visits every spelling that the word finds, also its own.
pub fn each_kin(word: &[u8], mut visit: impl FnMut(&[u8])) {
    let bare = unmarked(word);
    let mut spelling = SmallVec::<[u8; 48]>::from_slice(bare);
    visit(bare);
    for ending in MARKS.into_iter().chain(particles(bare).map(str::as_bytes)) {
        spelling.truncate(bare.len());
        spelling.extend_from_slice(ending);
        visit(&spelling);
    }
}
