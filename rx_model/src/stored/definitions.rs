//! The `^def:…` hashes, which define rules and declared links.

use bstr::BString;
use foldhash::HashMap;
use rx_base::{Error, Result, shown};

/// The version that this release writes, and the only one that it reads.
const VERSION: (&str, &str) = ("version", "1");

type Fields = Vec<(BString, BString)>;

fn versioned(fields: Fields) -> Result<HashMap<BString, BString>> {
    let fields: HashMap<_, _> = fields.into_iter().collect();
    match fields.get(VERSION.0.as_bytes()) {
        Some(version) if version == VERSION.1 => Ok(fields),
        version => Err(Error::invalid(format!(
            "the definition has the unknown format version {}",
            version.map_or("none".into(), shown)
        ))),
    }
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct RuleDefinition {
    pub query: BString,
    /// Empty where there is none.
    pub on_enter: BString,
    pub on_exit: BString,
}

impl RuleDefinition {
    /// The field that says what has become of the rule's set. It is no part of the definition.
    pub const STATE: &str = "state";

    pub fn read(fields: Fields) -> Result<Self> {
        let mut fields = versioned(fields)?;
        let [query, on_enter, on_exit] =
            ["query", "on_enter", "on_exit"].map(|name| fields.remove(name.as_bytes()).unwrap_or_default());
        Ok(Self { query, on_enter, on_exit })
    }

    /// The arguments of HSET after the key.
    pub fn fields(&self) -> [&[u8]; 8] {
        [
            VERSION.0.as_bytes(),
            VERSION.1.as_bytes(),
            b"query",
            &self.query,
            b"on_enter",
            &self.on_enter,
            b"on_exit",
            &self.on_exit,
        ]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum LinkSource {
    Field(BString),
    /// The set whose name is the hash's with this suffix.
    Set(BString),
}

/// One of the definitions of a label.
#[derive(Clone, Debug, PartialEq)]
pub struct LinkDefinition {
    pub from: BString,
    pub source: LinkSource,
    pub to: BString,
}

impl LinkDefinition {
    pub fn read(fields: Fields) -> Result<Vec<Self>> {
        let mut fields = versioned(fields)?;
        let definition = |number: usize| {
            let mut part = |name: &str| fields.remove(format!("{number}:{name}").as_bytes());
            let source = part("field").map(LinkSource::Field).or_else(|| part("set").map(LinkSource::Set))?;
            Some(Self { from: part("from")?, source, to: part("to")? })
        };
        Ok((1..).map_while(definition).collect())
    }

    /// The arguments of HSET after the key, for the definition with this number. They count from 1.
    pub fn fields(&self, number: usize) -> Vec<BString> {
        let source = match &self.source {
            LinkSource::Field(field) => ("field", field),
            LinkSource::Set(suffix) => ("set", suffix),
        };
        let parts = [("from", &self.from), source, ("to", &self.to)]
            .map(|(name, text)| [format!("{number}:{name}").into(), text.clone()]);
        [VERSION.0.into(), VERSION.1.into()].into_iter().chain(parts.into_iter().flatten()).collect()
    }
}
