//! Points, and the distances that GEOSEARCH gives between them.
//!
//! Redis keeps a point as a cell of a grid, about 0.6 m wide, and measures on a sphere from the middle of that cell. So
//! does this, and the two agree on which points lie within a radius. The grid here goes on to the poles.

use rx_base::{Error, Result};
use serde::{Deserialize, Serialize};

const EARTH_RADIUS: f64 = 6_372_797.560_856;
/// The latitudes of Redis end here.
const GRID_LATITUDE: f64 = 85.051_128_78;
const CELLS: f64 = (1 << 26) as f64;
/// The rows of cells below the grid of Redis.
const SOUTHERN_ROWS: f64 = (1 << 22) as f64;

/// In degrees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub lon: f64,
    pub lat: f64,
}

/// A cell of the grid. Each coordinate has 27 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub x: u32,
    pub y: u32,
}

/// The south-western and the north-eastern corner of a box, which both belong to it.
pub type Bounds = [Spot; 2];

impl Point {
    /// None if it is off the globe.
    pub fn new(lon: f64, lat: f64) -> Option<Self> {
        (lon.abs() <= 180.0 && lat.abs() <= 90.0).then_some(Self { lon, lat })
    }

    /// The same for a point of a query.
    pub fn on_globe(lon: f64, lat: f64) -> Result<Self> {
        Self::new(lon, lat).ok_or_else(|| {
            let rule = "the longitude comes first and is within ±180, and the latitude within ±90";
            Error::invalid(format!("the point {lon},{lat} is off the globe: {rule}"))
        })
    }

    pub fn spot(self) -> Spot {
        let cell = |degrees: f64, most: f64| ((degrees + most) / (2.0 * most) * CELLS).floor();
        let (x, y) = (cell(self.lon, 180.0).min(CELLS - 1.0), cell(self.lat.clamp(-90.0, 90.0), GRID_LATITUDE));
        Spot { x: x as u32, y: (y + SOUTHERN_ROWS) as u32 }
    }

    /// Gives the metres from here to a stored point.
    pub fn ruler(self) -> impl Fn(Spot) -> f64 {
        let metres_to = self.metres_to();
        move |spot| metres_to(spot.middle())
    }

    /// The same to any point.
    #[inline]
    pub fn metres_to(self) -> impl Fn(Point) -> f64 {
        let (lon, lat) = (self.lon.to_radians(), self.lat.to_radians());
        let narrowing = lat.cos();
        move |other| {
            let across = ((other.lon.to_radians() - lon) / 2.0).sin();
            let along = ((other.lat.to_radians() - lat) / 2.0).sin();
            let haversine = along * along + narrowing * other.lat.to_radians().cos() * across * across;
            2.0 * EARTH_RADIUS * haversine.min(1.0).sqrt().asin()
        }
    }

    /// One box around all that lies within so many metres, or two where that crosses the 180th meridian.
    pub fn surroundings(self, metres: f64) -> impl Iterator<Item = Bounds> {
        let angle = (metres.max(0.0) + 1.0) / EARTH_RADIUS;
        let (south, north) = (self.lat - angle.to_degrees(), self.lat + angle.to_degrees());
        let reach = (angle.sin() / self.lat.to_radians().cos()).asin().to_degrees();
        let (west, east) = match south > -90.0 && north < 90.0 && reach < 90.0 {
            true => (self.lon - reach, self.lon + reach),
            false => (-180.0, 180.0),
        };
        let wrapped =
            (west < -180.0).then_some((west + 360.0, 180.0)).or((east > 180.0).then_some((-180.0, east - 360.0)));
        let corners =
            move |(west, east)| [Self { lon: west, lat: south }.spot(), Self { lon: east, lat: north }.spot()];
        [(west, east)].into_iter().chain(wrapped).map(corners)
    }
}

impl Spot {
    /// No point is further from the middle of its cell in either direction, in degrees.
    pub const BLUR: f64 = 200.0 / CELLS;

    #[inline]
    pub fn middle(self) -> Point {
        let degrees = |cell: f64, most: f64| (cell + 0.5) / CELLS * (2.0 * most) - most;
        let lat = degrees(f64::from(self.y) - SOUTHERN_ROWS, GRID_LATITUDE).clamp(-90.0, 90.0);
        Point { lon: degrees(self.x.into(), 180.0), lat }
    }

    #[inline]
    pub fn is_within(self, [low, high]: Bounds) -> bool {
        (low.x <= self.x) & (self.x <= high.x) & (low.y <= self.y) & (self.y <= high.y)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_surroundings_hold_every_point_within_the_distance() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut degrees =
            |most: f64| most * (1.0 - rng.f64().powi(rng.i32(1..40))) * if rng.bool() { 1.0 } else { -1.0 };
        for _ in 0..100_000 {
            let [centre, other] = [(); 2].map(|()| Point::new(degrees(180.0), degrees(90.0)).unwrap());
            let mut boxes = centre.surroundings(centre.ruler()(other.spot()));
            assert!(boxes.any(|bounds| other.spot().is_within(bounds)), "{centre:?} {other:?}");
            assert!(other.ruler()(other.spot()) < 0.4);
        }
    }
}
