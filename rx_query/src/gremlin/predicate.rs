//! `P` and `TextP`.

use std::cmp::Ordering;
use std::ops::Bound::{Included, Unbounded};

use bstr::{BString, ByteSlice};
use regex::bytes::{Regex, RegexBuilder};
use rx_model::Result;
use rx_model::condition::{Condition, Field, Test};
use rx_model::number::Number;
use rx_model::plain::any;
use rx_model::stored::Numeric;
use sjiboleth::{Argument, ArgumentKind, Call, Step};

use super::arithmetic::{to_f64, to_i64};
use super::compile::Compiler;
use super::run::Run;
use super::value::{Set, Text, Value};

pub enum Predicate {
    /// With the operand as it was typed, if that was a bare number.
    Equal(Value, Option<Text>),
    /// Holds where the comparison gives one of these.
    Order(&'static [Ordering], Value),
    /// The operands that equal only themselves, and the others.
    Within(Set, Vec<Value>),
    Text(fn(&[u8], &[u8]) -> bool, Value),
    Regex(Regex, bool),
    TypeOf(&'static str),
    Not(Box<Predicate>),
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
}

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
pub const TYPES: &[(&str, &str)] = &[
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

/// What is tested.
#[derive(Clone, Copy)]
pub struct Tested<'a> {
    pub value: &'a Value,
    /// The value's text, where it has no recorded type and so may have been meant as a string.
    pub untyped: Option<&'a Text>,
}

/// In `where`, operands are names. This gives what one stands for, or none if the traverser is to be left out.
pub type Resolve<'a> = &'a mut dyn FnMut(&Value) -> Result<Option<Value>>;

impl Predicate {
    pub fn within(operands: Vec<Value>) -> Self {
        let (exact, loose): (Vec<_>, _) = operands
            .into_iter()
            .partition(|operand| matches!(operand, Value::Text(_) | Value::Vertex(_) | Value::Edge(_)));
        Self::Within(exact.into_iter().collect(), loose)
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn holds(&self, run: &Run, value: &Value) -> Result<bool> {
        self.test(run, Tested { value, untyped: None })
    }

    pub fn test(&self, run: &Run, tested: Tested) -> Result<bool> {
        let Tested { value, untyped } = tested;
        let text = value.as_text().or(untyped);
        Ok(match self {
            Self::Equal(operand, typed) => {
                run.graph.equal(value, operand)
                    || (untyped.is_some() && untyped == operand.as_text().or(typed.as_ref()))
            }
            Self::Order(wanted, operand) => {
                run.graph.compare(value, operand).is_some_and(|order| wanted.contains(&order))
            }
            Self::Within(exact, loose) => {
                run.meter.tick(loose.len())?;
                exact.contains(value)
                    || untyped.is_some_and(|text| exact.contains(&Value::Text(text.clone())))
                    || loose.iter().any(|operand| run.graph.equal(value, operand))
            }
            Self::Text(test, operand) => text.zip(operand.as_text()).is_some_and(|(text, operand)| test(text, operand)),
            Self::Regex(regex, wanted) => {
                run.meter.tick(text.map_or(0, |text| text.len() * regex.as_str().len()))?;
                text.is_some_and(|text| regex.is_match(text) == *wanted)
            }
            Self::TypeOf(name) => {
                *name == value.type_name()
                    || matches!(
                        (*name, value),
                        ("number", Value::Number(_)) | ("property", Value::Property(_)) | ("map", Value::Tree(_))
                    )
            }
            Self::Not(inner) => !inner.test(run, tested)?,
            Self::And(parts) => !any(parts, |part| Ok(!part.test(run, tested)?))?,
            Self::Or(parts) => any(parts, |part| part.test(run, tested))?,
        })
    }

    /// The test with each operand replaced by what it names. With `use_bags`, an aggregate is asked and not copied.
    pub fn test_named(&self, run: &Run, value: &Value, resolve: Resolve, use_bags: bool) -> Result<Option<bool>> {
        let resolved = match self {
            Self::Equal(name, _) => resolve(name)?.map(|operand| Self::Equal(operand, None)),
            Self::Order(wanted, name) => resolve(name)?.map(|operand| Self::Order(wanted, operand)),
            Self::Text(test, name) => resolve(name)?.map(|operand| Self::Text(*test, operand)),
            Self::Within(names, _) => {
                let mut is_found = false;
                for name in names {
                    let in_bag = name.as_text().filter(|_| use_bags).and_then(|name| run.bag_contains(name, value));
                    is_found |= match in_bag {
                        Some(is_there) => is_there,
                        None => match resolve(name)? {
                            Some(operand) => {
                                run.meter.tick(operand.weight() / 16)?;
                                operand
                                    .items()
                                    .unwrap_or_else(|| vec![operand])
                                    .iter()
                                    .any(|item| run.graph.equal(value, item))
                            }
                            None => return Ok(None),
                        },
                    };
                }
                return Ok(Some(is_found));
            }
            Self::Not(inner) => return Ok(inner.test_named(run, value, resolve, use_bags)?.map(|holds| !holds)),
            Self::And(parts) | Self::Or(parts) => {
                let results: Option<Vec<bool>> =
                    parts.iter().map(|part| part.test_named(run, value, resolve, use_bags)).collect::<Result<_>>()?;
                return Ok(results.map(|results| {
                    if let Self::And(_) = self { !results.contains(&false) } else { results.contains(&true) }
                }));
            }
            Self::Regex(..) | Self::TypeOf(_) => return self.holds(run, value).map(Some),
        };
        resolved.map(|predicate| predicate.holds(run, value)).transpose()
    }

    /// The strings among the operands.
    pub fn names(&self) -> Vec<Text> {
        match self {
            Self::Equal(operand, _) | Self::Order(_, operand) | Self::Text(_, operand) => {
                operand.as_text().cloned().into_iter().collect()
            }
            Self::Within(exact, _) => exact.iter().filter_map(Value::as_text).cloned().collect(),
            Self::Not(inner) => inner.names(),
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::names).collect(),
            Self::Regex(..) | Self::TypeOf(_) => Vec::new(),
        }
    }

    /// For ids, which are strings: a number stands for its digits.
    pub fn on_ids(self) -> Self {
        let id =
            |value: Value| if let Value::Number(number) = &value { Value::text(number.to_string()) } else { value };
        match self {
            Self::Equal(operand, typed) => Self::Equal(typed.map_or_else(|| id(operand), Value::Text), None),
            Self::Within(exact, loose) => Self::within(exact.into_iter().chain(loose).map(id).collect()),
            Self::Not(inner) => inner.on_ids().negated(),
            Self::And(parts) => Self::And(parts.into_iter().map(Self::on_ids).collect()),
            Self::Or(parts) => Self::Or(parts.into_iter().map(Self::on_ids).collect()),
            other => other,
        }
    }

    /// A condition for the index that every hash meets whose `field` passes. It may let in more.
    pub fn superset(&self, field: &[u8]) -> Condition {
        let compare = |test| Condition::Compare(Field::Named(field.into()), test);
        let one_of = |operands: &mut dyn Iterator<Item = &Value>| {
            let (mut texts, mut numbers) = (Vec::<BString>::new(), Vec::new());
            for operand in operands {
                match operand {
                    Value::Text(text) => texts.push(text[..].into()),
                    // The text of a Float is not its exact value, unless that is a small integer.
                    Value::Number(number) if to_i64(number).is_some_and(|integer| integer.abs() < 1 << 24) => {
                        numbers.extend(to_i64(number).map(|integer| Number::Integer(integer.into())))
                    }
                    Value::Number(number) => return near(number, true, true).map_or(compare(Test::Present), &compare),
                    _ => return compare(Test::Present),
                }
            }
            compare(Test::one_of(texts, numbers))
        };
        match self {
            Self::Equal(operand, typed) => Condition::any_of(
                [one_of(&mut [operand].into_iter())]
                    .into_iter()
                    .chain(typed.iter().map(|text| compare(Test::one_of(vec![text[..].into()], Vec::new()))))
                    .collect(),
            ),
            Self::Within(exact, loose) => {
                let loose = loose.iter().map(|operand| one_of(&mut [operand].into_iter()));
                Condition::any_of(loose.chain([one_of(&mut exact.iter())]).collect())
            }
            Self::Order(wanted, Value::Number(number)) => {
                match near(number, wanted.contains(&Ordering::Greater), wanted.contains(&Ordering::Less)) {
                    Some(range) => Condition::Or(vec![
                        compare(range),
                        compare(Test::one_of(vec!["Infinity".into(), "-Infinity".into()], Vec::new())),
                    ]),
                    None => compare(Test::Present),
                }
            }
            Self::And(parts) => Condition::all_of(parts.iter().map(|part| part.superset(field)).collect()),
            Self::Or(parts) => Condition::any_of(parts.iter().map(|part| part.superset(field)).collect()),
            _ => compare(Test::Present),
        }
    }
}

/// A range that begins just below `number`, ends just above it, or both, by more than a Float's rounding.
fn near(number: &Numeric, from: bool, to: bool) -> Option<Test> {
    let real = Some(to_f64(number)).filter(|real| real.abs() < 1e300)?;
    let bound = |is_bounded: bool, sign: f64| {
        if is_bounded { Included(Number::Real(real + sign * (real.abs() * 2e-7 + 1e-44))) } else { Unbounded }
    };
    Some(Test::Numbers((bound(from, -1.0), bound(to, 1.0))))
}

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
                let regex = RegexBuilder::new(&self.name(pattern)?.to_str_lossy()).size_limit(1 << 20).build();
                let cause = |error: regex::Error| {
                    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
                };
                Predicate::Regex(
                    regex.map_err(|error| {
                        self.error(pattern.at, format!("invalid regular expression ({})", cause(error)))
                    })?,
                    name == "regex",
                )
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
