//! The journal's ids of queues, symbols and so on. They go on counting when the runtime is started again.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The atomic orders nothing.
pub struct Ids(AtomicU32);

pub static QUEUE_IDS: Ids = Ids(AtomicU32::new(0));
pub static SYMBOL_IDS: Ids = Ids(AtomicU32::new(0));
pub static PASS_IDS: Ids = Ids(AtomicU32::new(0));
pub static CAPTURE_IDS: Ids = Ids(AtomicU32::new(0));
pub static CODE_OBJECT_IDS: Ids = Ids(AtomicU32::new(0));

impl Ids {
    pub fn next(&self) -> u32 {
        self.0.fetch_add(1, Relaxed)
    }

    pub fn peek(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// A forked child has a journal of its own.
pub fn after_fork() {
    for ids in [&QUEUE_IDS, &SYMBOL_IDS, &PASS_IDS, &CAPTURE_IDS, &CODE_OBJECT_IDS] {
        ids.0.store(0, Relaxed);
    }
}
