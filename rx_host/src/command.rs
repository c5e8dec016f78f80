//! Registers commands with their flags, key specs and docs.

use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleCommand, RedisModuleCtx, RedisModuleString};
use rx_base::{Result, guard};

use crate::module::{checked, module};
use crate::string::{self, one_line};
use crate::{Host, api, usage};

/// What the server is told of a command.
#[derive(Clone, Copy)]
pub struct Signature {
    /// The name and the arguments, as the manual gives them: `G.GET key [depth]`. Two names in capitals make a
    /// subcommand. The arity and COMMAND DOCS follow from this.
    pub usage: &'static str,
    pub summary: &'static CStr,
    pub flags: &'static CStr,
    /// For servers that let a module's commands join ACL categories.
    pub categories: &'static CStr,
    /// What it does to its first argument, if that is a key.
    pub key: Option<KeyUse>,
}

#[derive(Clone, Copy)]
pub enum KeyUse {
    Read,
    Overwrite,
    /// The first argument is a command, and the second the key that it writes.
    Wrapped,
}

impl KeyUse {
    fn place(self) -> usize {
        usize::from(matches!(self, Self::Wrapped))
    }
}

impl Signature {
    /// Without that of a subcommand.
    pub fn name(&self) -> &'static str {
        &self.usage[..self.usage.bytes().position(|byte| byte == b' ').unwrap_or(self.usage.len())]
    }

    /// Whether [`Self::flags`] has this word.
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.to_bytes().split(|&byte| byte == b' ').any(|known| known == flag.as_bytes())
    }

    /// Whether it can change keys.
    pub fn may_write(&self) -> bool {
        self.has_flag("write") || self.has_flag("may-replicate")
    }

    fn has_subcommand(&self) -> bool {
        self.usage.bytes().skip_while(|byte| *byte != b' ').nth(1).is_some_and(|byte| byte.is_ascii_uppercase())
    }

    /// The name, the subcommand's name, and the usage of the arguments.
    fn parts(&self) -> (&'static str, Option<&'static str>, &'static str) {
        let first = |text: &'static str| text.split_once(' ').unwrap_or((text, ""));
        let (name, rest) = first(self.usage);
        match first(rest) {
            (sub, rest) if self.has_subcommand() => (name, Some(sub), rest),
            _ => (name, None, rest),
        }
    }
}

type Entry = unsafe extern "C" fn(*mut RedisModuleCtx, *mut *mut RedisModuleString, c_int) -> c_int;

/// The most commands of one module.
const MOST_COMMANDS: usize = ROW * ROW;
const ROW: usize = 16;

