//! A key's kind and length in four bytes, so that ranking finds the lengths of its matches in few cache lines.

use rx_model::document::Kind;

const KINDS: [Kind; 3] = [Kind::String, Kind::Hash, Kind::List];

/// The number of words, which fits in 30 bits, and then the kind.
#[derive(Clone, Copy, Default)]
pub struct Summary(u32);

impl Summary {
    pub fn new(kind: Kind, length: usize) -> Self {
        let kind = KINDS.iter().position(|known| *known == kind).unwrap_or(0) as u32;
        Self(length as u32 | kind << 30)
    }

    #[inline]
    pub fn length(self) -> u32 {
        self.0 % (1 << 30)
    }

    pub fn kind(self) -> Kind {
        KINDS[(self.0 >> 30) as usize]
    }
}
