//! The one safe wrapper over the module API. All of Mercator's `unsafe` is here.
//!
//! The argument for its soundness has three parts.
//!
//! - A [`Host`] exists only inside a callback from the server, which holds the server's lock, and cannot leave that
//!   thread. All that touches the server takes one.
//! - Every callback runs under [`guard`], so no panic unwinds into C.
//! - Strings, keys and replies of the server are owned by a type that frees them, and their bytes are lent out for
//!   no longer than that. A key's value belongs to the server, which may free it in any call, so no handle to it
//!   stays open across one (`handle.rs`).

mod allocator;
mod args;
mod call;
mod cluster;
mod command;
mod compact;
mod cursor;
mod divert;
mod entries;
mod events;
mod feed;
mod graph;
mod guard;
mod handle;
mod host;
mod keys;
mod locked;
mod memory;
mod module;
mod proxy;
mod readable;
mod repeated;
mod reply;
mod settings;
mod string;
mod table;
mod task;
mod usage;
mod user;
mod valkey;
mod warmth;

pub use allocator::{Allocator, allocated_by_thread, allocated_bytes};
pub use args::Args;
pub use call::Calling;
pub use cluster::{Lead, Leading, Slotwise, Spread, hasten_bus, is_cluster};
pub use command::{Command, KeyUse, MOST_COMMANDS};
pub use cursor::Cursor;
pub use divert::{Filter, Incoming};
pub use entries::notice_entries;
pub use events::{Event, Notification, Watch};
pub use feed::{SLICE, View, serve_view};
pub use host::{Host, wake, warn};
pub use keys::Key;
pub use locked::{Locked, MainThread};
pub use memory::afford_reply;
pub use module::Module;

#[doc(hidden)]
pub use module::{load, unload};
pub use proxy::{CommandInfo, Proxy};
pub use reply::Reply;
pub use settings::{NumberSetting, TextSetting};
pub use table::{Export, Function, Peer, Pending, Responder};
pub use task::Turn;
pub use user::User;
pub use warmth::Warmth;

/// The server's function of this name. Those that some server lacks are tested at run time instead.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.expect(concat!("the server lacks ", stringify!($name)))
    };
}
pub(crate) use api;
