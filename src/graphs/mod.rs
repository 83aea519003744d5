//! Follows HIP graphs from their capture to each replay, so that a replayed kernel has the ranges that were
//! open around its node. `rtl_graphs` has the logic; this is the part that meets HIP.

mod capture;
mod chain;
mod executables;
mod hip;
mod labels;
mod launch;
mod open_ranges;
pub mod range_log;
mod recent_map;
mod replay;
mod shareable;

use std::arch::asm;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rtl_graphs::Doubt;

pub use self::hip::follow_hip;
pub use self::launch::{Launch, Slots, with_launch};
pub use self::replay::{Described, Placed, Replay};
use crate::recorder::session;

/// A reason why replayed kernels may lack their ranges.
#[derive(Clone, Copy)]
enum Gap {
    Doubt(Doubt),
    UnseenLaunch,
    UnseenInstantiation,
    TooManyRanges,
    IndirectDispatch,
    NoHostTime,
}

impl Gap {
    /// Tells the user of each kind once.
    #[cold]
    fn report(self) {
        /// A bit for each kind. Orders nothing.
        static REPORTED: AtomicU32 = AtomicU32::new(0);
        let (kind, message) = self.describe();
        if REPORTED.fetch_or(1 << kind, Relaxed) & 1 << kind == 0
            && let Some(session) = session()
        {
            session.warn(message);
        }
    }

    fn describe(self) -> (u32, &'static str) {
        match self {
            Self::Doubt(Doubt::UnknownOrder) => (
                0,
                "a graph has parallel nodes that look alike, and the order in which this HIP replays them is \
                 not known; their kernels have only the captured ranges that the candidates share",
            ),
            Self::Doubt(Doubt::Unexpected) => (
                1,
                "a graph's replay differed from its nodes, so the captured ranges of that replay may be \
                 wrong; from here on its kernels are told apart by name and size alone",
            ),
            Self::Doubt(Doubt::NeighbouringBlits) => (
                2,
                "a graph has memsets or copies of different ranges with no kernel between them; HIP's kernels \
                 for those have only the captured ranges that they share",
            ),
            Self::UnseenLaunch => (
                3,
                "some kernels of a captured graph have no captured ranges: they were added as nodes, launched \
                 while an error of HIP's was unread, or launched through a pointer that was looked up \
                 before the first use of the GPU",
            ),
            Self::UnseenInstantiation => (
                4,
                "a graph has no captured ranges: it was instantiated through a pointer that was looked up \
                 before the first use of the GPU, or by a function that is not followed",
            ),
            Self::TooManyRanges => (
                5,
                "too many ranges opened and closed between two launches of a capture; those that were open \
                 then are not captured",
            ),
            Self::IndirectDispatch => (
                6,
                "with AMD_DIRECT_DISPATCH=0 HIP replays graphs on a thread of its own, so their kernels have \
                 no graph and no captured ranges; unset it",
            ),
            Self::NoHostTime => (
                7,
                "a captured range has no time on the host, so RTL_SLOWER_THAN keeps none of its kernels; \
                 select the range around the graph's launch instead",
            ),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells threads apart, also those that have no state in the recorder.
#[inline(always)]
fn this_thread() -> u64 {
    let control_block;
    // SAFETY: the ABI keeps the address of the thread's control block there.
    unsafe {
        asm!("mov {}, fs:0", out(reg) control_block, options(nostack, pure, readonly, preserves_flags))
    };
    control_block
}
