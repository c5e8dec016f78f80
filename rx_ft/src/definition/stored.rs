//! The hash of definitions. `index:<name>` has the arguments of FT.CREATE as JSON, and `alias:<name>` an index's name.

use std::sync::Arc;

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_base::Result;
use rx_host::{Host, Locked};
use rx_model::layout::{FT_DEFINITIONS, prefixed};
use rx_model::stored::{Escaped, Keys};
use rx_module::ClusterExt;
use serde::{Deserialize, Serialize};

use super::Definition;
use crate::replies::{named, refusal};

pub const INDEX: &[u8] = b"index:";
pub const ALIAS: &[u8] = b"alias:";

/// The version that this release writes, and the only one that it reads.
const VERSION: u32 = 1;
const MOST_PARSED: usize = 1024;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    arguments: Vec<Escaped>,
}

/// By name, with the text that each was read from. Every command reads the hash, so none can be stale.
static PARSED: Locked<HashMap<BString, (BString, Arc<Definition>)>> = Locked::new();

pub fn text(index: &Definition) -> String {
    let stored = Stored { version: VERSION, arguments: index.arguments.iter().cloned().map(Escaped).collect() };
    serde_json::to_string(&stored).expect("a definition is JSON")
}

pub fn entry(host: &Host, kind: &[u8], name: &[u8]) -> Option<BString> {
    let [value] = host.fields(FT_DEFINITIONS, [&prefixed(kind, name)]);
    value
}

/// The names and values of one kind.
pub fn entries(host: &Host, kind: &[u8]) -> Vec<(BString, BString)> {
    let own = |(name, value): (BString, BString)| Some((name.strip_prefix(kind)?.into(), value));
    host.all_fields(FT_DEFINITIONS).into_iter().filter_map(own).collect()
}

/// The index with this very name.
pub fn read(host: &Host, name: &[u8]) -> Result<Option<Arc<Definition>>> {
    let Some(text) = entry(host, INDEX, name) else { return Ok(None) };
    let mut parsed = PARSED.write(host)?;
    if let Some((_, index)) = parsed.get(name.as_bstr()).filter(|(known, _)| *known == text) {
        return Ok(Some(index.clone()));
    }
    let stored = serde_json::from_slice::<Stored>(&text).ok().filter(|stored| stored.version == VERSION);
    let stored = stored.ok_or_else(|| refusal(format!("{}: this release cannot read the definition", named(name))))?;
    let index = Arc::new(Definition::parse(name, stored.arguments.into_iter().map(|argument| argument.0).collect())?);
    if parsed.len() >= MOST_PARSED {
        parsed.clear();
    }
    parsed.insert(name.into(), (text, index.clone()));
    Ok(Some(index))
}

/// How a command says that there is no such index. Clients match each.
#[derive(Clone, Copy)]
pub enum Unknown {
    NoSuchIndex,
    Lower,
    Capital,
}

/// The index with this name or alias.
pub fn find(host: &Host, name: &[u8], unknown: Unknown) -> Result<Arc<Definition>> {
    let aliased = || entry(host, ALIAS, name).and_then(|name| read(host, &name).transpose());
    read(host, name).transpose().or_else(aliased).unwrap_or_else(|| {
        Err(refusal(match unknown {
            _ if rx_host::is_cluster() && host.membership().home.is_none() => {
                "TRYAGAIN this node has no slots, and so no definitions".into()
            }
            Unknown::NoSuchIndex => format!("{}: no such index", named(name)),
            Unknown::Lower => "Unknown index name".into(),
            Unknown::Capital => "Unknown Index name".into(),
        }))
    })
}
