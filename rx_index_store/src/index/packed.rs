//! Lists of ids in few bytes: seven bits to a byte, the low ones first.

pub fn push(bytes: &mut Vec<u8>, mut id: u32) {
    while id >= 0x80 {
        bytes.push(id as u8 | 0x80);
        id >>= 7;
    }
    bytes.push(id as u8);
}

#[derive(Clone, Copy)]
pub struct Ids<'a>(pub &'a [u8]);

impl Ids<'_> {
    /// How often `id` is among them. No branch depends on the bytes.
    pub fn frequency(self, id: u32) -> u32 {
        // Its bytes, behind the top bit of the byte before them, which is clear where an id ends.
        let (mut wanted, mut mask, mut rest) = (0u64, 0x80u64, id);
        loop {
            (wanted, mask) = (wanted << 8 | u64::from(rest & 0x7F) | u64::from(rest >= 0x80) << 7, mask << 8 | 0xFF);
            rest >>= 7;
            if rest == 0 {
                break;
            }
        }
        let step = |(last, count): (u64, u32), &byte: &u8| {
            let last = last << 8 | u64::from(byte);
            (last, count + u32::from(last & mask == wanted))
        };
        self.0.iter().fold((0, 0), step).1
    }

    pub fn len(self) -> usize {
        self.0.iter().filter(|byte| **byte < 0x80).count()
    }
}

impl Iterator for Ids<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        let (mut id, mut shift) = (0, 0);
        loop {
            let byte = *self.0.split_off_first()?;
            id |= u32::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(id);
            }
            shift += 7;
        }
    }
}
