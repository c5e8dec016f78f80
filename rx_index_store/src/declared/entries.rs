//! The 2i entries of a key, as tuples of bucket, name and term.

use std::time::Instant;

use bstr::ByteSlice;
use rx_base::{Error, Result, shown};
use rx_host::{Calling, Host};
use rx_index::ordered::rows::{Ordered, Tuples};
use rx_index::ordered::tuple;
use rx_model::layout::{entries_key, is_reserved, unreserved};
use rx_model::value::Number;

use super::record::Record;

/// The part of a key before its first colon.
pub fn bucket(key: &[u8]) -> Result<&[u8]> {
    let problem = || Error::invalid(format!("the key {} has no bucket: write it as bucket:name", shown(key)));
    rx_model::layout::bucket(unreserved(key, "an object")?).ok_or_else(problem)
}

/// The term as it is stored, so that `007` and `7` are one integer.
pub fn term(name: &[u8], text: &[u8]) -> Result<Vec<u8>> {
    Ok(integer(name, text)?.map_or_else(|| text.to_vec(), |integer| integer.to_string().into()))
}

pub fn check_name(name: &[u8]) -> Result<()> {
    if (name.ends_with(b"_bin") || name.ends_with(b"_int")) && !name.contains(&b' ') && !is_reserved(name) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is no index name: one ends in _bin or _int, has no space and does not begin with ^",
        shown(name)
    )))
}

/// The term as a number, if the index is one of integers.
fn integer(name: &[u8], text: &[u8]) -> Result<Option<i128>> {
    check_name(name)?;
    let integer = text
        .to_str()
        .ok()
        .and_then(|text| text.parse().ok())
        .filter(|integer| (i64::MIN.into()..=u64::MAX.into()).contains(integer));
    let problem = || Error::invalid(format!("{} needs an integer of 64 bits, not {}", shown(name), shown(text)));
    name.ends_with(b"_int").then(|| integer.ok_or_else(problem)).transpose()
}

pub fn cells(bucket: &[u8], name: &[u8], term: &[u8]) -> Result<Vec<u8>> {
    let mut cells = tuple::texts(&[bucket, name]);
    match integer(name, term)? {
        Some(integer) => tuple::push_number(&mut cells, Number::Integer(integer)),
        None => tuple::push_text(&mut cells, term),
    }
    Ok(cells)
}

/// A key that does not exist has none.
pub fn tuples(host: &Host, key: &[u8]) -> Tuples {
    let entries = rx_module::entries::of(host, key, usize::MAX).unwrap_or_default();
    let exists = || Record::read(host, key, std::iter::empty()) != Record::Missing;
    let Some(bucket) = bucket(key).ok().filter(|_| !entries.is_empty() && exists()) else { return Tuples::new() };
    let mut tuples: Tuples = entries.iter().filter_map(|(name, term)| cells(bucket, name, term).ok()).collect();
    tuples.sort_unstable();
    tuples.dedup();
    tuples
}

/// Deletes the entries of a key that has gone.
pub fn end(host: &Host, key: &[u8]) -> Result<()> {
    let set = entries_key(key);
    if host.open(&set).is_some() { host.call(Calling::Consequence, "UNLINK", [set]).map(drop) } else { Ok(()) }
}

/// Gives a renamed key its entries, in place of those of the key that it has replaced.
pub fn carry(host: &Host, from: &[u8], to: &[u8]) -> Result<()> {
    let [old, new] = [from, to].map(entries_key);
    if host.open(&old).is_some() {
        host.call(Calling::Consequence, "RENAME", [old, new]).map(drop)
    } else {
        end(host, to)
    }
}

/// Keeps each set of entries from being evicted before its key. It goes on at `next`, until the time is up.
pub fn warm(host: &Host, entries: &Ordered, next: &mut Vec<u8>, until: Instant) -> Result<()> {
    let rest = std::mem::take(next)..vec![u8::MAX];
    let warm = |entry: &[u8]| {
        let (_, key) = tuple::split(entry);
        host.open(key).map(|key| key.warmth()).inspect(|&warmth| host.warm(&entries_key(key), warmth));
        let has_time = Instant::now() < until;
        next.extend(if has_time { b"" } else { entry });
        Ok(has_time)
    };
    entries.scan(&rest, false, warm).map(drop)
}
