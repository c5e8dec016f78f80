//! The commands besides FT.SEARCH and FT.AGGREGATE.

pub mod define;
pub mod documents;
pub mod explain;
pub mod info;
pub mod profile;
pub mod spelling;
pub mod suggestions;
pub mod synonyms;
