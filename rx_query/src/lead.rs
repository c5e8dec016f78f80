//! In a cluster: the query as the node that got it sees it. It has no use for the index, the graph or the rules of its
//! own node. The shards compile the query, and say what they [`Need`] of each other.

use std::sync::Arc;

use rx_base::{Error, Result};
use rx_gremlin::run::locate::Need;
use rx_host::Reply;
use rx_model::cluster::cross_slot;
use rx_model::layout::Slot;
use rx_model::protocol;
use rx_model::search::{Answer, KeyList};
use rx_module::{Args, Lead, Slotwise};
use sjiboleth::Expr;

use crate::options::Options;
use crate::parsed::Parsed;
use crate::rounds::Round;
use crate::shard::{Brief, PartialPage, Want, only_slot};
use crate::suggest::Typed;
use crate::{commands, render, settings};

struct Asking<'a> {
    lead: Lead<'a>,
    brief: Brief,
}

impl<'a> Asking<'a> {
    fn new(mut lead: Lead<'a>, options: &Options) -> Self {
        lead.limit_time(options.timeout_ms.unwrap_or(u64::MAX));
        Self { lead, brief: Brief::default() }
    }

    /// The parts of the answer, once all that they need has been found out.
    async fn ask(&mut self, want: Want) -> Result<Vec<Reply>> {
        let mut open = vec![want];
        while let Some(want) = open.pop() {
            self.brief.want = want.clone();
            let parts = match want {
                Want::Reply | Want::Set(_) | Want::Store(_) => {
                    self.lead.one_slot(&self.brief).await.map(|part| vec![part])
                }
                Want::Actions(_) | Want::Page { commit: Some(_) } => {
                    self.lead.gather(Slotwise::Once, &self.brief).await
                }
                Want::Slots(_) => self.lead.gather(Slotwise::Whole, &self.brief).await,
                Want::Statistics | Want::Page { commit: None } => {
                    self.lead.gather(Slotwise::Halving, &self.brief).await
                }
            };
            match (parts, want) {
                (Err(Error::Needs(need)), want) => open.extend([
                    want,
                    match protocol::decode(&need)? {
                        Need::Set(set) => Want::Set(set),
                        Need::Slot(scan) => Want::Slots(scan),
                    },
                ]),
                (parts, Want::Set(_)) => self.brief.sets.extend(unpacked::<KeyList>(parts?)?),
                (parts, Want::Slots(scan)) => {
                    let slot =
                        only_slot(unpacked::<Vec<Slot>>(parts?)?.concat(), "this traversal would start at keys")?;
                    self.brief.located.push((scan, slot));
                }
                (parts, _) => return parts,
            }
        }
        Err(Error::Internal("nothing was asked".into()))
    }

    /// Finds the keys of each `NEAREST(…)`, for all that is asked afterwards.
    async fn find_neighbours(&mut self, parsed: &Arc<Parsed>, options: &Options) -> Result<()> {
        let round =
            Round::after_neighbours(&parsed.query.expr, &mut async |round| self.page_in(round, parsed, options).await)
                .await?;
        self.brief = Brief { round, ..Brief::default() };
        Ok(())
    }

    async fn page_in(&mut self, round: Round, parsed: &Arc<Parsed>, options: &Options) -> Result<PartialPage> {
        let options = round.narrow(parsed.clone(), options.clone())?.1;
        self.brief = Brief { round, ..Brief::default() };
        self.page(&options).await
    }

    /// The page of a set query, in as many rounds as it takes.
    async fn whole_page(&mut self, parsed: &Arc<Parsed>, options: &Options) -> Result<PartialPage> {
        self.find_neighbours(parsed, options).await?;
        if !options.is_fused() {
            return self.page(options).await;
        }
        let whole = self.brief.round.clone();
        let page = whole.clone().fused(options, &mut async |round| self.page_in(round, parsed, options).await).await;
        self.brief = Brief { round: whole, wants_keys: true, ..Brief::default() };
        page
    }

