//! What the headings of graph CSV say, in the spellings of Neptune, Neo4j, APOC, Gephi and Cytoscape.

use anyhow::{Context, Result, ensure};

/// What a column gives an element, other than a property.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Id,
    Label,
    From,
    To,
    /// Both ends, as Cytoscape names an edge: `a (label) b`.
    Ends,
    Ignored,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `~id`
    Neptune,
    /// `name:ID(space)`
    Neo4j,
    /// `_id`, with vertices and edges in one file.
    Apoc,
    /// An edge list with these headings for its ends, or else vertices with `Id` and `Label`.
    Plain(Option<[&'static str; 2]>),
    /// The table of edges, or else of nodes, in which `name` is all that says which one a row is about.
    Cytoscape { has_edges: bool },
}

/// The names of the types in any dialect, each with ours.
const TYPES: [(&[&str], &str); 11] = [
    (&["string", "char", "point", "time", "localtime", "duration"], "string"),
    (&["boolean", "bool"], "boolean"),
    (&["byte"], "byte"),
    (&["short"], "short"),
    (&["int", "integer"], "int"),
    (&["long"], "long"),
    (&["float"], "float"),
    (&["double"], "double"),
    (&["date", "datetime", "localdatetime"], "datetime"),
    (&["uuid"], "uuid"),
    (&["bigdecimal"], "bigdecimal"),
];

#[derive(Default)]
pub struct Heading {
    pub role: Option<Role>,
    /// The property that the column gives. It is empty if there is none.
    pub name: String,
    /// Without one, a cell is stored as a plain HSET of it would be.
    pub type_name: Option<&'static str>,
    /// Whether a cell holds several values, with `;` between them.
    pub is_list: bool,
    /// Whether the values that several rows give one vertex are all kept.
    pub gathers: bool,
    /// Neo4j's id space, which goes before each id with a colon.
    pub space: Option<String>,
    /// A label that Neo4j gives every vertex of the file.
    pub label: Option<String>,
}

/// What stands before and after the colon of `name:type(brackets){options}`. In a name, `\:` is a colon.
fn split(heading: &str) -> (String, Option<&str>) {
    let end = heading.rfind('{').filter(|_| heading.ends_with('}')).unwrap_or(heading.len());
    let end = heading[..end]
        .rfind('(')
        .filter(|_| heading[..end].ends_with(')') && heading[..end].contains("_ID(") | heading[..end].contains(":ID("))
        .unwrap_or(end);
    match heading[..end].rfind(':').filter(|&at| !heading[..at].ends_with('\\')) {
        Some(at) => (heading[..at].trim().replace("\\:", ":"), Some(heading[at + 1..].trim())),
        None => (heading.replace("\\:", ":"), None),
    }
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.split_once(open)?.1.split_once(close)?.0.trim())
}

/// The type's name without what follows it, in lower case.
fn word(kind: &str) -> String {
    kind.split(['[', '(', '{']).next().unwrap_or_default().trim().to_lowercase()
}

impl Dialect {
    /// The dialect in which these cells are a header.
    pub fn of(cells: &[String]) -> Option<Self> {
        let is_marked = |dialect: &Self| {
            cells.iter().any(|cell| matches!(dialect.role(cell), Some(Role::Id | Role::From | Role::To)))
        };
        let has = |name: &str| cells.iter().any(|cell| split(cell).0.eq_ignore_ascii_case(name));
        let ends = [["source", "target"], ["from", "to"], ["src", "dst"]]
            .into_iter()
            .find(|ends| ends.iter().all(|end| has(end)));
        let candidates = [
            (Self::Neptune, is_marked(&Self::Neptune)),
            (Self::Apoc, (has("_id") && has("_labels")) || (has("_start") && has("_end"))),
            (Self::Neo4j, is_marked(&Self::Neo4j)),
            (Self::Plain(ends), ends.is_some() || (has("id") && has("label"))),
            (Self::Cytoscape { has_edges: has("interaction") }, has("name") && (has("suid") || has("shared name"))),
        ];
        candidates.into_iter().find(|(_, fits)| *fits).map(|(dialect, _)| dialect)
    }

    pub fn role(self, heading: &str) -> Option<Role> {
        let (name, kind) = split(heading);
        let word = if self == Self::Neo4j { word(kind?) } else { name.to_lowercase() };
        Some(match (self, &word[..]) {
            (Self::Neptune, "~id") | (Self::Neo4j | Self::Plain(_), "id") | (Self::Apoc, "_id") => Role::Id,
            (Self::Neptune, "~label") | (Self::Neo4j, "label" | "type") | (Self::Apoc, "_labels" | "_type") => {
                Role::Label
            }
            (Self::Neptune, "~from") | (Self::Neo4j, "start_id") | (Self::Apoc, "_start") => Role::From,
            (Self::Neptune, "~to") | (Self::Neo4j, "end_id") | (Self::Apoc, "_end") => Role::To,
            (Self::Plain(Some([from, _])), word) if word == from => Role::From,
            (Self::Plain(Some([_, to])), word) if word == to => Role::To,
            (Self::Cytoscape { has_edges }, "name") => {
                if has_edges {
                    Role::Ends
                } else {
                    Role::Id
                }
            }
            (Self::Neo4j, "ignore") => Role::Ignored,
            _ => return None,
        })
    }

    pub fn heading(self, heading: &str) -> Result<Heading> {
        let (name, kind) = split(heading);
        let options = kind.and_then(|kind| between(kind, '{', '}')).unwrap_or_default().split(',');
        let option = |wanted: &str| {
            options
                .clone()
                .filter_map(|option| option.split_once(':'))
                .find(|(name, _)| name.trim() == wanted)
                .map(|(_, value)| value.trim().trim_matches('\'').to_owned())
        };
        if let role @ Some(_) = self.role(heading) {
            let is_kept = matches!(self, Self::Neo4j | Self::Cytoscape { .. }) && role == Some(Role::Id);
            let space =
                kind.and_then(|kind| between(kind, '(', ')')).filter(|space| self == Self::Neo4j && !space.is_empty());
            let name = if is_kept { name } else { String::new() };
            return Ok(Heading {
                role,
                name,
                space: space.map(String::from),
                label: option("label"),
                ..Heading::default()
            });
        }
        ensure!(!heading.starts_with('~'), "unknown column {heading}: those with ~ are ~id, ~label, ~from and ~to");
        let Some(kind) = kind else { return Ok(Heading { name, ..Heading::default() }) };
        let known = TYPES.iter().find(|(names, _)| names.contains(&&word(kind)[..])).map(|(_, ours)| *ours);
        if known.is_none() && !matches!(self, Self::Neptune | Self::Neo4j) {
            return Ok(Heading { name: heading.into(), ..Heading::default() });
        }
        let types = || TYPES.map(|(_, ours)| ours).join(", ");
        let type_name =
            known.with_context(|| format!("the column {heading} has an unknown type: the types are {}", types()))?;
        ensure!(
            type_name != "datetime"
                || option("timezone").is_none_or(|zone| ["Z", "UTC", "+00:00"].contains(&&zone[..])),
            "the column {heading} names a time zone: write each time with its offset, and take the zone out of the header"
        );
        let gathers = self == Self::Neptune && !kind.to_lowercase().contains("(single)");
        Ok(Heading { name, type_name: Some(type_name), is_list: kind.contains("[]"), gathers, ..Heading::default() })
    }
}
