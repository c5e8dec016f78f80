//! Points and polygons in well-known text, and how two of them stand to each other on a plane.

use bstr::ByteSlice;
use geo::{BoundingRect, CoordsIter, Geometry, Intersects, Relate};
use rx_base::{Meter, Result};
use serde::{Deserialize, Serialize};
use wkt::TryFromWkt;

/// Parsing and relating cannot be interrupted. This much takes some milliseconds.
const LONGEST_TEXT: usize = 256 << 10;

/// How a stored shape stands to that of a query.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Relation {
    Within,
    Contains,
    Intersects,
    Disjoint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape(Geometry);

impl Shape {
    /// None unless it is one `POINT` or `POLYGON` of up to 256 KiB.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = text.to_str().ok().filter(|text| text.len() <= LONGEST_TEXT)?.trim().to_ascii_uppercase();
        // The parser would follow collections to any depth.
        let is_simple = text.starts_with("POINT") || text.starts_with("POLYGON");
        let geometry: Geometry = is_simple.then(|| Geometry::try_from_wkt_str(&text).ok())??;
        let is_finite = geometry.coords_iter().all(|corner| corner.x.is_finite() && corner.y.is_finite());
        (is_finite && geometry.coords_count() > 0).then_some(Self(geometry))
    }

    /// Whether a stored value is a shape that stands so to this one.
    pub fn has(&self, relation: Relation, value: &[u8], meter: &Meter) -> Result<bool> {
        meter.tick(4 * value.len())?;
        let Some(Self(stored)) = Self::parse(value) else { return Ok(false) };
        meter.tick(self.0.coords_count())?;
        if !stored.bounding_rect().zip(self.0.bounding_rect()).is_some_and(|(a, b)| a.intersects(&b)) {
            return Ok(relation == Relation::Disjoint);
        }
        meter.tick(100 * (stored.coords_count() + self.0.coords_count()))?;
        let matrix = stored.relate(&self.0);
        Ok(match relation {
            Relation::Within => matrix.is_within(),
            Relation::Contains => matrix.is_contains(),
            Relation::Intersects => matrix.is_intersects(),
            Relation::Disjoint => matrix.is_disjoint(),
        })
    }
}
