//! G.LINK, G.UNLINK and G.LINKS. They only keep the definitions, from which rx_query derives the edges.

use std::time::Instant;

use bstr::{BString, ByteSlice};
use rx_host::{Args, Calling, Host, Lead, Reply};
use rx_model::cluster::cross_slot;
use rx_model::protocol::{EdgeRequest, LinkCounts};
use rx_model::stored::layout::{self, LINK_DEFINITION};
use rx_model::stored::{Keys, LinkDefinition, LinkSource};
use rx_base::{Error, Result};

use crate::commands::catch_up;
use crate::lifetimes::VIEW;
use crate::links::ADJACENCY;

fn definitions(host: &Host, label: &[u8]) -> Result<Vec<LinkDefinition>> {
    let fields = host.all_fields(&layout::prefixed(LINK_DEFINITION, label));
    if fields.is_empty() { Ok(Vec::new()) } else { LinkDefinition::read(fields) }
}

/// A label may have several definitions. One with the same FROM and source is replaced.
pub fn link(host: &Host, mut args: Args) -> Result<Reply> {
    host.user()?.check_all_keys(host, "G.LINK")?;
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
    host.claim(label)?;
    let definition =
        LinkDefinition { from, source: if is_set { LinkSource::Set(name) } else { LinkSource::Field(name) }, to };
    catch_up(host)?;
    let known = definitions(host, label)?;
    let place = known
        .iter()
        .position(|known| known.from == definition.from && known.source == definition.source)
        .unwrap_or(known.len());
    host.call(
        Calling::Checked,
        "HSET",
        [layout::prefixed(LINK_DEFINITION, label)].into_iter().chain(definition.fields(place + 1)),
    )
    .map(|_| Reply::Ok)
}

pub fn unlink(host: &Host, mut args: Args) -> Result<Reply> {
    host.user()?.check_all_keys(host, "G.UNLINK")?;
    catch_up(host)?;
    host.call(Calling::Checked, "DEL", [layout::prefixed(LINK_DEFINITION, args.bytes("the label")?)])
}

/// A label whose edges are being counted.
struct Counting {
    label: BString,
    definitions: Vec<LinkDefinition>,
    counts: LinkCounts,
}

impl Counting {
    /// Counts for one slice. Without rx_query there are no edges to count.
    fn advance(&mut self, host: &Host, from: u32) {
        let LinkCounts { definitions, next } =
            ADJACENCY.call(host, &EdgeRequest::Count { label: self.label.as_bstr(), from }).unwrap_or_default();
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

pub async fn list_of_shards(lead: Lead) -> Result<Reply> {
    lead.sum_of_shards().await.map(rows)
}

/// The counts would tell of keys, so only a user who may read all gets them.
pub fn list(host: &Host, _: Args) -> Result<Reply> {
    let (shows_counts, is_part) = (host.user()?.reads_all_of(host, host.db())?, host.is_part());
    let mut labels: Option<Vec<Counting>> = None;
    host.run_task(move |host, turn| {
        if !host.sync(turn, false)?.views {
            labels = None;
            return Ok(None);
        }
        let begin = |label: &BString| {
            let definitions = definitions(host, label)?;
            let counts = LinkCounts { definitions: vec![[0; 2]; definitions.len()], next: shows_counts.then_some(0) };
            Ok(Counting { label: label.clone(), definitions, counts })
        };
        let labels = match &mut labels {
            Some(labels) => labels,
            None => labels.insert(
                VIEW.read(host)?
                    .databases
                    .get(&host.db())
                    .into_iter()
                    .flat_map(|database| &database.declared)
                    .map(begin)
                    .collect::<Result<_>>()?,
            ),
        };
        let until = host.shared_slice(turn)?;
        for counting in labels.iter_mut() {
            while let Some(from) = counting.counts.next {
                counting.advance(host, from);
                if Instant::now() > until {
                    rx_host::wake();
                    return Ok(None);
                }
            }
        }
        let counted = Reply::Map(labels.iter().flat_map(|counting| counting.entries(shows_counts)).collect());
        Ok(Some(if is_part { counted } else { rows(counted) }))
    })
}
