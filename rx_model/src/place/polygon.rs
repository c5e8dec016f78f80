//! Polygons in well-known text. Their sides are straight on a map of longitudes and latitudes, as in GeoJSON.

use bstr::ByteSlice;
use rx_base::{Error, Result};
use serde::{Deserialize, Serialize};
use wkt::Wkt;

use super::{Bounds, Point};

/// A point this close to a side lies on it, in degrees. It is a tenth of a millimetre.
const ON_A_SIDE: f64 = 1e-9;

/// Parsing cannot be interrupted. This much takes about 20 ms.
const LONGEST_TEXT: usize = 1 << 20;

/// Each as the sides of its outline and of its holes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Polygons(Vec<Vec<[Point; 2]>>);

impl Polygons {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let invalid = |problem: &str| Error::invalid(format!("INSIDE takes a POLYGON or a MULTIPOLYGON: {problem}"));
        if text.len() > LONGEST_TEXT {
            return Err(invalid("its text is over the limit of 1 MiB"));
        }
        let text = text.to_str_lossy().trim().to_ascii_uppercase();
        // The parser would follow collections to any depth, and stop at the end of the first shape.
        let mut depths = text.bytes().scan(0, |depth, byte| {
            *depth += i32::from(byte == b'(') - i32::from(byte == b')');
            Some(byte == b')' && *depth == 0)
        });
        if !text.trim_start_matches("MULTI").starts_with("POLYGON")
            || depths.position(|ends| ends) != Some(text.len() - 1)
        {
            return Err(invalid("write POLYGON((lon lat, lon lat, …))"));
        }
        let polygons = match text.parse::<Wkt<f64>>().map_err(invalid)? {
            Wkt::Polygon(polygon) => vec![polygon],
            Wkt::MultiPolygon(several) => several.into_inner().0,
            _ => Vec::new(),
        };
        let sides = |polygon: &wkt::types::Polygon| {
            let mut sides = Vec::new();
            for ring in polygon.rings() {
                let corners = ring.coords().iter().map(|corner| Point::on_globe(corner.x, corner.y));
                let corners: Vec<Point> = corners.collect::<Result<_>>()?;
                if corners.len() < 4 || corners.first() != corners.last() {
                    return Err(invalid("a ring has at least three corners, and ends with its first"));
                }
                sides.extend(corners.windows(2).map(|side| [side[0], side[1]]));
            }
            Ok(sides)
        };
        polygons.iter().map(sides).collect::<Result<_>>().map(Self)
    }

    pub fn sides(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn bounds(&self) -> Bounds {
        let corners = || self.0.iter().flatten().map(|[corner, _]| *corner);
        let outmost = |pick: fn(f64, f64) -> f64, margin: f64| {
            let both = corners().reduce(|a, b| Point { lon: pick(a.lon, b.lon), lat: pick(a.lat, b.lat) });
            let Point { lon, lat } = both.unwrap_or(Point { lon: 0.0, lat: 0.0 });
            Point { lon: lon + margin, lat: lat + margin }.spot()
        };
        [outmost(f64::min, -ON_A_SIDE), outmost(f64::max, ON_A_SIDE)]
    }

    /// The sides belong to a polygon.
    pub fn contain(&self, point: Point) -> bool {
        self.contain_all_near(point, ON_A_SIDE).unwrap_or(true)
    }

    /// Whether the points within so many degrees are all inside, or all outside. None if a side may pass between them.
    pub fn contain_all_near(&self, Point { lon, lat }: Point, blur: f64) -> Option<bool> {
        let mut is_in_any = false;
        for sides in &self.0 {
            let mut is_inside = false;
            for [a, b] in sides.iter().filter(|[a, b]| a.lat.min(b.lat) - blur <= lat && lat <= a.lat.max(b.lat) + blur)
            {
                let (east, north) = (b.lon - a.lon, b.lat - a.lat);
                let leftwards = east * (lat - a.lat) - north * (lon - a.lon);
                let is_beside = a.lon.min(b.lon) - blur <= lon && lon <= a.lon.max(b.lon) + blur;
                if is_beside && leftwards.abs() <= blur * (east.abs() + north.abs()) {
                    return None;
                }
                is_inside ^= (a.lat > lat) != (b.lat > lat) && (leftwards > 0.0) == (north > 0.0);
            }
            is_in_any |= is_inside;
        }
        Some(is_in_any)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_are_inside_and_holes_are_not() {
        let text =
            b" MultiPolygon (((0 0, 10 0, 10 10, 0 10, 0 0), (4 4, 6 4, 5 6, 4 4)), ((20 0, 30 0, 20 10, 20 0))) ";
        let polygons = Polygons::parse(text).unwrap();
        let is_in = |(lon, lat)| polygons.contain(Point { lon, lat });
        assert!([(1.0, 4.0), (0.0, 0.0), (10.0, 5.0), (5.0, 4.0), (25.0, 5.0), (1.0, 6.0)].into_iter().all(is_in));
        assert!(![(5.0, 5.0), (-1.0, 0.0), (15.0, 10.0), (25.1, 5.0), (10.00001, 5.0)].into_iter().any(is_in));
        for text in
            ["", "POINT(1 2)", "POLYGON((0 0,1 0,1 1))", "POLYGON((0 0,1 0,1 99,0 0))", "POLYGON((0 0,1 0,1 1,0 0)) x"]
        {
            assert!(Polygons::parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}
