//! The dynamic symbols and relocations of the objects that the loader has mapped.

use std::ffi::{CStr, CString, c_int, c_void};
use std::{ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym};

pub const PAGE_BYTES: usize = 4096;

/// Tags of the dynamic section.
const DT_PLTRELSZ: i64 = 2;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_JMPREL: i64 = 23;
const DT_GNU_HASH: i64 = 0x6fff_fef5;
const DT_RELACOUNT: i64 = 0x6fff_fff9;

/// `R_X86_64_64`, `GLOB_DAT` and `JUMP_SLOT`: the relocations that store a symbol's address.
const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: i64,
}

/// A program or a library. Its methods may be used only while it is loaded.
pub struct Object {
    pub base: usize,
    pub path: CString,
    segments: Vec<Elf64_Phdr>,
}

/// Shows each object to `visit`. None is unloaded meanwhile, but another thread may be relocating one.
pub fn for_each(mut visit: &mut dyn FnMut(Object)) {
    unsafe extern "C" fn show(info: *mut libc::dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object, and passes on the pointer from below.
        let (visit, object) = unsafe {
            let info = &*info;
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).to_vec();
            let path = CStr::from_ptr(info.dlpi_name).into();
            (
                &mut *visit.cast::<&mut dyn FnMut(Object)>(),
                Object { base: info.dlpi_addr as usize, path, segments },
            )
        };
        crate::recorder::catch_panic((), || visit(object));
        0
    }
    // SAFETY: `show` takes what it is given here.
    unsafe { libc::dl_iterate_phdr(Some(show), ptr::from_mut(&mut visit).cast()) };
}

/// The objects whose file's name starts so.
pub fn named(start: &[u8]) -> Vec<Object> {
    let mut found = Vec::new();
    for_each(&mut |object| {
        let name = object.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if name.starts_with(start) {
            found.push(object);
        }
    });
    found
}

impl Object {
    /// The entry by which the loader finds what this object exports as `name`.
    pub fn export(&self, name: &CStr) -> Option<*mut Elf64_Sym> {
        let (symbols, names) = (self.table::<Elf64_Sym>(DT_SYMTAB)?, self.table::<libc::c_char>(DT_STRTAB)?);
        let table = self.table::<u32>(DT_GNU_HASH)?;
        let hash =
            name.to_bytes().iter().fold(5381_u32, |hash, &it| hash.wrapping_mul(33).wrapping_add(it.into()));
        // SAFETY: this is the loader's own search. The table has four numbers, a filter of 64-bit words, the
        // buckets, and for each exported symbol a word whose lowest bit ends its bucket.
        unsafe {
            let [bucket_count, first_export, filter_words, _] = table.cast::<[u32; 4]>().read();
            let buckets = table.add(4 + 2 * filter_words as usize);
            let mut index = buckets.add(hash.checked_rem(bucket_count)? as usize).read();
            loop {
                let link = buckets.add((bucket_count + index.checked_sub(first_export)?) as usize).read();
                let symbol = symbols.add(index as usize);
                if CStr::from_ptr(names.add((*symbol).st_name as usize)) == name {
                    return Some(symbol).filter(|_| (*symbol).st_shndx != 0);
                }
                if link & 1 != 0 {
                    return None;
                }
                index += 1;
            }
        }
    }

    /// Where the loader finds `name` in this object.
    pub fn address_of(&self, name: &CStr) -> Option<usize> {
        // SAFETY: it is an entry of the object's table.
        self.export(name).map(|symbol| self.base.wrapping_add(unsafe { (*symbol).st_value } as usize))
    }

    /// The words in which the loader stores the addresses of symbols for this object.
    pub fn imports(&self) -> impl Iterator<Item = *mut usize> {
        let relocations = |table, size| {
            let count = self.dynamic(size).unwrap_or(0) / size_of::<Relocation>();
            // SAFETY: the dynamic section gives the place and the size of the table.
            self.table::<Relocation>(table)
                .map_or(&[][..], |start| unsafe { slice::from_raw_parts(start, count) })
        };
        // Those that name no symbol come first, and a large library has a million.
        let data = relocations(DT_RELA, DT_RELASZ).iter().skip(self.dynamic(DT_RELACOUNT).unwrap_or(0));
        let all = data.chain(relocations(DT_JMPREL, DT_PLTRELSZ));
        all.filter(|it| ADDRESS_RELOCATIONS.contains(&it.kind) && it.offset.is_multiple_of(8))
            .map(|it| ptr::with_exposed_provenance_mut(self.base + it.offset))
    }

    /// What the page at `address` allows, once the object is relocated.
    pub fn protection(&self, address: usize) -> Option<c_int> {
        let span =
            |it: &Elf64_Phdr| self.base + it.p_vaddr as usize..self.base + (it.p_vaddr + it.p_memsz) as usize;
        let page = |address: usize| address / PAGE_BYTES;
        let is_sealed = self
            .segments(libc::PT_GNU_RELRO)
            .map(span)
            .any(|it| (page(it.start)..page(it.end)).contains(&page(address)));
        let flags = self.segments(libc::PT_LOAD).find(|it| span(it).contains(&address))?.p_flags;
        let allows = |flag, protection| if flags & flag != 0 { protection } else { 0 };
        let writing = if is_sealed { 0 } else { allows(libc::PF_W, libc::PROT_WRITE) };
        Some(libc::PROT_READ | writing | allows(libc::PF_X, libc::PROT_EXEC))
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    fn dynamic(&self, tag: i64) -> Option<usize> {
        #[repr(C)]
        struct Entry(i64, usize);
        let segment = self.segments(libc::PT_DYNAMIC).next()?;
        let start = ptr::with_exposed_provenance::<Entry>(self.base + segment.p_vaddr as usize);
        // SAFETY: the segment is mapped, and holds such entries.
        let entries = unsafe { slice::from_raw_parts(start, segment.p_memsz as usize / size_of::<Entry>()) };
        entries.iter().take_while(|entry| entry.0 != 0).find(|entry| entry.0 == tag).map(|entry| entry.1)
    }

    /// The loader adds the base to such an entry, unless the dynamic section is read-only.
    fn table<T>(&self, tag: i64) -> Option<*mut T> {
        let value = self.dynamic(tag)?;
        let address =
            [value, value.wrapping_add(self.base)].into_iter().find(|&it| self.protection(it).is_some())?;
        Some(ptr::with_exposed_provenance_mut(address))
    }
}
