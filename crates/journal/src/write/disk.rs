//! The journal's file. No failure of the disk becomes a signal here.

use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::lock;
use crate::folder::{Folder, check, check_size_limit};
use crate::format::BLOCK_BYTES;
use crate::mapping::Mapping;

/// Programs close descriptors that are not theirs, so the file is opened anew for each use.
pub(super) struct Disk {
    output: PathBuf,
    name: String,
    device_and_inode: (u64, u64),
    /// The file cannot be mapped: writers fill private memory, and copy each change with [`Disk::write`].
    pub plain: bool,
    length: Mutex<u64>,
    /// For plain writes, which are too many to open the file for each.
    held: Mutex<Option<RawFd>>,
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
        let file = folder.create_file(name)?;
        let fill = || {
            check_size_limit(head_bytes as u64)?;
            file.write_all_at(head, 0)?;
            reserve(&file, head.len() as u64, head_bytes - head.len())?;
            let shared = Mapping::shared(&file, 0, head_bytes);
            let disk = Self {
                output: output.into(),
                name: name.into(),
                device_and_inode: identity(&file)?,
                plain: shared.is_err(),
                length: Mutex::new(head_bytes as u64),
                held: Mutex::new(None),
            };
            Ok((disk, shared.or_else(|_| Mapping::anonymous(head_bytes))?))
        };
        fill().inspect_err(|_| folder.remove(name))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn length(&self) -> u64 {
        *lock(&self.length)
    }

    /// Adds an extent that is ready to be written without page faults.
    pub fn grow(&self, bytes: usize) -> io::Result<Extent> {
        let file = self.open()?;
        let mut length = lock(&self.length);
        let offset = *length;
        check_size_limit(offset + bytes as u64)?;
        if let Err(error) = reserve(&file, offset, bytes) {
            let _ = file.set_len(offset); // Gives back what a full disk granted in part.
            return Err(error);
        }
        let memory =
            if self.plain { Mapping::anonymous(bytes) } else { Mapping::shared(&file, offset, bytes) }?;
        *length += bytes as u64;
        drop(length);
        // A write brings the pages into the cache in large pieces. Faulting each in costs several times more.
        if !self.plain && write_zeros(&file, offset, bytes).is_ok() {
            memory.populate();
        }
        Ok(Extent { memory, offset })
    }

    /// Writes each part at its offset, in order.
    pub fn write(&self, parts: &[(u64, &[u8])]) -> io::Result<()> {
        check_size_limit(parts.iter().map(|(offset, bytes)| offset + bytes.len() as u64).max().unwrap_or(0))?;
        self.with_held(|file| parts.iter().try_for_each(|&(offset, bytes)| file.write_all_at(bytes, offset)))
    }

    pub fn read_word(&self, offset: u64) -> io::Result<u64> {
        let mut word = [0; 8];
        self.with_held(|file| file.read_exact_at(&mut word, offset))?;
        Ok(u64::from_le_bytes(word))
    }

    /// Forces the file to disk, what was written through mappings included.
    pub fn sync(&self) -> io::Result<()> {
        self.open()?.sync_data()?;
        Folder::open(&self.output)?.sync()
    }

    fn open(&self) -> io::Result<File> {
        let file = Folder::open(&self.output)?.read_write(&self.name)?;
        if identity(&file)? == self.device_and_inode {
            Ok(file)
        } else {
            Err(io::Error::from_raw_os_error(libc::ESTALE))
        }
    }

    fn with_held(&self, work: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        // SAFETY: the `File` is never dropped, and is used only if it proves still to be the journal.
        let borrow = |descriptor| ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        let mut held = lock(&self.held);
        let valid =
            held.filter(|&it| identity(&borrow(it)).is_ok_and(|found| found == self.device_and_inode));
        let descriptor = match valid {
            Some(descriptor) => descriptor,
            None => *held.insert(out_of_the_way(self.open()?)),
        };
        work(&borrow(descriptor))
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|it| (it.dev(), it.ino()))
}

/// A high descriptor, which the program is unlikely to be given after closing it.
fn out_of_the_way(file: File) -> RawFd {
    // SAFETY: duplicating an open descriptor has no preconditions.
    check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 700) })
        .unwrap_or_else(|_| file.into_raw_fd())
}

/// Claims the disk space, so that a store to the mapping cannot be a `SIGBUS`.
fn reserve(file: &File, offset: u64, bytes: usize) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    let claimed =
        check(unsafe { libc::fallocate(file.as_raw_fd(), 0, offset as libc::off_t, bytes as libc::off_t) });
    match claimed.as_ref().map_err(io::Error::raw_os_error) {
        Ok(_) | Err(Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG)) => claimed.map(drop),
        Err(_) => {
            write_zeros(file, offset, bytes)?;
            // NFS reports a full disk only when the data reach the server.
            file.sync_data()
        }
    }
}

fn write_zeros(file: &File, mut offset: u64, mut bytes: usize) -> io::Result<()> {
    static ZEROS: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];
    while bytes > 0 {
        // A few blocks at a time, since another thread that grows the file waits meanwhile.
        let parts = [IoSlice::new(&ZEROS[..bytes.min(BLOCK_BYTES)]); 4];
        let count = (bytes / BLOCK_BYTES).clamp(1, parts.len()) as libc::c_int;
        // SAFETY: an `IoSlice` is an `iovec`, there are at least `count` of them, and the descriptor is open.
        let written =
            unsafe { libc::pwritev(file.as_raw_fd(), parts.as_ptr().cast(), count, offset as libc::off_t) };
        match usize::try_from(written).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => (offset, bytes) = (offset + written as u64, bytes - written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
