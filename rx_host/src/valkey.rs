//! Where Valkey differs from Redis. Most of this works round two faults.
//!
//! Versions 8.1 to 9.1.0 notify a subscriber on the writing client itself, and leave it on the notified database.
//! After MOVE or COPY … DB, the client's next commands would go to the wrong one, and the command would be logged
//! there too. So the source database is selected again at the end of the last notification. MOVE tells which that is.
//! COPY does not, and is diverted to a command that notes it. For DEBUG RELOAD, the command filter notes it.
//!
//! During EXEC, version 9.1 reports another database as selected than the one that keys are opened in.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64};

use bstr::ByteSlice;
use redis_module::raw::{self, RedisModuleCommandFilterCtx, RedisModuleCtx, RedisModuleString, RedisModuleUser};
use rx_base::{Result, guard};

use crate::guard::guard_event;
use crate::module::checked;
use crate::string::{self, Owned};
use crate::{Calling, Host, Reply, api};

const DIVERTED: &std::ffi::CStr = c"rxindex.copy";
const NONE: i64 = -1;

static MOVED_FROM: AtomicI64 = AtomicI64::new(NONE);
static COPIED_FROM: AtomicI64 = AtomicI64::new(NONE);
static DEBUGGED_FROM: AtomicI64 = AtomicI64::new(NONE);

/// Zero on Redis.
static VERSION: AtomicI32 = AtomicI32::new(0);

pub(crate) fn detect(host: &Host) {
    if matches!(host.call(Calling::Read, "INFO", ["server"]), Ok(Reply::Bytes(info)) if info.contains_str("valkey_version:"))
    {
        // SAFETY: the call has no arguments. Valkey gives its own version here.
        VERSION.store(unsafe { api!(RedisModule_GetServerVersion)() }, Relaxed);
    }
}

pub(crate) fn is_valkey() -> bool {
    VERSION.load(Relaxed) != 0
}

/// Whether the server has the first of the two faults.
pub(crate) fn misplaces_clients() -> bool {
    (0x08_01_00..=0x09_01_00).contains(&VERSION.load(Relaxed))
}

type CheckInDatabase =
    unsafe extern "C" fn(*mut RedisModuleUser, *mut *mut RedisModuleString, i32, i32, *mut i32) -> i32;

/// From 9.1 on, the usual ACL check refuses every user that is confined to some databases. This one is told which.
pub(crate) fn check_in_database() -> Option<CheckInDatabase> {
    static FUNCTION: LazyLock<Option<CheckInDatabase>> = LazyLock::new(|| {
        let mut function = None;
        // SAFETY: the server writes a function of that type, if it has one of that name.
        unsafe { api!(RedisModule_GetApi)(c"ValkeyModule_ACLCheckPermissions".as_ptr(), (&raw mut function).cast()) };
        function
    });
    *FUNCTION
}

/// Valkey refuses atomic slot migration unless every module has this option. On Redis the bit means something else.
pub(crate) fn options() -> u32 {
    const HANDLES_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;
    if VERSION.load(Relaxed) >= 0x09_00_00 { HANDLES_ATOMIC_SLOT_MIGRATION } else { 0 }
}

/// The selected database, where the usual call cannot be trusted.
pub(crate) fn selected_in_transaction(host: &Host) -> Option<u32> {
    (VERSION.load(Relaxed) >= 0x09_01_00 && host.has_flag(raw::REDISMODULE_CTX_FLAGS_MULTI)).then(|| {
        let name = Owned::new(b"^");
        // SAFETY: a handle for writing comes even for a key that is not there. Nothing is written, and the module's
        // options keep the closing from counting as a write.
        unsafe {
            let handle = api!(RedisModule_OpenKey)(
                host.context(),
                name.0,
                (raw::REDISMODULE_WRITE | raw::REDISMODULE_OPEN_KEY_NOEFFECTS) as i32,
            );
            let db = api!(RedisModule_GetDbIdFromModuleKey)(handle);
            api!(RedisModule_CloseKey)(handle);
            db as u32
        }
    })
}

/// Called at the end of every notification. On other servers it selects on a client that nobody else uses.
pub(crate) fn restore_database(host: &Host, event: &[u8]) {
    let source = match event {
        b"move_from" => return MOVED_FROM.store(host.db().into(), Relaxed),
        b"move_to" => MOVED_FROM.swap(NONE, Relaxed),
        b"loaded" => DEBUGGED_FROM.load(Relaxed),
        _ => COPIED_FROM.load(Relaxed),
    };
    if let Ok(db) = source.try_into() {
        host.select(db);
    }
}

pub(crate) fn register(host: &Host) -> Result<()> {
    if !misplaces_clients() {
        return Ok(());
    }
    // SAFETY: the context is that of the load.
    unsafe {
        // A second subscriber built on this crate finds the work done.
        if api!(RedisModule_CreateCommand)(
            host.context(),
            DIVERTED.as_ptr(),
            Some(copy),
            c"write deny-oom".as_ptr(),
            1,
            1,
            1,
        ) != 0
        {
            return Ok(());
        }
        let command = api!(RedisModule_GetCommand)(host.context(), DIVERTED.as_ptr());
        checked(api!(RedisModule_SetCommandACLCategories)(command, c"keyspace write slow".as_ptr()), "a command")?;
        api!(RedisModule_RegisterCommandFilter)(host.context(), Some(divert), raw::REDISMODULE_CMDFILTER_NOSELF as i32);
    }
    Ok(())
}

unsafe extern "C" fn divert(filter: *mut RedisModuleCommandFilterCtx) {
    guard_event(|| {
        // SAFETY: the indexes are below the count, and the filter takes over the string.
        unsafe {
            let is = |index, word: &[u8]| {
                string::bytes(api!(RedisModule_CommandFilterArgGet)(filter, index)).eq_ignore_ascii_case(word)
            };
            let count = api!(RedisModule_CommandFilterArgsCount)(filter);
            if count >= 5 && is(0, b"COPY") && (3..count).any(|index| is(index, b"DB")) {
                api!(RedisModule_CommandFilterArgReplace)(
                    filter,
                    0,
                    std::mem::ManuallyDrop::new(Owned::new(DIVERTED.to_bytes())).0,
                );
            } else if is(0, b"DEBUG") {
                let mut client = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
                let id = api!(RedisModule_CommandFilterGetClientId)(filter);
                api!(RedisModule_GetClientInfoById)((&raw mut client).cast(), id);
                DEBUGGED_FROM.store(client.db.into(), Relaxed);
            }
        }
        Ok(())
    });
}

unsafe extern "C" fn copy(context: *mut RedisModuleCtx, argv: *mut *mut RedisModuleString, argc: i32) -> i32 {
    // SAFETY: the server passes the command's context and its arguments.
    let (host, argv) = unsafe { (Host::new(context), std::slice::from_raw_parts(argv, argc as usize)) };
    let result = guard(|| {
        let arguments = argv[1..].iter().map(|&argument| unsafe { string::bytes(argument) });
        if argv.len() >= 3 {
            host.user_of("")?.check(&host, "COPY", arguments.clone())?;
        }
        COPIED_FROM.store(host.db().into(), Relaxed);
        host.call(Calling::Consequence, "COPY", arguments)
    });
    COPIED_FROM.store(NONE, Relaxed);
    host.send(&result);
    0
}
