//! Decides when each kernel that waits at a GPU's gate may start.
//!
//! A measured kernel runs alone, and the others run together. Of those that the GPU has reached, the one
//! launched first goes first; going by the order of launch alone would deadlock where a stream awaits an
//! event of a later launch. Kernels that wait for one another would deadlock even so. When nothing has
//! moved for a while, all that wait are let through, unmeasured.

use std::collections::VecDeque;
use std::time::Duration;

use crate::inject::hsa::{OwnSignal, Signal};

const FIRST_PATIENCE: Duration = Duration::from_secs(2);
/// Patience halves each time that it runs out, down to this.
const LEAST_PATIENCE: Duration = Duration::from_millis(250);
/// Unmeasured kernels are held for a measured one at first this long, since those that run may await them.
const FIRST_GRACE: Duration = Duration::from_millis(10);

/// A turn's signal falls by one when the GPU reaches the turn, and by one when we let it go. At 0 the
/// kernel starts, and when the turn is over it falls to -1.
const NOT_REACHED: i64 = 2;

/// One kernel's stay at the gate. `M` says what is measured.
struct Turn<M> {
    signal: OwnSignal,
    order: u64,
    has_gone: bool,
    measurement: Option<M>,
}

struct Lane<M> {
    queue: u32,
    turns: VecDeque<Turn<M>>,
    /// Counts the kernels in flight that passed while nothing was to be measured.
    free: OwnSignal,
    free_seen: i64,
}

pub struct Schedule<M> {
    lanes: Vec<Lane<M>>,
    spare_signals: Vec<OwnSignal>,
    turns_added: u64,
    /// The turns that have a measurement.
    measured: usize,
    stalled: Duration,
    patience: Duration,
    grace: Duration,
}

impl<M> Turn<M> {
    fn waits(&self) -> bool {
        !self.has_gone && self.signal.value() < NOT_REACHED
    }

    fn go(&mut self) {
        if !std::mem::replace(&mut self.has_gone, true) {
            self.signal.add(-1);
        }
    }
}

impl<M> Schedule<M> {
    pub fn new() -> Self {
        Self {
            lanes: Vec::new(),
            spare_signals: Vec::new(),
            turns_added: 0,
            measured: 0,
            stalled: Duration::ZERO,
            patience: FIRST_PATIENCE,
            grace: FIRST_GRACE,
        }
    }

    pub fn has_measurements(&self) -> bool {
        self.measured > 0
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.iter().all(|lane| lane.turns.is_empty())
    }

    /// None, here and in the next two, if the runtime has no more signals.
    fn lane(&mut self, queue: u32) -> Option<&mut Lane<M>> {
        if self.lanes.iter().all(|lane| lane.queue != queue) {
            let free = OwnSignal::create()?;
            free.add(-free.value());
            self.lanes.push(Lane { queue, turns: VecDeque::new(), free, free_seen: 0 });
        }
        self.lanes.iter_mut().find(|lane| lane.queue == queue)
    }

    /// The signal that a kernel which passes freely must lower when it ends.
    pub fn add_free(&mut self, queue: u32) -> Option<Signal> {
        let lane = self.lane(queue)?;
        lane.free.add(1);
        lane.free_seen += 1;
        Some(lane.free.handle())
    }

    pub fn add_turn(&mut self, queue: u32, measurement: Option<M>) -> Option<Signal> {
        let signal = self.spare_signals.pop().or_else(OwnSignal::create)?;
        signal.add(NOT_REACHED - signal.value());
        let (handle, order, is_measured) = (signal.handle(), self.turns_added, measurement.is_some());
        self.lane(queue)?.turns.push_back(Turn { signal, order, has_gone: false, measurement });
        self.turns_added += 1;
        self.measured += usize::from(is_measured);
        Some(handle)
    }

