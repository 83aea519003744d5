//! The library's memory comes from its own heap. The program's allocator may be locked by the very thread that a
//! signal handler interrupted to call roctx, or `exit`. Only inside a call of HIP's, which uses it anyway, do we.

use std::alloc::{self, Layout};
use std::ffi::{c_int, c_void};
use std::ptr;

use rusqlite::ffi;

#[global_allocator]
static HEAP: rtl_sys::Heap = rtl_sys::Heap;

/// SQLite frees without saying the size, so that is kept in front of each block.
const HEADER_BYTES: usize = size_of::<usize>();

/// Gives the heap to the library's own SQLite, which folds. Call it before that is first used.
pub(super) fn share_with_sqlite() {
    let methods = ffi::sqlite3_mem_methods {
        xMalloc: Some(allocate),
        xFree: Some(free),
        xRealloc: Some(resize),
        xSize: Some(size),
        xRoundup: Some(round_up),
        xInit: Some(start),
        xShutdown: None,
        pAppData: ptr::null_mut(),
    };
    // SAFETY: this option takes a pointer to the methods, and copies them.
    unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods) };
}

fn layout(bytes: c_int) -> Layout {
    Layout::array::<usize>(1 + (bytes.max(0) as usize).div_ceil(HEADER_BYTES)).expect("an int is small")
}

/// # Safety
/// `block` is NULL, or has the layout for `bytes`.
unsafe fn behind_header(block: *mut u8, bytes: c_int) -> *mut c_void {
    if block.is_null() {
        return ptr::null_mut();
    }
    // SAFETY: the caller's promise.
    unsafe {
        block.cast::<c_int>().write(bytes);
        block.add(HEADER_BYTES).cast()
    }
}

unsafe extern "C" fn allocate(bytes: c_int) -> *mut c_void {
    // SAFETY: the layout is not empty.
    unsafe { behind_header(alloc::alloc(layout(bytes)), bytes) }
}

unsafe extern "C" fn free(data: *mut c_void) {
    // SAFETY: here and below, SQLite passes what `allocate` or `resize` gave it.
    unsafe { alloc::dealloc(data.byte_sub(HEADER_BYTES).cast(), layout(size(data))) }
}

unsafe extern "C" fn resize(data: *mut c_void, bytes: c_int) -> *mut c_void {
    // SAFETY: as in `free`.
    unsafe {
        behind_header(
            alloc::realloc(data.byte_sub(HEADER_BYTES).cast(), layout(size(data)), layout(bytes).size()),
            bytes,
        )
    }
}

unsafe extern "C" fn size(data: *mut c_void) -> c_int {
    // SAFETY: as in `free`.
    if data.is_null() { 0 } else { unsafe { data.byte_sub(HEADER_BYTES).cast::<c_int>().read() } }
}

extern "C" fn round_up(bytes: c_int) -> c_int {
    (layout(bytes).size() - HEADER_BYTES) as c_int
}

extern "C" fn start(_: *mut c_void) -> c_int {
    ffi::SQLITE_OK
}
