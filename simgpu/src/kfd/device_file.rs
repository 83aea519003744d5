//! The file behind every device descriptor: one huge, sparse memfd. The mmap offsets that the driver
//! hands out are offsets in it, so the runtime's own `mmap` calls work as they are, and memory costs
//! nothing until it is touched.
//!
//! ```text
//! 0      4 GiB            8 GiB            ...   HEAP_START
//! unused GPU 0 doorbells  GPU 1 doorbells  ...   allocations, never reused
//! ```

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicU64;
use std::{io, ptr};

use crate::knobs::{KNOBS, MAX_GPUS};

pub const MAX_QUEUES: usize = 1024;
pub const HEAP_START: u64 = doorbell_offset(MAX_GPUS, 0);

const FILE_BYTES: u64 = 1 << 60;

type DoorbellPage = [AtomicU64; MAX_QUEUES];

/// ROCm 5 takes the low 32 bits of this for the doorbell's place in its page, hence the spacing.
pub const fn doorbell_offset(gpu: u32, queue: u32) -> u64 {
    ((gpu as u64 + 1) << 32) + queue as u64 * size_of::<AtomicU64>() as u64
}

pub struct DeviceFile {
    file: File,
    device_and_inode: (u64, u64),
    doorbells: Vec<&'static DoorbellPage>,
}

impl DeviceFile {
    pub fn create() -> io::Result<Self> {
        let file = memfd(c"simgpu")?;
        without_file_size_limit(|| file.set_len(FILE_BYTES))?;
        let metadata = file.metadata()?;
        Ok(Self {
            device_and_inode: (metadata.dev(), metadata.ino()),
            doorbells: (0..KNOBS.gpus).map(|gpu| map_doorbells(&file, gpu)).collect::<Result<_, _>>()?,
            file,
        })
    }

    pub fn duplicate(&self) -> io::Result<OwnedFd> {
        self.file.try_clone().map(OwnedFd::from)
    }

    /// Asking the kernel survives `dup` and `close`, and gives each ioctl the cost of a system call.
    pub fn is(&self, fd: c_int) -> bool {
        let mut status = MaybeUninit::<libc::stat>::uninit();
        // SAFETY: `fstat` takes any number, and fills `status` when it succeeds.
        let status = unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
        status.is_some_and(|status| (status.st_dev, status.st_ino) == self.device_and_inode)
    }

    pub fn doorbells(&self, gpu: u32) -> &'static DoorbellPage {
        self.doorbells[gpu as usize]
    }

    /// Gives the memory of a freed allocation back to the system.
    pub fn discard(&self, offset: u64, bytes: u64) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: no Rust reference points into an allocation that its owner has freed.
        unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset as i64, bytes as i64) };
    }
}

pub fn memfd(name: &CStr) -> io::Result<File> {
    // SAFETY: `name` is a C string, and the new descriptor has no other owner.
    unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}

fn map_doorbells(file: &File, gpu: u32) -> io::Result<&'static DoorbellPage> {
    let (bytes, offset) = (size_of::<DoorbellPage>(), doorbell_offset(gpu, 0) as i64);
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is new, lies inside the file and is never unmapped.
    unsafe {
        match libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), offset) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            page => Ok(&*page.cast()),
        }
    }
}

/// Device memory is no file of the program's, so a soft `ulimit -f` should not apply to it.
fn without_file_size_limit(grow: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if limit.rlim_max < FILE_BYTES {
        return Err(io::Error::other("a hard limit on file sizes is set; use `ulimit -S -f`"));
    }
    // SAFETY: `setrlimit` only reads its argument.
    let set = |limit: libc::rlimit| unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) };
    set(libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
    let result = grow();
    set(limit);
    result
}
