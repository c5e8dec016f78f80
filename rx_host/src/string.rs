//! The server's strings.

use std::ptr::null_mut;

use redis_module::raw::RedisModuleString;

use crate::api;

/// A string that this module owns. An array of them is an array of the server's pointers.
#[repr(transparent)]
pub(crate) struct Owned(pub *mut RedisModuleString);

impl Owned {
    pub fn new(bytes: &[u8]) -> Self {
        // SAFETY: the server copies the bytes.
        Self(unsafe { api!(RedisModule_CreateString)(null_mut(), bytes.as_ptr().cast(), bytes.len()) })
    }

    /// Takes over a string that the server made for the caller, if it made one.
    pub unsafe fn adopt(string: *mut RedisModuleString) -> Option<Self> {
        (!string.is_null()).then(|| Self(string))
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the string lives as long as `self`.
        unsafe { bytes(self.0) }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: no context of Mercator's manages memory automatically, so none holds the string.
        unsafe { api!(RedisModule_FreeString)(null_mut(), self.0) }
    }
}

/// The caller keeps `string` alive for `'a`.
pub(crate) unsafe fn bytes<'a>(string: *const RedisModuleString) -> &'a [u8] {
    let mut length = 0;
    unsafe { slice(api!(RedisModule_StringPtrLen)(string, &mut length).cast(), &length) }
}

/// `length` is a reference so that the call which gives `start` can fill it in first.
pub(crate) unsafe fn slice<'a>(start: *const u8, length: &usize) -> &'a [u8] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, *length) } }
}

/// Text for a call that takes a C string. It has no NUL and no line break.
pub(crate) fn one_line(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace(['\0', '\r', '\n'], " ")).unwrap_or_default()
}
