//! Regular expressions whose matches are bounded, since a match cannot be interrupted.

use regex::bytes::RegexBuilder;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

use crate::{Error, Meter, Result, shown};

const MAX_BYTES: usize = 1 << 16;
/// One `\w` takes about 50 KB, for all the letters of Unicode.
const MAX_COMPILED_BYTES: usize = 8 << 20;
/// Of the width times the text's length. At worst that is a few seconds.
const MAX_WORK: usize = 200_000_000;

pub struct Regex {
    compiled: regex::bytes::Regex,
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

impl Regex {
    /// The error is one line that names the cause.
    pub fn new(pattern: &[u8]) -> Result<Self, String> {
        let invalid = |cause: &dyn std::fmt::Display| {
            let cause = cause.to_string();
            format!(
                "invalid regular expression ({})",
                cause.lines().last().unwrap_or_default().trim_start_matches("error: ")
            )
        };
        if pattern.len() > MAX_BYTES {
            return Err(invalid(&format!("it is over the limit of {MAX_BYTES} bytes")));
        }
        let pattern = str::from_utf8(pattern).map_err(|error| invalid(&error))?;
        let compiled =
            RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| invalid(&error))?;
        let hir = ParserBuilder::new().utf8(false).build().parse(pattern).map_err(|error| invalid(&error))?;
        Ok(Self { compiled, width: width(&hir) })
    }

    pub fn is_match(&self, text: &[u8], meter: &Meter) -> Result<bool> {
        let work = self.width.saturating_mul(text.len());
        if work > MAX_WORK {
            return Err(Error::invalid(format!(
                "a text of {} bytes is over the limit of {} for the regular expression {}",
                text.len(),
                MAX_WORK / self.width,
                shown(self.compiled.as_str())
            )));
        }
        meter.tick(work).map(|()| self.compiled.is_match(text))
    }
}
