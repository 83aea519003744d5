//! Listing the one directory that the runtime reads: the topology's nodes.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_char, c_int};
use std::ptr;

use libc::{DIR, dirent};

use super::simulated;
use crate::topology::{self, Entry};

type Opendir = unsafe extern "C" fn(*const c_char) -> *mut DIR;
type Readdir = unsafe extern "C" fn(*mut DIR) -> *mut dirent;
type Closedir = unsafe extern "C" fn(*mut DIR) -> c_int;

/// Its address is the `DIR` of the node list.
static NODE_LIST: u8 = 0;

const NO_ENTRY: dirent = dirent { d_ino: 0, d_off: 0, d_reclen: 0, d_type: 0, d_name: [0; 256] };

thread_local! {
    static NEXT_NODE: Cell<u32> = const { Cell::new(0) };
    static ENTRY: UnsafeCell<dirent> = const { UnsafeCell::new(NO_ENTRY) };
}

fn node_list() -> *mut DIR {
    (&raw const NODE_LIST).cast_mut().cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: `path` is as libc's `opendir` wants it.
    unsafe {
        if !matches!(simulated(path), Some(Entry::NodeList)) {
            return next!(c"opendir" as Opendir)(path);
        }
    }
    NEXT_NODE.set(0);
    node_list()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir(directory: *mut DIR) -> *mut dirent {
    if directory != node_list() {
        // SAFETY: any other `DIR` came from libc.
        return unsafe { next!(c"readdir" as Readdir)(directory) };
    }
    let node = NEXT_NODE.get();
    if node == topology::node_count() {
        return ptr::null_mut();
    }
    NEXT_NODE.set(node + 1);
    // SAFETY: the entry is this thread's, and its caller is done with the previous one.
    let entry = unsafe { &mut *ENTRY.with(UnsafeCell::get) };
    entry.d_type = libc::DT_DIR;
    entry.d_ino = u64::from(node) + 1;
    for (place, byte) in entry.d_name.iter_mut().zip(format!("{node}\0").bytes()) {
        *place = byte as c_char;
    }
    entry
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir64(directory: *mut DIR) -> *mut libc::dirent64 {
    // SAFETY: the two names are one function on 64-bit Linux.
    unsafe { readdir(directory).cast() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(directory: *mut DIR) -> c_int {
    if directory == node_list() {
        return 0;
    }
    // SAFETY: any other `DIR` came from libc.
    unsafe { next!(c"closedir" as Closedir)(directory) }
}
