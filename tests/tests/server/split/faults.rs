//! The tests of set queries once more, with an index server that is killed, paused and flushed at random points.
#![expect(clippy::duplicate_mod, reason = "the same tests run on another rig")]

#[path = "../access.rs"]
mod access;
#[path = "../elements.rs"]
mod elements;
#[path = "../options.rs"]
mod options;
#[path = "../oracle.rs"]
mod oracle;
#[path = "../places.rs"]
mod places;
#[path = "../ranking.rs"]
mod ranking;
#[path = "../search.rs"]
mod search;
#[path = "../tallies.rs"]
mod tallies;

fn rig() -> rx_tests::Rig {
    rx_tests::Rig::with_unreliable_index()
}
