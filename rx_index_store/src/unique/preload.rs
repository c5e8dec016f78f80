//! Builds the unique indexes while the server loads its keys. `loading.rs` in rx_indexer says why.

use std::time::Instant;

use rx_base::Result;
use rx_host::{Host, Responder};
use rx_model::layout::INDEX_DEFINITIONS;
use rx_model::protocol::{self, Loaded};
use rx_module::SLICE;

use crate::declared::catalog::Catalog;
use crate::declared::state::VIEW;

pub fn serve_preload(host: &Host, message: &[u8], responder: Responder) {
    responder.send(protocol::decode(message).and_then(|loaded| host.in_db(host.db(), || take_in(host, loaded))));
}

/// Says whether the indexes have all keys so far.
fn take_in(host: &Host, loaded: Loaded) -> Result<bool> {
    let mut view = VIEW.write(host)?;
    view.is_preloaded = matches!(loaded, Loaded::All);
    match loaded {
        Loaded::Anew => view.catalogs.clear(),
        Loaded::Keys(keys) => {
            for (db, key) in keys {
                host.select(db);
                let catalog = view.catalog(host);
                if key == INDEX_DEFINITIONS {
                    catalog.read_definitions(host);
                    // The others come back when the load is over. A list of rows may not be there yet.
                    catalog.indexes.retain(|_, index| index.definition.checks_writes() && !index.is_listed());
                } else {
                    catalog.refresh(host, &key);
                }
            }
        }
        Loaded::All => return Ok(true),
    }
    let is_building = |catalog: &Catalog| catalog.unique().any(|index| !index.is_listed() && index.can_build(host));
    let Some((&db, catalog)) = view.catalogs.iter_mut().find(|(_, catalog)| is_building(catalog)) else {
        return Ok(true);
    };
    host.select(db);
    catalog.build(host, Instant::now() + SLICE);
    Ok(false)
}
