//! The part of the C interface that this crate uses. An options struct may end early: its `size` tells the
//! library how many fields we know.

use std::ffi::{c_char, c_int, c_void};

pub const ERR_ARGUMENT: c_int = -1;

pub type Handle = *mut c_void;

/// The start of the options of Snowflake and the counter.
#[repr(C)]
pub struct PathOptions {
    pub size: usize,
    pub path: *const c_char,
}

#[repr(C)]
pub struct SqidsOptions {
    pub size: usize,
    pub alphabet: *const c_char,
    pub blocklist: *const *const c_char,
    pub min_length: u32,
}

#[link(name = "idtally")]
extern "C" {
    pub fn idt_last_error() -> *const c_char;

    pub fn idt_uuid4_text(text: *mut u8) -> c_int;
    pub fn idt_uuid7_text(text: *mut u8) -> c_int;
    pub fn idt_ulid_text(text: *mut u8) -> c_int;
    pub fn idt_typeid(prefix: *const c_char, text: *mut u8) -> c_int;

    pub fn idt_snowflake_open(worker: u32, options: &PathOptions, generator: *mut Handle) -> c_int;
    pub fn idt_snowflake_next(generator: Handle, id: &mut u64) -> c_int;
    pub fn idt_snowflake_close(generator: Handle);

    pub fn idt_sqids_open(options: &SqidsOptions, sqids: *mut Handle) -> c_int;
    pub fn idt_sqids_encode_one(
        sqids: Handle,
        number: u64,
        text: *mut u8,
        capacity: usize,
        length: &mut usize,
    ) -> c_int;
    pub fn idt_sqids_decode_one(sqids: Handle, text: *const u8, length: usize, number: &mut u64) -> c_int;
    pub fn idt_sqids_close(sqids: Handle);

    pub fn idt_counter_open(options: &PathOptions, counter: *mut Handle) -> c_int;
    pub fn idt_counter_add(counter: Handle, key: u64, delta: i64) -> c_int;
    pub fn idt_counter_flush(counter: Handle, store: Handle) -> c_int;
    pub fn idt_counter_totals(
        counter: Handle,
        store: Handle,
        keys: *const u64,
        count: usize,
        totals: *mut i64,
    ) -> c_int;
    pub fn idt_counter_close(counter: Handle) -> c_int;
    pub fn idt_store_close(store: Handle);
}

#[link(name = "idtally-sqlite")]
extern "C" {
    pub fn idt_sqlite_open(path: *const c_char, options: *const c_void, store: *mut Handle) -> c_int;
}