/// The server passes a handler nothing to tell commands apart by, so each place in the table has its own.
macro_rules! entries {
    ($($row:literal)*) => { [$(entries!($row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    ($row:literal: $($column:literal)*) => { [$(entry::<{ $row * ROW + $column }>),*] };
}
const ENTRIES: [[Entry; ROW]; ROW] = entries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

unsafe extern "C" fn entry<const INDEX: usize>(
    context: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server passes the command's context and its `argc` arguments, which outlive the call.
    unsafe { run(INDEX, Host::new(context), std::slice::from_raw_parts(argv, argc as usize)) };
    0
}

#[inline(never)]
unsafe fn run(index: usize, host: Host, argv: &[*mut RedisModuleString]) {
    let host = &host;
    let result = guard(|| {
        let command = &module().commands[index];
        let names = 1 + usize::from(command.has_subcommand());
        let arguments: smallvec::SmallVec<[&[u8]; 16]> =
            argv.iter().skip(names).map(|&argument| unsafe { string::bytes(argument) }).collect();
        (module().on_command)(host, index, &arguments)
    });
    crate::guard::guard_event(|| {
        host.send(&result);
        Ok(())
    });
}

pub(crate) fn register(host: &Host, commands: &[Signature]) -> Result<()> {
    assert!(commands.len() <= MOST_COMMANDS, "a module has too many commands");
    for (index, command) in commands.iter().enumerate() {
        let (name, sub, arguments) = command.parts();
        let (flags, entry) = (command.flags.as_ptr(), Some(ENTRIES.as_flattened()[index]));
        let name = one_line(&name.to_lowercase());
        // SAFETY: the context is that of the load, and the server copies the names.
        unsafe {
            let find = |name: &CStr| api!(RedisModule_GetCommand)(host.context(), name.as_ptr());
            let create =
                |entry, flags| api!(RedisModule_CreateCommand)(host.context(), name.as_ptr(), entry, flags, 0, 0, 0);
            let handle = if let Some(sub) = sub.map(str::to_lowercase) {
                if find(&name).is_null() {
                    checked(create(None, c"".as_ptr()), command.usage)?;
                }
                checked(
                    api!(RedisModule_CreateSubcommand)(find(&name), one_line(&sub).as_ptr(), entry, flags, 0, 0, 0),
                    command.usage,
                )?;
                find(&one_line(&format!("{}|{sub}", name.to_string_lossy())))
            } else {
                checked(create(entry, flags), command.usage)?;
                find(&name)
            };
            describe(handle, command, 1 + c_int::from(sub.is_some()), &usage::parse(arguments))?;
        }
    }
    Ok(())
}

unsafe fn describe(
    handle: *mut RedisModuleCommand,
    command: &Signature,
    names: c_int,
    arguments: &[usage::Argument],
) -> Result<()> {
    let version = raw::RedisModuleCommandInfoVersion {
        version: 1,
        sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
        sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
        sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
    };
    // SAFETY: these are C structs, whose lists end with a zeroed entry. The server copies them all.
    unsafe {
        let mut specs: [raw::RedisModuleCommandKeySpec; 2] = std::mem::zeroed();
        if let Some(key) = command.key {
            specs[0].flags = u64::from(match key {
                KeyUse::Read => raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
                KeyUse::Wrapped => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
                KeyUse::Overwrite => raw::REDISMODULE_CMD_KEY_OW | raw::REDISMODULE_CMD_KEY_UPDATE,
            });
            specs[0].begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
            specs[0].bs.index.pos = names + key.place() as c_int;
        }
        let mut kept = Kept::default();
        let (least, is_fixed) = usage::arity(arguments);
        let info = raw::RedisModuleCommandInfo {
            version: &version,
            summary: command.summary.as_ptr(),
            since: c"0.1.0".as_ptr(),
            arity: (names + least) * if is_fixed { 1 } else { -1 },
            key_specs: if command.key.is_some() { specs.as_mut_ptr() } else { null_mut() },
            args: kept.arguments(arguments, command.key.map(KeyUse::place)),
            ..std::mem::zeroed()
        };
        checked(api!(RedisModule_SetCommandInfo)(handle, &info), command.usage)?;
        match raw::RedisModule_SetCommandACLCategories {
            Some(set) if !command.categories.is_empty() => {
                checked(set(handle, command.categories.as_ptr()), command.usage)
            }
            _ => Ok(()),
        }
    }
}

/// Owns what the C description of the arguments points to.
#[derive(Default)]
struct Kept {
    texts: Vec<CString>,
    lists: Vec<Vec<raw::RedisModuleCommandArg>>,
}

impl Kept {
    fn text(&mut self, text: &str) -> *const std::ffi::c_char {
        self.texts.push(one_line(text));
        self.texts[self.texts.len() - 1].as_ptr()
    }

    fn arguments(&mut self, arguments: &[usage::Argument], key_at: Option<usize>) -> *mut raw::RedisModuleCommandArg {
        if arguments.is_empty() {
            return null_mut();
        }
        // SAFETY: all zeroes is a valid C struct.
        let mut list = vec![unsafe { std::mem::zeroed::<raw::RedisModuleCommandArg>() }; arguments.len() + 1];
        for (index, (argument, described)) in arguments.iter().zip(&mut list).enumerate() {
            let is_key = key_at == Some(index);
            described.name = self.text(&argument.name.to_lowercase());
            described.key_spec_index = if is_key { 0 } else { -1 };
            described.flags = c_int::from(argument.is_optional) | c_int::from(argument.is_repeated) << 1;
            described.subargs = self.arguments(&argument.parts, None);
            described.type_ = match argument.shape {
                _ if is_key => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
                usage::Shape::Value => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
                usage::Shape::Block => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK,
                usage::Shape::Choice => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF,
                usage::Shape::Token => {
                    described.token = self.text(argument.name);
                    raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN
                }
            };
        }
        let start = list.as_mut_ptr();
        self.lists.push(list);
        start
    }
}
