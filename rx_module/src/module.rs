//! A module and its commands, each declared once, and how the server's callbacks reach them.

use std::ffi::CStr;
use std::sync::OnceLock;

use rx_base::Result;
use rx_host::{
    Event, Export, Filter, Host, KeyUse, Notification, NumberSetting, OnMessage, Registration, Reply, Report,
    Signature, TextSetting, Watch,
};

use crate::cluster::{self, Route, Spread};
use crate::executor::{self, Handler};
use crate::membership;

/// One row of a module's table. The first five fields are those of a [`Signature`].
pub struct Command {
    pub usage: &'static str,
    pub summary: &'static CStr,
    pub flags: &'static CStr,
    pub categories: &'static CStr,
    pub key: Option<KeyUse>,
    pub spread: Spread,
    pub run: Handler,
}

/// All that a module offers. [`module!`](crate::module!) makes it the library's entry point.
pub struct Module {
    pub name: &'static CStr,
    /// What MODULE LIST shows.
    pub version: i32,
    pub commands: &'static [Command],
    pub exports: &'static [Export],
    pub numbers: &'static [&'static NumberSetting],
    pub texts: &'static [&'static TextSetting],
    pub watch: &'static [Watch],
    pub on_event: fn(&Host, Event) -> Result<()>,
    /// Called once [`Host::watch_keys`] has been.
    pub on_key: Option<fn(&Host, Notification) -> Result<()>>,
    /// Gets what [`tell`](crate::tell) has sent from another node.
    pub on_note: Option<OnMessage>,
    pub filter: Option<Filter>,
    pub info: Option<fn(&Host) -> Result<Report>>,
}

/// Makes a [`Module`] the one that this library loads.
#[macro_export]
macro_rules! module {
    ($module:expr) => {
        static MODULE: $crate::Module = $module;
        rx_host::entry_points!(MODULE.name, MODULE.version, || MODULE.registration());
    };
}

static LOADED: OnceLock<(&'static Module, Vec<Route>)> = OnceLock::new();

fn loaded() -> &'static (&'static Module, Vec<Route>) {
    LOADED.get().expect("the server calls back only after loading")
}

impl Module {
    /// A module that offers nothing.
    pub const fn named(name: &'static CStr) -> Self {
        Self {
            name,
            version: 100,
            commands: &[],
            exports: &[],
            numbers: &[],
            texts: &[],
            watch: &[],
            on_event: |_, _| Ok(()),
            on_key: None,
            on_note: None,
            filter: None,
            info: None,
        }
    }

    #[doc(hidden)]
    pub fn registration(&'static self) -> Registration {
        let route = |(index, &Command { usage, summary, flags, categories, key, spread, run })| Route {
            index,
            signature: Signature { usage, summary, flags, categories, key },
            spread,
            run,
        };
        let (_, routes) = LOADED.get_or_init(|| (self, self.commands.iter().enumerate().map(route).collect()));
        let Self { exports, numbers, texts, watch, on_key, filter, info, .. } = *self;
        Registration {
            commands: routes.iter().map(|route| route.signature).collect(),
            on_command,
            exports,
            numbers,
            texts,
            watch,
            on_event,
            on_key,
            filter,
            info,
            bus: cluster::connect(routes, self.on_note),
            place_in_cluster: membership::placed,
        }
    }
}

fn on_command(host: &Host, index: usize, arguments: &[&[u8]]) -> Result<Reply> {
    let route = &loaded().1[index];
    // What comes from a primary or a log has been decided already.
    if rx_host::is_cluster() && !host.is_replicated() && !host.is_loading() {
        return route.dispatch(host, arguments);
    }
    executor::run(host, &route.signature, arguments, route.run)
}

fn on_event(host: &Host, event: Event) -> Result<()> {
    let handled = rx_base::guard(|| (loaded().0.on_event)(host, event));
    if event != Event::BeforeSleep {
        return handled;
    }
    // A failure of the module's own work must not keep its clients waiting.
    let resumed =
        executor::resume(host).and_then(|()| if rx_host::is_cluster() { cluster::flush(host) } else { Ok(()) });
    handled.and(resumed)
}