    /// The page of one search, with the writes of its traversals made.
    async fn page(&mut self, options: &Options) -> Result<PartialPage> {
        self.brief.wants_keys = true;
        if options.is_scored() {
            let parts = unpacked::<PartialPage>(self.ask(Want::Statistics).await?)?;
            self.brief.statistics = Some(parts.into_iter().map(|part| part.answer.statistics).sum());
        }
        let mut parts = unpacked::<PartialPage>(self.ask(Want::Page { commit: None }).await?)?;
        let written =
            only_slot(parts.iter().filter_map(|part| part.unwritten).collect(), "this query would write keys")?;
        if written.is_some() {
            parts = unpacked(self.ask(Want::Page { commit: written }).await?)?;
            if parts.iter().any(|part| part.unwritten.is_some()) {
                return Err(cross_slot("after the writes in one slot were made, this query was found to write keys"));
            }
        }
        let mut parts = parts.into_iter();
        let mut whole = parts.next().ok_or_else(|| Error::Internal("no shard was asked".into()))?;
        let page = options.page(&whole.condition);
        let uncut = page.for_part();
        let joined = parts.fold(whole.answer, |joined, part| joined.merge(part.answer, &uncut));
        whole.answer = joined.merge(Answer::default(), &page);
        Ok(whole)
    }
}

fn unpacked<T: serde::de::DeserializeOwned>(parts: Vec<Reply>) -> Result<Vec<T>> {
    parts.into_iter().map(Reply::unpack).collect()
}

pub async fn query(lead: Lead<'_>) -> Result<Reply> {
    let (text, options) = Options::with_query(&mut Args::new(&lead.arguments()))?;
    let parsed = Parsed::new(text, settings::bounds())?;
    let (mut asking, options) = (Asking::new(lead, &options), options.for_query(&parsed.query.expr)?);
    if matches!(&parsed.query.expr, Expr::Traversal(traversal) if traversal.rooted && !options.needs_keys()) {
        asking.find_neighbours(&parsed, &options).await?;
        return asking.ask(Want::Reply).await.map(Reply::sum);
    }
    let PartialPage { answer, condition, .. } = asking.whole_page(&parsed, &options).await?;
    render::answer(answer, &options, &condition, &asking.lead.meter())
}

pub async fn suggest(lead: Lead<'_>) -> Result<Reply> {
    let typed = Typed::read(Args::new(&lead.arguments()))?;
    let mut asking = Asking::new(lead, &Options::default());
    let search = async |with_typos| {
        let options = typed.options(with_typos);
        asking.brief.with_typos = with_typos;
        let PartialPage { answer, condition, .. } = asking.page(&options).await?;
        render::answer(answer, &options, &condition, &asking.lead.meter())
    };
    typed.complete(search).await
}

pub async fn store(lead: Lead<'_>) -> Result<Reply> {
    let (_, text, options) = commands::store_arguments(Args::new(&lead.arguments()))?;
    let parsed = Parsed::new(text, settings::bounds())?;
    let options = options.for_query(&parsed.query.expr)?;
    let mut asking = Asking::new(lead, &options);
    let keys = asking.whole_page(&parsed, &options).await?.answer.keys;
    asking.ask(Want::Store(keys)).await.map(Reply::sum)
}

/// Each shard runs the command for its own matches of that moment, or with LIMIT for those that were on the page.
pub async fn for_each(lead: Lead<'_>) -> Result<Reply> {
    let (text, options) = commands::for_each_arguments(&mut Args::new(&lead.arguments()))?;
    let parsed = Parsed::new(text, settings::bounds())?;
    let mut options = options.for_query(&parsed.query.expr)?;
    let mut asking = Asking::new(lead, &options);
    options.count = options.limit.is_none();
    // This also meets every need and every refusal before any shard has acted.
    let keys = asking.whole_page(&parsed, &options).await?.answer.keys;
    asking.ask(Want::Actions(options.limit.map(|_| keys))).await.map(Reply::sum)
}

pub async fn describe(lead: Lead<'_>) -> Result<Reply> {
    let mut fields = Reply::sum(lead.gather(Slotwise::Halving, &()).await?);
    if let Reply::Map(fields) = &mut fields {
        fields.sort_by_cached_key(
            |(name, _)| if let Reply::Bytes(name) = name { name.clone() } else { Default::default() },
        );
    }
    Ok(fields)
}
