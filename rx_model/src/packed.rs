//! Byte strings one after the other in one buffer, each behind its length.

/// Appends `part` behind its length.
pub fn pack(packed: &mut Vec<u8>, part: &[u8]) {
    packed.extend_from_slice(&(part.len() as u32).to_le_bytes());
    packed.extend_from_slice(part);
}

pub fn unpack(mut packed: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, after) = packed.split_first_chunk()?;
        let part;
        (part, packed) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(part)
    })
}

/// The first with the second, the third with the fourth, and so on.
pub fn unpack_pairs(packed: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut parts = unpack(packed);
    std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
}
