//! What an index covers, and the types of its columns.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result, shown};
use rx_model::stored::Escaped;
use rx_model::text::fold_case;
use rx_model::value::{Number, Untyped};
use serde::{Deserialize, Serialize};

use super::tuple::{push_number, push_text};

/// The version that this release writes, and the only one that it reads.
const VERSION: u32 = 1;
pub const MAX_COLUMNS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Type {
    String,
    Int32,
    Int64,
    Uint,
    Bool,
    Float,
    Double,
    Time,
}

impl Type {
    const ALL: [Self; 8] =
        [Self::String, Self::Int32, Self::Int64, Self::Uint, Self::Bool, Self::Float, Self::Double, Self::Time];

    pub fn name(self) -> &'static str {
        ["STRING", "INT32", "INT64", "UINT", "BOOL", "FLOAT", "DOUBLE", "TIME"][self as usize]
    }

    pub fn parse(name: &[u8]) -> Result<Self> {
        Self::ALL.into_iter().find(|known| name.eq_ignore_ascii_case(known.name().as_bytes())).ok_or_else(|| {
            Error::invalid(format!(
                "unknown type {}: the types are {}",
                shown(name),
                Self::ALL.map(Self::name).join(", ")
            ))
        })
    }

    /// The number that a column of this type is compared with. It may lie between or beyond the column's values.
    fn number(self, text: &[u8]) -> Option<Number> {
        let number = Untyped(text).number();
        match self {
            Self::Bool => Untyped(text).boolean().map(|truth| Number::Integer(truth.into())),
            Self::Float => {
                number.and_then(|_| text.to_str().ok()?.parse::<f32>().ok()).map(|real| Number::Real(real.into()))
            }
            Self::Double => number.map(|number| Number::Real(number.approximate())),
            Self::Time => Untyped(text).time(),
            _ => number,
        }
    }

    fn holds(self, number: Number) -> bool {
        let (least, most): (i128, i128) = match self {
            Self::Int32 => (i32::MIN.into(), i32::MAX.into()),
            Self::Int64 | Self::Time => (i64::MIN.into(), i64::MAX.into()),
            Self::Uint => (0, u64::MAX.into()),
            Self::Bool => (0, 1),
            _ => return number.approximate().is_finite(),
        };
        (self == Self::Time || matches!(number, Number::Integer(_)))
            && (Number::Integer(least)..=Number::Integer(most)).contains(&number)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// A field, a JSON path, or `$1` and so on.
    pub name: Escaped,
    #[serde(rename = "type")]
    pub kind: Type,
    pub nocase: bool,
}

impl Column {
    /// Appends the cell of a stored value, unless the value is of another type.
    pub fn push(&self, cells: &mut Vec<u8>, text: &[u8]) -> bool {
        match self.kind {
            Type::String if self.nocase => push_text(cells, &fold_case(text)),
            Type::String => push_text(cells, text),
            kind => match kind.number(text).filter(|&number| kind.holds(number)) {
                Some(number) => push_number(cells, number),
                None => return false,
            },
        }
        true
    }

    /// The cell of a value in a condition.
    pub fn operand(&self, text: &[u8]) -> Result<Vec<u8>> {
        let mut cell = Vec::with_capacity(16);
        match self.kind {
            Type::String => _ = self.push(&mut cell, text),
            kind => push_number(&mut cell, kind.number(text).ok_or_else(|| self.mismatch(text))?),
        }
        Ok(cell)
    }

    /// The cell of a number that a column of numbers or times is compared with.
    pub fn bound(&self, number: Number) -> Vec<u8> {
        let mut cell = Vec::with_capacity(16);
        let is_rounded = matches!(self.kind, Type::Float | Type::Double);
        push_number(&mut cell, if is_rounded { Number::Real(number.approximate()) } else { number });
        cell
    }

    pub fn mismatch(&self, text: &[u8]) -> Error {
        Error::invalid(format!(
            "{} is not a valid {} for the column {}",
            shown(text),
            self.kind.name(),
            shown(&self.name.0)
        ))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Rows that IDX.INSERT gives.
    Raw,
    Hash,
    /// Strings that hold JSON, and RedisJSON documents.
    Json,
    /// The names of all keys that have a bucket. Such an index is never stored.
    #[serde(skip)]
    Keys,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    version: u32,
    pub source: Source,
    /// None where the index lists its rows.
    pub prefix: Option<Escaped>,
    pub unique: bool,
    pub columns: Vec<Column>,
}

impl Definition {
    pub fn new(source: Source, prefix: Option<BString>, unique: bool, columns: Vec<Column>) -> Self {
        Self { version: VERSION, source, prefix: prefix.map(Escaped), unique, columns }
    }

    pub fn read(text: &[u8]) -> Result<Self> {
        match serde_json::from_slice::<Self>(text) {
            Ok(definition) if definition.version == VERSION => definition.validate().map(|()| definition),
            Ok(Self { version, .. }) => {
                Err(Error::invalid(format!("the definition has the unknown format version {version}")))
            }
            Err(error) => Err(Error::invalid(format!("the definition cannot be read: {error}"))),
        }
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a definition is JSON")
    }

    pub fn validate(&self) -> Result<()> {
        let names = || self.columns.iter().map(|column| &column.name.0);
        let problem = if !(1..=MAX_COLUMNS).contains(&self.columns.len()) {
            format!("an index has from 1 to {MAX_COLUMNS} columns")
        } else if let Some((_, name)) =
            names().enumerate().find(|&(at, name)| names().take(at).any(|other| other == name))
        {
            format!("the column {} is given twice", shown(name))
        } else if self.columns.iter().any(|column| column.nocase && column.kind != Type::String) {
            "NOCASE goes only with STRING".into()
        } else if names().chain(self.prefix.as_ref().map(|prefix| &prefix.0)).any(|name| name.starts_with(b"^")) {
            "names that begin with ^ are reserved".into()
        } else if self.source == Source::Raw && self.prefix.is_some() {
            "PREFIX needs TYPE HASH or TYPE JSON".into()
        } else if self.source == Source::Json && self.prefix.is_none() {
            "TYPE JSON needs a PREFIX".into()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    pub fn column(&self, name: &[u8]) -> Option<usize> {
        self.columns.iter().position(|column| column.name.0 == name)
    }

    /// Whether plain writes must be kept from making duplicates. A raw index has no keys to write.
    pub fn checks_writes(&self) -> bool {
        self.unique && self.source != Source::Raw
    }

    /// Whether the key could be a row.
    pub fn may_cover(&self, key: &[u8]) -> bool {
        self.source != Source::Raw
            && !key.starts_with(b"^")
            && self.prefix.as_ref().is_none_or(|prefix| key.starts_with(&prefix.0))
    }
}
