//! The modules that follow the feed on the main thread.

use bstr::ByteSlice;
use rx_host::{Host, Peer};
use rx_model::Result;
use rx_model::protocol::{Figures, Moment, VIEWS, ViewRequest, Wants};

static PEERS: [Peer; 4] = [Peer::new(VIEWS[0]), Peer::new(VIEWS[1]), Peer::new(VIEWS[2]), Peer::new(VIEWS[3])];

#[derive(Default)]
pub struct Views {
    /// Those that were loaded when the last build began.
    known: Vec<(&'static Peer, Wants)>,
    /// Changes that they have not been given yet.
    pub batch: Vec<u8>,
}

impl Views {
    pub fn find(host: &Host) -> Self {
        let known = PEERS.iter().filter(|peer| peer.require(host).is_ok()).map(|peer| (peer, Wants::default()));
        Self { known: known.collect(), batch: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.known.len()
    }

    pub fn any(&self, wanted: impl Fn(Wants) -> bool) -> bool {
        self.known.iter().any(|(_, wants)| wanted(*wants))
    }

    pub fn deliver(&mut self, host: &Host) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        for (peer, wants) in &mut self.known {
            *wants = peer.call(host, &ViewRequest::Changes(self.batch.as_bstr()))?;
        }
        self.batch.clear();
        self.batch.shrink_to(2 * crate::feed::BATCH_BYTES);
        Ok(())
    }

    /// Lets the view at `index` write, if it is `chosen`.
    pub fn react(&mut self, host: &Host, index: usize, moment: Moment, chosen: fn(Wants) -> bool) -> Result<()> {
        let (peer, wants) = &mut self.known[index];
        if chosen(*wants) {
            *wants = peer.call(host, &ViewRequest::React(moment))?;
        }
        Ok(())
    }

    pub fn figures(&self, host: &Host) -> Result<Figures> {
        Ok(self
            .known
            .iter()
            .map(|(peer, _)| peer.call(host, &ViewRequest::Status))
            .collect::<Result<Vec<Figures>>>()?
            .concat())
    }

    pub fn end_check(&self, host: &Host) -> Result<Vec<String>> {
        Ok(self
            .known
            .iter()
            .map(|(peer, _)| peer.call(host, &ViewRequest::EndCheck))
            .collect::<Result<Vec<Vec<String>>>>()?
            .concat())
    }
}
