//! Turns off Nagle's algorithm on the links that this node has opened to the others.
//!
//! Redis leaves it on there. Answers come back over another link, so nothing acknowledges a message early, and the next
//! one can wait 40 ms. The module API does not give a link's socket, which is therefore found by its peer's port.

use std::collections::BTreeSet;
use std::mem::{MaybeUninit, size_of};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use libc::{c_int, sockaddr_storage, socklen_t};
use rx_base::Result;

use crate::{Calling, Host, Locked, Reply};

const INTERVAL: Duration = Duration::from_secs(1);

/// When the links were last looked at, and when each was made.
static KNOWN: Locked<(Option<Instant>, Vec<i64>)> = Locked::new();

fn peer_port(descriptor: c_int) -> Option<u16> {
    let (mut address, mut length) =
        (MaybeUninit::<sockaddr_storage>::zeroed(), size_of::<sockaddr_storage>() as socklen_t);
    // SAFETY: the buffer has that length, zeros are a valid address, and both families have the port in one place.
    let address = unsafe {
        (libc::getpeername(descriptor, address.as_mut_ptr().cast(), &mut length) == 0).then_some(())?;
        address.as_ptr().cast::<libc::sockaddr_in>().read()
    };
    [libc::AF_INET, libc::AF_INET6].contains(&address.sin_family.into()).then(|| u16::from_be(address.sin_port))
}

/// Of the links that are connected, which are those that the server reads from.
fn creation_times(links: Reply) -> Vec<i64> {
    let time = |link: Reply| {
        let fields = link.into_items();
        let is_read = ["r", "rw"].iter().any(|events| fields.contains(&Reply::bytes(events)));
        fields
            .into_iter()
            .find_map(|field| if let (Reply::Integer(time), true) = (field, is_read) { Some(time) } else { None })
    };
    links.into_items().into_iter().filter_map(time).collect()
}

/// Goes through the process's sockets only if a link is new.
pub fn hasten_bus(host: &Host) -> Result<()> {
    if KNOWN.read(host)?.0.is_some_and(|then| then.elapsed() < INTERVAL) {
        return Ok(());
    }
    let times = creation_times(host.call(Calling::Read, "CLUSTER", ["LINKS"])?);
    if std::mem::replace(&mut *KNOWN.write(host)?, (Some(Instant::now()), times.clone())).1 == times {
        return Ok(());
    }
    let Reply::Bytes(nodes) = host.call(Calling::Read, "CLUSTER", ["NODES"])? else { return Ok(()) };
    let bus_port = |line: &str| line.split_once('@')?.1.split([' ', ',']).next()?.parse().ok();
    let ports: BTreeSet<u16> = nodes.to_str_lossy().lines().filter_map(bus_port).collect();
    let names = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten().map(|entry| entry.file_name());
    for descriptor in names.filter_map(|name| name.to_str()?.parse().ok()) {
        if peer_port(descriptor).is_some_and(|port| ports.contains(&port)) {
            let (on, length): (c_int, _) = (1, size_of::<c_int>() as socklen_t);
            // SAFETY: the option's value is an int. A failure only leaves the link as it was.
            unsafe {
                libc::setsockopt(descriptor, libc::IPPROTO_TCP, libc::TCP_NODELAY, (&raw const on).cast(), length)
            };
        }
    }
    Ok(())
}
