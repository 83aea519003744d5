//! Mapped memory. A worker may use it.

use std::io;
use std::os::fd::RawFd;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

pub(crate) struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: it owns the memory, and gives out only atomics and raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Part of a file, shared with everyone who reads it. Its disk space must be reserved.
    pub fn shared(file: RawFd, offset: u64, bytes: usize) -> io::Result<Self> {
        Self::new(bytes, libc::MAP_SHARED, file, offset)
    }

    /// Zeros that belong to no file.
    pub fn anonymous(bytes: usize) -> io::Result<Self> {
        Self::new(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    }

    fn new(bytes: usize, flags: libc::c_int, descriptor: libc::c_int, offset: u64) -> io::Result<Self> {
        Ok(Self { start: rtl_sys::map(bytes, flags, descriptor, offset)?, bytes })
    }

    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn pointer(&self, offset: usize) -> *mut u8 {
        assert!(offset < self.bytes);
        self.start.as_ptr().wrapping_add(offset)
    }

    #[inline]
    pub fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8) && offset < self.bytes - 7);
        // SAFETY: the word is aligned, and inside memory that lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.start.as_ptr().add(offset).cast()) }
    }

    /// Takes the page faults now, so that a writer will not. Linux before 5.14 ignores it.
    pub fn populate(&self) {
        // In steps, because the program's own `mmap` calls wait while one runs.
        const STEP: usize = 256 << 10;
        for offset in (0..self.bytes).step_by(STEP) {
            let bytes = STEP.min(self.bytes - offset);
            // SAFETY: the range is inside the mapping, and this advice changes no content.
            let _ = unsafe {
                rtl_sys::syscall(
                    libc::SYS_madvise,
                    [self.pointer(offset) as usize, bytes, libc::MADV_POPULATE_WRITE as usize],
                )
            };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and every borrow of it has ended.
        unsafe { rtl_sys::unmap(self.start, self.bytes) };
    }
}
