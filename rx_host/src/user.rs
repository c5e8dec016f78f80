//! The caller's permissions. The module API does not apply them by itself.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use redis_module::raw::RedisModuleUser;
use rx_base::{Error, Meter, Result, shown};
use rx_model::access::Access;
use rx_model::document::Kind;

use crate::string::Owned;
use crate::{Host, Reply, api};

/// An ACL user, as it was when its command began.
#[derive(Clone, Default)]
pub struct User {
    /// None for the server itself, and for a user whom nothing restricts.
    identity: Option<Identity>,
    /// Its rules, as ACL LIST prints them, and the command that it runs.
    rules: Option<(BString, &'static str)>,
    pub access: Access,
}

#[derive(Clone)]
enum Identity {
    Named(BString),
    /// Made from the rules that another node has for its caller. The nodes of a cluster do not share their users.
    Copied(Rc<Handle>),
}

impl Identity {
    fn handle(&self) -> Result<Rc<Handle>> {
        match self {
            Self::Named(name) => Handle::find(&Owned::new(name)).map(Rc::new),
            Self::Copied(handle) => Ok(handle.clone()),
        }
    }
}

/// A reference to one of the server's users. It must not outlive the callback, since the user may be deleted.
pub(crate) struct Handle(*mut RedisModuleUser);

impl Handle {
    fn find(name: &Owned) -> Result<Self> {
        // SAFETY: `Drop` frees the reference.
        let user = unsafe { api!(RedisModule_GetModuleUserFromUserName)(name.0) };
        if user.is_null() { Err(Error::Denied("the user no longer exists".into())) } else { Ok(Self(user)) }
    }

    /// A user of this module's own.
    pub fn with_rules<'a>(rules: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        // The server splits them as it does a line of its configuration.
        let quoted =
            |rule: &[u8]| format!("\"{}\"", rule.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>());
        let line = crate::string::one_line(&rules.map(quoted).collect::<Vec<_>>().join(" "));
        // SAFETY: the handle frees the user.
        unsafe {
            let handle = Self(api!(RedisModule_CreateModuleUser)(c"caller".as_ptr()));
            match api!(RedisModule_SetModuleUserACLString)(null_mut(), handle.0, line.as_ptr(), null_mut()) {
                0 => Ok(handle),
                _ => Err(Error::Denied("this user's ACL rules cannot be applied here".into())),
            }
        }
    }

    /// `words` must be as many as the command accepts.
    pub fn may_run(&self, _: &Host, words: &[&[u8]], db: u32) -> bool {
        let mut argv: Vec<Owned> = words.iter().map(|word| Owned::new(word)).collect();
        let (argv, argc) = (argv.as_mut_ptr().cast(), argv.len() as c_int);
        // SAFETY: the array has that many strings.
        unsafe {
            match crate::valkey::check_in_database() {
                Some(check) => check(self.0, argv, argc, db as c_int, null_mut()) == 0,
                None => api!(RedisModule_ACLCheckCommandPermissions)(self.0, argv, argc) == 0,
            }
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: of one of the server's users, this frees only the reference.
        unsafe { api!(RedisModule_FreeModuleUser)(self.0) };
    }
}

impl Host {
    /// Goes by the server's ACL categories, and runs no command. `words` must be a command that the server accepts.
    pub fn is_in_any_category(&self, words: &[&[u8]], categories: &[&str]) -> Result<bool> {
        let grants = categories.iter().map(|category| format!("+@{category}"));
        let rules: Vec<String> = grants.chain(["allkeys".into()]).collect();
        Ok(Handle::with_rules(rules.iter().map(String::as_bytes))?.may_run(self, words, 0))
    }

    /// The user of the running command, which has this name.
    pub fn user_of(&self, command: &'static str) -> Result<User> {
        let Some((name, rules)) = self.restricted_user()? else { return Ok(User::default()) };
        User::new(self, Identity::Named(name), rules, command)
    }

    /// The rules of the running command's user, for [`User::with_rules`]. They hold no password.
    pub fn acl_rules(&self) -> Result<Option<BString>> {
        let kept = |rules: BString| bstr::join(" ", rules.split_str(" ").filter(|rule| !rule.starts_with(b"#")));
        Ok(self.restricted_user()?.map(|(_, rules)| kept(rules).into()))
    }

    /// The name and the rules of the running command's user, if anything restricts it.
    fn restricted_user(&self) -> Result<Option<(BString, BString)>> {
        // SAFETY: the context is valid, and each string that comes back is the caller's to free.
        unsafe {
            let connected = Owned::adopt(api!(RedisModule_GetClientUserNameById)(self.context(), self.client_id()));
            let current =
                || self.has_user().then(|| Owned::adopt(api!(RedisModule_GetCurrentUserName)(self.context())))?;
            let Some(name) = connected.or_else(current) else { return Ok(None) };
            let rules = Owned::adopt(api!(RedisModule_GetModuleUserACLString)(Handle::find(&name)?.0));
            let rules = rules.as_ref().map_or(&b""[..], Owned::bytes);
            let is_free = [&b" ~* &* +@all"[..], b" ~* &* alldbs +@all"].iter().any(|all| rules.ends_with(all));
            Ok((!is_free).then(|| (name.bytes().into(), rules.into())))
        }
    }

