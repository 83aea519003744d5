//! Keeps a sanitizer from judging our code, of which it sees only the calls to the C library.
//!
//! ThreadSanitizer would see our `memcpy` but not the atomics that order it, and our descriptors but not that
//! they are in another table. It would report races, and change the program's exit status.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use crate::syscall;

/// What the sanitizer has to see: threads, its own heap, libraries and the exit.
const LEFT_ALONE: [&str; 11] = [
    "pthread_",
    "sig",
    "dl",
    "__cxa_",
    "__tls_",
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "free",
    "realpath",
];

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const R_GLOB_DAT: u32 = 6;
const R_JUMP_SLOT: u32 = 7;
const STT_FUNC: u8 = 2;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: usize,
}

unsafe extern "C" {
    /// This library's dynamic section: tags and values, up to the tag 0.
    static _DYNAMIC: [usize; 2];
}

/// If the process has a sanitizer, binds this library's imports to the C library's own functions instead of
/// its wrappers. Call it before any other thread runs our code.
pub fn bypass_sanitizer() {
    // SAFETY: the names are C strings. The loader has relocated this library, so its dynamic section holds
    // valid addresses, and each slot that is rewritten gets the function that its wrapper would have called.
    unsafe {
        let sanitizer = object_of(libc::dlsym(libc::RTLD_DEFAULT, c"__sanitizer_set_report_path".as_ptr()));
        // The program's next `dlerror` must not report that look-up.
        libc::dlerror();
        let (Some(sanitizer), Some(base)) = (sanitizer, object_of(bypass_sanitizer as *const c_void)) else {
            return;
        };
        let c_library = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        for relocation in relocations().filter(|it| matches!(it.kind, R_GLOB_DAT | R_JUMP_SLOT)) {
            let symbol = &*(dynamic(DT_SYMTAB) as *const libc::Elf64_Sym).add(relocation.symbol as usize);
            let name = CStr::from_ptr((dynamic(DT_STRTAB) + symbol.st_name as usize) as *const c_char);
            let slot = (base + relocation.offset) as *mut *mut c_void;
            if symbol.st_info & 0xf != STT_FUNC
                || object_of(*slot) != Some(sanitizer)
                || LEFT_ALONE.iter().any(|start| name.to_bytes().starts_with(start.as_bytes()))
            {
                continue;
            }
            let real = libc::dlsym(c_library, name.as_ptr());
            let writable = [slot as usize & !0xfff, 1, (libc::PROT_READ | libc::PROT_WRITE) as usize];
            if !real.is_null() && syscall(libc::SYS_mprotect, writable).is_ok() {
                slot.write_volatile(real);
            }
        }
        libc::dlerror();
    }
}

/// Where the program or library that holds `address` begins.
fn object_of(address: *const c_void) -> Option<usize> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is valid to write, and zeros are a valid value of it.
    unsafe {
        (!address.is_null() && libc::dladdr(address, info.as_mut_ptr()) != 0)
            .then(|| info.assume_init().dli_fbase as usize)
    }
}

/// The value of a tag in the dynamic section, or 0.
fn dynamic(tag: usize) -> usize {
    // SAFETY: the section goes on up to the tag 0, where this stops.
    let entries = (0..).map(|index| unsafe { *(&raw const _DYNAMIC).add(index) });
    entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map_or(0, |entry| entry[1])
}

fn relocations() -> impl Iterator<Item = &'static Relocation> {
    [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().flat_map(|(start, bytes)| {
        let (start, count) = (dynamic(start) as *const Relocation, dynamic(bytes) / size_of::<Relocation>());
        // SAFETY: the table has that many entries, and stays mapped.
        (0..count).map(move |index| unsafe { &*start.add(index) })
    })
}
