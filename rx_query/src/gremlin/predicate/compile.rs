//! From an argument to a predicate.

use super::Predicate;
use crate::gremlin::compile::Compiler;
use crate::gremlin::value::Value;
use bstr::ByteSlice;
use rx_model::Result;
use rx_model::number::Number;
use rx_model::text::Regex;
use sjiboleth::{Argument, ArgumentKind, Call, Step};
use std::cmp::Ordering;

const NAMES: &[&str] = &[
    "eq",
    "neq",
    "lt",
    "lte",
    "gt",
    "gte",
    "inside",
    "outside",
    "between",
    "within",
    "without",
    "typeOf",
    "not",
    "containing",
    "notContaining",
    "startingWith",
    "notStartingWith",
    "endingWith",
    "notEndingWith",
    "regex",
    "notRegex",
];

/// The names of `GType`, and the Java classes that stand for them.
const TYPES: &[(&str, &str)] = &[
    ("bigdecimal", "BigDecimal"),
    ("bigint", "BigInteger"),
    ("binary", "ByteBuffer"),
    ("boolean", "Boolean"),
    ("byte", "Byte"),
    ("char", "Character"),
    ("datetime", "OffsetDateTime"),
    ("double", "Double"),
    ("duration", "Duration"),
    ("edge", "Edge"),
    ("float", "Float"),
    ("graph", "Graph"),
    ("int", "Integer"),
    ("list", "List"),
    ("long", "Long"),
    ("map", "Map"),
    ("null", "null"),
    ("number", "Number"),
    ("path", "Path"),
    ("property", "Property"),
    ("set", "Set"),
    ("short", "Short"),
    ("string", "String"),
    ("tree", "Tree"),
    ("uuid", "UUID"),
    ("vertex", "Vertex"),
    ("vproperty", "VertexProperty"),
];

