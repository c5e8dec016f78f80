//! From a formula to a function of a row. Reckoning with what is absent, or no number, gives null.

use std::cmp::Ordering;

use rx_base::{Meter, Result};
use sjiboleth::ft::{Formula, Operator};

use super::frame::Frame;
use super::functions;
use crate::replies::{named, refusal};
use crate::value::Value;

/// It takes the number of the row.
pub type Compiled = Box<dyn Fn(&Frame, usize, &Meter) -> Result<Value> + Send>;

/// `slot` looks up a property. `parameters` has names and values in turn.
pub fn compile(
    formula: &Formula,
    slot: &mut dyn FnMut(&[u8]) -> Result<usize>,
    parameters: &[&[u8]],
) -> Result<Compiled> {
    let constant = |value: Value| -> Compiled { Box::new(move |_, _, _| Ok(value.clone())) };
    Ok(match formula {
        Formula::Null => constant(Value::Null),
        Formula::Number(number) => constant(Value::Number(*number)),
        Formula::Text(text) => constant(Value::text(text)),
        Formula::Parameter(name) => {
            let given = parameters
                .chunks_exact(2)
                .find(|pair| pair[0] == *name && pair[1].len() <= functions::LONGEST_PARAMETER);
            constant(Value::text(
                given.ok_or_else(|| refusal(format!("No such parameter `{}` of up to 1 KiB", named(name))))?[1],
            ))
        }
        Formula::Property(name) => {
            let slot = slot(name)?;
            Box::new(move |frame, row, _| {
                Ok(Some(frame.get(slot, row)).filter(|value| !value.is_absent()).map_or(Value::Null, Value::clone))
            })
        }
        Formula::Not(inner) => {
            let inner = compile(inner, slot, parameters)?;
            Box::new(move |frame, row, meter| Ok(Value::truth(!inner(frame, row, meter)?.is_true())))
        }
        Formula::Call(name, arguments) => {
            let function = functions::find(name, arguments.len())?;
            let arguments =
                arguments.iter().map(|argument| compile(argument, slot, parameters)).collect::<Result<Vec<_>>>()?;
            Box::new(move |frame, row, meter| {
                let values =
                    arguments.iter().map(|argument| argument(frame, row, meter)).collect::<Result<Vec<_>>>()?;
                let size: usize = values.iter().map(Value::size).sum();
                meter.tick(8 + size / 8).and_then(|()| meter.afford(32 * size))?;
                Ok(function(&values).unwrap_or(Value::Null))
            })
        }
        Formula::Chain(first, others) => {
            let first = compile(first, slot, parameters)?;
            let others = others.iter().map(|(operator, other)| Ok((*operator, compile(other, slot, parameters)?)));
            let others = others.collect::<Result<Vec<_>>>()?;
            Box::new(move |frame, row, meter| {
                others.iter().try_fold(first(frame, row, meter)?, |left, (operator, right)| match operator {
                    Operator::Or | Operator::And if left.is_true() == (*operator == Operator::Or) => {
                        Ok(Value::truth(left.is_true()))
                    }
                    _ => meter
                        .tick(left.size() / 24)
                        .and_then(|()| Ok(operate(*operator, &left, &right(frame, row, meter)?))),
                })
            })
        }
    })
}

fn operate(operator: Operator, left: &Value, right: &Value) -> Value {
    let compared = |passes: fn(Ordering) -> bool| Value::truth(left.compare(right).is_some_and(passes));
    let reckoned = |reckon: fn(f64, f64) -> f64| {
        left.number().zip(right.number()).map_or(Value::Null, |(a, b)| Value::Number(reckon(a, b)))
    };
    match operator {
        Operator::Or | Operator::And => Value::truth(right.is_true()),
        Operator::Equal => compared(Ordering::is_eq),
        Operator::NotEqual => Value::truth(left.compare(right) != Some(Ordering::Equal)),
        Operator::AtMost => compared(Ordering::is_le),
        Operator::AtLeast => compared(Ordering::is_ge),
        Operator::Less => compared(Ordering::is_lt),
        Operator::Greater => compared(Ordering::is_gt),
        Operator::Add => reckoned(|a, b| a + b),
        Operator::Subtract => reckoned(|a, b| a - b),
        Operator::Multiply => reckoned(|a, b| a * b),
        Operator::Divide => reckoned(|a, b| if b == 0.0 { f64::NAN } else { a / b }),
        Operator::Remainder => reckoned(|a, b| a.trunc() % b.trunc()),
        Operator::Power => reckoned(f64::powf),
    }
}
