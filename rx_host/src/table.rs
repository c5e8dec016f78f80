//! Calls between modules: versioned C tables that carry byte messages.
//!
//! Each library has its own copy of Rust's runtime, so only bytes and C function pointers cross.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::RedisModuleCtx;
use rx_base::{Error, Result};
use rx_model::protocol::{self, Service};
use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use crate::guard::guard_event;
use crate::module::checked;
use crate::{Host, api};

#[repr(C)]
struct Table {
    version: u32,
    serve: unsafe extern "C" fn(*const Table, *mut RedisModuleCtx, *const u8, usize, Responder),
}

/// A service that this module offers.
#[repr(C)]
pub struct Export {
    /// Other modules see only this. It comes first, so that its address is the export's.
    table: Table,
    service: Service,
    handle: fn(&Host, &[u8], Responder),
}

impl Export {
    pub const fn new(service: Service, handle: fn(&Host, &[u8], Responder)) -> Self {
        Self { table: Table { version: protocol::VERSION, serve }, service, handle }
    }

    /// A function for `call()`. The service's name begins with [`protocol::FUNCTION_PREFIX`].
    pub const fn function(service: Service, handle: fn(&Host, &[u8], Responder)) -> Self {
        Self { table: Table { version: protocol::FUNCTION_VERSION, serve }, service, handle }
    }

    pub(crate) fn register(&'static self, host: &Host) -> Result<()> {
        let table = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the name and the table are static, and the module is never unloaded.
        checked(
            unsafe { api!(RedisModule_ExportSharedAPI)(host.context(), self.service.name.as_ptr(), table) },
            "a table",
        )
    }
}

unsafe extern "C" fn serve(
    table: *const Table,
    context: *mut RedisModuleCtx,
    message: *const u8,
    length: usize,
    responder: Responder,
) {
    guard_event(|| {
        // SAFETY: `Peer::forward` passes the table that it found, its own context and a slice.
        unsafe {
            ((*table.cast::<Export>()).handle)(
                &Host::new(context),
                std::slice::from_raw_parts(message, length),
                responder,
            )
        };
        Ok(())
    });
}

/// Takes the one reply to a message, now or later, on any thread. Dropping it replies with an error.
#[repr(C)]
pub struct Responder {
    data: *mut c_void,
    respond: unsafe extern "C" fn(*mut c_void, *const u8, usize),
}

// SAFETY: `new` takes only closures that are `Send`.
unsafe impl Send for Responder {}

impl Responder {
    pub fn new<Receive: FnOnce(&[u8]) + Send + 'static>(receive: Receive) -> Self {
        unsafe extern "C" fn respond<Receive: FnOnce(&[u8])>(data: *mut c_void, reply: *const u8, length: usize) {
            guard_event(|| {
                // SAFETY: a responder is used once, with its own data and a slice.
                unsafe { Box::from_raw(data.cast::<Receive>())(std::slice::from_raw_parts(reply, length)) };
                Ok(())
            });
        }
        Self { data: Box::into_raw(Box::new(receive)).cast(), respond: respond::<Receive> }
    }

    pub fn send<T: Serialize>(self, reply: Result<T>) {
        self.send_encoded(&protocol::encode(&reply));
    }

    pub fn fail(self, error: Error) {
        self.send::<()>(Err(error));
    }

    /// For a reply that has been encoded, unless it is an error.
    pub fn send_result(self, reply: Result<Vec<u8>>) {
        match reply {
            Ok(reply) => self.send_encoded(&reply),
            Err(error) => self.fail(error),
        }
    }

    pub fn send_encoded(self, reply: &[u8]) {
        let this = ManuallyDrop::new(self);
        // SAFETY: this is the only use, since `Drop` no longer runs.
        unsafe { (this.respond)(this.data, reply.as_ptr(), reply.len()) }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        Self { ..*self }
            .fail(Error::Internal("a module failed while it served a request; the log has the cause".into()));
    }
}

/// A service of another module, which may be loaded later than this one.
pub struct Peer {
    service: Service,
    table: AtomicPtr<Table>,
}

