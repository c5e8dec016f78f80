//! DISTANCE, INSIDE and NEAREST.

use bstr::{BString, ByteSlice};

use crate::scanner::{Parsed, Scanner};
use crate::{Operand, Spatial, SpatialFunction};

const STOPS: &[u8] = b"(),";

impl Scanner<'_> {
    /// One of the functions as a condition.
    pub fn spatial_condition(&mut self) -> Parsed<Option<Spatial>> {
        let Some(mut spatial) = self.spatial()? else { return Ok(None) };
        if spatial.function == SpatialFunction::Distance {
            let hint = "compare the distance, as in DISTANCE(place, 10.75, 59.91) < 500";
            spatial.predicate = Some(self.predicate()?.ok_or_else(|| self.unexpected().hint(hint))?);
        }
        Ok(Some(spatial))
    }

    /// The function up to its closing bracket.
    pub fn spatial(&mut self) -> Parsed<Option<Spatial>> {
        let at = self.at();
        let Some(function) = SpatialFunction::ALL.into_iter().find(|function| self.call_of(function.name())) else {
            return Ok(None);
        };
        let is_pair = self.call_of("POINT");
        let subject = if is_pair { self.list(")", Self::name)? } else { vec![self.name()?] };
        let arguments = if self.eat(",") { self.list(")", Self::spatial_operand)? } else { Vec::new() };
        let (counts, usage) = match function {
            SpatialFunction::Distance => {
                (1 + usize::from(is_pair)..=2, "DISTANCE(place, longitude, latitude) or DISTANCE(index, vector)")
            }
            SpatialFunction::Inside => (1..=1, "INSIDE(place, 'POLYGON((lon lat, …))')"),
            SpatialFunction::Nearest => (2..=2 - usize::from(is_pair), "NEAREST(index, vector, count)"),
        };
        if !counts.contains(&arguments.len()) || subject.len() != 1 + usize::from(is_pair) {
            let problem = format!("{} has the wrong arguments", function.name());
            return Err(self.error_at(at, problem).hint(format!("write {usage}")));
        }
        Ok(Some(Spatial { at, function, subject, arguments, predicate: None }))
    }

    /// Takes a name with the bracket behind it.
    pub fn call_of(&mut self, name: &str) -> bool {
        self.attempt(|s| (s.keyword(name) && s.eat_adjacent("(")).then_some(())).is_some()
    }

    fn name(&mut self) -> Parsed<BString> {
        if let Some(name) = self.backticked()? {
            return Ok(name);
        } else if let Some(name) = self.quoted()? {
            return Ok(name);
        }
        match self.until(STOPS) {
            [] => Err(self.unexpected().hint("expected the name of a field or an index")),
            [b'@', name @ ..] | name => Ok(name.into()),
        }
    }

    /// A vector may be written out without quotes.
    fn spatial_operand(&mut self) -> Parsed<Operand> {
        if self.peek() != Some(b'[') {
            return self.plain_operand(STOPS);
        }
        let end = self.rest().find_byte(b']').ok_or_else(|| self.error("unclosed bracket"))?;
        let array = &self.rest()[..=end];
        self.offset += array.len();
        Ok(Operand::Bare(array.into()))
    }
}
