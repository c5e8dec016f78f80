//! The formulas of `APPLY` and `FILTER`, such as `floor(@price / 10) > 2 && exists(@brand)`.

use bstr::BString;

use super::Problem;
use super::cursor::{Cursor, Parsed, unescaped};

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Null,
    Number(f64),
    Text(BString),
    Property(BString),
    Parameter(BString),
    Call(BString, Vec<Formula>),
    Not(Box<Formula>),
    /// Operators that bind alike, from left to right.
    Chain(Box<Formula>, Vec<(Operator, Formula)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    AtMost,
    AtLeast,
    Less,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

/// The loosest first.
const LEVELS: [&[(&str, Operator)]; 6] = {
    use Operator::*;
    [
        &[("||", Or)],
        &[("&&", And)],
        &[("==", Equal), ("!=", NotEqual), ("<=", AtMost), (">=", AtLeast), ("<", Less), (">", Greater)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide), ("%", Remainder)],
        &[("^", Power)],
    ]
};

pub fn parse_formula(text: &[u8], max_depth: usize) -> Result<Formula, Problem> {
    let cursor = &mut Cursor::new(text, max_depth);
    let formula = chain(cursor, 0)?;
    if cursor.ahead().is_empty() { Ok(formula) } else { Err(cursor.error()) }
}

fn chain(cursor: &mut Cursor, level: usize) -> Parsed<Formula> {
    let Some(operators) = LEVELS.get(level) else { return operand(cursor) };
    let (first, mut others) = (chain(cursor, level + 1)?, Vec::new());
    while let Some((_, operator)) = operators.iter().find(|(mark, _)| cursor.eat(mark)) {
        others.push((*operator, chain(cursor, level + 1)?));
    }
    Ok(if others.is_empty() { first } else { Formula::Chain(first.into(), others) })
}

fn operand(cursor: &mut Cursor) -> Parsed<Formula> {
    cursor.enter()?;
    let formula = match cursor.ahead() {
        [b'"' | b'\'', ..] => Formula::Text(unescaped(cursor.quoted()?)[..].into()),
        _ if cursor.is_at_number() => Formula::Number(cursor.number()?),
        _ if cursor.eat("@") => Formula::Property(cursor.name()?[..].into()),
        _ if cursor.eat("$") => Formula::Parameter(cursor.name()?[..].into()),
        _ if cursor.eat("!") => Formula::Not(operand(cursor)?.into()),
        _ if cursor.eat("+") => operand(cursor)?,
        _ if cursor.eat("-") => {
            Formula::Chain(Formula::Number(0.0).into(), vec![(Operator::Subtract, operand(cursor)?)])
        }
        _ if cursor.eat("(") => chain(cursor, 0).and_then(|inner| cursor.expect(")").map(|()| inner))?,
        _ => named(cursor)?,
    };
    cursor.leave();
    Ok(formula)
}

fn named(cursor: &mut Cursor) -> Parsed<Formula> {
    let (name, mut arguments) = (BString::from(cursor.name()?.to_ascii_lowercase()), Vec::new());
    match &name[..] {
        b"null" => return Ok(Formula::Null),
        b"inf" => return Ok(Formula::Number(f64::INFINITY)),
        _ => cursor.expect("(")?,
    }
    while !cursor.eat(")") {
        if !arguments.is_empty() {
            cursor.expect(",")?;
        }
        arguments.push(chain(cursor, 0)?);
    }
    Ok(Formula::Call(name, arguments))
}
