//! Decides, for the calling thread, what is recorded, and writes it to the journal.
//!
//! There are three lifetimes: the *activation* of the library lasts for the program's image, a
//! [`Session`] for one process, and a `Thread` for one thread.

mod activation;
pub mod calls;
mod clock;
mod environment;
mod exit;
mod fork;
mod held;
mod isolation;
mod local;
mod memory;
mod messages;
mod session;
mod slot;
mod stacks;
mod started;
mod thread;
mod upkeep;
mod wrappers;

pub use self::activation::{Role, is_active, is_decided, role};
pub use self::environment::forget_loader_error;
pub use self::environment::override_sdk_variables;
pub use self::exit::at_exit;
pub use self::isolation::{catch_panic, spawn};
pub use self::local::{with_local, with_thread};
pub use self::messages::say;
pub use self::session::{Misuse, Session, session};
pub use self::started::next_range_id;
pub use self::thread::Thread;

/// Who did something, and when. A thread's stamps rise strictly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub tid: u32,
    pub time_ns: u64,
}

/// That a launch is selected, and all that only its own thread knows about it.
#[derive(Clone, Copy)]
pub struct Decision {
    pub stamp: Stamp,
    /// The number of its call stack, or 0.
    pub stack: u32,
    /// Equal for launches from one region, if counters are on.
    pub region: u32,
}

/// The decision for what the calling thread launches now. None if it is not selected.
#[inline]
pub fn launch_stamp() -> Option<Stamp> {
    with_thread(|thread| thread.stamp_event()).flatten()
}

/// In a forked child: lets go of the parent's state without touching it, since its locks may be held.
pub fn after_fork() {
    local::after_fork();
    session::after_fork();
    stacks::after_fork();
}
