//! Conditions on places, and the matches that can be on a page by distance.

use std::cmp::Ordering;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use rx_base::Result;
use rx_model::any;
use rx_model::place::{Around, Bounds, Place, Point, Polygons, Spot};
use rx_model::search::{Page, Rank, SortBy};
use rx_model::value::Interval;
use smallvec::SmallVec;

use super::set::Set;
use super::union::Union;
use super::{Contenders, Work, wanted};
use crate::places::Atlas;
use crate::text::{Keys, Span};

/// Half way round the globe, in metres, and a little more.
const FURTHEST: f64 = 2.1e7;

#[derive(Clone, Copy)]
pub enum Area<'a> {
    /// Distances from a centre.
    Ring(Point, Interval<f64>),
    Polygons(&'a Polygons),
}

pub struct PlacePlan<'a> {
    place: &'a Place,
    area: Area<'a>,
    atlas: Option<&'a Atlas>,
    /// Boxes around the area, each with the runs of the atlas that hold its keys.
    boxes: SmallVec<[(Bounds, Vec<Span>); 1]>,
    /// The keys that would be looked at.
    pub estimate: u64,
}

/// The keys that may have a point.
fn holders<'a>(work: Work<'a>, place: &Place) -> Result<Set<'a>> {
    let fields = place.fields().iter().filter_map(|name| work.index.fields.find(name));
    Union::of(fields.map(|field| work.index.keys_with_field(field)), work)?.finish(work)
}

impl<'a> PlacePlan<'a> {
    pub fn new(work: Work<'a>, place: &'a Place, area: Area<'a>) -> Result<Self> {
        let bounds: SmallVec<[Bounds; 2]> = match area {
            Area::Ring(centre, (_, Included(metres) | Excluded(metres))) => centre.surroundings(metres).collect(),
            Area::Ring(centre, _) => centre.surroundings(FURTHEST).collect(),
            Area::Polygons(polygons) => [polygons.bounds()].into_iter().collect(),
        };
        let atlas = work.index.atlas(place);
        let covered = |bounds| (bounds, atlas.map(|atlas| atlas.cover(bounds)).unwrap_or_default());
        let boxes: SmallVec<[_; 1]> = bounds.into_iter().map(covered).collect();
        let estimate = match atlas {
            Some(atlas) => {
                let runs = boxes.iter().flat_map(|(_, spans)| spans);
                atlas.several.len() + runs.map(|span| atlas.count(*span) as u64).sum::<u64>()
            }
            None => holders(work, place)?.len(),
        };
        work.meter.tick(200 + estimate as usize / 256).map(|()| Self { place, area, atlas, boxes, estimate })
    }

    /// The units of work for a test of one point.
    fn cost(&self) -> usize {
        4 + if let Area::Polygons(polygons) = self.area { polygons.sides() / 4 } else { 0 }
    }

    fn by_reading(&self, work: Work, keys: Keys) -> Result<Set<'static>> {
        let points = work.index.points(self.place);
        let is_in = |point: Point| match self.area {
            Area::Ring(centre, distances) => distances.contains(&centre.ruler()(point.spot())),
            Area::Polygons(polygons) => polygons.contain(point),
        };
        let passes = |key| {
            work.meter.tick(10 + work.index.values_of(key).0.len())?;
            any(points(key), |point| work.meter.tick(self.cost()).map(|()| is_in(point)))
        };
        work.select_by_reading(keys, passes).map(Set::from)
    }

    pub fn run(&self, work: Work<'a>, within: Option<Keys>) -> Result<Set<'a>> {
        let Some(atlas) = self.atlas else {
            let keys = work.narrow(holders(work, self.place)?, within)?;
            work.index.miss_atlas(self.place, keys.len(), work.meter);
            return self.by_reading(work, keys.keys());
        };
        let (mut sure, mut unsure) =
            (Vec::new(), work.narrow(Keys::Many(&atlas.several).into(), within)?.keys().first(usize::MAX));
        let ruler = if let Area::Ring(centre, _) = self.area { Some(centre.ruler()) } else { None };
        let cost = self.cost();
        let mut sort = |key: u32, spot: Spot| match (self.area, &ruler) {
            (Area::Ring(_, distances), Some(ruler)) => sure.extend(distances.contains(&ruler(spot)).then_some(key)),
            (Area::Polygons(polygons), _) => match polygons.contain_all_near(spot.middle(), Spot::BLUR) {
                Some(is_in) => sure.extend(is_in.then_some(key)),
                None => unsure.push(key),
            },
            _ => {}
        };
        let mut test = |(key, spot)| work.meter.tick(cost).map(|()| sort(key, spot));
        work.meter.afford(8 * self.estimate as usize)?;
        let sure = if let Area::Ring(_, (Unbounded, Unbounded)) = self.area {
            work.narrow(Keys::Many(&atlas.single).into(), within)?
        } else if let Some(few) = within.filter(|keys| keys.len() < self.estimate) {
            few.in_blocks(|keys| {
                let spots = keys.iter().filter_map(|&key| Some((key, atlas.spot_of(key)?)));
                let mut boxed = spots.filter(|(_, spot)| self.boxes.iter().any(|(bounds, _)| spot.is_within(*bounds)));
                work.meter.tick(keys.len()).and_then(|()| boxed.try_for_each(&mut test))
            })?;
            sure.into()
        } else {
            for (bounds, spans) in &self.boxes {
                for run in spans.iter().flat_map(|span| atlas.runs(*span)) {
                    work.meter.tick(run.len() / 2)?;
                    run.filter(|(_, spot)| spot.is_within(*bounds)).try_for_each(&mut test)?;
                }
            }
            work.narrow(Set::of_unsorted(sure), within)?
        };
        let read = self.by_reading(work, work.narrow(Set::of_unsorted(unsure), within)?.keys())?;
        work.united([sure, read].into())
    }
}

