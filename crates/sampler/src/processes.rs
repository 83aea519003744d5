//! What code each sampled process has mapped.

use std::cell::OnceCell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::slice;

use foldhash::HashMap;
use memmap2::Mmap;
use rtl_unwind::{Elf, Module, Walker, hash};

pub(crate) struct Process {
    /// Oldest first. The kernel reports no unmapping, so the newest at an address holds.
    pub mappings: Vec<Mapping>,
    pub threads: usize,
    /// Made at the first sample, which most processes of a shell script never get.
    pub walker: Option<Walker>,
}

#[derive(Clone)]
pub(crate) struct Mapping {
    pub addresses: Range<u64>,
    file_offset: u64,
    pub binary: Rc<Binary>,
}

pub(crate) struct Binary {
    pub path: PathBuf,
    key: u64,
    elf: OnceCell<Option<Elf>>,
}

#[derive(Default)]
pub(crate) struct Processes {
    pub by_pid: HashMap<u32, Process>,
    /// By key.
    binaries: HashMap<u64, Rc<Binary>>,
}

impl Processes {
    pub fn exec(&mut self, pid: u32) {
        self.by_pid.insert(pid, Process { mappings: Vec::new(), threads: 1, walker: None });
    }

    pub fn fork(&mut self, parent_pid: u32, pid: u32) {
        let Some(parent) = self.by_pid.get_mut(&parent_pid) else { return };
        if pid == parent_pid {
            parent.threads += 1;
        } else {
            let mappings = parent.mappings.clone();
            self.by_pid.insert(pid, Process { mappings, threads: 1, walker: None });
        }
    }

    pub fn thread_exited(&mut self, pid: u32) {
        match self.by_pid.get_mut(&pid) {
            Some(process) if process.threads > 1 => process.threads -= 1,
            _ => _ = self.by_pid.remove(&pid),
        }
    }

    pub fn map(&mut self, pid: u32, addresses: Range<u64>, file_offset: u64, path: &Path) {
        let Some(process) = self.by_pid.get_mut(&pid) else { return };
        let key = key_of(path);
        let new = || Rc::new(Binary { path: path.into(), key, elf: OnceCell::new() });
        let binary = Rc::clone(self.binaries.entry(key).or_insert_with(new));
        let is_covered = |old: &Range<u64>| addresses.start <= old.start && old.end <= addresses.end;
        process.mappings.retain(|old| !is_covered(&old.addresses));
        process.mappings.push(Mapping { addresses, file_offset, binary });
    }
}

impl Mapping {
    /// None for code that is in no file, or whose file has been replaced.
    pub fn module(&self) -> Option<Module> {
        let Binary { path, key, elf } = &*self.binary;
        let read =
            || if path == Path::new("[vdso]") { own_vdso(&self.addresses) } else { map_for_ever(path) };
        let elf = (*elf.get_or_init(|| Elf::of_file(read().filter(|_| key_of(path) == *key)?)))?;
        let bias = elf.bias_of_mapping(self.addresses.start, self.file_offset)?;
        Some(Module { addresses: self.addresses.clone(), bias, key: *key, elf })
    }
}

fn key_of(path: &Path) -> u64 {
    hash((path, path.metadata().ok().map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()))))
}

fn map_for_ever(path: &Path) -> Option<&'static [u8]> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    // SAFETY: a file that a process executes is not written to, or that process would break too.
    Some(Box::leak(Box::new(unsafe { Mmap::map(&file) }.ok()?)))
}

/// The kernel gives every process the same.
fn own_vdso(theirs: &Range<u64>) -> Option<&'static [u8]> {
    // SAFETY: `getauxval` has no preconditions. The kernel's image is mapped there for ever.
    unsafe {
        let start = libc::getauxval(libc::AT_SYSINFO_EHDR) as *const u8;
        let is_64_bit = theirs.start > u32::MAX.into();
        (!start.is_null() && is_64_bit)
            .then(|| slice::from_raw_parts(start, (theirs.end - theirs.start) as usize))
    }
}
