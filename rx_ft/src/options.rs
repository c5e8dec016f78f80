//! A query with the options that every command which takes one has.

use std::sync::Arc;

use bstr::ByteSlice;
use rx_base::{Error, Result};
use rx_model::protocol::QueryLimits;
use rx_model::text::Language;
use rx_module::Args;
use sjiboleth::ft::{Context, Query, parse_query};

use crate::config;
use crate::definition::Definition;
use crate::definition::stored::{self, Unknown};
use crate::replies::{lacking, named, refusal};
use crate::search::scoring::Scorer;

/// RediSearch has stemmers for these too.
const OTHER_LANGUAGES: &str = "armenian basque catalan hindi indonesian irish lithuanian nepali serbian yiddish";

/// A count, and so many arguments.
pub fn counted<'a>(args: &mut Args<'a>, option: &str) -> Result<&'a [&'a [u8]]> {
    let count = args.count(option).and_then(|count| args.take(count, option));
    count.map_err(|_| refusal(format!("Bad arguments for {option}: Expected an argument, but none provided")))
}

/// What follows RETURN or LOAD: a count, and names that may each have `AS name` behind them.
pub fn aliased<'a>(args: &mut Args<'a>, option: &str) -> Result<Vec<(&'a [u8], &'a [u8])>> {
    const MOST: usize = 1024;
    let (mut args, mut all) = (Args::new(counted(args, option)?), Vec::new());
    while let Some(name) = args.optional() {
        let name = name.strip_prefix(b"@").unwrap_or(name);
        all.push((name, if args.keyword("AS") { args.bytes("the name after AS")? } else { name }));
    }
    if all.len() > MOST { Err(refusal(format!("{option} is limited to {MOST} properties"))) } else { Ok(all) }
}

pub fn parsed_number(text: &[u8]) -> Option<f64> {
    text.to_str().ok()?.parse().ok().filter(|number: &f64| !number.is_nan())
}

pub fn number(args: &mut Args, option: &str) -> Result<f64> {
    let number = args.optional().and_then(parsed_number);
    number.ok_or_else(|| refusal(format!("Bad arguments for {option}: Could not convert argument to expected type")))
}

/// None for one that needs no stems.
pub fn language(name: &[u8]) -> Result<Option<Language>> {
    match Language::named(name) {
        Some(language) => Ok(Some(language)),
        None if name.eq_ignore_ascii_case(b"chinese") => Ok(None),
        None if OTHER_LANGUAGES.split(' ').any(|other| name.eq_ignore_ascii_case(other.as_bytes())) => {
            Err(lacking(&format!("the language {}", named(name))))
        }
        None => Err(refusal("No such language")),
    }
}

/// What follows LIMIT: the offset and the count.
pub fn limit(args: &mut Args, most: &config::Limit) -> Result<(u64, u64)> {
    let mut next = || args.count("").map_err(|_| refusal("LIMIT needs two numeric arguments"));
    match (next()?, next()?) {
        (skip, take) if skip.max(take) > most.get() => Err(refusal(format!("LIMIT exceeds maximum of {}", most.get()))),
        both => Ok(both),
    }
}

pub fn unknown(argument: &[u8]) -> Error {
    refusal(format!("Unknown argument `{}`", named(argument)))
}

pub struct Asked<'a> {
    pub index: Arc<Definition>,
    text: &'a [u8],
    pub dialect: u8,
    /// Names and values in turn.
    pub parameters: &'a [&'a [u8]],
    pub timeout_ms: u64,
    pub is_verbatim: bool,
    pub has_stop_words: bool,
    /// That of the query's words.
    pub language: Option<Language>,
    pub slop: Option<u32>,
    pub is_in_order: bool,
    pub fields: Option<&'a [&'a [u8]]>,
    pub keys: Option<&'a [&'a [u8]]>,
    pub scorer: Option<Scorer>,
    pub payload: &'a [u8],
    /// None leaves it to the dialect.
    pub needs_total: Option<bool>,
}

impl<'a> Asked<'a> {
    /// Reads the index and the query.
    pub fn new(host: &rx_host::Host, args: &mut Args<'a>, unknown: Unknown) -> Result<Self> {
        let index = stored::find(host, args.bytes("the index")?, unknown)?;
        Ok(Self {
            text: args.bytes("the query")?,
            dialect: config::DIALECT.get() as u8,
            parameters: &[],
            timeout_ms: config::TIMEOUT.get(),
            is_verbatim: false,
            has_stop_words: true,
            language: index.language,
            slop: None,
            is_in_order: false,
            fields: None,
            keys: None,
            scorer: None,
            payload: b"",
            needs_total: None,
            index,
        })
    }

    /// Reads what follows the `option`, which is in capitals, or fails if it is none of these.
    pub fn read_option(&mut self, option: &[u8], args: &mut Args<'a>) -> Result<()> {
        match option {
            b"DIALECT" => {
                let dialect = args.count("").ok().filter(|dialect| (1..=4).contains(dialect));
                self.dialect =
                    dialect.ok_or_else(|| refusal("DIALECT requires a non negative integer >=1 and <= 4"))? as u8;
            }
            b"PARAMS" => {
                let pairs = Some(counted(args, "PARAMS")?).filter(|pairs| pairs.len() % 2 == 0 && pairs.len() <= 2048);
                self.parameters =
                    pairs.ok_or_else(|| refusal("Parameters must be specified in PARAM VALUE pairs, up to 1024"))?;
            }
            b"TIMEOUT" => {
                self.timeout_ms = args.count("").map_err(|_| refusal("TIMEOUT requires a non negative integer"))?
            }
            b"VERBATIM" => self.is_verbatim = true,
            b"NOSTOPWORDS" => self.has_stop_words = false,
            b"LANGUAGE" => self.language = language(args.bytes("the language")?)?,
            b"SLOP" => self.slop = Some(number(args, "SLOP")?).filter(|slop| *slop >= 0.0).map(|slop| slop as u32),
            b"INORDER" => self.is_in_order = true,
            b"INFIELDS" => self.fields = Some(counted(args, "INFIELDS")?).filter(|fields| !fields.is_empty()),
            b"INKEYS" => self.keys = Some(counted(args, "INKEYS")?),
            b"SCORER" => self.scorer = Some(Scorer::named(args.bytes("the scorer")?)?),
            b"PAYLOAD" => self.payload = args.bytes("the payload")?,
            b"WITHCOUNT" | b"WITHOUTCOUNT" => self.needs_total = Some(option == b"WITHCOUNT"),
            b"EXPANDER" if args.keyword("DEFAULT") || args.keyword("SYNONYM") => {}
            b"FORMAT" if args.keyword("STRING") => {}
            b"EXPANDER" | b"FORMAT" | b"EXPLAINSCORE" => return Err(lacking(&format!("this {}", named(option)))),
            _ => return Err(unknown(option)),
        }
        Ok(())
    }

    pub fn query(&self, limits: QueryLimits) -> Result<Query<'a>> {
        if self.text.len() as u64 > limits.text_bytes {
            return Err(Error::limit("the query", limits.text_bytes, "rx_query.max-query-bytes"));
        }
        let context =
            Context { dialect: self.dialect, parameters: self.parameters, max_depth: limits.nesting as usize };
        parse_query(self.text, context).map_err(refusal)
    }
}
