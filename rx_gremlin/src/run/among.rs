//! The operands of `within`, arranged so that text is not compared with each of them.

use rx_base::Result;
use rx_model::condition::Choices;
use rx_model::value::{Comparand, Untyped};

use super::Run;
use super::predicate::equals;
use super::value::{Set, Value};

pub struct Among {
    /// The strings and elements, which equal only themselves.
    exact: Set,
    loose: Vec<Value>,
    /// The operands as untyped text meets them, unless one is a date or a UUID.
    choices: Option<Choices>,
}

impl Among {
    pub fn new(operands: Vec<Value>) -> Self {
        let is_choice = |operand: &Value| !matches!(operand, Value::Date(_) | Value::Uuid(_));
        let choices = operands
            .iter()
            .all(is_choice)
            .then(|| Choices::new(operands.iter().filter_map(Value::comparand).map(Comparand::owned)));
        let (exact, loose): (Vec<_>, _) = operands
            .into_iter()
            .partition(|operand| matches!(operand, Value::Text(_) | Value::Vertex(_) | Value::Edge(_)));
        Self { exact: exact.into_iter().collect(), loose, choices }
    }

    pub fn operands(&self) -> impl Iterator<Item = &Value> {
        self.exact.iter().chain(&self.loose)
    }

    pub fn contains(&self, run: &Run, value: &Value) -> Result<bool> {
        let is_exact =
            || self.exact.contains(&value.as_text().map_or_else(|| value.clone(), |text| Value::Text(text.clone())));
        match (value, &self.choices) {
            (Value::Untyped(text), Some(choices)) => Ok(choices.contains(Untyped(text))),
            // A string that reads as nothing else equals no operand that does.
            (Value::Text(text), _) if self.loose.len() > 4 && Value::untyped(text).as_untyped().is_none() => {
                Ok(is_exact())
            }
            _ => {
                run.meter.tick(self.loose.len())?;
                Ok(is_exact() || self.loose.iter().any(|operand| equals(run, value, operand)))
            }
        }
    }
}
