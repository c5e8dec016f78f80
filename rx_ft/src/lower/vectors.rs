//! KNN and VECTOR_RANGE.

use std::ops::Bound::{Included, Unbounded};

use bstr::BString;
use rx_base::Result;
use rx_model::condition::{Condition, Origin};
use rx_model::vector::{Effort, Metric, Nearest, Target};
use sjiboleth::ft::{self, Setting};

use super::Lowering;
use crate::arguments::parsed_number;
use crate::definition::{Attribute, Type};
use crate::replies::{named, refusal};

/// Distances are shown in single precision, and one that shows as the radius is within it.
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

pub struct Knn {
    pub count: u64,
    pub nearest: Box<Nearest>,
}

/// A distance that the results have as a property.
pub struct Measure {
    pub name: BString,
    pub target: Target,
    /// Whether it is that of KNN, and not of a range.
    pub is_nearest: bool,
}

impl Lowering<'_> {
    fn target(&self, attribute: Option<&Attribute>, name: &[u8], vector: &[u8]) -> Result<Target> {
        let index = attribute.and_then(Attribute::vector_index);
        let index = index.ok_or_else(|| refusal(format!("Expected a VECTOR field: `{}`", named(name))))?;
        let (given, due) = (vector.len(), index.dimensions as usize * index.element.bytes());
        if given != due {
            let problem = format!("query vector blob size ({given}) does not match index's expected size ({due})");
            return Err(refusal(format!("Error parsing vector similarity query: {problem}.")));
        }
        self.meter.hold(8 * given).and_then(|()| index.target(vector))
    }

    fn measure(&mut self, name: BString, target: &Target, is_nearest: bool) -> Result<()> {
        if self.asked.index.attribute(&name).is_some() || self.measures.iter().any(|known| known.name == name) {
            return Err(refusal(format!(
                "Property `{}` already exists in schema or was specified twice",
                named(&name)
            )));
        }
        self.measures.push(Measure { name, target: target.clone(), is_nearest });
        Ok(())
    }

    pub(super) fn knn(&mut self, ft::Nearest { count, field, vector, settings }: &ft::Nearest) -> Result<Knn> {
        let attribute = self.asked.index.attribute(field);
        let target = self.target(attribute, field, vector)?;
        let whole = |text: &[u8]| parsed_number(text).filter(|count| *count >= 0.0 && count.fract() == 0.0);
        let count =
            whole(count).ok_or_else(|| refusal(format!("Invalid numeric value ({}) for KNN", named(count))))? as u64;
        let has_graph = matches!(attribute.map(|attribute| &attribute.kind), Some(Type::Vector { graph: Some(_), .. }));
        let (mut effort, mut name) =
            (if has_graph { Effort::Usual } else { Effort::Exact }, [b"__", &field[..], b"_score"].concat());
        for (setting, value) in settings {
            match (&setting.to_ascii_lowercase()[..], &value.to_ascii_lowercase()[..], whole(value)) {
                (b"yield_distance_as", ..) => name = value.to_vec(),
                (b"hybrid_policy", b"adhoc_bf", _) => effort = Effort::Exact,
                (b"ef_runtime", _, Some(breadth @ 1.0..)) if has_graph => {
                    effort = if effort == Effort::Exact { effort } else { Effort::Breadth(breadth as u32) }
                }
                // A walk tests the filter as it goes, and so has no batches.
                (b"hybrid_policy", b"batches", _) | (b"batch_size", _, Some(1.0..)) => {}
                _ => return Err(refusal("Error parsing vector similarity parameters: Invalid option")),
            }
        }
        self.measure(name.into(), &target, true)?;
        Ok(Knn { count, nearest: Nearest { target, effort }.into() })
    }

    pub(super) fn vector_range(
        &mut self,
        attribute: &Attribute,
        radius: f64,
        vector: &[u8],
        settings: &[Setting],
    ) -> Result<Condition> {
        let target = self.target(Some(attribute), &attribute.name, vector)?;
        if radius < 0.0 {
            return Err(refusal("Error parsing vector similarity query: negative radius given in a range query"));
        }
        for (setting, value) in settings {
            match &setting.to_ascii_lowercase()[..] {
                b"yield_distance_as" => self.measure(value[..].into(), &target, false)?,
                // A range is exact, and so needs no margin.
                b"epsilon" if parsed_number(value).is_some_and(|margin| margin > 0.0) => {}
                b"weight" => {}
                _ => return Err(refusal("Error parsing vector similarity parameters: Invalid option")),
            }
        }
        let most = match target.index.metric {
            Metric::L2 => (radius * (1.0 + ROUNDING)).sqrt(),
            _ => radius + ROUNDING * radius.max(0.5),
        };
        Ok(Condition::Distance(Origin::Vector(target).into(), (Unbounded, Included(most))))
    }
}
