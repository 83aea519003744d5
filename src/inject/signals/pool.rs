//! The kernels of one queue that are in flight, and the pool of signals that times them.
//!
//! The launching side and the harvesting side are joined by two channels: launches go one way,
//! and signals that are ready again come back.

use std::collections::VecDeque;

use rtl_journal::clock::now_ns;

use super::channel::{Receiver, Sender, channel};
use super::ends::{Ends, Launched, OnQueue, Work};
use super::program::{ProgramSignals, WatchId};
use super::scan::{Progress, Scan, remove_finished};
use crate::inject::context::Context;
use crate::inject::hsa::{GpuClock, OwnSignal};

/// More than a thread launches between two harvests. It is no limit: a launch that finds a channel full
/// or empty harvests by itself.
pub const CHANNEL_SIZE: usize = 4096;

/// A kernel in flight, by whose signal it carries.
pub enum Pending {
    Own(OwnSignal, Launched),
    Program(WatchId),
}

pub struct LaunchSide {
    pub queue: OnQueue,
    pub launches: Sender<Pending, CHANNEL_SIZE>,
    pub ready: Receiver<OwnSignal, CHANNEL_SIZE>,
}

pub struct HarvestSide {
    queue: OnQueue,
    program_signals: &'static ProgramSignals,
    launches: Receiver<Pending, CHANNEL_SIZE>,
    ready: Sender<OwnSignal, CHANNEL_SIZE>,
    waiting: VecDeque<Pending>,
    clock: GpuClock,
    /// Ready signals for which the channel has no room. Kept in order, they go on lying side by side in memory.
    spare: VecDeque<OwnSignal>,
    ends: Ends,
}

/// The two sides of the pool of a queue.
pub fn pool(
    context: &'static Context,
    program_signals: &'static ProgramSignals,
    queue: OnQueue,
) -> (LaunchSide, HarvestSide) {
    let (launches, launches_out) = channel();
    let (ready, ready_out) = channel();
    let harvest_side = HarvestSide {
        queue,
        program_signals,
        launches: launches_out,
        ready,
        waiting: VecDeque::new(),
        clock: GpuClock::new(queue.agent),
        spare: VecDeque::new(),
        ends: Ends::new(context),
    };
    (LaunchSide { queue, launches, ready: ready_out }, harvest_side)
}

impl HarvestSide {
    pub fn harvest(&mut self, scan: Scan) -> Progress {
        // No more than it holds, or a thread that goes on launching would keep this one here.
        for _ in 0..CHANNEL_SIZE {
            let Some(pending) = self.launches.receive() else { break };
            self.waiting.push_back(pending);
        }
        let (queue, mut seen_ns) = (self.queue, 0);
        let has_ended = |pending: &Pending| match pending {
            Pending::Own(signal, _) => signal.has_fired(),
            Pending::Program(watch) => self.program_signals.poll(*watch),
        };
        let progress = remove_finished(
            &mut self.waiting,
            scan,
            has_ended,
            #[inline(always)]
            |pending| {
                let Pending::Own(mut signal, launched) = pending else { return };
                let times = signal.take_ticks().and_then(|ticks| self.clock.times(ticks));
                // One reading serves all kernels that lie well before it.
                if times.is_none_or(|it| it.start < launched.stamp.time_ns || it.start.max(it.end) > seen_ns)
                {
                    seen_ns = now_ns();
                }
                self.ends.record(Work::Kernel { queue, launched }, signal.handle(), times, seen_ns);
                self.spare.push_back(signal);
            },
        );
        while self.ready.has_room()
            && let Some(signal) = self.spare.pop_front()
        {
            // Only this side fills the channel, so it still has room.
            let _ = self.ready.send(signal);
        }
        progress
    }

    /// Harvests for the last time, destroys the spare signals, and returns the work that has not ended.
    pub fn close(mut self) -> VecDeque<Pending> {
        self.harvest(Scan::All);
        // SAFETY: these have fired.
        self.spare.into_iter().for_each(|signal| unsafe { signal.destroy() });
        self.waiting
    }
}
