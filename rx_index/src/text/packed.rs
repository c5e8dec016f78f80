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
