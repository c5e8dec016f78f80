//! `@field:(…)`, which holds words in that field, or a condition on one element of it.

use bstr::BString;
use rx_base::{Error, Result, shown};
use sjiboleth::{Expr, Field, SpatialFunction};

use super::Lowering;
use crate::condition::Condition;
use crate::document::VALUE_FIELD;

/// The whole path of a member of the elements at `path`. `$value` is the element itself.
fn below(path: &[u8], name: &[u8]) -> BString {
    match (path, name) {
        (_, VALUE_FIELD) => path.into(),
        (VALUE_FIELD, _) => name.into(),
        _ => [path, b".", name].concat().into(),
    }
}

/// Gives the fields that an element's condition names their whole paths. Those within a further `@field:` get theirs
/// when that is lowered.
fn root_at(path: &[u8], expr: &mut Expr) -> Result<()> {
    match expr {
        Expr::Compare(field, _) => match field {
            Field::Named(name) => *name = below(path, name),
            Field::Special(_, name) if *name == "value" => *field = Field::Named(path.into()),
            Field::Special(..) => {}
        },
        Expr::InField(names, _) => names.iter_mut().for_each(|name| *name = below(path, name)),
        Expr::Spatial(spatial) if spatial.function == SpatialFunction::Inside || is_around(spatial) => {
            spatial.subject.iter_mut().for_each(|name| *name = below(path, name));
        }
        Expr::Spatial(_) => return Err(refusal(path)),
        Expr::Not(inner) | Expr::Weighted(_, inner, _) => root_at(path, inner)?,
        Expr::And { include, exclude } => include.iter_mut().chain(exclude).try_for_each(|one| root_at(path, one))?,
        Expr::Xor(operands) | Expr::Or(operands) => operands.iter_mut().try_for_each(|one| root_at(path, one))?,
        _ => {}
    }
    Ok(())
}

fn is_around(spatial: &sjiboleth::Spatial) -> bool {
    spatial.function == SpatialFunction::Distance && spatial.arguments.len() == 2
}

fn refusal(path: &[u8]) -> Error {
    let scope = shown([b"@", path, b":(...)"].concat());
    Error::invalid(format!(
        "{scope} takes words, comparisons and places: write a set, a traversal or a vector outside it"
    ))
}

impl Lowering<'_> {
    /// Words alone may lie in different elements.
    pub(super) fn in_scope_of(&self, inner: &Expr, fields: &[BString]) -> Result<Condition> {
        let (mut compares, mut parts) = (false, 0);
        inner.each(&mut |part| {
            compares |= matches!(part, Expr::Compare(..) | Expr::Spatial(_));
            parts += 1;
        });
        if !compares {
            return self.in_fields(inner, fields, &mut |_| Err(refusal(&fields[0])));
        }
        let of_element = |path: &BString| {
            self.meter.hold(parts * (256 + 2 * path.len()) + self.text.len())?;
            let mut rooted = inner.clone();
            root_at(path, &mut rooted)?;
            let condition = self.in_fields(&rooted, std::slice::from_ref(path), &mut |_| Err(refusal(path)))?;
            Ok(Condition::Element(path.clone(), condition.into()))
        };
        fields.iter().map(of_element).collect::<Result<_>>().map(Condition::any_of)
    }
}
