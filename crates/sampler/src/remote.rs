//! A thread of another process, as a [`Target`].

use std::ffi::c_void;
use std::path::PathBuf;
use std::{fs, io};

use foldhash::HashMap;
use rtl_unwind::{Interpreter, Memory, Module, Registers, Target};

use crate::processes::Mapping;

const PAGE_BYTES: usize = 4096;

pub(crate) struct RemoteThread<'a> {
    pub tid: u32,
    pub mappings: &'a [Mapping],
    /// Where the stack began, and the kernel's copy of it. A waiting thread has no copy.
    pub stack: (u64, &'a [u8]),
    /// The sample is recent, so what the copy lacks is read now: the rest of the stack, and Python's frames.
    pub is_fresh: bool,
    pub pages: Pages,
}

/// What has been read during one walk.
#[derive(Default)]
pub(crate) struct Pages {
    by_address: HashMap<u64, Option<Vec<u8>>>,
    joined: Vec<u8>,
}

impl RemoteThread<'_> {
    fn mapping(&self, address: u64) -> Option<&Mapping> {
        self.mappings.iter().rfind(|mapping| mapping.addresses.contains(&address))
    }
}

impl Memory for RemoteThread<'_> {
    fn bytes(&mut self, address: u64, length: usize) -> Option<&[u8]> {
        let Pages { by_address, joined } = &mut self.pages;
        joined.clear();
        while joined.len() < length {
            let next = address.checked_add(joined.len() as u64)?;
            let start = next as usize % PAGE_BYTES;
            let page =
                by_address.entry(next - start as u64).or_insert_with_key(|&page| read_page(self.tid, page));
            joined.extend_from_slice(&page.as_ref()?[start..PAGE_BYTES.min(start + length - joined.len())]);
        }
        Some(joined)
    }
}

impl Target for RemoteThread<'_> {
    fn stack_word(&mut self, address: u64) -> Option<u64> {
        let (start, copy) = self.stack;
        let copied = copy.get(address.checked_sub(start)? as usize..).and_then(|rest| rest.first_chunk());
        // The outer frames of a stack that is too large to copy rarely change.
        copied.copied().map(u64::from_le_bytes).or_else(|| self.is_fresh.then(|| self.word(address, 0))?)
    }

    fn module(&mut self, address: u64) -> Option<Module> {
        self.mapping(address)?.module()
    }

    fn path(&mut self, address: u64) -> Option<PathBuf> {
        Some(self.mapping(address)?.binary.path.clone())
    }

    fn python_thread(&mut self, interpreter: &Interpreter) -> Option<u64> {
        let tid = self.tid;
        self.is_fresh.then(|| interpreter.thread_state(self, tid))?
    }
}

fn read_page(tid: u32, address: u64) -> Option<Vec<u8>> {
    let mut page = vec![0; PAGE_BYTES];
    let to = libc::iovec { iov_base: page.as_mut_ptr().cast(), iov_len: PAGE_BYTES };
    let from = libc::iovec { iov_base: address as *mut c_void, iov_len: PAGE_BYTES };
    // SAFETY: it writes only to `page`, and at most its length.
    let read = unsafe { libc::process_vm_readv(tid.cast_signed(), &to, 1, &from, 1, 0) };
    (read == PAGE_BYTES as isize).then_some(page)
}

/// Where a thread waits. None if it runs again.
pub(crate) fn registers_of_waiting(pid: u32, tid: u32) -> io::Result<Option<Registers>> {
    let line = fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall"))?;
    let mut last =
        line.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (ip, sp) = (last.next().flatten(), last.next().flatten());
    // The address is that after the system call, which may be the next function's.
    Ok(ip.zip(sp).and_then(|(ip, sp)| Some(Registers { ip: ip.checked_sub(1)?, sp, bp: None })))
}
