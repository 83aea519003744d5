//! An open file that a [`Worker`](crate::Worker) can use.

use std::ffi::{CStr, c_int, c_long};
use std::io;
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::RawFd;

use crate::syscall;

/// Belongs to the descriptor table of the thread that opened it, so it cannot be sent to another.
pub struct Descriptor {
    number: RawFd,
    _same_thread: std::marker::PhantomData<*const ()>,
}

impl Descriptor {
    /// Opens `name`, in `folder` if one is given. It follows no symlink there, and waits for no pipe.
    pub fn open(folder: Option<&Self>, name: &CStr, flags: c_int) -> io::Result<Self> {
        let folder = folder.map_or(libc::AT_FDCWD, |it| it.number);
        let flags = flags | libc::O_NOFOLLOW | libc::O_CLOEXEC | libc::O_NONBLOCK;
        // SAFETY: the name is a C string.
        let number = unsafe {
            syscall(libc::SYS_openat, [folder as usize, name.as_ptr() as usize, flags as usize, 0o600])
        }?;
        Ok(Self { number: number as RawFd, _same_thread: std::marker::PhantomData })
    }

    /// Opens a file in the folder at `path`.
    pub fn open_in(path: &CStr, name: &CStr, flags: c_int) -> io::Result<Self> {
        Self::open(Some(&Self::open(None, path, libc::O_PATH | libc::O_DIRECTORY)?), name, flags)
    }

    pub fn number(&self) -> RawFd {
        self.number
    }

    /// Device and inode. `fstat` would first have NFS send the whole file to its server.
    pub fn identity(&self) -> io::Result<(u64, u64)> {
        let (mut new, mut old) = (MaybeUninit::<libc::statx>::zeroed(), MaybeUninit::<libc::stat>::zeroed());
        let flags = (libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC) as usize;
        // SAFETY: each buffer is of the call's type, and zeros are a valid value of it.
        unsafe {
            let request = [c"".as_ptr() as usize, flags, libc::STATX_INO as usize, new.as_mut_ptr() as usize];
            if self.call(libc::SYS_statx, request).is_ok() {
                let new = new.assume_init();
                return Ok((libc::makedev(new.stx_dev_major, new.stx_dev_minor), new.stx_ino));
            }
            self.call(libc::SYS_fstat, [old.as_mut_ptr() as usize, 0, 0, 0])?;
            Ok((old.assume_init().st_dev, old.assume_init().st_ino))
        }
    }

    pub fn is_on_nfs(&self) -> bool {
        let mut status = MaybeUninit::<libc::statfs>::zeroed();
        // SAFETY: the buffer is of the call's type, and zeros are a valid value of it.
        unsafe {
            let _ = self.call(libc::SYS_fstatfs, [status.as_mut_ptr() as usize, 0, 0, 0]);
            status.assume_init().f_type == libc::NFS_SUPER_MAGIC
        }
    }

    pub fn read_word(&self, offset: u64) -> io::Result<u64> {
        let mut word = 0u64;
        // SAFETY: the word is valid to write.
        match unsafe { self.call(libc::SYS_pread64, [&raw mut word as usize, 8, offset as usize, 0]) }? {
            8 => Ok(word),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    pub fn write_all_at(&self, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            let written = self.write_at(&[io::IoSlice::new(bytes)], offset)?;
            (bytes, offset) = (&bytes[written..], offset + written as u64);
        }
        Ok(())
    }

    /// Returns how many bytes were written, which is at least one.
    pub fn write_at(&self, parts: &[io::IoSlice], offset: u64) -> io::Result<usize> {
        // SAFETY: an `IoSlice` is an `iovec`.
        match unsafe {
            self.call(libc::SYS_pwritev, [parts.as_ptr() as usize, parts.len(), offset as usize, 0])
        }? {
            0 => Err(io::ErrorKind::WriteZero.into()),
            written => Ok(written),
        }
    }

    pub fn allocate(&self, offset: u64, bytes: usize) -> io::Result<()> {
        self.call_with_numbers(libc::SYS_fallocate, [0, offset as usize, bytes, 0])
    }

    pub fn truncate(&self, length: u64) -> io::Result<()> {
        self.call_with_numbers(libc::SYS_ftruncate, [length as usize, 0, 0, 0])
    }

    /// Hands this part of the file, and no other, to its disk or server, and waits for the answer.
    pub fn write_back(&self, offset: u64, bytes: usize) -> io::Result<()> {
        let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE
            | libc::SYNC_FILE_RANGE_WRITE
            | libc::SYNC_FILE_RANGE_WAIT_AFTER;
        self.call_with_numbers(libc::SYS_sync_file_range, [offset as usize, bytes, flags as usize, 0])
    }

    pub fn sync_data(&self) -> io::Result<()> {
        self.call_with_numbers(libc::SYS_fdatasync, [0; 4])
    }

    /// Calls `visit` with each name in this folder. `opendir` would call `malloc`.
    pub fn for_each_name(&self, mut visit: impl FnMut(&CStr)) -> io::Result<()> {
        const LENGTH_AT: usize = offset_of!(libc::dirent64, d_reclen);
        const NAME_AT: usize = offset_of!(libc::dirent64, d_name);
        let mut buffer = [0u8; 8192];
        loop {
            // SAFETY: the pointer and the length are those of the buffer.
            let filled = unsafe {
                self.call(libc::SYS_getdents64, [buffer.as_mut_ptr() as usize, buffer.len(), 0, 0])
            }?;
            let mut entries = &buffer[..filled];
            while let Some(&[low, high]) = entries.get(LENGTH_AT..LENGTH_AT + 2) {
                let name = CStr::from_bytes_until_nul(&entries[NAME_AT..]).unwrap_or(c".");
                if !matches!(name.to_bytes(), b"." | b"..") {
                    visit(name);
                }
                entries = &entries[usize::from(u16::from_ne_bytes([low, high]))..];
            }
            if filled == 0 {
                return Ok(());
            }
        }
    }

    fn call_with_numbers(&self, call: c_long, numbers: [usize; 4]) -> io::Result<()> {
        // SAFETY: the callers' system calls take no pointer.
        unsafe { self.call(call, numbers) }.map(drop)
    }

    /// # Safety
    /// As for [`syscall`]. The descriptor is the first argument, and these follow.
    unsafe fn call(&self, call: c_long, [a, b, c, d]: [usize; 4]) -> io::Result<usize> {
        loop {
            // SAFETY: the caller's promise.
            match unsafe { syscall(call, [self.number as usize, a, b, c, d]) } {
                Err(error) if error.raw_os_error() == Some(libc::EINTR) => {}
                result => return result,
            }
        }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        let _ = unsafe { syscall(libc::SYS_close, [self.number as usize]) };
    }
}
