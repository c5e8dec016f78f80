//! Random queries, and what they mean.

use std::collections::BTreeSet;
use std::fmt;

use fastrand::Rng;

use super::world::World;
use super::writes::{KEYS, WORDS, pick};

#[derive(Clone, Copy)]
pub struct Hop {
    is_out: bool,
    label: &'static str,
}

pub enum Query {
    Word(&'static str),
    Prefix,
    Above(u8),
    Text(&'static str),
    Set,
    /// A vector, a place or an element that is `[n, 1]` or next to that.
    Near(&'static str, u8),
    /// The keys from which the hops, repeated or not, lead to a match.
    Leads(Vec<Hop>, bool, Box<Query>),
    /// The keys with a stored edge whose `n` is this.
    EdgeWith(u8),
    From(&'static str, Hop),
    Not(Box<Query>),
    Both(&'static str, Box<Query>, Box<Query>),
}

impl Hop {
    fn random(rng: &mut Rng) -> Self {
        Self { is_out: rng.bool(), label: pick(rng, &["p", "q", "ref", "pal", ""]) }
    }

    fn from(self, keys: &BTreeSet<String>, world: &World) -> BTreeSet<String> {
        let edges = world.edges.iter().filter(|edge| self.label.is_empty() || edge.label == self.label);
        edges
            .map(|edge| if self.is_out { (&edge.from, &edge.to) } else { (&edge.to, &edge.from) })
            .filter(|(near, _)| keys.contains(*near))
            .map(|(_, far)| far.clone())
            .collect()
    }
}

impl Query {
    pub fn random(rng: &mut Rng, depth: u8) -> Self {
        let inner = |rng: &mut Rng| Box::new(Self::random(rng, depth - 1));
        if rng.u8(..10) == 0 {
            return Self::Near(pick(rng, &["v", "at", "w"]), rng.u8(..4));
        }
        match rng.u8(..if depth == 0 { 8 } else { 20 }) {
            0 | 1 => Self::Word(pick(rng, WORDS)),
            2 => Self::Prefix,
            3 => Self::Above(rng.u8(..3)),
            4 => Self::Text(pick(rng, WORDS)),
            5 => Self::Set,
            6 => Self::EdgeWith(rng.u8(..4)),
            7 => Self::From(pick(rng, KEYS), Hop::random(rng)),
            8..13 => {
                Self::Leads((0..rng.usize(1..3)).map(|_| Hop::random(rng)).collect(), rng.u8(..4) == 0, inner(rng))
            }
            13 | 14 => Self::Not(inner(rng)),
            _ => Self::Both(pick(rng, &["&", "&", "|", "!", "|&"]), inner(rng), inner(rng)),
        }
    }

    pub fn matches(&self, world: &World) -> BTreeSet<String> {
        let keys = world.keys.iter().filter(|key| world.is_covered(key) || self.names(key, world));
        keys.filter(|key| self.holds(key, world)).cloned().collect()
    }

    /// Whether the key is in a set that the query names, other than to exclude it.
    fn names(&self, key: &str, world: &World) -> bool {
        match self {
            Self::Set | Self::From(..) => self.holds(key, world),
            Self::Both(operator, a, b) => a.names(key, world) || (*operator != "!" && b.names(key, world)),
            _ => false,
        }
    }

    fn holds(&self, key: &str, world: &World) -> bool {
        let any_word = |test: &dyn Fn(&str) -> bool| {
            world.is_covered(key)
                && world.texts[key].iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).any(test)
        };
        let start = |key: &str| BTreeSet::from_iter(world.is_vertex(key).then(|| key.to_owned()));
        match self {
            Self::Word(word) => any_word(&|other| other == *word),
            Self::Prefix => any_word(&|word| word.starts_with("gre")),
            Self::Above(least) => {
                world.is_covered(key)
                    && world.field(key, "n").is_some_and(|n| n.parse::<f64>().unwrap() > f64::from(*least))
            }
            Self::Near(field, n) => {
                let steps = if *field == "w" { 0 } else { 1 };
                let is_near = |[x, y]: [u8; 2]| x.abs_diff(*n) + y.abs_diff(1) <= steps;
                world.is_covered(key) && world.pairs(key, field).into_iter().any(is_near)
            }
            Self::Text(text) => world.is_vertex(key) && world.field(key, "t").is_some_and(|t| t == text),
            Self::Set => world.sets.get("set").is_some_and(|members| members.iter().any(|member| member == key)),
            Self::EdgeWith(n) => {
                world.is_vertex(key)
                    && world
                        .edges
                        .iter()
                        .any(|edge| edge.from == key && world.field(&edge.key, "n") == Some(&n.to_string()))
            }
            Self::From(origin, hop) => hop.from(&start(origin), world).contains(key),
            Self::Leads(hops, repeats, end) => {
                let (mut frontier, mut reached) = (start(key), BTreeSet::new());
                while !frontier.is_empty() {
                    frontier = hops.iter().fold(frontier, |keys, hop| hop.from(&keys, world));
                    frontier.retain(|key| reached.insert(key.clone()) && *repeats);
                }
                reached.iter().any(|key| end.holds(key, world))
            }
            Self::Not(inner) => world.is_covered(key) && !inner.holds(key, world),
            Self::Both(operator, a, b) => match (*operator, a.holds(key, world), b.holds(key, world)) {
                ("&", a, b) => a && b,
                ("|", a, b) => a || b,
                ("!", a, b) => a && !b,
                (_, a, b) => a != b,
            },
        }
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}({})", if self.is_out { "out" } else { "in" }, self.label)
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Word(word) => write!(f, "{word}"),
            Self::Prefix => write!(f, "gre*"),
            Self::Above(least) => write!(f, "n > {least}"),
            Self::Text(text) => write!(f, "has(t, {text})"),
            Self::Near("v", n) => write!(f, "DISTANCE(vectors, [{n}, 1]) <= 1"),
            Self::Near("at", n) => write!(f, "DISTANCE(at, {n}, 1) < 120000"),
            Self::Near(_, n) => write!(f, "@w:(x = {n} & y = 1)"),
            Self::Set => write!(f, "set(set)"),
            Self::EdgeWith(n) => write!(f, "outE().has(n, {n})"),
            Self::From(origin, hop) => write!(f, "g.V({origin}).{hop}"),
            Self::Leads(hops, repeats, end) => {
                let hops = hops.iter().map(Hop::to_string).collect::<Vec<_>>().join(".");
                // The word makes the group a filter, whatever else is in it.
                if *repeats {
                    write!(f, "repeat({hops}.dedup()).emit().({end} | nothing)")
                } else {
                    write!(f, "{hops}.({end} | nothing)")
                }
            }
            Self::Not(inner) => write!(f, "!({inner})"),
            Self::Both(operator, a, b) => write!(f, "(({a}) {operator} ({b}))"),
        }
    }
}
