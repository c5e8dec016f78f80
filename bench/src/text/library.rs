//! tantivy, in this process and with no round trip: the limit for text.

use std::ops::Bound::Included;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tantivy::collector::{Count, TopDocs};
use tantivy::query::{self, BooleanQuery, RangeQuery, RegexQuery, TermQuery};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{Index, Searcher, Term, doc};

use super::scan::{Kind, Query};
use crate::contest::Entrant;
use crate::wordnet::Synset;

pub const NAME: &str = "tantivy 0.25, in process";

#[derive(Default)]
pub struct Library(Option<Searcher>);

struct Timed<F>(usize, F);

impl<F: FnMut(&dyn Fn(usize) -> i64) -> Result<()>> Entrant for Timed<F> {
    fn name(&self) -> &str {
        NAME
    }

    fn count(&self) -> usize {
        self.0
    }

    fn round(&mut self, _: usize, expected: &dyn Fn(usize) -> i64) -> Result<[f64; 3]> {
        let started = Instant::now();
        (self.1)(expected).map(|()| [started.elapsed().as_secs_f64(), started.elapsed().as_secs_f64(), f64::NAN])
    }
}

fn translate(query: &Query, [text, offset]: [Field; 2]) -> Result<Box<dyn query::Query>> {
    let word = |word: &String| -> Box<dyn query::Query> {
        Box::new(TermQuery::new(Term::from_field_text(text, word), IndexRecordOption::WithFreqs))
    };
    let bound = |number: &String| number.parse().map(|number| Included(Term::from_field_u64(offset, number)));
    let [first, second] = &query.parts;
    Ok(match query.kind {
        Kind::Term | Kind::Common => word(first),
        Kind::And => Box::new(BooleanQuery::intersection(vec![word(first), word(second)])),
        Kind::Or => Box::new(BooleanQuery::union(vec![word(first), word(second)])),
        Kind::Prefix => Box::new(RegexQuery::from_pattern(&format!("{first}.*"), text)?),
        Kind::Range => Box::new(RangeQuery::new(bound(first)?, bound(second)?)),
    })
}

impl Library {
    pub fn ingesting<'a>(&'a mut self, synsets: &'a [Synset]) -> Box<dyn Entrant + 'a> {
        let ingest = move |_: &dyn Fn(usize) -> i64| {
            let mut schema = Schema::builder();
            let words = TextFieldIndexing::default().set_tokenizer("whitespace");
            let words = TextOptions::default()
                .set_indexing_options(words.set_index_option(IndexRecordOption::WithFreqsAndPositions));
            let (text, offset) = (schema.add_text_field("text", words), schema.add_u64_field("offset", INDEXED | FAST));
            let (key, pos) = (schema.add_text_field("key", STORED), schema.add_text_field("pos", STRING));
            let index = Index::create_in_ram(schema.build());
            let mut writer = index.writer_with_num_threads(1, 200 << 20)?;
            for synset in synsets {
                let number = u64::from(synset.offset);
                writer.add_document(
                    doc!(key => &*synset.key, text => &*synset.text, pos => &*synset.pos, offset => number),
                )?;
            }
            writer.commit()?;
            self.0 = Some(index.reader()?.searcher());
            Ok(())
        };
        Box::new(Timed(synsets.len(), ingest))
    }

    pub fn bytes(&self) -> Result<f64> {
        Ok(self.0.as_ref().context("nothing is indexed")?.space_usage()?.total().get_bytes() as f64)
    }

    pub fn searching<'a>(&'a self, queries: &'a [Query], is_ranked: bool) -> Box<dyn Entrant + 'a> {
        let search = move |expected: &dyn Fn(usize) -> i64| {
            let searcher = self.0.as_ref().context("nothing is indexed")?;
            let fields = [searcher.schema().get_field("text")?, searcher.schema().get_field("offset")?];
            for (index, query) in queries.iter().enumerate() {
                let query = translate(query, fields)?;
                let count = match is_ranked {
                    true => searcher.search(&query, &(Count, TopDocs::with_limit(10)))?.0,
                    false => query.count(searcher)?,
                };
                ensure!(count as i64 == expected(index), "{query:?} counts {count}");
            }
            Ok(())
        };
        Box::new(Timed(queries.len(), search))
    }
}
