//! A module's state as a view of the feed.

use rx_base::Result;
use rx_host::{Host, Locked, Responder};
use rx_model::feed::{Change, changes};
use rx_model::protocol::{self, Figures, Moment, ViewRequest, Wants};

use crate::ClusterExt;

/// State that follows the feed on the main thread. Its methods may select any database.
pub trait View {
    /// May read keys but not write any. For a change to one key, that key's database is selected.
    fn follow(&mut self, host: &Host, change: Change) -> Result<()>;

    /// May write.
    fn react(&mut self, host: &Host, moment: Moment) -> Result<()>;

    fn wants(&self, host: &Host) -> Wants;

    fn figures(&self) -> Figures;

    /// The differences found since [`Change::CheckBegins`].
    fn end_check(&mut self, host: &Host) -> Result<Vec<String>>;
}

/// Answers a [`ViewRequest`] of the indexer.
pub fn serve_view(view: &Locked<impl View + Default>, host: &Host, message: &[u8], responder: Responder) {
    let reply = host.in_db(host.db(), || {
        let mut view = view.write(host)?;
        match protocol::decode(message)? {
            ViewRequest::Changes(batch) => {
                let mut selected = host.db();
                for change in changes(batch) {
                    let change = change?;
                    if let Some(db) = change.db().filter(|db| *db != selected) {
                        selected = db;
                        host.select(db);
                    }
                    match &change {
                        Change::Key { key, .. } => _ = crate::entries::notice(key),
                        Change::Membership(membership) => host.set_membership((**membership).clone())?,
                        _ => {}
                    }
                    view.follow(host, change)?;
                }
            }
            ViewRequest::React(moment) => view.react(host, moment)?,
            ViewRequest::Status => {
                return Ok(protocol::encode_ok(
                    &[view.figures(), vec![("memory".into(), rx_host::allocated_bytes())]].concat(),
                ));
            }
            ViewRequest::EndCheck => return Ok(protocol::encode_ok(&view.end_check(host)?)),
        }
        Ok(protocol::encode_ok(&view.wants(host)))
    });
    responder.send_result(reply);
}
