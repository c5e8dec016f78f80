//! With default settings the modules crash no server, cost no key, and lose nothing to expiry or eviction.

mod binary;
mod eviction;
mod expiry;
mod memory;
mod scope;

use rx_tests::Client;

fn figure(client: &mut Client, section: &str, name: &str) -> u64 {
    client.info(section, name).parse().unwrap()
}

fn evicted(client: &mut Client) -> u64 {
    figure(client, "stats", "evicted_keys")
}

/// About `bytes` of words, most of which no other number gives.
fn text(number: usize, bytes: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(number as u64);
    let words = std::iter::repeat_with(|| format!("w{:06x}", rng.u32(..1 << 20)));
    format!("all n{number} {}", words.take(bytes / 8).collect::<Vec<_>>().join(" "))
}