/// The place, if the page begins with the matches that are nearest to it, and its atlas has been made.
fn nearest_first<'a>(work: Work<'a>, page: &'a Page) -> Option<(&'a Around, &'a Atlas)> {
    match page.order.first()? {
        SortBy::Distance { around, descending: false } if page.after.is_none() => {
            Some((around, work.index.atlas(&around.place)?))
        }
        _ => None,
    }
}

/// Searches ever wider circles until the page is full. `matching` picks the matches among some keys, of which there are about
/// `estimate` in all. None if a look at each match is cheaper, or turns out to be.
pub fn walk<'a>(
    work: Work<'a>,
    page: &'a Page,
    estimate: u64,
    matching: &dyn Fn(Keys) -> Result<Set<'static>>,
) -> Result<Option<Contenders>> {
    let Some((Around { place, centre }, atlas)) = nearest_first(work, page) else { return Ok(None) };
    let passed = (wanted(page) as u64).saturating_mul(atlas.single.len().max(estimate)) / estimate.max(1);
    if passed == 0 || passed > estimate / 8 {
        return Ok(None);
    }
    work.meter.tick(12 * passed as usize)?;
    let mut distances: Vec<f64> = atlas.beside(*centre, passed as usize).map(centre.ruler()).collect();
    if distances.len() < passed as usize {
        return Ok(None);
    }
    let mut metres = *distances.select_nth_unstable_by(passed as usize - 1, f64::total_cmp).1;
    while metres < FURTHEST {
        let circle = PlacePlan::new(work, place, Area::Ring(*centre, (Unbounded, Included(metres))))?;
        if circle.estimate > 2 * estimate {
            break;
        }
        let matches = matching(circle.run(work, None)?.keys())?;
        if matches.len() >= wanted(page) as u64 {
            return contenders(work, page, matches.keys());
        }
        metres = 2.0 * metres + 1.0;
    }
    Ok(None)
}

/// By a look at each match. None if all of them are contenders.
pub fn contenders(work: Work, page: &Page, matches: Keys) -> Result<Option<Contenders>> {
    let Some(by @ SortBy::Distance { around, descending }) = page.order.first() else { return Ok(None) };
    let Some(atlas) = work.index.atlas(&around.place) else {
        work.index.miss_atlas(&around.place, matches.len(), work.meter);
        return Ok(None);
    };
    work.meter.afford(24 * matches.len() as usize)?;
    let (ruler, from) = (around.centre.ruler(), page.after.as_ref().and_then(|after| after.ranks.first()));
    // Those that tie with the last page may be on this one or not, and so may those whose points must be read.
    let (mut measured, mut keys) =
        (Vec::new(), work.intersection(matches, Keys::Many(&atlas.several))?.keys().first(usize::MAX));
    matches.in_blocks(|some| {
        for (key, metres) in some.iter().filter_map(|&key| Some((key, ruler(atlas.spot_of(key)?)))) {
            match from.map(|from| by.compare(&Rank::<&[u8]>::real(metres), from)) {
                Some(Ordering::Less) => {}
                Some(Ordering::Equal) => keys.push(key),
                _ => measured.push((if *descending { -metres } else { metres }, key)),
            }
        }
        work.meter.tick(6 * some.len())
    })?;
    if measured.len() < wanted(page) {
        return Ok(None);
    }
    let last = measured.select_nth_unstable_by(wanted(page) - 1, |a, b| a.0.total_cmp(&b.0)).1.0;
    keys.extend(measured.into_iter().filter(|(metres, _)| *metres <= last).map(|(_, key)| key));
    keys.sort_unstable();
    Ok(Some(Contenders { keys, passed: 0 }))
}
