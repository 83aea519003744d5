//! Gets the times of kernels and copies out of their completion signals, and into the journal.
//!
//! To *harvest* is to do that for all work that has ended.

mod channel;
mod ends;
mod pool;
mod program;
mod repair;
mod scan;

pub use self::ends::{Launched, OnQueue, Work};
pub use self::pool::{CHANNEL_SIZE, HarvestSide, LaunchSide, Pending, pool};
pub use self::program::{ProgramSignals, WatchId};
pub use self::scan::{Progress, Scan, remove_finished};