impl Compiler<'_> {
    /// The argument as a predicate, if it is one. `lt(age, 21)` is a step.
    pub fn predicate(&mut self, argument: &Argument) -> Result<Option<Predicate>> {
        let Some((first, others)) = predicate_calls(argument) else { return Ok(None) };
        let mut predicate = self.simple_predicate(first)?;
        for (index, step) in others.iter().enumerate() {
            let mut operand = |call: &Call| match &call.arguments[..] {
                [only] if index < self.max_depth => {
                    self.predicate(only)?.ok_or_else(|| self.error(only.at, "expected a predicate"))
                }
                _ => {
                    Err(self
                        .error(call.at, format!("{}() takes one predicate, up to {} times", call.name, self.max_depth)))
                }
            };
            predicate = match (step, predicate) {
                (Step::Call(call), predicate) if call.name.eq_ignore_ascii_case("and") => {
                    Predicate::And(vec![predicate, operand(call)?])
                }
                (Step::Call(call), predicate) if call.name.eq_ignore_ascii_case("or") => {
                    Predicate::Or(vec![predicate, operand(call)?])
                }
                (Step::Call(call), predicate) if call.name.eq_ignore_ascii_case("negate") && index < self.max_depth => {
                    predicate.negated()
                }
                (Step::Call(Call { at, .. }) | Step::Group(at, _), _) => {
                    return Err(self.error(*at, "a predicate goes on only with and(), or() or negate()"));
                }
            };
            self.count_step()?;
        }
        Ok(Some(predicate))
    }

    /// A predicate, or equality with a value.
    pub fn test(&mut self, argument: &Argument) -> Result<Predicate> {
        if let ArgumentKind::Chain(chain) = &argument.kind
            && let [Step::Call(call)] = &chain.steps[..]
            && predicate_calls(argument).is_none()
            && self.literal(argument)?.is_none()
        {
            return Err(self
                .lowering
                .error(call.at, format!("unknown predicate '{}'", call.name))
                .suggest(&call.name, NAMES.iter().copied())
                .into());
        }
        self.predicate(argument)?.map_or_else(|| self.equality(argument), Ok)
    }

    fn equality(&mut self, argument: &Argument) -> Result<Predicate> {
        let typed = match &argument.kind {
            ArgumentKind::Bare(word) if Number::parse(word).is_some() => Some(word[..].into()),
            ArgumentKind::Parameter(_) => Some(self.name(argument)?),
            _ => None,
        };
        Ok(Predicate::Equal(self.value(argument)?, typed))
    }

    fn simple_predicate(&mut self, call: &Call) -> Result<Predicate> {
        use Ordering::{Equal, Greater, Less};
        let name = call.name.to_ascii_lowercase();
        let order = |wanted, argument| self.value(argument).map(|operand| Predicate::Order(wanted, operand));
        Ok(match (name.as_str(), &call.arguments[..]) {
            ("lt", [operand]) => order(&[Less], operand)?,
            ("lte", [operand]) => order(&[Less, Equal], operand)?,
            ("gt", [operand]) => order(&[Greater], operand)?,
            ("gte", [operand]) => order(&[Greater, Equal], operand)?,
            ("inside", [low, high]) => Predicate::And(vec![order(&[Greater], low)?, order(&[Less], high)?]),
            ("outside", [low, high]) => Predicate::Or(vec![order(&[Less], low)?, order(&[Greater], high)?]),
            ("between", [low, high]) => Predicate::And(vec![order(&[Greater, Equal], low)?, order(&[Less], high)?]),
            ("eq", [operand]) => self.equality(operand)?,
            ("neq", [operand]) => self.equality(operand)?.negated(),
            ("within", operands) => Predicate::within(self.flattened(operands)?),
            ("without", operands) => Predicate::within(self.flattened(operands)?).negated(),
            ("not", [inner]) => self.test(inner)?.negated(),
            ("typeof", [name]) => Predicate::TypeOf(self.type_name(name)?),
            ("regex" | "notregex", [pattern]) => {
                self.lowering.meter.tick(100_000)?;
                let regex = Regex::new(&self.name(pattern)?).map_err(|problem| self.error(pattern.at, problem))?;
                Predicate::Regex(regex, name == "regex")
            }
            (text_test, [operand]) if text_test.ends_with("ing") || text_test.ends_with("with") => {
                let test: fn(&[u8], &[u8]) -> bool = match text_test {
                    "containing" => |text, part| text.contains_str(part),
                    "notcontaining" => |text, part| !text.contains_str(part),
                    "startingwith" => |text, part| text.starts_with(part),
                    "notstartingwith" => |text, part| !text.starts_with(part),
                    "endingwith" => |text, part| text.ends_with(part),
                    _ => |text, part| !text.ends_with(part),
                };
                Predicate::Text(test, self.optional_name(operand)?.map_or(Value::Null, Value::Text))
            }
            _ => return Err(self.error(call.at, format!("wrong arguments for the predicate {}()", call.name))),
        })
    }

    pub fn type_name(&mut self, argument: &Argument) -> Result<&'static str> {
        let typed = self.name(argument)?;
        let typed = typed.to_str_lossy();
        let name = typed.strip_prefix("GType.").unwrap_or(&typed);
        let known = TYPES.iter().find(|(ours, java)| name.eq_ignore_ascii_case(ours) || name == *java);
        known
            .map(|(ours, _)| *ours)
            .ok_or_else(|| rx_model::Error::invalid(format!("there is no type {}", rx_model::shown(name))))
    }
}

/// The predicate's first call and the calls that go on from it.
fn predicate_calls(argument: &Argument) -> Option<(&Call, &[Step])> {
    let ArgumentKind::Chain(chain) = &argument.kind else { return None };
    let is_qualified =
        matches!(&chain.steps[..], [Step::Call(call), _, ..] if matches!(call.name.as_str(), "P" | "TextP"));
    let (Step::Call(first), others) = chain.steps[usize::from(is_qualified)..].split_first()? else { return None };
    let is_predicate = match (first.name.to_ascii_lowercase().as_str(), &first.arguments[..]) {
        ("not", [inner]) => predicate_calls(inner).is_some(),
        ("eq" | "lt" | "gt", [_, _]) => false,
        (name, _) => NAMES.iter().any(|known| known.eq_ignore_ascii_case(name)),
    };
    is_predicate.then_some((first, others))
}
