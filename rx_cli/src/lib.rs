//! The parts of the `mercator` program. The tests and the benchmark start their servers with them too.

pub mod cluster;
pub mod connection;
pub mod demo;
pub mod load;
pub mod serve;
pub mod server;
