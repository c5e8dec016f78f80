//! The options that order by distance: `SORTBY DISTANCE(…)` and `NEAREST`.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Meter, Result};
use rx_model::condition::{Field, Origin};
use rx_model::lower::{Lowering, Parameters};
use rx_model::search::SortBy;
use rx_model::vector::{Effort, Nearest, VectorIndexes};
use rx_module::Args;
use sjiboleth::Spatial;

/// For a part of a query or an option that needs no index and no clock.
pub fn lowered<T>(text: &[u8], parameters: &Parameters, lower: impl FnOnce(&Lowering) -> Result<T>) -> Result<T> {
    let (vectors, moving, meter) = (VectorIndexes::NONE, &Default::default(), &Meter::unlimited());
    lower(&Lowering { text, parameters, language: None, vectors, now: 0, moving, meter })
}

/// One order as it is written. A distance may name parameters, which come later.
pub enum Order {
    Known(SortBy),
    Distance(Vec<u8>, Spatial, bool),
}

impl Order {
    /// What follows SORTBY.
    pub fn read(args: &mut Args) -> Result<Self> {
        let mut text = args.bytes("the field of SORTBY")?.to_vec();
        // A client splits the function at its spaces, unless that is quoted.
        let is_open = text.get(..9).is_some_and(|start| start.eq_ignore_ascii_case(b"DISTANCE("));
        for _ in 0..8 {
            if is_open && !text.ends_with(b")") {
                text.extend(b" ".iter().chain(args.bytes("the end of DISTANCE")?));
            }
        }
        let (is_folded, descending) = (args.keyword("NOCASE"), !args.keyword("ASC") && args.keyword("DESC"));
        let is_folded = is_folded || args.keyword("NOCASE");
        Ok(match is_open.then(|| sjiboleth::parse_distance(&text)).transpose()?.flatten() {
            Some(spatial) if spatial.arguments.len() == 2 => Self::Distance(text, spatial, descending),
            Some(_) => {
                return Err(Error::invalid(
                    "SORTBY DISTANCE takes a place: order by a vector with NEAREST index vector",
                ));
            }
            None => Self::Known(SortBy::Field { field: Field::from_option(&text), descending, is_folded }),
        })
    }

    pub fn settled(self, parameters: &Parameters) -> Result<SortBy> {
        match self {
            Self::Known(by) => Ok(by),
            Self::Distance(text, spatial, descending) => {
                match lowered(&text, parameters, |lowering| lowering.origin(&spatial))? {
                    Origin::Place(around) => Ok(SortBy::Distance { around: around.into(), descending }),
                    Origin::Vector(_) => Err(Error::Internal("a place has become a vector".into())),
                }
            }
        }
    }
}

/// What follows NEAREST.
#[derive(Clone)]
pub struct Nearness {
    pub index: BString,
    pub vector: BString,
    pub effort: Effort,
}

impl Nearness {
    pub fn read(args: &mut Args) -> Result<Self> {
        let (index, vector) = (args.bytes("the index of NEAREST")?.into(), args.bytes("the vector of NEAREST")?.into());
        let effort = match () {
            () if args.keyword("EXACT") => Effort::Exact,
            () if args.keyword("EF") => Effort::Breadth(args.count("EF")?.min(u32::MAX.into()) as u32),
            () => Effort::Usual,
        };
        Ok(Self { index, vector, effort })
    }

    /// The vector may be `$name`.
    pub fn settle(&mut self, parameters: &Parameters) {
        let named = self.vector.strip_prefix(b"$").and_then(|name| parameters.get(name.as_bstr()));
        named.into_iter().for_each(|value| self.vector.clone_from(value));
    }

    pub fn for_page(&self, vectors: &VectorIndexes) -> Result<Box<Nearest>> {
        let target = vectors.get(&self.index)?.target(&self.vector).map_err(|error| match &self.vector[..] {
            [b'$', name @ ..] if name.iter().all(u8::is_ascii_graphic) => {
                Error::invalid(format!("unknown parameter {}: give it with PARAMS", rx_base::shown(name)))
            }
            _ => error,
        })?;
        Ok(Box::new(Nearest { target, effort: self.effort }))
    }
}
