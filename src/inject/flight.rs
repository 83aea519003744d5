//! The kernels of one queue that are in flight, and the pool of signals that times them.
//!
//! The launching side and the harvesting side share only two wait-free rings: launches go one way,
//! and signals that are ready again come back.

use std::collections::VecDeque;
use std::iter;

use rtl_journal::Stream;
use rtl_journal::format::Counter;
use rtl_journal::record::Completion;
use rtrb::{Consumer, Producer, RingBuffer};

use super::borrowed::Ticket;
use super::hsa::types::Times;
use super::hsa::{Agent, GpuClock, OwnSignal, Ticks};
use super::runtime::Runtime;
use crate::recorder::Stamp;

/// More than a thread launches between two harvests. It is no limit: a launch that finds a ring full
/// or empty harvests by itself.
pub const RING_ENTRIES: usize = 4096;

pub const NO_TIMES: &str = "some work ended with no GPU times and counts as lost; if another tool replaces \
                            signals, list it after libroctx_rtl.so in HSA_TOOLS_LIB";

/// How far a harvest looks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Work ends nearly in order, so this stops after a run of unfinished items.
    Front,
    All,
}

/// What a harvest found. Of two, the greater stands for both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Idle,
    /// There is work in flight, and none of it has ended.
    Stalled,
    /// Some work has ended.
    Moving,
}

/// Drops the items that `finish` is done with, which it says by returning None.
pub fn sweep<T>(waiting: &mut VecDeque<T>, reach: Reach, mut finish: impl FnMut(T) -> Option<T>) -> Progress {
    const LOOK_AHEAD: usize = 16;
    let before = waiting.len();
    let (mut kept, mut misses) = (0, 0);
    while kept < waiting.len() && (misses < LOOK_AHEAD || reach == Reach::All) {
        match waiting.pop_front().and_then(&mut finish) {
            Some(unfinished) => {
                waiting.push_back(unfinished);
                kept += 1;
                misses += 1;
            }
            None => misses = 0,
        }
    }
    waiting.rotate_right(kept);
    match waiting.len() {
        left if left < before => Progress::Moving,
        0 => Progress::Idle,
        _ => Progress::Stalled,
    }
}

/// What identifies a `Launch` record within its queue.
#[derive(Clone, Copy)]
pub struct Launched {
    pub stamp: Stamp,
    pub sequence: u64,
}

impl Launched {
    #[inline]
    #[must_use]
    pub fn complete(self, stream: &mut Stream, queue: u32, times: Option<Times>) -> bool {
        let Times { start: start_ns, end: end_ns } = times.unwrap_or_default();
        let completion = Completion { sequence: self.sequence, queue, reserved: 0, start_ns, end_ns };
        stream.append(self.stamp.tid, self.stamp.time_ns, &completion, &[])
    }
}

pub enum Pending {
    Own(OwnSignal, Launched),
    Borrowed(Ticket),
}

pub struct Departures {
    pub launches: Producer<Pending>,
    pub ready: Consumer<OwnSignal>,
}

pub struct Arrivals {
    launches: Consumer<Pending>,
    ready: Producer<OwnSignal>,
    waiting: VecDeque<Pending>,
    /// Kept between harvests only for its capacity.
    landed: Vec<(Launched, Option<Ticks>)>,
    /// Ready signals for which the ring has no room.
    spare: Vec<OwnSignal>,
    completions: Stream<'static>,
}

pub fn channel(completions: Stream<'static>) -> (Departures, Arrivals) {
    let (launches, launches_out) = RingBuffer::new(RING_ENTRIES);
    let (ready, ready_out) = RingBuffer::new(RING_ENTRIES);
    let arrivals = Arrivals {
        launches: launches_out,
        ready,
        waiting: VecDeque::new(),
        landed: Vec::new(),
        spare: Vec::new(),
        completions,
    };
    (Departures { launches, ready: ready_out }, arrivals)
}

impl Arrivals {
    pub fn harvest(&mut self, runtime: &Runtime, agent: Agent, queue: u32, reach: Reach) -> Progress {
        if let Ok(launches) = self.launches.read_chunk(self.launches.slots()) {
            self.waiting.extend(launches);
        }
        let progress = sweep(&mut self.waiting, reach, |pending| match pending {
            Pending::Own(mut signal, launched) if signal.has_fired() => {
                self.landed.push((launched, signal.take_ticks()));
                self.spare.push(signal);
                None
            }
            Pending::Borrowed(ticket) if runtime.borrowed.poll(runtime, ticket) => None,
            unfinished => Some(unfinished),
        });
        if !self.landed.is_empty() {
            self.record_landed(runtime, agent, queue);
        }
        if let Ok(room) = self.ready.write_chunk_uninit(self.spare.len().min(self.ready.slots())) {
            room.fill_from_iter(iter::from_fn(|| self.spare.pop()));
        }
        progress
    }

    fn record_landed(&mut self, runtime: &Runtime, agent: Agent, queue: u32) {
        let clock = GpuClock::spanning(agent, self.landed.iter().filter_map(|(_, ticks)| *ticks));
        for (launched, ticks) in self.landed.drain(..) {
            let times = clock.as_ref().zip(ticks).map(|(clock, ticks)| clock.times(ticks));
            if times.is_none() {
                runtime.warn_once(NO_TIMES);
            }
            if !launched.complete(&mut self.completions, queue, times) {
                runtime.session.journal.count(Counter::LostEvents, queue as usize, 1);
            }
        }
    }

    /// Destroys the spare signals, and returns the work that has not ended.
    pub fn close(self) -> VecDeque<Pending> {
        // SAFETY: these have fired.
        self.spare.into_iter().for_each(|signal| unsafe { signal.destroy() });
        self.waiting
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_passes_stuck_work_and_keeps_the_order() {
        let finish = |item: u32| (item == 3 || (50..90).contains(&item)).then_some(item);
        let mut waiting = (0..100).collect();
        assert!(sweep(&mut waiting, Reach::Front, finish) == Progress::Moving);
        assert!(waiting.iter().copied().eq(iter::once(3).chain(50..100)));
        assert!(sweep(&mut waiting, Reach::Front, finish) == Progress::Stalled);
        sweep(&mut waiting, Reach::All, finish);
        assert!(waiting.iter().copied().eq(iter::once(3).chain(50..90)));
    }
}
