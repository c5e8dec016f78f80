//! The one safe wrapper over the module API. All of Mercator's `unsafe` is here.
//!
//! The argument for its soundness has three parts.
//!
//! - A [`Host`] exists only inside a callback from the server, which holds the server's lock, and cannot leave that
//!   thread. The one exception is a thread that a [`Gate`] has let in, while the callback waits. All that touches the server takes one.
//! - Every callback runs under [`guard`], so no panic unwinds into C.
//! - Strings, keys and replies of the server are owned by a type that frees them, and their bytes are lent out for
//!   no longer than that. A key's value belongs to the server, which may free it in any call, so no handle to it
//!   stays open across one (`handle.rs`).

mod allocator;
mod blocked;
mod bus;
mod call;
mod command;
mod command_table;
mod compact;
mod cursor;
mod divert;
mod events;
mod gate;
mod guard;
mod handle;
mod host;
mod json;
mod keys;
mod locked;
mod memory;
mod module;
mod no_delay;
mod readable;
mod repeated;
mod reply;
mod settings;
mod string;
mod table;
mod usage;
mod user;
mod valkey;
mod warmth;

pub use allocator::{Allocator, allocated_by_thread, allocated_bytes};
pub use blocked::BlockedClient;
pub use call::Calling;
pub use command::{KeyUse, Signature};
pub use command_table::CommandInfo;
pub use cursor::Cursor;
pub use divert::{Filter, Incoming};
pub use events::{Event, Notification, Watch};
pub use gate::Gate;
pub use host::{Host, LastingHost, is_cluster, wake, warn, yield_to_server};
pub use keys::{Bookmark, Key};
pub use locked::{Locked, MainThread};
pub use memory::afford_reply;
pub use module::{OnMessage, Registration, Report, name as module_name};
pub use no_delay::hasten_bus;

#[doc(hidden)]
pub use module::{load, unload};
pub use reply::Reply;
pub use settings::{NumberSetting, TextSetting};
pub use table::{Export, Function, Peer, Responder};
pub use user::User;
pub use warmth::Warmth;

/// The server's function of this name. Those that some server lacks are tested at run time instead.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.expect(concat!("the server lacks ", stringify!($name)))
    };
}
pub(crate) use api;