    /// The queue is destroyed, with what was in it.
    pub fn remove(&mut self, queue: u32) {
        for lane in self.lanes.extract_if(.., |lane| lane.queue == queue) {
            self.measured -= lane.turns.iter().filter(|turn| turn.measurement.is_some()).count();
            self.spare_signals.extend(lane.turns.into_iter().map(|turn| turn.signal).chain([lane.free]));
        }
    }

    /// The measurement that the GPU is taking.
    pub fn running(&self) -> Option<&M> {
        let fronts = self.lanes.iter().filter_map(|lane| lane.turns.front());
        fronts.filter(|turn| turn.has_gone).find_map(|turn| turn.measurement.as_ref())
    }

    /// Ends the turns that are over. Returns whether anything has ended, and the measurement if one has.
    /// Its results must be read before the next [`Self::admit`].
    pub fn reap(&mut self) -> (bool, Option<M>) {
        let (mut has_moved, mut taken) = (false, None);
        for Lane { turns, free, free_seen, .. } in &mut self.lanes {
            while turns.front().is_some_and(|turn| turn.signal.value() < 0) {
                let Some(Turn { signal, measurement, .. }) = turns.pop_front() else { break };
                self.spare_signals.push(signal);
                (has_moved, taken) = (true, measurement.or(taken));
            }
            let in_flight = free.value();
            has_moved |= std::mem::replace(free_seen, in_flight) != in_flight;
        }
        self.measured -= usize::from(taken.is_some());
        if has_moved {
            self.stalled = Duration::ZERO;
        }
        (has_moved, taken)
    }

    /// Lets go what may start, `elapsed` after the last call. A measurement that `is_hopeless` is dropped.
    /// Returns those that were given up to end a deadlock.
    pub fn admit(&mut self, elapsed: Duration, is_hopeless: impl Fn(&M) -> bool) -> Vec<M> {
        let is_measuring = self.running().is_some();
        let mut is_busy = self.lanes.iter().any(|lane| lane.free_seen > 0);
        let mut fronts: Vec<_> = self.lanes.iter_mut().filter_map(|lane| lane.turns.front_mut()).collect();
        is_busy |= fronts.iter().any(|turn| turn.has_gone);
        fronts.retain(|turn| turn.has_gone || turn.waits());
        fronts.sort_by_key(|turn| turn.order);

        let mut is_blocked = is_measuring;
        for turn in fronts.iter_mut().filter(|turn| !turn.has_gone) {
            self.measured -= usize::from(turn.measurement.take_if(|it| is_hopeless(it)).is_some());
            let is_measured = turn.measurement.is_some();
            if !(is_blocked || is_measured && is_busy) {
                turn.go();
                is_busy = true;
                if is_measured {
                    self.grace = FIRST_GRACE;
                    self.stalled = Duration::ZERO;
                    return Vec::new();
                }
            }
            is_blocked |= is_measured;
        }

        let anything_waits = fronts.iter().any(|turn| !turn.has_gone);
        self.stalled = if anything_waits { self.stalled + elapsed } else { Duration::ZERO };
        if self.stalled > self.patience {
            (self.stalled, self.grace) = (Duration::ZERO, FIRST_GRACE);
            self.patience = LEAST_PATIENCE.max(self.patience / 2);
            fronts.iter_mut().for_each(|turn| turn.go());
            let given_up: Vec<M> = fronts.into_iter().filter_map(|turn| turn.measurement.take()).collect();
            self.measured -= given_up.len();
            return given_up;
        }
        fronts.retain(|turn| !turn.has_gone && turn.measurement.is_none());
        if self.stalled > self.grace && !is_measuring && !fronts.is_empty() {
            // It doubles, or two busy streams could keep a measured kernel waiting for ever.
            self.grace *= 2;
            fronts.into_iter().for_each(Turn::go);
        }
        Vec::new()
    }

    /// Lets every kernel go, now or when the GPU reaches it. Nothing more is measured.
    pub fn open(&mut self) {
        self.lanes.drain(..).flat_map(|lane| lane.turns).for_each(|mut turn| turn.go());
        self.measured = 0;
    }
}
