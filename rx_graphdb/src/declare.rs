//! G.LINK, G.UNLINK and G.LINKS. They only keep the definitions, from which rx_query derives the edges.

use bstr::BString;
use rx_host::{Args, Calling, Host, Reply};
use rx_model::cluster::cross_slot;
use rx_model::stored::layout::{self, LINK_DEFINITION};
use rx_model::stored::{Keys, LinkDefinition, LinkSource};
use rx_model::{Error, Result};

use crate::commands::catch_up;
use crate::lifetimes::VIEW;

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

pub fn list(host: &Host, _: Args) -> Result<Reply> {
    host.run_task(|host, turn| {
        if !host.sync(turn, false)?.views {
            return Ok(None);
        }
        let mut rows = Vec::new();
        for label in VIEW.read(host)?.databases.get(&host.db()).into_iter().flat_map(|database| &database.declared) {
            rows.extend(definitions(host, label)?.into_iter().map(|LinkDefinition { from, source, to }| {
                let source = match source {
                    LinkSource::Field(field) => ("field", field),
                    LinkSource::Set(suffix) => ("set", suffix),
                };
                Reply::map(
                    [("label", label.clone()), ("from", from), source, ("to", to)]
                        .map(|(name, text)| (name, Reply::Bytes(text))),
                )
            }));
        }
        Ok(Some(Reply::Array(rows)))
    })
}
