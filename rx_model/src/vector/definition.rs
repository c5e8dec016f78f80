//! The definitions of vector indexes. They are stored as JSON beside those of the other declared indexes.

use bstr::BString;
use rx_base::{Error, Result, shown};
use serde::{Deserialize, Serialize};

use crate::document::Kind;
use crate::layout::is_reserved;
use crate::stored::Escaped;

/// The version that this release writes, and the only one that it reads.
const VERSION: u32 = 1;
const MAX_DIMENSIONS: u32 = 32_768;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Metric {
    Cosine,
    L2,
    Ip,
}

/// How the numbers of a vector are written where it is binary. All are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Element {
    Float32,
    Float16,
    Float64,
    Int8,
    Bfloat16,
}

impl Metric {
    pub const ALL: [Self; 3] = [Self::Cosine, Self::L2, Self::Ip];

    pub fn name(self) -> &'static str {
        ["COSINE", "L2", "IP"][self as usize]
    }
}

impl Element {
    pub const ALL: [Self; 5] = [Self::Float32, Self::Float16, Self::Float64, Self::Int8, Self::Bfloat16];

    pub fn name(self) -> &'static str {
        ["FLOAT32", "FLOAT16", "FLOAT64", "INT8", "BFLOAT16"][self as usize]
    }

    pub fn bytes(self) -> usize {
        [4, 2, 8, 1, 2][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VectorIndex {
    pub name: BString,
    /// Whether it covers strings and RedisJSON documents, and not hashes.
    pub is_json: bool,
    pub prefix: BString,
    /// A field or a JSON path.
    pub field: BString,
    pub dimensions: u32,
    pub metric: Metric,
    pub element: Element,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Hash,
    Json,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    source: Source,
    prefix: Escaped,
    vector: Escaped,
    dimensions: u32,
    metric: Metric,
    element: Element,
}

impl VectorIndex {
    /// None if the text is no definition of a vector index that this release can read.
    pub fn read(name: &[u8], text: &[u8]) -> Option<Self> {
        let Stored { version, source, prefix, vector, dimensions, metric, element } =
            serde_json::from_slice(text).ok()?;
        let is_json = matches!(source, Source::Json);
        let index = Self { name: name.into(), is_json, prefix: prefix.0, field: vector.0, dimensions, metric, element };
        (version == VERSION && index.validate().is_ok()).then_some(index)
    }

    pub fn text(&self) -> String {
        let Self { is_json, prefix, field, dimensions, metric, element, .. } = self.clone();
        let (source, prefix, vector) =
            (if is_json { Source::Json } else { Source::Hash }, Escaped(prefix), Escaped(field));
        let stored = Stored { version: VERSION, source, prefix, vector, dimensions, metric, element };
        serde_json::to_string(&stored).expect("a definition is JSON")
    }

    pub fn validate(&self) -> Result<()> {
        if !(1..=MAX_DIMENSIONS).contains(&self.dimensions) {
            Err(Error::invalid(format!("a vector has from 1 to {MAX_DIMENSIONS} dimensions")))
        } else if is_reserved(&self.prefix) || is_reserved(&self.field) {
            Err(Error::invalid("names that begin with ^ are reserved"))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn covers(&self, key: &[u8], kind: Kind) -> bool {
        key.starts_with(&self.prefix) && if self.is_json { kind.is_one_value() } else { kind == Kind::Hash }
    }
}

/// Those of one database, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VectorIndexes(pub Vec<VectorIndex>);

impl VectorIndexes {
    pub const NONE: &Self = &Self(Vec::new());

    /// From the fields of the hash of definitions.
    pub fn read(definitions: &[(BString, BString)]) -> Self {
        let mut all: Vec<_> = definitions.iter().filter_map(|(name, text)| VectorIndex::read(name, text)).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Self(all)
    }

    pub fn find(&self, name: &[u8]) -> Option<&VectorIndex> {
        self.0.iter().find(|index| index.name == name)
    }

    pub fn get(&self, name: &[u8]) -> Result<&VectorIndex> {
        self.find(name).ok_or_else(|| {
            let advice = "declare one with IDX.CREATE, or for a place write DISTANCE(place, lon, lat)";
            Error::invalid(format!("there is no vector index {}: {advice}", shown(name)))
        })
    }

    #[inline]
    pub fn covering(&self, key: &[u8], kind: Kind) -> impl Iterator<Item = &VectorIndex> {
        self.0.iter().filter(move |index| index.covers(key, kind))
    }
}
