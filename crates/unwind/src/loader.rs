//! Asks this process's loader which module holds an address.
//!
//! There is no table of modules to go stale: each walk asks again, and `_dl_find_object` answers
//! without a lock, in a forked child too. A module with a frame on the stack cannot be unloaded.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;
use std::sync::OnceLock;

use rtl_journal::apart;

use crate::{Elf, Module, hash};

const PAGE_BYTES: usize = 4096;

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct FoundObject {
    flags: u64,
    map_start: *const u8,
    map_end: *const u8,
    link_map: *const LinkMap,
    rest: [u64; 8],
}

/// The beginning of `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
}

type FindObject = unsafe extern "C" fn(u64, *mut FoundObject) -> c_int;

static FIND_OBJECT: OnceLock<Option<FindObject>> = OnceLock::new();

/// Call it once before any walk of this process, where taking the loader's lock does no harm.
pub fn prepare() {
    // SAFETY: the name is a C string, and glibc gives it this type. `dlerror` clears a failure.
    FIND_OBJECT.get_or_init(|| unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr());
        if found.is_null() {
            libc::dlerror();
        }
        transmute::<*mut c_void, Option<FindObject>>(found)
    });
}

/// True before glibc 2.35. A forked child must then not walk: the lock may be held for ever.
pub fn takes_loader_lock() -> bool {
    !matches!(FIND_OBJECT.get(), Some(Some(_)))
}

/// The module with the name that the loader knows it by. Use both only while it stays loaded.
#[inline]
pub(crate) fn find(address: u64) -> Option<(Module, &'static CStr)> {
    let Some(&Some(find_object)) = FIND_OBJECT.get() else { return find_under_lock(address) };
    let mut found = MaybeUninit::uninit();
    // SAFETY: success fills `found`. It points to a loaded module, whose first page is mapped.
    unsafe {
        let found = (find_object(address, found.as_mut_ptr()) == 0).then(|| found.assume_init())?;
        let LinkMap { bias, name } = found.link_map.read();
        let name = CStr::from_ptr(name);
        // If the program's segments have gaps between them, each is found by itself.
        let headers = Elf::headers_in(slice::from_raw_parts(page_of(found.map_start), PAGE_BYTES))
            .or_else(|| name.is_empty().then(program_headers))?;
        Some((module(Elf::loaded(headers, bias), bias, name)?, name))
    }
}

fn page_of(pointer: *const u8) -> *const u8 {
    pointer.map_addr(|address| address & !(PAGE_BYTES - 1))
}

fn program_headers() -> &'static [libc::Elf64_Phdr] {
    // SAFETY: the kernel gives these two for every program, which is never unloaded.
    unsafe {
        slice::from_raw_parts(libc::getauxval(libc::AT_PHDR) as _, libc::getauxval(libc::AT_PHNUM) as usize)
    }
}

#[cold]
fn find_under_lock(address: u64) -> Option<(Module, &'static CStr)> {
    type Search = (u64, Option<(Module, &'static CStr)>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded module, and passes on the pointer from below.
        unsafe {
            let (info, (address, found)) = (&*info, &mut *search.cast::<Search>());
            let elf =
                Elf::loaded(slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()), info.dlpi_addr);
            if elf.bytes_from(address.wrapping_sub(info.dlpi_addr)).is_some() {
                let name = CStr::from_ptr(info.dlpi_name);
                *found = module(elf, info.dlpi_addr, name).map(|module| (module, name));
            }
            found.is_some().into()
        }
    }
    let mut search: Search = (address, None);
    // SAFETY: `visit` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

#[inline]
fn module(elf: Elf, bias: u64, name: &CStr) -> Option<Module> {
    /// Without a build id, the addresses of the first functions stand in for it.
    const INDEX_BYTES: usize = 512;
    let (first, last) = (elf.all(libc::PT_LOAD).next()?, elf.all(libc::PT_LOAD).last()?);
    let end = last.p_vaddr + last.p_memsz;
    let index = || elf.unwind_index().map(|(_, index)| &index[..index.len().min(INDEX_BYTES)]);
    let key = hash((name, end, elf.build_id().or_else(index)));
    Some(Module { addresses: bias.wrapping_add(first.p_vaddr)..bias.wrapping_add(end), bias, key, elf })
}

/// The absolute path of the module at `address`. The loader has none for the program itself, nor for a
/// library that was opened by a relative name.
pub(crate) fn path(address: u64) -> Option<PathBuf> {
    let name = find(address)?.1.to_bytes();
    let from_kernel = || {
        apart(|| std::fs::read("/proc/self/maps")).ok()?.ok()?.split(|&byte| byte == b'\n').find_map(|line| {
            let mut fields = line.splitn(6, |&byte| byte == b' ');
            let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
            let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
            let path = fields.nth(4).filter(|_| addresses.contains(&address))?.trim_ascii_start();
            Some(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into())
        })
    };
    let is_absolute = name.starts_with(b"/") && !name.starts_with(b"/proc/");
    (!is_absolute).then(from_kernel).flatten().or_else(|| Some(OsStr::from_bytes(name).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_glibc_finds_the_same_modules() {
        prepare();
        let facts =
            |(module, name): (Module, &'static CStr)| (module.addresses, module.bias, module.key, name);
        for address in [prepare as *const () as u64, libc::getpid as *const () as u64] {
            assert_eq!(facts(find(address).unwrap()), facts(find_under_lock(address).unwrap()));
        }
        assert!(find(8).is_none() && find_under_lock(8).is_none());
    }
}
