//! The journal's file. No failure of the disk becomes a signal here, and no descriptor is in the program's table.

use std::ffi::CString;
use std::io::{self, IoSlice};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rtl_sys::{Descriptor, Lock, apart};

use super::file_thread::FileThread;
use crate::folder::{Folder, check_size_limit};
use crate::format::BLOCK_BYTES;
use crate::mapping::Mapping;

pub(super) struct Disk {
    location: Location,
    /// The file cannot be mapped: writers fill private memory, and copy each change with [`Disk::write`].
    pub plain: bool,
    is_on_nfs: bool,
    /// Changes only under `growth`, and orders nothing.
    length: AtomicU64,
    growth: Lock<()>,
    /// For plain writes, which are too many to open the file for each, and for NFS, where closing it waits
    /// until the server has all that was written.
    file_thread: Option<&'static FileThread>,
}

/// How to find the file again.
#[derive(Clone)]
pub(super) struct Location {
    folder: CString,
    name: CString,
    device_and_inode: (u64, u64),
}

impl Location {
    pub fn open(&self) -> io::Result<Descriptor> {
        let file = Descriptor::open_in(&self.folder, &self.name, libc::O_RDWR)?;
        if file.identity()? == self.device_and_inode {
            Ok(file)
        } else {
            Err(io::Error::from_raw_os_error(libc::ESTALE))
        }
    }
}

/// A reserved and mapped part of the file.
pub(super) struct Extent {
    pub memory: Mapping,
    pub offset: u64,
}

impl Disk {
    /// Makes the file with `head` at its start, and maps the first `head_bytes`.
    pub fn create(output: &Path, name: &str, head: &[u8], head_bytes: usize) -> io::Result<(Self, Mapping)> {
        let folder = Folder::create(output)?;
        let (path, file_name) = (CString::new(folder.path().as_os_str().as_bytes())?, CString::new(name)?);
        let file = Descriptor::open_in(&path, &file_name, libc::O_RDWR | libc::O_CREAT | libc::O_EXCL)?;
        let fill = || {
            let is_on_nfs = file.is_on_nfs();
            check_size_limit(head_bytes as u64)?;
            file.write_all_at(head, 0)?;
            reserve(&file, head.len() as u64, head_bytes - head.len(), is_on_nfs)?;
            let shared = Mapping::shared(file.number(), 0, head_bytes);
            let location = Location { folder: path, name: file_name, device_and_inode: file.identity()? };
            let disk = Self {
                plain: shared.is_err(),
                is_on_nfs,
                length: AtomicU64::new(head_bytes as u64),
                growth: Lock::default(),
                file_thread: (shared.is_err() || is_on_nfs).then(|| FileThread::leaked(location.clone())),
                location,
            };
            Ok((disk, shared.or_else(|_| Mapping::anonymous(head_bytes))?))
        };
        fill().inspect_err(|_| folder.remove(name))
    }

    pub fn name(&self) -> &str {
        self.location.name.to_str().unwrap_or_default()
    }

    pub fn length(&self) -> u64 {
        self.length.load(Relaxed)
    }

    pub fn open(&self) -> io::Result<Descriptor> {
        self.location.open()
    }

    /// Adds an extent that is ready to be written without page faults.
    pub fn grow(&self, bytes: usize) -> io::Result<Extent> {
        self.with_file(|file| self.grow_open(file, bytes))
    }

    /// Like [`Self::grow`], for a thread that has the file open. A worker may call it.
    pub fn grow_open(&self, file: &Descriptor, bytes: usize) -> io::Result<Extent> {
        let growth = self.growth.lock();
        let offset = self.length();
        check_size_limit(offset + bytes as u64)?;
        // Truncating gives back what a full disk granted in part.
        let has_zeros =
            reserve(file, offset, bytes, self.is_on_nfs).inspect_err(|_| _ = file.truncate(offset))?;
        let memory = if self.plain {
            Mapping::anonymous(bytes)
        } else {
            Mapping::shared(file.number(), offset, bytes)
        }?;
        self.length.store(offset + bytes as u64, Relaxed);
        drop(growth);
        // A write brings the pages into the cache in large pieces. Faulting each in costs several times more.
        if !self.plain && (has_zeros || write_zeros(file, offset, bytes).is_ok()) {
            memory.populate();
        }
        Ok(Extent { memory, offset })
    }

    /// Writes each part at its offset, in order.
    pub fn write(&self, parts: &[(u64, &[u8])]) -> io::Result<()> {
        check_size_limit(parts.iter().map(|(offset, bytes)| offset + bytes.len() as u64).max().unwrap_or(0))?;
        self.with_file(|file| parts.iter().try_for_each(|&(offset, bytes)| file.write_all_at(bytes, offset)))
    }

    pub fn read_word(&self, offset: u64) -> io::Result<u64> {
        self.with_file(|file| file.read_word(offset))
    }

    /// Forces the file to disk, what was written through mappings included. A worker may call it.
    pub fn sync(&self, file: &Descriptor) -> io::Result<()> {
        file.sync_data()?;
        Descriptor::open(None, &self.location.folder, libc::O_DIRECTORY)?.sync_data()
    }

    /// `work` may run on a worker, and keeps to its rules.
    fn with_file<T: Send>(&self, work: impl FnOnce(&Descriptor) -> io::Result<T> + Send) -> io::Result<T> {
        match self.file_thread {
            // SAFETY: the callers above make only system calls.
            Some(thread) => unsafe { thread.call(work) },
            None => apart(|| work(&self.open()?))?,
        }
    }
}

/// Claims the disk space, so that a store to the mapping cannot be a `SIGBUS`. Returns whether that took
/// writing zeros. NFS answers `fallocate` only after it has sent the whole file to its server.
fn reserve(file: &Descriptor, offset: u64, bytes: usize, is_on_nfs: bool) -> io::Result<bool> {
    let is_final =
        |error: &io::Error| matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG));
    match (!is_on_nfs).then(|| file.allocate(offset, bytes)) {
        Some(Ok(())) => return Ok(false),
        Some(Err(error)) if is_final(&error) => return Err(error),
        _ => write_zeros(file, offset, bytes)?,
    }
    // A network's file system reports a full disk only when the data reach the server.
    match file.write_back(offset, bytes) {
        Err(error) if is_final(&error) => Err(error),
        _ => Ok(true),
    }
}

fn write_zeros(file: &Descriptor, mut offset: u64, mut bytes: usize) -> io::Result<()> {
    static ZEROS: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];
    while bytes > 0 {
        // A few blocks at a time, since another thread that grows the file waits meanwhile.
        let parts = [IoSlice::new(&ZEROS[..bytes.min(BLOCK_BYTES)]); 4];
        let written = file.write_at(&parts[..(bytes / BLOCK_BYTES).clamp(1, parts.len())], offset)?;
        (offset, bytes) = (offset + written as u64, bytes - written);
    }
    Ok(())
}
