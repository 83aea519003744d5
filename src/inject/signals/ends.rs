//! Writes the record that ends a kernel or a copy.

use std::num::NonZeroU64;

use rtl_journal::CompletionWriter;
use rtl_journal::format::Counter;
use rtl_journal::record::{Completion, Transferred};

use super::repair::repaired;
use crate::inject::context::Context;
use crate::inject::hsa::types::Times;
use crate::inject::hsa::{Agent, Signal};
use crate::inject::profiler::Gate;
use crate::recorder::Stamp;

const NO_TIMES: &str = "some work ended with no GPU times, or impossible ones, and counts as lost";
const MOVED: &str = "another tool, such as rocprofiler-sdk, took over the signals that time kernels or copies, \
                     so these count as lost; `rtl trace` loads the tracer early enough to prevent that";

/// What identifies a `Launch` record within its queue.
#[derive(Clone, Copy)]
pub struct Launched {
    pub stamp: Stamp,
    /// Never 0, which lets a kernel in flight fit in half a cache line.
    pub sequence: NonZeroU64,
}

/// The queue that a kernel ran on.
#[derive(Clone, Copy)]
pub struct OnQueue {
    pub id: u32,
    pub agent: Agent,
    /// Where its counters or its thread trace may be pending.
    pub gate: Option<&'static Gate>,
}

#[derive(Clone, Copy)]
pub enum Work {
    Kernel { queue: OnQueue, launched: Launched },
    Copy(Stamp),
}

pub struct Ends {
    context: &'static Context,
    records: CompletionWriter<'static>,
}

impl Ends {
    pub fn new(context: &'static Context) -> Self {
        Self { context, records: CompletionWriter::new(&context.session.journal) }
    }

    /// The work that carried `signal` had ended by `seen_ns`. Without times of its own it is lost.
    #[inline(always)]
    pub fn record(&mut self, work: Work, signal: Signal, times: Option<Times>, seen_ns: u64) {
        let (Work::Kernel { launched: Launched { stamp, .. }, .. } | Work::Copy(stamp)) = work;
        let was_moved = self.context.moved_signals.as_ref().is_some_and(|moved| match work {
            Work::Kernel { .. } => moved.contains(signal),
            // The signal then still has the times of an earlier copy, or none.
            Work::Copy(_) => times.is_none_or(|times| times.start < stamp.time_ns),
        });
        if was_moved {
            return self.lose(work, MOVED);
        }
        let Some(plausible) = times.and_then(|times| repaired(times, stamp.time_ns, seen_ns)) else {
            return self.lose(work, NO_TIMES);
        };
        if Some(plausible) != times {
            self.context.session.journal.count(Counter::Repaired, 0, 1);
        }
        self.write(work, plausible);
    }

    /// The work is over, and its times cannot be had. Times of zero say that.
    #[cold]
    pub fn lose(&mut self, work: Work, warning: &str) {
        self.context.warn_once(warning);
        self.write(work, Times::default());
    }

    #[inline(always)]
    fn write(&mut self, work: Work, Times { start: start_ns, end: end_ns }: Times) {
        let is_written = match work {
            Work::Kernel {
                queue: OnQueue { id: queue, gate, .. },
                launched: Launched { stamp, sequence },
            } => {
                let sequence = sequence.get();
                if let Some(gate) = gate {
                    gate.settle(queue, sequence);
                }
                let completion = Completion { sequence, queue, reserved: 0, start_ns, end_ns };
                self.records.completion(stamp.tid, stamp.time_ns, &completion)
            }
            Work::Copy(stamp) => {
                self.records.transferred(stamp.tid, stamp.time_ns, &Transferred { start_ns, end_ns })
            }
        };
        if !is_written {
            match work {
                Work::Kernel { queue, launched } => {
                    self.context.session.journal.note_refused_end(Some(queue.id), launched.stamp.time_ns)
                }
                Work::Copy(stamp) => self.context.session.journal.note_refused_end(None, stamp.time_ns),
            }
        }
    }
}