    /// Asking for the user's name crashes the server where there is none, as under another module's call.
    fn has_user(&self) -> bool {
        crate::handle::close(self);
        // SAFETY: the format takes no arguments. A checked call fails with ENOTSUP exactly when there is no user.
        unsafe {
            let reply = api!(RedisModule_Call)(self.context(), c"PING".as_ptr(), c"C".as_ptr());
            if reply.is_null() {
                return std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOTSUP);
            }
            api!(RedisModule_FreeCallReply)(reply);
        }
        true
    }
}

impl User {
    fn new(host: &Host, identity: Identity, rules: BString, command: &'static str) -> Result<Self> {
        let access = host.access(&rules, host.db(), command)?;
        Ok(Self { identity: Some(identity), rules: Some((rules, command)), access })
    }

    /// For work that runs no command in the user's name.
    pub fn reading(access: Access) -> Self {
        Self { access, ..Self::default() }
    }

    /// The caller of a command that another node leads.
    pub fn with_rules(host: &Host, rules: Option<BString>, command: &'static str) -> Result<Self> {
        let Some(rules) = rules else { return Ok(Self::default()) };
        let handle = Handle::with_rules(rules.split_str(" "))?;
        Self::new(host, Identity::Copied(Rc::new(handle)), rules, command)
    }

    /// For a hash, or what has the permissions of one.
    pub fn check_read(&self, key: &[u8]) -> Result<()> {
        let may_read = self.access.permits(key, || Kind::Hash, &Meter::unlimited())?;
        if may_read { Ok(()) } else { Err(Error::unreadable(key)) }
    }

    /// For a write whose outcome tells whether the key exists.
    pub fn check_may_learn_of(&self, key: &[u8]) -> Result<()> {
        if self.access.may_learn_of(key, &Meter::unlimited())? { Ok(()) } else { Err(Error::unreadable(key)) }
    }

    /// Valkey can confine a user to some databases.
    pub fn reads_all_of(&self, host: &Host, db: u32) -> Result<bool> {
        self.rules.as_ref().map_or(Ok(true), |(rules, command)| Ok(host.access(rules, db, command)?.permits_all()))
    }

    /// For what tells of, or acts on, the keys of every database.
    pub fn check_all_databases(&self, host: &Host, action: &str) -> Result<()> {
        let exists = |db: &u32| self.is_restricted() && host.visit(*db, || ()).is_ok();
        if rx_model::any((0..).take_while(exists), |db| Ok(!self.reads_all_of(host, db)?))? {
            return Err(Error::Denied(format!("{action} needs permission to read all keys of all databases")));
        }
        Ok(())
    }

    /// For what tells of every key.
    pub fn check_read_all(&self, action: &str) -> Result<()> {
        if self.access.permits_all() {
            Ok(())
        } else {
            Err(Error::Denied(format!("{action} needs permission to read all keys")))
        }
    }

    /// For definitions and rebuilds, which act on every key.
    pub fn check_all_keys(&self, host: &Host, action: &str) -> Result<()> {
        let may_write = |key| self.check(host, "HSET", [key, "field", "value"]).is_ok();
        if self.access.permits_all() && may_write("") && may_write("^def:any key") {
            return Ok(());
        }
        Err(Error::Denied(format!("{action} needs permission to read and write all keys")))
    }

    pub fn is_restricted(&self) -> bool {
        self.identity.is_some()
    }

    /// Whether the user could run this command itself.
    pub fn check(
        &self,
        host: &Host,
        command: &str,
        arguments: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<()> {
        let Some(identity) = &self.identity else { return Ok(()) };
        let arguments: Vec<_> = arguments.into_iter().collect();
        let words: Vec<&[u8]> = [command.as_bytes()].into_iter().chain(arguments.iter().map(AsRef::as_ref)).collect();
        if identity.handle()?.may_run(host, &words, host.db()) {
            return Ok(());
        }
        let target = words.get(1).map(|key| format!(" on {}", shown(key))).unwrap_or_default();
        Err(Error::Denied(format!("this user may not run {command}{target}")))
    }

    /// Runs a command that the user chose, with the checks that a script's call gets.
    pub fn call(
        &self,
        host: &Host,
        command: &str,
        arguments: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Reply> {
        // The server goes by its memory at the last command of a client, which may be long ago.
        if host.is_full() && host.describe_command(command.as_bytes())?.has_any(&["denyoom"]) {
            return Err(Error::out_of_memory());
        }
        self.call_with(host, [c"E!SMv", c"E!SMCv"], command, arguments)
    }

    /// Runs a command in place of the one that the server has just admitted, so `maxmemory` has had its say.
    pub fn pass_on(
        &self,
        host: &Host,
        command: &str,
        arguments: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Reply> {
        self.call_with(host, [c"E!v", c"E!Cv"], command, arguments)
    }

    /// Runs a read-only Redis Function. No script may be running.
    pub fn call_function(&self, host: &Host, arguments: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Reply> {
        self.call_with(host, [c"Ev", c"ECv"], "FCALL_RO", arguments)
    }

    /// The second format is the one that checks permissions.
    fn call_with(
        &self,
        host: &Host,
        formats: [&CStr; 2],
        command: &str,
        arguments: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Reply> {
        let Some(identity) = &self.identity else { return host.call_with(formats[0], command, arguments) };
        let user = identity.handle()?;
        // SAFETY: the context lets go of the user before the handle is freed.
        unsafe { api!(RedisModule_SetContextUser)(host.context(), user.0) };
        let reply = rx_base::guard(|| host.call_with(formats[1], command, arguments));
        unsafe { api!(RedisModule_SetContextUser)(host.context(), std::ptr::null()) };
        reply
    }
}
