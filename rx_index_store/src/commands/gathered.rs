//! In a cluster: one reply from the rows that each shard finds in its own indexes.

use bstr::BString;
use rx_base::Result;
use rx_host::Reply;
use rx_module::{Lead, Slotwise, Task};
use serde::{Deserialize, Serialize};

/// Results, each behind the entry that it sorts by, and the page that is wanted of those of all shards.
#[derive(Serialize, Deserialize)]
pub struct Rows {
    pub rows: Vec<(BString, Reply)>,
    pub is_descending: bool,
    pub skip: u64,
    pub take: u64,
}

impl Rows {
    pub fn rising(rows: Vec<(BString, Reply)>, take: u64) -> Self {
        Self { rows, is_descending: false, skip: 0, take }
    }

    /// For a client, the `shape` of these rows. For a lead, what [`Self::merge`] takes.
    pub fn reply(self, task: &Task, shape: fn(Self) -> Reply) -> Reply {
        if task.is_part() { Reply::packed(&self) } else { shape(self) }
    }

    pub fn merge(parts: Vec<Reply>) -> Result<Self> {
        let mut all = Self::rising(Vec::new(), 0);
        for part in parts {
            let mut part: Self = part.unpack()?;
            all.rows.append(&mut part.rows);
            all = Self { rows: all.rows, ..part };
        }
        all.rows.sort_by(|a, b| if all.is_descending { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
        all.rows.drain(..all.rows.len().min(all.skip as usize));
        Ok(all)
    }

    pub fn results(self) -> impl Iterator<Item = Reply> {
        self.rows.into_iter().take(self.take as usize).map(|(_, result)| result)
    }
}

pub fn listed(rows: Rows) -> Reply {
    Reply::Array(rows.results().collect())
}

pub fn flattened(rows: Rows) -> Reply {
    Reply::Array(rows.results().flat_map(Reply::into_items).collect())
}

/// IDX.SELECT, IDX.CARD and REJI.KEYS
pub async fn select(lead: Lead<'_>) -> Result<Reply> {
    let parts = lead.gather(Slotwise::Halving, &()).await?;
    if let [Reply::Integer(_), ..] = parts[..] { Ok(Reply::sum(parts)) } else { Rows::merge(parts).map(listed) }
}

/// IDX.FROM
pub async fn from(lead: Lead<'_>) -> Result<Reply> {
    Rows::merge(lead.gather(Slotwise::Whole, &()).await?).map(flattened)
}

/// REJI.GET
pub async fn records(lead: Lead<'_>) -> Result<Reply> {
    Rows::merge(lead.gather(Slotwise::Whole, &()).await?).map(listed)
}

/// REJI.DEL
pub async fn delete(lead: Lead<'_>) -> Result<Reply> {
    lead.gather(Slotwise::Whole, &()).await.map(Reply::sum)
}
