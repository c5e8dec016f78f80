//! From a tree back to text that parses to the same tree.

use bstr::{BString, ByteVec};

use crate::predicate::COMPARATORS;
use crate::{
    Argument, ArgumentKind, Call, Expr, Field, List, Operand, Predicate, Reading, Spatial, Step, TimeFunction,
    Traversal,
};

impl Expr {
    pub fn to_text(&self) -> BString {
        Printer::default().expr(self).take()
    }
}

impl Step {
    pub fn to_text(&self) -> BString {
        Printer::default().step(self).take()
    }
}

#[derive(Default)]
struct Printer(BString);

impl Printer {
    fn take(&mut self) -> BString {
        std::mem::take(&mut self.0)
    }

    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.push_str(text);
        self
    }

    fn quoted(&mut self, quote: u8, text: &[u8]) -> &mut Self {
        self.put([quote]);
        for &byte in text {
            if byte == quote || byte == b'\\' || (byte == b'$' && quote == b'"') {
                self.put("\\");
            }
            self.put([byte]);
        }
        self.put([quote])
    }

    fn each<T>(
        &mut self,
        items: &[T],
        between: &str,
        print: for<'a> fn(&'a mut Self, &T) -> &'a mut Self,
    ) -> &mut Self {
        for (index, item) in items.iter().enumerate() {
            print(self.put(if index > 0 { between } else { "" }), item);
        }
        self
    }

    fn expr(&mut self, expr: &Expr) -> &mut Self {
        match expr {
            Expr::All => self.put("*"),
            Expr::Word(_, word) => self.put(word),
            Expr::Phrase(_, phrase) => self.quoted(b'"', phrase),
            Expr::Parameter(_, name, reading) => {
                let (before, after) = match reading {
                    Reading::All => ("$", ""),
                    Reading::Prefix => ("$", "*"),
                    Reading::Typos => ("$", "~"),
                    Reading::Phrase => ("\"$", "\""),
                    Reading::Any => ("ANY($", ")"),
                };
                self.put(before).put(name).put(after)
            }
            Expr::Near(phrase, gap) => self.expr(phrase).put(format!("~{gap}")),
            Expr::Weighted(_, word, weight) if matches!(**word, Expr::Word(..)) => {
                self.expr(word).put(format!("^{weight}"))
            }
            Expr::Weighted(_, inner, weight) => self.put("(").expr(inner).put(format!(")^{weight}")),
            Expr::InField(fields, inner) => {
                self.put("@").each(fields, "|", |printer, field| printer.quoted(b'`', field)).put(":");
                match **inner {
                    Expr::Word(_, ref word) if !word.starts_with(b"[") && !word.starts_with(b"{") => self.expr(inner),
                    Expr::Phrase(..) | Expr::Parameter(..) => self.expr(inner),
                    _ => self.put("(").expr(inner).put(")"),
                }
            }
            Expr::Compare(Field::Named(name), predicate) => self.quoted(b'`', name).predicate(predicate),
            Expr::Compare(Field::Special(_, name), predicate) => self.put("$").put(name).predicate(predicate),
            Expr::Spatial(spatial) => self.spatial(spatial),
            Expr::Set(key) => self.put("set(").operand(key).put(")"),
            Expr::Rule(name) => self.put("rule(").operand(name).put(")"),
            Expr::Traversal(traversal) => self.traversal(traversal),
            Expr::Not(inner) => self.put("!").bracketed(inner),
            Expr::And { include, exclude } => {
                self.each(include, " & ", Self::bracketed);
                exclude.iter().fold(self, |printer, excluded| printer.put(" ! ").bracketed(excluded))
            }
            Expr::Xor(operands) => self.each(operands, " |& ", Self::bracketed),
            Expr::Or(operands) => self.each(operands, " | ", Self::bracketed),
        }
    }

    fn spatial(&mut self, Spatial { function, subject, arguments, predicate, .. }: &Spatial) -> &mut Self {
        let (open, close) = if subject.len() > 1 { ("(POINT(", "), ") } else { ("(", ", ") };
        self.put(function.name()).put(open).each(subject, ", ", |printer, name| printer.quoted(b'`', name)).put(close);
        self.each(arguments, ", ", Self::operand).put(")");
        predicate.iter().fold(self, Self::predicate)
    }

    fn bracketed(&mut self, expr: &Expr) -> &mut Self {
        match expr {
            Expr::And { .. } | Expr::Xor(_) | Expr::Or(_) => self.put("(").expr(expr).put(")"),
            _ => self.expr(expr),
        }
    }

    fn predicate(&mut self, predicate: &Predicate) -> &mut Self {
        let not = |negated: &bool| if *negated { " NOT " } else { " " };
        match predicate {
            Predicate::Order(comparator, value) => {
                let symbol = COMPARATORS.iter().find(|(_, known)| known == comparator).map_or("", |(symbol, _)| symbol);
                self.put(" ").put(symbol).put(" ").operand(value)
            }
            Predicate::In { negated, values: List::Parameter(_, name) } => self.put(not(negated)).put("IN $").put(name),
            Predicate::In { negated, values: List::Written(values) } => {
                self.put(not(negated)).put("IN (").each(values, ", ", Self::operand).put(")")
            }
            Predicate::Between { negated, low, high } => {
                self.put(not(negated)).put("BETWEEN ").operand(low).put(" AND ").operand(high)
            }
            Predicate::Like { negated, ignore_case, pattern } => {
                self.put(not(negated)).put(if *ignore_case { "ILIKE " } else { "LIKE " }).operand(pattern)
            }
            Predicate::Null { negated } => self.put(" IS").put(not(negated)).put("NULL"),
        }
    }

    fn operand(&mut self, operand: &Operand) -> &mut Self {
        match operand {
            Operand::Quoted(string) => self.quoted(b'\'', string),
            Operand::Bare(word) => self.put(word),
            Operand::Parameter(_, name) => self.put("$").put(name),
            Operand::Text(_, name) => self.put("TEXT($").put(name).put(")"),
            Operand::Time(_, function, arguments) => {
                let name =
                    TimeFunction::ALL.iter().find(|(known, ..)| known == function).map_or("", |(_, name, _)| name);
                self.put(name).put("(").each(arguments, ", ", Self::operand).put(")")
            }
        }
    }

    fn traversal(&mut self, traversal: &Traversal) -> &mut Self {
        self.put(if traversal.rooted { "g." } else { "__." }).each(&traversal.steps, ".", Self::step)
    }

    fn step(&mut self, step: &Step) -> &mut Self {
        match step {
            Step::Group(_, inner) => self.put("(").expr(inner).put(")"),
            Step::Call(Call { name, arguments, .. }) => match &arguments[..] {
                [Argument { kind: ArgumentKind::Map(entries), .. }] if name.ends_with("Strategy") => {
                    self.put(name).put("(").each(entries, ", ", Self::entry).put(")")
                }
                [] if name.ends_with("Strategy") => self.put(name),
                _ => self.put(name).put("(").each(arguments, ", ", Self::argument).put(")"),
            },
        }
    }

    fn argument(&mut self, argument: &Argument) -> &mut Self {
        match &argument.kind {
            ArgumentKind::Quoted(string) => self.quoted(b'\'', string),
            ArgumentKind::Bare(word) => self.put(word),
            ArgumentKind::Parameter(name) => self.put("$").put(name),
            ArgumentKind::Field(name) => self.put("@").quoted(b'`', name),
            ArgumentKind::List(items) => self.put("[").each(items, ", ", Self::key).put("]"),
            ArgumentKind::Range(ends) => self.each(&ends[..], "..", Self::argument),
            ArgumentKind::Set(items) => self.put("{").each(items, ", ", Self::argument).put("}"),
            ArgumentKind::Map(entries) if entries.is_empty() => self.put("[:]"),
            ArgumentKind::Map(entries) => self.put("[").each(entries, ", ", Self::entry).put("]"),
            ArgumentKind::Chain(traversal) => self.traversal(traversal),
        }
    }

    fn key(&mut self, key: &Argument) -> &mut Self {
        match &key.kind {
            ArgumentKind::Bare(word) if word.contains(&b':') || word.contains(&b']') => {
                self.put("(").put(word).put(")")
            }
            _ => self.argument(key),
        }
    }

    fn entry(&mut self, (key, value): &(Argument, Argument)) -> &mut Self {
        self.key(key).put(": ").argument(value)
    }
}
