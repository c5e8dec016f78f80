//! Set queries, as far as the index cannot answer them: traversals, `set()`, and keys that it does not hold.

pub mod compile;
pub mod opaque;
pub mod route;
mod rows;
mod subject;
pub mod sweep;

use bstr::BString;
pub use rows::page_of;

pub type KeySet = indexmap::IndexSet<BString, foldhash::fast::RandomState>;
