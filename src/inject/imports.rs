//! Redirects the calls that one loaded library makes to a function of another.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

const PAGE_BYTES: usize = 4096;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;

/// `Elf64_Rela`.
#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

pub struct Library {
    base: usize,
    segments: &'static [Elf64_Phdr],
}

impl Library {
    /// # Safety
    /// The library stays loaded while the result is used.
    pub unsafe fn containing(address: usize) -> Option<Self> {
        unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: the loader describes a loaded library, and `search` is the pair below.
            let (library, (address, found)) = unsafe {
                let segments = slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                let library = Library { base: (*info).dlpi_addr as usize, segments };
                (library, &mut *search.cast::<(usize, Option<Library>)>())
            };
            let is_found = library.segments(libc::PT_LOAD).any(|segment| segment.contains(address));
            *found = is_found.then_some(library);
            is_found.into()
        }
        let mut search = (address, None::<Self>);
        // SAFETY: `visit` is called before this returns.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.base + segment.p_vaddr as usize;
            start..start + segment.p_memsz as usize
        })
    }

    /// The value of an entry of the dynamic section.
    fn dynamic(&self, tag: usize) -> Option<usize> {
        let section = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the section is mapped, and consists of such pairs.
        let entries: &[[usize; 2]] =
            unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(section.start), section.len() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader has added the base to these addresses, unless the section is read-only.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let address = self.dynamic(tag)?;
        Some(ptr::with_exposed_provenance(if address < self.base { self.base + address } else { address }))
    }

    fn relocations(&self, table: usize, size: usize) -> &[Relocation] {
        // SAFETY: the dynamic section says where the table is, and how long.
        self.table(table).zip(self.dynamic(size)).map_or(&[], |(first, bytes)| unsafe {
            slice::from_raw_parts(first, bytes / size_of::<Relocation>())
        })
    }

    /// Makes the library call `replacement` in place of `name`. Does nothing if it imports no such function.
    ///
    /// # Safety
    /// `replacement` has that function's type, and is never unloaded.
    pub unsafe fn redirect(&self, name: &CStr, replacement: *mut c_void) {
        let tables = self.table::<Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB));
        let Some((symbols, names)) = tables else { return };
        let relocations = [self.relocations(DT_JMPREL, DT_PLTRELSZ), self.relocations(DT_RELA, DT_RELASZ)];
        for Relocation { offset, kind, symbol, .. } in relocations.into_iter().flatten() {
            // SAFETY: these kinds name a symbol of the table, and the place of its address.
            unsafe {
                if matches!(*kind, R_X86_64_JUMP_SLOT | R_X86_64_GLOB_DAT)
                    && CStr::from_ptr(names.add((*symbols.add(*symbol as usize)).st_name as usize)) == name
                {
                    self.overwrite(self.base + offset, replacement);
                }
            }
        }
    }

    /// # Safety
    /// `address` is that of an entry of the library's global offset table.
    unsafe fn overwrite(&self, address: usize, value: *mut c_void) {
        let page_of = |address| address / PAGE_BYTES * PAGE_BYTES;
        // The loader protects the whole pages of this segment once it has filled them.
        let is_protected = self
            .segments(libc::PT_GNU_RELRO)
            .any(|it| (page_of(it.start)..page_of(it.end)).contains(&address));
        let page = ptr::with_exposed_provenance_mut(page_of(address));
        // SAFETY: the page stays readable throughout. The store orders nothing: either function will do.
        unsafe {
            if !is_protected || libc::mprotect(page, PAGE_BYTES, libc::PROT_READ | libc::PROT_WRITE) == 0 {
                AtomicPtr::from_ptr(ptr::with_exposed_provenance_mut(address)).store(value, Relaxed);
            }
            if is_protected {
                libc::mprotect(page, PAGE_BYTES, libc::PROT_READ);
            }
        }
    }
}
