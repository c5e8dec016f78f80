//! Reads a command's usage line: `value`, `TOKEN`, `A|B`, `[optional]` and `repeated...`.

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Value,
    Token,
    Choice,
    Block,
}

pub struct Argument {
    pub name: &'static str,
    pub shape: Shape,
    pub parts: Vec<Argument>,
    pub is_optional: bool,
    pub is_repeated: bool,
}

impl Argument {
    fn new(name: &'static str, shape: Shape, parts: Vec<Self>) -> Self {
        Self { name, shape, parts, is_optional: false, is_repeated: false }
    }

    fn word(word: &'static str) -> Self {
        if let Some((first, _)) = word.split_once('|') {
            return Self::new(first, Shape::Choice, word.split('|').map(Self::word).collect());
        }
        Self::new(word, if word.starts_with(char::is_uppercase) { Shape::Token } else { Shape::Value }, Vec::new())
    }
}

pub fn parse(mut usage: &'static str) -> Vec<Argument> {
    sequence(&mut usage)
}

fn sequence(rest: &mut &'static str) -> Vec<Argument> {
    let eat =
        |rest: &mut &'static str, symbol| rest.trim_start().strip_prefix(symbol).map(|after| *rest = after).is_some();
    let mut arguments = Vec::new();
    while !rest.is_empty() && !eat(rest, "]") {
        let mut argument = if eat(rest, "[") {
            let mut parts = sequence(rest);
            let whole =
                if parts.len() == 1 { parts.remove(0) } else { Argument::new(parts[0].name, Shape::Block, parts) };
            Argument { is_optional: true, ..whole }
        } else {
            let text = rest.trim_start();
            let word;
            (word, *rest) = text.split_at(text.find([' ', ']', '.']).unwrap_or(text.len()));
            Argument::word(word)
        };
        argument.is_repeated |= eat(rest, "...");
        arguments.push(argument);
    }
    arguments
}

/// The least number of arguments, and whether it is also the most.
pub fn arity(arguments: &[Argument]) -> (i32, bool) {
    let least = arguments.iter().filter(|argument| !argument.is_optional).count();
    (least as i32, arguments.iter().all(|argument| !argument.is_optional && !argument.is_repeated))
}
