//! Writes the record that ends a kernel or a copy.

use rtl_journal::EventWriter;
use rtl_journal::record::{Completion, Transferred};

use crate::inject::context::Context;
use crate::inject::hsa::Agent;
use crate::inject::hsa::types::Times;
use crate::inject::profiler::Gate;
use crate::recorder::Stamp;

const NO_TIMES: &str = "some work ended with no GPU times and counts as lost; if another tool replaces \
                        signals, list it after libroctx_rtl.so in HSA_TOOLS_LIB";

/// What identifies a `Launch` record within its queue.
#[derive(Clone, Copy)]
pub struct Launched {
    pub stamp: Stamp,
    pub sequence: u64,
    /// Where its counters or its thread trace may be pending.
    pub gate: Option<&'static Gate>,
}

#[derive(Clone, Copy)]
pub enum Work {
    Kernel { agent: Agent, queue: u32, launched: Launched },
    Copy(Stamp),
}

pub struct Ends {
    context: &'static Context,
    records: EventWriter<'static>,
}

impl Ends {
    pub fn new(context: &'static Context) -> Self {
        Self { context, records: context.session.journal.writer() }
    }

    /// The work has ended. Without times it is lost, and the user is told.
    #[inline]
    pub fn record(&mut self, work: Work, times: Option<Times>) {
        match times {
            Some(times) => self.write(work, times),
            None => self.lose(work, NO_TIMES),
        }
    }

    /// The work is over, and its times cannot be had. Times of zero say that.
    #[cold]
    pub fn lose(&mut self, work: Work, warning: &str) {
        self.context.warn_once(warning);
        self.write(work, Times::default());
    }

    #[inline]
    fn write(&mut self, work: Work, Times { start: start_ns, end: end_ns }: Times) {
        let is_written = match work {
            Work::Kernel { queue, launched: Launched { stamp, sequence, gate }, .. } => {
                gate.inspect(|gate| gate.settle(queue, sequence));
                let completion = Completion { sequence, queue, reserved: 0, start_ns, end_ns };
                self.records.append(stamp.tid, stamp.time_ns, &completion, &[])
            }
            Work::Copy(stamp) => {
                self.records.append(stamp.tid, stamp.time_ns, &Transferred { start_ns, end_ns }, &[])
            }
        };
        if !is_written {
            match work {
                Work::Kernel { queue, launched, .. } => {
                    self.context.session.journal.note_refused_end(Some(queue), launched.stamp.time_ns)
                }
                Work::Copy(stamp) => self.context.session.journal.note_refused_end(None, stamp.time_ns),
            }
        }
    }
}
