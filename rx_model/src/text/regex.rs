//! Regular expressions whose matches are bounded, since a match cannot be interrupted.

use std::sync::OnceLock;

use regex::bytes::RegexBuilder;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};
use rx_base::{Error, Meter, Result, shown};

const MAX_BYTES: usize = 1 << 16;
/// One `\w` takes about 50 KB, for all the letters of Unicode.
const SMALL_BYTES: usize = 2 << 20;
const MAX_COMPILED_BYTES: usize = 64 << 20;
/// Of the width times the text's length. At worst that is a few seconds.
const MAX_WORK: usize = 200_000_000;

pub struct Regex {
    pattern: String,
    /// If the whole is large: the same for ASCII text alone, which is far smaller. The whole is then compiled only when
    /// other text comes.
    for_ascii: Option<regex::bytes::Regex>,
    whole: OnceLock<Result<regex::bytes::Regex, String>>,
    /// The most places in it that a match can be at, at one time.
    width: usize,
}

fn width(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeat) => {
            width(&repeat.sub).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        other => other.subs().iter().map(width).fold(0, usize::saturating_add).max(1),
    }
}

/// With only the ASCII part of each class.
fn narrowed(hir: Hir) -> Hir {
    match hir.into_kind() {
        HirKind::Class(Class::Unicode(mut class)) => {
            class.intersect(&ClassUnicode::new([ClassUnicodeRange::new('\0', '\x7f')]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Class(class) => Hir::class(class),
        HirKind::Repetition(repeat) => Hir::repetition(Repetition { sub: Box::new(narrowed(*repeat.sub)), ..repeat }),
        HirKind::Capture(capture) => narrowed(*capture.sub),
        HirKind::Concat(parts) => Hir::concat(parts.into_iter().map(narrowed).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.into_iter().map(narrowed).collect()),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Empty => Hir::empty(),
    }
}

fn invalid(cause: &dyn std::fmt::Display) -> String {
    let cause = cause.to_string();
    format!("invalid regular expression ({})", cause.lines().last().unwrap_or_default().trim_start_matches("error: "))
}

fn compile(pattern: &str, most_bytes: usize) -> Result<regex::bytes::Regex, String> {
    RegexBuilder::new(pattern).size_limit(most_bytes).build().map_err(|error| invalid(&error))
}

impl Regex {
    /// The error is one line that names the cause.
    pub fn new(pattern: &[u8]) -> Result<Self, String> {
        if pattern.len() > MAX_BYTES {
            return Err(invalid(&format!("it is over the limit of {MAX_BYTES} bytes")));
        }
        let pattern = str::from_utf8(pattern).map_err(|error| invalid(&error))?;
        let hir = ParserBuilder::new().utf8(false).build().parse(pattern).map_err(|error| invalid(&error))?;
        let (pattern, width) = (pattern.to_owned(), width(&hir));
        Ok(match compile(&pattern, SMALL_BYTES) {
            Ok(whole) => Self { pattern, for_ascii: None, whole: Ok(whole).into(), width },
            Err(_) => Self {
                pattern,
                for_ascii: Some(compile(&narrowed(hir).to_string(), 4 * SMALL_BYTES)?),
                whole: OnceLock::new(),
                width,
            },
        })
    }

    pub fn is_match(&self, text: &[u8], meter: &Meter) -> Result<bool> {
        let work = self.width.saturating_mul(text.len());
        if work > MAX_WORK {
            return Err(Error::invalid(format!(
                "a text of {} bytes is over the limit of {} for the regular expression {}",
                text.len(),
                MAX_WORK / self.width,
                shown(&self.pattern)
            )));
        }
        meter.tick(work)?;
        if let Some(for_ascii) = self.for_ascii.as_ref().filter(|_| text.is_ascii()) {
            return Ok(for_ascii.is_match(text));
        }
        self.whole.get().map_or_else(|| meter.afford(MAX_COMPILED_BYTES), |_| Ok(()))?;
        let whole = self.whole.get_or_init(|| compile(&self.pattern, MAX_COMPILED_BYTES));
        Ok(whole.as_ref().map_err(Error::invalid)?.is_match(text))
    }
}