impl Peer {
    pub const fn new(service: Service) -> Self {
        Self { service, table: AtomicPtr::new(std::ptr::null_mut()) }
    }

    fn table(&self, host: &Host) -> Result<*const Table> {
        let mut table = self.table.load(Relaxed);
        if table.is_null() {
            // SAFETY: the context is valid. Whatever is exported under one of these names begins with a version.
            table = unsafe { api!(RedisModule_GetSharedAPI)(host.context(), self.service.name.as_ptr()) }.cast();
            match unsafe { table.as_ref() } {
                None => return Err(Error::MissingModule(self.service.module.into())),
                Some(table) if table.version != protocol::VERSION => {
                    return Err(Error::invalid(format!("{} is from another release of Mercator", self.service.module)));
                }
                Some(_) => self.table.store(table, Relaxed),
            }
        }
        Ok(table)
    }

    pub fn require(&self, host: &Host) -> Result<()> {
        self.table(host).map(drop)
    }

    pub fn forward(&self, host: &Host, message: &[u8], responder: Responder) {
        crate::handle::close(host);
        match self.table(host) {
            // SAFETY: the table has this version, and its module is never unloaded.
            Ok(table) => unsafe { ((*table).serve)(table, host.context(), message.as_ptr(), message.len(), responder) },
            Err(error) => responder.fail(error),
        }
    }

    /// For the messages that are answered at once.
    pub fn call<T: DeserializeOwned>(&self, host: &Host, message: &impl Serialize) -> Result<T> {
        self.call_encoded(host, &protocol::encode(message))
    }

    pub fn call_encoded<T: DeserializeOwned>(&self, host: &Host, message: &[u8]) -> Result<T> {
        thread_local!(static REPLIES: RefCell<Vec<(usize, SmallVec<[u8; 32]>)>> = const { RefCell::new(Vec::new()) });
        thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });
        // Its data is the number of the call, so that it takes no allocation and no lock.
        unsafe extern "C" fn respond(call: *mut c_void, reply: *const u8, length: usize) {
            guard_event(|| {
                // SAFETY: a responder is given a slice.
                let reply = SmallVec::from_slice(unsafe { std::slice::from_raw_parts(reply, length) });
                REPLIES.with_borrow_mut(|replies| replies.push((call.addr(), reply)));
                Ok(())
            });
        }
        let call = CALLS.replace(CALLS.get().wrapping_add(1));
        self.forward(host, message, Responder { data: std::ptr::without_provenance_mut(call), respond });
        let reply = REPLIES.with_borrow_mut(|replies| replies.pop_if(|(answered, _)| *answered == call));
        protocol::decode::<Result<T>>(&reply.ok_or_else(|| Error::Internal("a reply is late".into()))?.1)?
    }
}

/// A function that another module has added to traversals.
#[derive(Clone, Copy)]
pub struct Function(*const Table);

impl Function {
    pub fn find(host: &Host, name: &str) -> Option<Self> {
        let name = crate::string::one_line(&format!("{}{name}", protocol::FUNCTION_PREFIX));
        // SAFETY: the context is valid. Using the table keeps the server from unloading its module.
        let table: *const Table = unsafe { api!(RedisModule_GetSharedAPI)(host.context(), name.as_ptr()) }.cast();
        unsafe { table.as_ref() }
            .is_some_and(|table| table.version == protocol::FUNCTION_VERSION)
            .then_some(Self(table))
    }

    /// None if the function has not replied by the time it returns.
    pub fn call(self, host: &Host, request: &[u8]) -> Option<Vec<u8>> {
        let (sender, receiver) = std::sync::mpsc::channel();
        let responder = Responder::new(move |reply| _ = sender.send(reply.to_vec()));
        crate::handle::close(host);
        // SAFETY: the table has this version.
        unsafe { ((*self.0).serve)(self.0, host.context(), request.as_ptr(), request.len(), responder) };
        receiver.try_recv().ok()
    }
}
