//! Reads an ELF object through its program headers, the same way whether it is loaded or a file.

use std::slice;

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym, PF_R, PT_DYNAMIC, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};

const MAGIC: &[u8] = b"\x7fELF\x02\x01";
const NT_GNU_BUILD_ID: u32 = 3;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;

/// Every address here is one of the file's own, without the bias of loading.
#[derive(Clone, Copy)]
pub struct Elf {
    headers: &'static [Elf64_Phdr],
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Loaded { bias: u64 },
    File(&'static [u8]),
}

impl Elf {
    /// # Safety
    /// The object is loaded in this process with this bias, for as long as the result is used.
    pub(crate) unsafe fn loaded(headers: &'static [Elf64_Phdr], bias: u64) -> Self {
        Self { headers, content: Content::Loaded { bias } }
    }

    /// None unless it is a 64-bit little-endian ELF file.
    pub fn of_file(bytes: &'static [u8]) -> Option<Self> {
        Some(Self { headers: Self::headers_in(bytes)?, content: Content::File(bytes) })
    }

    /// The program headers, given the beginning of the file.
    pub(crate) fn headers_in(bytes: &'static [u8]) -> Option<&'static [Elf64_Phdr]> {
        let header = bytes.get(..size_of::<Elf64_Ehdr>()).filter(|it| it.starts_with(MAGIC))?;
        // SAFETY: there are enough bytes, and the struct holds only integers.
        let header = unsafe { header.as_ptr().cast::<Elf64_Ehdr>().read_unaligned() };
        // SAFETY: this struct too holds only integers.
        let (unaligned, headers, _) = unsafe { bytes.get(header.e_phoff as usize..)?.align_to() };
        headers.get(..header.e_phnum.into()).filter(|_| unaligned.is_empty())
    }

    /// The bytes from `address` to the end of its segment.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<&'static [u8]> {
        let segment = self.all(PT_LOAD).find(|it| address.wrapping_sub(it.p_vaddr) < it.p_filesz)?;
        let skipped = address - segment.p_vaddr;
        let length = (segment.p_filesz - skipped) as usize;
        match self.content {
            Content::File(bytes) => {
                bytes.get(segment.p_offset.checked_add(skipped)? as usize..)?.get(..length)
            }
            Content::Loaded { .. } if segment.p_flags & PF_R == 0 => None,
            Content::Loaded { bias } => {
                // SAFETY: the loader mapped the segment there, and `loaded`'s caller keeps it so.
                Some(unsafe { slice::from_raw_parts(bias.wrapping_add(address) as *const u8, length) })
            }
        }
    }

    /// The bias of an object whose executable mapping at `start` begins at this offset in the file.
    pub fn bias_of_mapping(&self, start: u64, file_offset: u64) -> Option<u64> {
        let is_mapped = |it: &&Elf64_Phdr| {
            it.p_flags & libc::PF_X != 0 && file_offset < it.p_offset.saturating_add(it.p_filesz)
        };
        let segment = self.all(PT_LOAD).find(is_mapped)?;
        Some(start.wrapping_sub(file_offset).wrapping_add(segment.p_offset).wrapping_sub(segment.p_vaddr))
    }

    /// The address and content of `.eh_frame_hdr`, the index of the unwinding tables.
    pub(crate) fn unwind_index(&self) -> Option<(u64, &'static [u8])> {
        let header = self.all(PT_GNU_EH_FRAME).next()?;
        Some((header.p_vaddr, self.content_of(header)?))
    }

    pub fn build_id(&self) -> Option<&'static [u8]> {
        self.all(PT_NOTE).find_map(|header| {
            let (mut notes, alignment) = (self.content_of(header)?, header.p_align.clamp(4, 8) as usize);
            loop {
                let [name_bytes, bytes, kind] = [u32_at(notes, 0)?, u32_at(notes, 1)?, u32_at(notes, 2)?];
                let start = (12 + name_bytes as usize).next_multiple_of(alignment);
                if kind == NT_GNU_BUILD_ID && notes[12..].starts_with(b"GNU\0") {
                    return notes.get(start..start + bytes as usize);
                }
                notes = notes.get((start + bytes as usize).next_multiple_of(alignment)..)?;
            }
        })
    }

    /// The address and size of a symbol that the object exports. Unlike `dlsym`, this takes no lock.
    pub(crate) fn export(&self, name: &str) -> Option<(u64, u64)> {
        let (table, symbols) = (self.dynamic(DT_GNU_HASH)?, self.dynamic(DT_SYMTAB)?);
        let names = self.dynamic(DT_STRTAB)?;
        let hash = name.bytes().fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let word = |index| u32_at(table, index).map(|word| word as usize);
        let (bucket_count, first_hashed, buckets) = (word(0)?, word(1)?, 4 + 2 * word(2)?);
        let mut index = word(buckets + (hash as usize).checked_rem(bucket_count)?)?;
        loop {
            let chained = word(buckets + bucket_count + index.checked_sub(first_hashed)?)?;
            let symbol = symbols.get(index * size_of::<Elf64_Sym>()..)?.get(..size_of::<Elf64_Sym>())?;
            // SAFETY: there are enough bytes, and the struct holds only integers.
            let symbol = unsafe { symbol.as_ptr().cast::<Elf64_Sym>().read_unaligned() };
            let after_name = names.get(symbol.st_name as usize..)?.strip_prefix(name.as_bytes());
            if symbol.st_shndx != 0 && after_name.is_some_and(|rest| rest.starts_with(&[0])) {
                return Some((symbol.st_value, symbol.st_size));
            }
            // The lowest bit ends a bucket's chain.
            index = (chained & 1 == 0).then_some(index + 1)?;
        }
    }

    /// What an entry of the dynamic section points to.
    fn dynamic(&self, tag: u64) -> Option<&'static [u8]> {
        let (words, _) = self.content_of(self.all(PT_DYNAMIC).next()?)?.as_chunks();
        let entry = words.chunks_exact(2).find(|entry| u64::from_le_bytes(entry[0]) == tag)?;
        let address = u64::from_le_bytes(entry[1]);
        match self.content {
            // The loader adds the bias to these entries, unless the section is read-only.
            Content::Loaded { bias } => self.bytes_from(address.checked_sub(bias).unwrap_or(address)),
            Content::File(_) => self.bytes_from(address),
        }
    }

    fn content_of(&self, header: &Elf64_Phdr) -> Option<&'static [u8]> {
        self.bytes_from(header.p_vaddr)?.get(..header.p_filesz as usize)
    }

    pub(crate) fn all(&self, kind: u32) -> impl Iterator<Item = &'static Elf64_Phdr> + use<> {
        self.headers.iter().filter(move |header| header.p_type == kind)
    }
}

fn u32_at(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
}
