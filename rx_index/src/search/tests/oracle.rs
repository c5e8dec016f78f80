//! The answer to a search by the plain test, with no index.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rx_base::{Meter, Result};
use rx_model::document::{Document, Kind};
use rx_model::place::{Place, Point};
use rx_model::plain::{Analysis, Held};
use rx_model::score::{Scorer, Statistics};
use rx_model::search::{Answer, Content, Rows, Search, cut_page};
use smallvec::SmallVec;

pub type Model = BTreeMap<String, (Kind, Analysis)>;

struct Plain<'a> {
    matches: Vec<(&'a String, &'a Analysis)>,
    score: &'a dyn Fn(&Analysis) -> Result<f64>,
}

impl Rows for Plain<'_> {
    fn rows_from(&self, _: u32) -> impl Iterator<Item = u32> {
        0..self.matches.len() as u32
    }

    fn id(&self, _: u32) -> u32 {
        u32::MAX
    }

    fn key(&self, row: u32) -> &[u8] {
        self.matches[row as usize].0.as_bytes()
    }

    fn field<'a>(&'a self, row: u32, name: &[u8], visit: impl FnMut(Cow<'a, [u8]>)) -> Result<()> {
        let scalars = self.matches[row as usize].1.field(name).filter(|entry| entry.role.is_scalar());
        scalars.map(|entry| Cow::from(&entry.text[..])).for_each(visit);
        Ok(())
    }

    fn score(&self, row: u32) -> Result<f64> {
        (self.score)(self.matches[row as usize].1)
    }

    fn points(&self, row: u32, place: &Place) -> Result<SmallVec<[Point; 2]>> {
        Ok(self.matches[row as usize].1.points(place))
    }

    fn document(&self, _: u32, _: &Content) -> Result<Document> {
        Ok(Document::default())
    }
}

pub fn answer(model: &Model, Search { condition, access, page, .. }: &Search) -> Result<Answer> {
    let meter = &Meter::unlimited();
    let readable = model.iter().filter(|(key, (kind, _))| access.allows(key.as_bytes(), || *kind, meter).unwrap());
    let readable: Vec<_> = readable.map(|(key, (_, analysis))| (key, analysis)).collect();
    let ranking = page.ranking.as_deref().unwrap_or_default();
    let of_key = |(_, analysis): &(_, &Analysis)| Statistics {
        documents: 1,
        lengths: analysis.lengths(meter).unwrap(),
        matches: ranking.iter().map(|words| analysis.has(words, meter).unwrap().into()).collect(),
    };
    let scorer = Scorer::new(&readable.iter().filter(|_| !ranking.is_empty()).map(of_key).sum(), ranking);
    let matches =
        readable.into_iter().filter(|(key, analysis)| condition.holds(&Held(key.as_bytes(), analysis), meter).unwrap());
    let rows = Plain { matches: matches.collect(), score: &|analysis| analysis.score(&scorer, ranking, meter) };
    let tallies = page.tallies.iter().map(|tally| tally.of(&rows, meter)).collect::<Result<_>>()?;
    Ok(Answer { total: rows.matches.len() as u64, tallies, ..cut_page(&rows, page, 0, meter)? })
}
