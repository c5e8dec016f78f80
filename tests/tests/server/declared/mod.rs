//! Declared indexes.

mod idx;
mod lasting;
mod oracle;
mod reji;
mod riak;
mod unique;
