//! Listing the topology's folders.

use std::ffi::{c_char, c_int};
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;

use libc::{DIR, dirent};

use super::files::fail;
use super::simulated;
use crate::kfd::Errno;
use crate::lock;
use crate::topology::Entry;

type Opendir = unsafe extern "C" fn(*const c_char) -> *mut DIR;
type Readdir = unsafe extern "C" fn(*mut DIR) -> *mut dirent;
type Closedir = unsafe extern "C" fn(*mut DIR) -> c_int;

struct Listing {
    unread: Range<u32>,
    entry: dirent,
}

type Place = Mutex<Option<Listing>>;

/// The address of one of these is the `DIR` of a simulated folder.
static LISTINGS: [Place; 32] = [const { Mutex::new(None) }; 32];

fn as_directory(place: &Place) -> *mut DIR {
    ptr::from_ref(place).cast_mut().cast()
}

fn place_of(directory: *mut DIR) -> Option<&'static Place> {
    LISTINGS.iter().find(|place| as_directory(place) == directory)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: `path` is as libc's `opendir` wants it.
    let Some(Entry::Folder(count)) = (unsafe { simulated(path) }) else {
        // SAFETY: the same.
        return unsafe { next!(c"opendir" as Opendir)(path) };
    };
    for place in &LISTINGS {
        if let free @ None = &mut *lock(place) {
            let entry = dirent { d_ino: 0, d_off: 0, d_reclen: 0, d_type: libc::DT_DIR, d_name: [0; 256] };
            *free = Some(Listing { unread: 0..count, entry });
            return as_directory(place);
        }
    }
    fail(Errno(libc::EMFILE));
    ptr::null_mut()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir(directory: *mut DIR) -> *mut dirent {
    let Some(place) = place_of(directory) else {
        // SAFETY: any other `DIR` came from libc.
        return unsafe { next!(c"readdir" as Readdir)(directory) };
    };
    lock(place).as_mut().and_then(Listing::advance).map_or(ptr::null_mut(), ptr::from_mut)
}

impl Listing {
    fn advance(&mut self) -> Option<&mut dirent> {
        let number = self.unread.next()?;
        self.entry.d_ino = u64::from(number) + 1;
        for (place, byte) in self.entry.d_name.iter_mut().zip(format!("{number}\0").bytes()) {
            *place = byte as c_char;
        }
        Some(&mut self.entry)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir64(directory: *mut DIR) -> *mut libc::dirent64 {
    // SAFETY: the two names are one function on 64-bit Linux.
    unsafe { readdir(directory).cast() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(directory: *mut DIR) -> c_int {
    if let Some(place) = place_of(directory) {
        *lock(place) = None;
        return 0;
    }
    // SAFETY: any other `DIR` came from libc.
    unsafe { next!(c"closedir" as Closedir)(directory) }
}
