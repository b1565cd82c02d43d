//! Mints IDs and counts views through the C library idtally. Every type may be shared between threads.
//!
//! A call into C costs Rust nothing extra, so there are no batches here.

mod sys;

use std::ffi::{c_int, CStr, CString};
use std::mem::{size_of, ManuallyDrop};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, ptr};

/// A failed call.
#[derive(Debug, PartialEq, Eq)]
pub struct Error {
    /// One of `IDT_ERR_*` in `<idtally/status.h>`.
    pub status: i32,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub type Result<T> = std::result::Result<T, Error>;

#[inline]
fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the text is never NULL, and lasts until this thread's next call.
    let message = unsafe { CStr::from_ptr(sys::idt_last_error()) }.to_string_lossy().into();
    Err(Error { status, message })
}

fn c_text(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|cause| Error { status: sys::ERR_ARGUMENT, message: cause.to_string() })
}

/// # Safety
/// On success `write` must have written `length` ASCII bytes, and it may touch no more than `capacity`.
#[inline]
unsafe fn generate(length: usize, capacity: usize, write: impl FnOnce(*mut u8) -> c_int) -> Result<String> {
    let mut text = Vec::with_capacity(capacity);
    check(write(text.as_mut_ptr()))?;
    text.set_len(length);
    Ok(String::from_utf8_unchecked(text))
}

// SAFETY, for these four: the lengths and capacities are those of the C headers.

pub fn uuid4() -> Result<String> {
    unsafe { generate(36, 37, |text| sys::idt_uuid4_text(text)) }
}

#[inline]
pub fn uuid7() -> Result<String> {
    unsafe { generate(36, 37, |text| sys::idt_uuid7_text(text)) }
}

#[inline]
pub fn ulid() -> Result<String> {
    unsafe { generate(26, 27, |text| sys::idt_ulid_text(text)) }
}

pub fn typeid(prefix: &str) -> Result<String> {
    let length = if prefix.is_empty() { 26 } else { prefix.len() + 27 };
    let prefix = c_text(prefix.as_bytes())?;
    unsafe { generate(length, 91, |text| sys::idt_typeid(prefix.as_ptr(), text)) }
}

/// An open handle, which makes the calls that take it sound until it is dropped.
#[derive(Debug)]
struct Owned {
    handle: sys::Handle,
    close: unsafe extern "C" fn(sys::Handle),
}

// SAFETY: the library allows any calls on a handle to overlap, except closing it.
unsafe impl Send for Owned {}
unsafe impl Sync for Owned {}

impl Owned {
    fn open(
        close: unsafe extern "C" fn(sys::Handle),
        open: impl FnOnce(*mut sys::Handle) -> c_int,
    ) -> Result<Self> {
        let mut handle = ptr::null_mut();
        check(open(&mut handle))?;
        Ok(Self { handle, close })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        unsafe { (self.close)(self.handle) }
    }
}

fn with_path<T>(path: Option<&Path>, call: impl FnOnce(&sys::PathOptions) -> Result<T>) -> Result<T> {
    let text = path.map(|path| c_text(path.as_os_str().as_bytes())).transpose()?;
    call(&sys::PathOptions {
        size: size_of::<sys::PathOptions>(),
        path: text.as_deref().map_or(ptr::null(), CStr::as_ptr),
    })
}

/// 64-bit IDs in Twitter's layout.
#[derive(Debug)]
pub struct Snowflake(Owned);

impl Snowflake {
    /// `worker` is this host's number; `path` is a state file that survives a reboot.
    pub fn open(worker: u32, path: Option<&Path>) -> Result<Self> {
        with_path(path, |options| {
            Owned::open(sys::idt_snowflake_close, |made| unsafe {
                sys::idt_snowflake_open(worker, options, made)
            })
            .map(Self)
        })
    }

    pub fn next_id(&self) -> Result<u64> {
        let mut id = 0;
        check(unsafe { sys::idt_snowflake_next(self.0.handle, &mut id) })?;
        Ok(id)
    }
}

/// Short text for a number.
#[derive(Debug)]
pub struct Sqids(Owned);

impl Sqids {
    pub fn open(alphabet: Option<&str>, min_length: u8) -> Result<Self> {
        let alphabet = alphabet.map(|text| c_text(text.as_bytes())).transpose()?;
        let options = sys::SqidsOptions {
            size: size_of::<sys::SqidsOptions>(),
            alphabet: alphabet.as_deref().map_or(ptr::null(), CStr::as_ptr),
            blocklist: ptr::null(),
            min_length: min_length.into(),
        };
        Owned::open(sys::idt_sqids_close, |made| unsafe { sys::idt_sqids_open(&options, made) }).map(Self)
    }

    pub fn encode(&self, number: u64) -> Result<String> {
        let (mut text, mut length) = ([0; 256], 0);
        check(unsafe {
            sys::idt_sqids_encode_one(self.0.handle, number, text.as_mut_ptr(), text.len(), &mut length)
        })?;
        Ok(String::from_utf8_lossy(&text[..length]).into())
    }

    /// Accepts only what [`Sqids::encode`] gives.
    pub fn decode(&self, id: &str) -> Result<u64> {
        let mut number = 0;
        check(unsafe { sys::idt_sqids_decode_one(self.0.handle, id.as_ptr(), id.len(), &mut number) })?;
        Ok(number)
    }
}

/// Where totals are kept.
#[derive(Debug)]
pub struct Store(Owned);

impl Store {
    /// The totals go into the table `idtally_views`.
    pub fn sqlite(path: &Path) -> Result<Self> {
        let path = c_text(path.as_os_str().as_bytes())?;
        Owned::open(sys::idt_store_close, |made| unsafe {
            sys::idt_sqlite_open(path.as_ptr(), ptr::null(), made)
        })
        .map(Self)
    }
}

/// Gathers views until they are flushed.
#[derive(Debug)]
pub struct Counter(Owned);

unsafe extern "C" fn drop_counter(counter: sys::Handle) {
    sys::idt_counter_close(counter);
}

impl Counter {
    /// With a `path`, other processes share the counter, and its counts survive `kill -9`.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        with_path(path, |options| {
            Owned::open(drop_counter, |made| unsafe { sys::idt_counter_open(options, made) }).map(Self)
        })
    }

    #[inline]
    pub fn add(&self, key: u64, delta: i64) -> Result<()> {
        check(unsafe { sys::idt_counter_add(self.0.handle, key, delta) })
    }

    /// Moves every earlier add into the store. Call it on a timer, and before closing.
    pub fn flush(&self, store: &Store) -> Result<()> {
        check(unsafe { sys::idt_counter_flush(self.0.handle, store.0.handle) })
    }

    /// Stored plus waiting.
    pub fn total(&self, store: &Store, key: u64) -> Result<i64> {
        let mut total = 0;
        check(unsafe { sys::idt_counter_totals(self.0.handle, store.0.handle, &key, 1, &mut total) })?;
        Ok(total)
    }

    /// Unlike dropping, this reports counts in memory that go with the counter.
    pub fn close(self) -> Result<()> {
        check(unsafe { sys::idt_counter_close(ManuallyDrop::new(self).0.handle) })
    }
}
