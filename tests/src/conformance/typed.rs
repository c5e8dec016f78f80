//! Results with their types, read from GraphSON and written as Gremlin literals.

use serde_json::Value as Json;

#[derive(Clone, Debug)]
pub enum Typed {
    Null,
    Bool(bool),
    Text(String),
    /// Gremlin's suffix for its type, and its digits. A scenario may leave the type open.
    Number(Option<char>, String),
    /// A date, a UUID or a token, as its literal.
    Literal(String),
    Vertex(String),
    Edge(String),
    /// A name and a value.
    Property(String, Box<Typed>),
    List(Vec<Typed>),
    Set(Vec<Typed>),
    Map(Vec<(Typed, Typed)>),
    Path(Vec<Typed>),
    /// The vertices and the edges.
    Graph([Vec<Typed>; 2]),
}

pub fn same_items<T: PartialEq>(a: &[T], b: &[T]) -> bool {
    let mut unmatched: Vec<&T> = b.iter().collect();
    a.len() == b.len()
        && a.iter().all(|item| {
            unmatched.iter().position(|other| *other == item).map(|index| unmatched.swap_remove(index)).is_some()
        })
}

impl PartialEq for Typed {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Text(a), Self::Text(b))
            | (Self::Literal(a), Self::Literal(b))
            | (Self::Vertex(a), Self::Vertex(b))
            | (Self::Edge(a), Self::Edge(b)) => a == b,
            (Self::Number(s, a), Self::Number(t, b)) => {
                let rounded = |real: f64| if *s == Some('f') { (real as f32).into() } else { real };
                let is_real = [a, b].iter().any(|digits| digits.contains(['.', 'e', 'E']));
                (s == t || s.is_none() || t.is_none())
                    && (a == b || (is_real && a.parse().is_ok_and(|a| b.parse().map(rounded) == Ok(rounded(a)))))
            }
            (Self::Property(a, x), Self::Property(b, y)) => a == b && x == y,
            (Self::List(a), Self::List(b)) | (Self::Path(a), Self::Path(b)) => a == b,
            (Self::Set(a), Self::Set(b)) => same_items(a, b),
            (Self::Map(a), Self::Map(b)) => same_items(a, b),
            _ => false,
        }
    }
}

impl Typed {
    pub fn from_graphson(json: &Json) -> Self {
        let (content, text) =
            (&json["@value"], |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned));
        let items = |json: &Json| json.as_array().into_iter().flatten().map(Self::from_graphson).collect::<Vec<_>>();
        let number = |suffix| Self::Number(Some(suffix), text(content));
        match (json, json["@type"].as_str().unwrap_or_default()) {
            (Json::Null, _) => Self::Null,
            (Json::Bool(truth), _) => Self::Bool(*truth),
            (Json::String(text), _) => Self::Text(text.clone()),
            (_, "gx:Byte") => number('b'),
            (_, "gx:Int16") => number('s'),
            (_, "g:Int32") => number('i'),
            (_, "g:Int64") => number('l'),
            (_, "gx:BigInteger") => number('n'),
            (_, "g:Float") => number('f'),
            (_, "g:Double") => number('d'),
            (_, "gx:BigDecimal") => number('m'),
            (_, "gx:OffsetDateTime") => Self::date(&text(content)),
            (_, "g:UUID") => Self::Literal(format!("UUID('{}')", text(content))),
            (_, family @ ("g:T" | "g:Direction" | "g:Merge")) => {
                Self::Literal(format!("{}.{}", &family[2..], text(content)))
            }
            (_, "g:Vertex") => Self::Vertex(text(&content["id"])),
            (_, "g:Edge") => Self::Edge(text(&content["id"])),
            (_, "g:VertexProperty" | "g:Property") => Self::Property(
                text(content.get("key").unwrap_or(&content["label"])),
                Box::new(Self::from_graphson(&content["value"])),
            ),
            (_, "g:List") => Self::List(items(content)),
            (_, "g:Set") => Self::Set(items(content)),
            (_, "g:Map") => {
                Self::Map(items(content).chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect())
            }
            (_, "g:Path") => Self::Path(items(&content["objects"]["@value"])),
            (_, "g:Tree") => Self::Map(
                content
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|branch| (Self::from_graphson(&branch["key"]), Self::from_graphson(&branch["value"])))
                    .collect(),
            ),
            (_, "tinker:graph") => Self::Graph([items(&content["vertices"]), items(&content["edges"])]),
            _ => Self::Literal(json.to_string()),
        }
    }

    /// The scenarios write some dates with a fraction of zero.
    pub fn date(text: &str) -> Self {
        Self::Literal(format!("datetime('{}')", text.replace(".000Z", "Z")))
    }

    /// What "iterated next" compares: the items of the first result.
    pub fn unfolded(self) -> Vec<Self> {
        match self {
            Self::List(items) | Self::Set(items) | Self::Path(items) => items,
            other => vec![other],
        }
    }

    pub fn literal(&self) -> String {
        let all = |items: &[Self]| items.iter().map(Self::literal).collect::<Vec<_>>().join(", ");
        match self {
            Self::Null => "null".into(),
            Self::Bool(truth) => truth.to_string(),
            Self::Text(text) | Self::Vertex(text) | Self::Edge(text) => Json::from(text.as_str()).to_string(),
            Self::Number(suffix, digits) if digits.ends_with(|c: char| c.is_ascii_digit()) => {
                format!("{digits}{}", suffix.map(String::from).unwrap_or_default())
            }
            Self::Number(_, literal) | Self::Literal(literal) => literal.clone(),
            Self::List(items) | Self::Path(items) => format!("[{}]", all(items)),
            Self::Set(items) if items.len() == 1 => format!("{{ {} }}", all(items)),
            Self::Set(items) => format!("{{{}}}", all(items)),
            Self::Map(entries) if entries.is_empty() => "[:]".into(),
            Self::Map(entries) => format!(
                "[{}]",
                entries
                    .iter()
                    .map(|(key, value)| format!("({}): {}", key.literal(), value.literal()))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            Self::Property(..) | Self::Graph(_) => format!("{self:?}"),
        }
    }
}
