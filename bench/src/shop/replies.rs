//! Reduces the replies of Mercator and of RediSearch to one number, which is the same if they agree.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crate::wire::Reply;

/// For Mercator's replies, and for the peer's.
pub type Answer = [fn(&Reply) -> Option<i64>; 2];

pub const COUNT: Answer = [Reply::integer, Reply::integer];

/// The size of a ranked page. The scores differ, and so may the keys.
pub const PAGE: Answer = [
    |reply| Some(reply.items().len() as i64),
    |reply| Some(reply.items().iter().filter(|item| matches!(item, Reply::Text(_))).count() as i64),
];

/// The one field that a sorted page returns, in order. Ties may have other keys.
pub const VALUES: Answer = [
    |reply| in_order(reply.items().iter().map(|row| row.items().get(3)?.items().get(1))),
    |reply| in_order(reply.items().iter().skip(2).step_by(2).map(|fields| fields.items().get(1))),
];

/// The groups with their figures, in any order.
pub const GROUPS: Answer = [
    |reply| in_any_order(reply.items().chunks(2).map(|group| group.first().zip(group.get(1)))),
    |reply| in_any_order(reply.items().iter().skip(1).map(|row| row.items().get(1).zip(row.items().get(3)))),
];

fn hundredths(reply: &Reply) -> Option<i64> {
    reply
        .integer()
        .map(|whole| 100 * whole)
        .or_else(|| Some((100.0 * reply.text().parse::<f64>().ok()?).round() as i64))
}

fn hash(what: impl Hash) -> i64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(what) as i64
}

fn in_order<'a>(values: impl Iterator<Item = Option<&'a Reply>>) -> Option<i64> {
    values.map(|value| hundredths(value?)).collect::<Option<Vec<_>>>().map(hash)
}

fn in_any_order<'a>(mut groups: impl Iterator<Item = Option<(&'a Reply, &'a Reply)>>) -> Option<i64> {
    groups.try_fold(0, |all, group| Some(all ^ hash((group?.0.text(), hundredths(group?.1)?))))
}
