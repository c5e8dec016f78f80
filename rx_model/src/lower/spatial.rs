//! DISTANCE, INSIDE and NEAREST.

use std::ops::Bound::Included;

use bstr::BString;
use rx_base::{Result, shown};
use sjiboleth::{At, Comparator, Expr, Operand, Predicate, Spatial, SpatialFunction};

use super::{Lowering, Parameters, interval};
use crate::condition::{Condition, Origin};
use crate::place::{Around, Place, Point, Polygons};
use crate::protocol;
use crate::search::KeyList;
use crate::value::Untyped;

/// One `NEAREST(index, vector, count)`. Its keys are searched for before the query is compiled, and handed to that as a
/// parameter whose name is this very text.
pub struct Neighbours<'a>(pub &'a Spatial);

impl Neighbours<'_> {
    fn parameter(&self) -> BString {
        Expr::Spatial(self.0.clone().into()).to_text()
    }

    pub fn hand_over(&self, keys: &KeyList, parameters: &mut Parameters) {
        parameters.insert(self.parameter(), protocol::encode(keys).into());
    }

    /// The vector as it was given, and the count.
    pub fn arguments(&self, lowering: &Lowering) -> Result<(BString, u64)> {
        let Spatial { at, arguments, .. } = self.0;
        let count = lowering.number(*at, &arguments[1])?;
        if count < 0.0 || count.fract() != 0.0 {
            return Err(lowering.error(*at, "the count of NEAREST is a whole number that is not negative").into());
        }
        Ok((lowering.bytes(&arguments[0])?, count as u64))
    }
}

fn place(subject: &[BString]) -> Place {
    if let [lon, lat] = subject { Place::pair([lon.clone(), lat.clone()]) } else { Place::field(&subject[0]) }
}

impl Lowering<'_> {
    fn number(&self, at: At, operand: &Operand) -> Result<f64> {
        let text = self.bytes(operand)?;
        let problem = || {
            self.error(at, format!("{} is not a number", shown(&text)))
                .hint("write it without a unit: on the globe, distances are in metres")
        };
        Ok(Untyped(&text).number().ok_or_else(problem)?.approximate())
    }

    /// That of a DISTANCE.
    pub fn origin(&self, Spatial { at, subject, arguments, .. }: &Spatial) -> Result<Origin> {
        Ok(match &arguments[..] {
            [lon, lat] => {
                let centre = Point::on_globe(self.number(*at, lon)?, self.number(*at, lat)?)?;
                Origin::Place(Around { place: place(subject), centre })
            }
            _ => Origin::Vector(self.vectors.get(&subject[0])?.target(&self.bytes(&arguments[0])?)?),
        })
    }

    pub(super) fn spatial(&self, spatial: &Spatial) -> Result<Condition> {
        let Spatial { at, function, subject, arguments, predicate } = spatial;
        match (function, predicate) {
            (SpatialFunction::Inside, _) => {
                let text = self.bytes(&arguments[0])?;
                self.meter.tick(2 * text.len())?;
                Ok(Condition::Inside(Box::new((place(subject), Polygons::parse(&text)?))))
            }
            (_, Some(predicate)) => self.distance(*at, self.origin(spatial)?, predicate),
            _ => {
                let problem =
                    || self.error(*at, "NEAREST cannot stand in a rule or a GROUPBY").hint("compare DISTANCE");
                let keys: KeyList =
                    protocol::decode(self.parameters.get(&Neighbours(spatial).parameter()).ok_or_else(problem)?)?;
                Ok(Condition::key_among(keys.iter()))
            }
        }
    }

    fn distance(&self, at: At, origin: Origin, predicate: &Predicate) -> Result<Condition> {
        let (negated, bounds) = match predicate {
            Predicate::Null { negated: true } => return Ok(origin.presence()),
            Predicate::Null { negated: false } => return Ok(Condition::All.except(origin.presence())),
            Predicate::Order(comparator, value) => {
                (*comparator == Comparator::NotEqual, interval(*comparator, self.number(at, value)?))
            }
            Predicate::Between { negated, low, high } => {
                (*negated, (Included(self.number(at, low)?), Included(self.number(at, high)?)))
            }
            _ => return Err(self.error(at, "a distance takes a comparison, BETWEEN or IS NULL").into()),
        };
        let (presence, within) = (origin.presence(), Condition::Distance(origin.into(), bounds));
        Ok(if negated { presence.except(within) } else { within })
    }
}
