//! The names of reserved keys and fields.

use std::borrow::Cow;
use std::sync::LazyLock;

use bstr::{BString, ByteSlice};

pub const LABEL: &[u8] = b"^label";
pub const FROM: &[u8] = b"^from";
pub const TO: &[u8] = b"^to";
pub const TYPES: &[u8] = b"^types";
/// The field that gives a vertex its label if it has no `^label`.
pub const TYPE: &[u8] = b"type";

const EDGE: &[u8] = b"^edge:{";
const LINKS: &[u8] = b"^links:{";
const ENTRIES: &[u8] = b"^2i:{";
const ROWS: &[u8] = b"^rows:{";
pub const RULE_SET: &[u8] = b"^rule:";
pub const DEFINITION: &[u8] = b"^def:";
pub const RULE_DEFINITION: &[u8] = b"^def:rule:";
pub const LINK_DEFINITION: &[u8] = b"^def:link:";
pub const INDEX_DEFINITIONS: &[u8] = b"^def:indexes";

pub fn is_reserved(name: &[u8]) -> bool {
    name.first() == Some(&b'^')
}

pub fn prefixed(prefix: &[u8], name: &[u8]) -> BString {
    [prefix, name].concat().into()
}

/// An empty `^label` only keeps a vertex without properties in existence.
pub fn vertex_label(key: &[u8], label: Option<BString>, kind: Option<BString>) -> BString {
    let bucket = || key.split_once_str(":").map(|(bucket, _)| bucket.into());
    [label, kind, bucket()]
        .into_iter()
        .flatten()
        .find(|name: &BString| !name.is_empty())
        .unwrap_or_else(|| "vertex".into())
}

pub fn edge_key(subject: &[u8], id: &[u8]) -> BString {
    [EDGE, &tag(subject), b"}", id].concat().into()
}

/// The id in an edge's key.
pub fn edge_id(key: &[u8]) -> Option<&[u8]> {
    Some(key.strip_prefix(EDGE)?.split_once_str("}")?.1)
}

/// The id of an edge that is given none. The same ends and label always give the same id.
pub fn derived_edge_id(from: &[u8], label: &[u8], to: &[u8]) -> BString {
    let mut parts = Vec::with_capacity(12 + from.len() + label.len() + to.len());
    [from, label, to].iter().for_each(|part| crate::document::pack(&mut parts, part));
    hex::encode(&xxhash_rust::xxh3::xxh3_128(&parts).to_be_bytes()[..10]).into()
}

pub fn links_key(owner: &[u8]) -> BString {
    [LINKS, &tag(owner), b"}", owner].concat().into()
}

/// The key that a link set belongs to.
pub fn links_owner(key: &[u8]) -> Option<&[u8]> {
    Some(key.strip_prefix(LINKS)?.split_once_str("}")?.1)
}

pub fn entries_key(owner: &[u8]) -> BString {
    [ENTRIES, &tag(owner), b"}", owner].concat().into()
}

/// The key that a set of 2i entries belongs to.
pub fn entries_owner(key: &[u8]) -> Option<&[u8]> {
    Some(key.strip_prefix(ENTRIES)?.split_once_str("}")?.1)
}

/// A 2i entry as a member of its set. A name holds no space.
pub fn entry(name: &[u8], term: &[u8]) -> BString {
    [name, b" ", term].concat().into()
}

pub fn split_entry(member: &[u8]) -> Option<(&[u8], &[u8])> {
    member.split_once_str(" ")
}

pub fn rows_key(index: &[u8]) -> BString {
    [ROWS, &tag(index), b"}", index].concat().into()
}

/// The index that a hash of rows belongs to.
pub fn rows_owner(key: &[u8]) -> Option<&[u8]> {
    Some(key.strip_prefix(ROWS)?.split_once_str("}")?.1)
}

/// The four directed links of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    SubjectToEdge,
    ObjectToEdge,
    EdgeToSubject,
    EdgeToObject,
}

impl Link {
    const ALL: [Self; 4] = [Self::SubjectToEdge, Self::ObjectToEdge, Self::EdgeToSubject, Self::EdgeToObject];

    fn mark(self) -> &'static [u8] {
        [b"SE ", b"OE ", b"ES ", b"EO "][self as usize]
    }

    pub fn parse(member: &[u8]) -> Option<(Self, &[u8])> {
        Self::ALL.into_iter().find_map(|link| Some((link, member.strip_prefix(link.mark())?)))
    }

    pub fn leads_to_edge(self) -> bool {
        matches!(self, Self::SubjectToEdge | Self::ObjectToEdge)
    }

    /// Each link of an edge, as its set and its member.
    pub fn all_of(edge: &[u8], from: &[u8], to: &[u8]) -> [(BString, BString); 4] {
        let ends = [(from, edge), (to, edge), (edge, from), (edge, to)];
        Self::ALL.map(|link| (links_key(ends[link as usize].0), prefixed(link.mark(), ends[link as usize].1)))
    }
}

/// Text that, between braces, puts a key in the cluster slot of `owner`.
fn tag(owner: &[u8]) -> Cow<'_, [u8]> {
    let braced = owner.split_once_str("{").and_then(|(_, rest)| rest.split_once_str("}"));
    match braced {
        Some((tag, _)) if !tag.is_empty() => tag.into(),
        _ if !owner.is_empty() && !owner.contains(&b'}') => owner.into(),
        _ => LOWEST_NUMBER_IN_SLOT[slot(owner)].to_string().into_bytes().into(),
    }
}

const SLOTS: usize = 16384;

fn slot(hashed: &[u8]) -> usize {
    usize::from(crc16::State::<crc16::XMODEM>::calculate(hashed)) % SLOTS
}

static LOWEST_NUMBER_IN_SLOT: LazyLock<Vec<u32>> = LazyLock::new(|| {
    /// Numbers below this reach every slot.
    const ENOUGH: u32 = 110_000;
    let mut numbers = vec![0; SLOTS];
    (0..ENOUGH).rev().for_each(|number| numbers[slot(number.to_string().as_bytes())] = number);
    numbers
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_keeps_its_owners_slot() {
        assert_eq!(links_key(b"ann"), "^links:{ann}ann");
        assert_eq!(links_key(b"a{x}b"), "^links:{x}a{x}b");
        assert_eq!(links_key(b"^edge:{ann}7"), "^links:{ann}^edge:{ann}7");
        for owner in [&b""[..], b"a}b", b"{}x", b"a{b", b"}{"] {
            assert_eq!(slot(&tag(owner)), slot(owner));
            assert_eq!(links_owner(&links_key(owner)), Some(owner));
        }
        for (wanted, number) in LOWEST_NUMBER_IN_SLOT.iter().enumerate() {
            assert_eq!(slot(number.to_string().as_bytes()), wanted);
        }
    }
}
