//! A key's kind and what it adds to the statistics of a ranking, in eight bytes.

use rx_model::document::Kind;
use rx_model::score::Lengths;

const KINDS: [Kind; 4] = [Kind::String, Kind::Hash, Kind::List, Kind::Json];

#[derive(Clone, Copy, Default)]
pub struct Summary {
    words: u32,
    /// The number of texts, which fits in 30 bits, and then the kind.
    texts: u32,
}

impl Summary {
    pub fn new(kind: Kind, Lengths { texts, words }: Lengths) -> Self {
        let kind = KINDS.iter().position(|known| *known == kind).unwrap_or(0) as u32;
        Self { words: words as u32, texts: texts as u32 | kind << 30 }
    }

    #[inline]
    pub fn lengths(self) -> Lengths {
        Lengths { texts: (self.texts % (1 << 30)).into(), words: self.words.into() }
    }

    pub fn kind(self) -> Kind {
        KINDS[(self.texts >> 30) as usize]
    }
}
