//! G.LINK, G.UNLINK and G.LINKS. They only keep the definitions, from which rx_query derives the edges.

use std::time::Instant;

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result};
use rx_host::{Calling, Reply};
use rx_model::cluster::cross_slot;
use rx_model::layout::{self, LINK_DEFINITION};
use rx_model::protocol::{EdgeRequest, LinkCounts};
use rx_model::stored::{Keys, LinkDefinition, LinkSource};
use rx_module::{Args, Lead, Task};

use crate::commands::catch_up;
use crate::lifetimes::VIEW;
use crate::links::ADJACENCY;

fn definitions(task: &Task, label: &[u8]) -> Result<Vec<LinkDefinition>> {
    let fields = task.all_fields(&layout::prefixed(LINK_DEFINITION, label));
    if fields.is_empty() { Ok(Vec::new()) } else { LinkDefinition::read(fields) }
}

/// A label may have several definitions. One with the same FROM and source is replaced.
pub async fn link(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    task.user()?.check_all_keys(task, "G.LINK")?;
    let label = args.bytes("the label")?;
    let from = args.expect("FROM").and_then(|()| args.prefix("the prefix after FROM"))?;
    let is_set = args.keyword("SET");
    if !is_set && !args.keyword("FIELD") {
        return Err(Error::invalid("expected FIELD or SET after the prefix"));
    }
    let name = BString::from(args.bytes("the field or the suffix")?);
    let to = if args.keyword("TO") { args.prefix("the prefix after TO")? } else { BString::default() };
    args.finish()?;
    if label.is_empty()
        || name.is_empty()
        || [&from, &to].into_iter().chain((!is_set).then_some(&name)).any(|name| layout::is_reserved(name))
    {
        return Err(Error::invalid(
            "the label and the field or suffix cannot be empty, and names that begin with ^ are reserved",
        ));
    }
    if !is_set && (name.starts_with(b"$.") || name.contains_str("[*]") || name.contains_str("[]")) {
        return Err(Error::invalid(
            "a path is names with dots between them, as in lines.product, and takes every item of an array",
        ));
    }
    if rx_host::is_cluster() && (layout::hash_tag(&from).is_none() || layout::hash_tag(&from) != layout::hash_tag(&to))
    {
        return Err(cross_slot("unless FROM and TO have the same hash tag, this would link keys"));
    }
    task.claim(label)?;
    let definition =
        LinkDefinition { from, source: if is_set { LinkSource::Set(name) } else { LinkSource::Field(name) }, to };
    catch_up(task)?;
    let known = definitions(task, label)?;
    let place = known
        .iter()
        .position(|known| known.from == definition.from && known.source == definition.source)
        .unwrap_or(known.len());
    task.call(
        Calling::Checked,
        "HSET",
        [layout::prefixed(LINK_DEFINITION, label)].into_iter().chain(definition.fields(place + 1)),
    )
    .map(|_| Reply::Ok)
}

pub async fn unlink(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    task.user()?.check_all_keys(task, "G.UNLINK")?;
    catch_up(task)?;
    task.call(Calling::Checked, "DEL", [layout::prefixed(LINK_DEFINITION, args.bytes("the label")?)])
}

/// A label whose edges are being counted.
struct Counting {
    label: BString,
    definitions: Vec<LinkDefinition>,
    counts: LinkCounts,
}

impl Counting {
    async fn of(task: &Task, label: BString, counts_edges: bool) -> Result<Self> {
        let definitions = definitions(task, &label)?;
        let zero = || LinkCounts { definitions: vec![[0; 2]; definitions.len()], next: counts_edges.then_some(0) };
        let mut counting = Self { label, definitions: definitions.clone(), counts: zero() };
        while let Some(from) = counting.counts.next {
            let until = task.slice_end()?;
            counting.advance(task, from);
            if Instant::now() > until {
                task.next_slice("").await?;
                // A build numbers the vertices anew.
                if !task.sync(false)?.views {
                    task.caught_up(false).await?;
                    counting.counts = zero();
                }
            }
        }
        Ok(counting)
    }

    /// Counts for one slice. Without rx_query there are no edges to count.
    fn advance(&mut self, task: &Task, from: u32) {
        let LinkCounts { definitions, next } =
            ADJACENCY.call(task, &EdgeRequest::Count { label: self.label.as_bstr(), from }).unwrap_or_default();
        for (sums, more) in self.counts.definitions.iter_mut().zip(definitions) {
            *sums = [sums[0] + more[0], sums[1] + more[1]];
        }
        self.counts.next = next;
    }

    /// Each definition with its counts, as entries of a map that the shards of a cluster can add up.
    fn entries(&self, shows_counts: bool) -> impl Iterator<Item = (Reply, Reply)> {
        self.definitions.iter().zip(&self.counts.definitions).map(
            move |(LinkDefinition { from, source, to }, counts)| {
                let source = match source {
                    LinkSource::Field(field) => ("field", field),
                    LinkSource::Set(suffix) => ("set", suffix),
                };
                let parts = [("label", &self.label), ("from", from), source, ("to", to)];
                let counts = counts.map(|count| if shows_counts { Reply::count(count) } else { Reply::Null });
                (
                    Reply::map(parts.map(|(name, text)| (name, Reply::bytes(text)))),
                    Reply::map(["edges", "dangling"].into_iter().zip(counts)),
                )
            },
        )
    }
}

/// One map for each entry of a map from definitions to counts.
fn rows(counted: Reply) -> Reply {
    let Reply::Map(entries) = counted else { return counted };
    let parts = |map: Reply| if let Reply::Map(parts) = map { parts } else { Vec::new() };
    Reply::Array(
        entries
            .into_iter()
            .map(|(definition, counts)| Reply::Map([parts(definition), parts(counts)].concat()))
            .collect(),
    )
}

pub async fn list_of_shards(lead: Lead<'_>) -> Result<Reply> {
    lead.sum_of_shards().await.map(rows)
}

/// The counts would tell of keys, so only a user who may read all gets them.
pub async fn list(task: &Task, _: Args<'_>) -> Result<Reply> {
    let (shows_counts, is_part) = (task.user()?.reads_all_of(task, task.db())?, task.is_part());
    task.caught_up(false).await?;
    let declared = VIEW.read(task)?.databases.get(&task.db()).map(|database| database.declared.clone());
    let mut counted = Vec::new();
    for label in declared.unwrap_or_default() {
        let counting = Counting::of(task, label, shows_counts).await?;
        counted.extend(counting.entries(shows_counts));
    }
    Ok(if is_part { Reply::Map(counted) } else { rows(Reply::Map(counted)) })
}
