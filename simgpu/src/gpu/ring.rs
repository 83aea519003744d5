//! A queue's ring buffer and its two indices, which the runtime owns.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// Positions count packets in an AQL ring and bytes in an SDMA ring, and never wrap.
pub struct Ring {
    base: u64,
    bytes: u64,
    read_index: &'static AtomicU64,
    write_index: &'static AtomicU64,
    next: u64,
    submitted: u64,
}

impl Ring {
    /// # Safety
    /// The ring and its indices stay mapped for as long as the result lives.
    pub unsafe fn new(base: u64, bytes: u32, read_index: u64, write_index: u64) -> Self {
        // SAFETY: the caller's promise.
        let index = |address| unsafe { AtomicU64::from_ptr(address as *mut u64) };
        Self {
            base,
            bytes: bytes.into(),
            read_index: index(read_index),
            write_index: index(write_index),
            next: 0,
            submitted: 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The first position that has not been consumed.
    pub fn next(&self) -> u64 {
        self.next
    }

    pub fn is_submitted(&self, position: u64) -> bool {
        position < self.submitted
    }

    /// A queue moves only after its doorbell has rung.
    pub fn accept_submissions(&mut self) {
        // Acquires the commands below the index.
        self.submitted = self.write_index.load(Ordering::Acquire);
    }

    pub fn consume(&mut self, positions: u64) {
        self.consume_in_steps(positions, 1);
    }

    /// The runtime is told only when the position reaches a multiple of `step`.
    pub fn consume_in_steps(&mut self, positions: u64, step: u64) {
        self.next += positions;
        if self.next.is_multiple_of(step) {
            // Releases the slots to the runtime.
            self.read_index.store(self.next, Ordering::Release);
        }
    }

    pub fn at<T>(&self, byte_position: u64) -> *mut T {
        (self.base + byte_position % self.bytes) as *mut T
    }

    /// Whether the runtime has asked for timestamps on this AQL queue.
    pub fn is_profiled(&self) -> bool {
        // Places in `amd_queue_t`.
        const READ_INDEX_AT: usize = 128;
        const PROPERTIES_AT: usize = 180;
        const PROFILING: u32 = 1 << 3;
        let address = self.read_index.as_ptr() as usize - READ_INDEX_AT + PROPERTIES_AT;
        // SAFETY: an AQL queue's read index is a field of its `amd_queue_t`.
        let properties = unsafe { AtomicU32::from_ptr(address as *mut u32) };
        // The packet's header has ordered this already.
        properties.load(Ordering::Relaxed) & PROFILING != 0
    }
}
