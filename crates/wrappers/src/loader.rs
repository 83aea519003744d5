//! Finds the function that a call would have reached without its wrapper.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::transmute;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub const RTLD_DEFAULT: *mut c_void = ptr::null_mut();
pub const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const PATH_MAX: usize = 4096;

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// `Dl_info`.
#[repr(C)]
struct AddressInfo {
    file: *const c_char,
    others: [usize; 3],
}

/// The start of `dl_phdr_info`.
#[repr(C)]
struct ObjectInfo {
    base: usize,
    file: *const c_char,
}

type Visit = unsafe extern "C" fn(&ObjectInfo, usize, &mut Nth) -> c_int;

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    fn dlclose(handle: *mut c_void) -> c_int;
    fn dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void;
    fn dladdr(address: *const c_void, info: *mut AddressInfo) -> c_int;
    fn dl_iterate_phdr(visit: Visit, nth: &mut Nth) -> c_int;
    safe fn dlerror() -> *mut c_char;
}

/// The C library's `dlsym`. Its plain name leads to ours.
fn system_dlsym() -> Dlsym {
    // SAFETY: every glibc for x86-64 has this version of it, with this signature.
    unsafe { transmute(dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr())) }
}

/// The `dlsym` that the program would call without ours, which may be another tool's.
pub fn next_dlsym() -> Dlsym {
    /// Relaxed: the address is all there is to see.
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    let mut next = NEXT.load(Relaxed);
    if next.is_null() {
        next = lookup(RTLD_NEXT, c"dlsym").unwrap_or(system_dlsym() as *mut c_void);
        NEXT.store(next, Relaxed);
    }
    // SAFETY: it is a function called `dlsym`.
    unsafe { transmute(next) }
}

/// Looks in the libraries that are visible to all, and then in those opened with `RTLD_LOCAL`: in the
/// caller's and those it depends on and, as a tail call hides the caller, in every one.
#[cold]
pub fn find(symbol: &CStr, caller: *const c_void) -> Option<*mut c_void> {
    lookup(RTLD_NEXT, symbol).or_else(|| find_beside(caller, symbol)).or_else(|| find_anywhere(symbol))
}

/// Looks in the library that holds `address`, and in those that it depends on.
#[cold]
pub fn find_beside(address: *const c_void, symbol: &CStr) -> Option<*mut c_void> {
    find_in(file_at(address)?, symbol)
}

/// Keeps the library that holds `address` loaded for good, since a wrapper now points into it.
pub fn pin(address: *const c_void) {
    file_at(address).and_then(open_loaded);
}

fn find_in(file: *const c_char, symbol: &CStr) -> Option<*mut c_void> {
    let handle = open_loaded(file)?;
    let found = lookup(handle, symbol).inspect(|&address| pin(address));
    // SAFETY: the handle was just opened.
    unsafe { dlclose(handle) };
    found
}

/// Asks for the file of one of the loaded objects.
#[repr(C)]
struct Nth {
    to_skip: usize,
    file: [u8; PATH_MAX],
}

/// Takes one name at a time out of `dl_iterate_phdr`: `dlopen` under its lock could deadlock.
fn find_anywhere(symbol: &CStr) -> Option<*mut c_void> {
    unsafe extern "C" fn visit(object: &ObjectInfo, _size: usize, nth: &mut Nth) -> c_int {
        if nth.to_skip > 0 {
            nth.to_skip -= 1;
            return 0;
        }
        // SAFETY: the loader gives every object a name.
        let file = unsafe { CStr::from_ptr(object.file) }.to_bytes();
        nth.file.iter_mut().take(PATH_MAX - 1).zip(file).for_each(|(to, from)| *to = *from);
        1
    }

    let mut to_skip = 0;
    loop {
        let mut nth = Nth { to_skip, file: [0; PATH_MAX] };
        // SAFETY: `visit` takes what it is given here.
        if unsafe { dl_iterate_phdr(visit, &mut nth) } == 0 {
            return None;
        }
        if let Some(found) = find_in(nth.file.as_ptr().cast(), symbol) {
            return Some(found);
        }
        to_skip += 1;
    }
}

fn file_at(address: *const c_void) -> Option<*const c_char> {
    let mut info = AddressInfo { file: ptr::null(), others: [0; 3] };
    // SAFETY: `info` is valid to write, and the address is only compared.
    (unsafe { dladdr(address, &mut info) } != 0 && !info.file.is_null()).then_some(info.file)
}

fn open_loaded(file: *const c_char) -> Option<*mut c_void> {
    // SAFETY: `file` is a name that the loader gave, and nothing new is loaded.
    checked(unsafe { dlopen(file, RTLD_LAZY | RTLD_NOLOAD) })
}

pub fn lookup(handle: *mut c_void, symbol: &CStr) -> Option<*mut c_void> {
    // SAFETY: the handle is open or a pseudo-handle.
    checked(unsafe { system_dlsym()(handle, symbol.as_ptr()) })
}

/// Takes our failures out of `dlerror`, where the program would think them its own.
pub fn checked(result: *mut c_void) -> Option<*mut c_void> {
    if result.is_null() {
        dlerror();
    }
    (!result.is_null()).then_some(result)
}
