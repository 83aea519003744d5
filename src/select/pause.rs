//! Who is paused. Pausing takes a lock and works out each thread's state; asking is one load.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::policy::{PauseStyle, Policy, Scope};
use crate::tally::Tally;

/// Bounds what pauses of threads that never appear can cost.
const MAX_ENTRIES: usize = 1 << 16;
const NOT_PAUSED: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Pause,
    Resume,
}

/// The part of a thread's state that other threads change.
#[derive(Default)]
pub(crate) struct Seat {
    /// Its own ranges, under scope `thread`.
    pub tally: Tally,
    /// The stretch for which it is paused. Orders nothing else.
    paused_in: AtomicU64,
    pub level: PublicLevel,
}

/// A copy of an entry's level and stretch for a forked child, in which the lock may be held for ever.
/// Orders nothing.
#[derive(Default)]
pub(crate) struct PublicLevel(AtomicU64);

impl PublicLevel {
    const WAITING: i32 = i32::MIN;

    fn set(&self, level: Level, stretch: u32) {
        let count = match level {
            Level::Waiting => Self::WAITING,
            Level::Count(count) => count.clamp((-i32::MAX).into(), i32::MAX.into()) as i32,
        };
        self.0.store(u64::from(stretch) << 32 | u64::from(count.cast_unsigned()), Relaxed);
    }

    /// The count that the program's pauses and resumes have left in `stretch`, if any did.
    pub fn count_in(&self, stretch: u32) -> Option<i64> {
        let word = self.0.load(Relaxed);
        ((word >> 32) as u32 == stretch && word as i32 != Self::WAITING).then_some((word as i32).into())
    }
}

impl Seat {
    #[inline]
    pub fn is_paused_in(&self, stretch: u32) -> bool {
        self.paused_in.load(Relaxed) == u64::from(stretch)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    /// Paused by `RTL_START_PAUSED`, not by the program.
    Waiting,
    /// Paused unless above zero.
    Count(i64),
}

const RUNNING: Level = Level::Count(1);

impl Level {
    fn after(self, switch: Switch, style: PauseStyle) -> Self {
        match (style, switch, self) {
            (PauseStyle::Toggle, Switch::Pause, _) => Self::Count(0),
            (PauseStyle::Toggle, Switch::Resume, _) | (_, Switch::Resume, Self::Waiting) => RUNNING,
            (_, Switch::Pause, Self::Waiting) => Self::Waiting,
            (_, Switch::Pause, Self::Count(count)) => Self::Count(count - 1),
            (_, Switch::Resume, Self::Count(count)) => Self::Count(count + 1),
        }
    }
}

#[derive(Clone)]
struct Entry {
    /// None until the thread makes its first call.
    seat: Option<Arc<Seat>>,
    level: Level,
    /// The stretch that `level` belongs to.
    stretch: u32,
}

impl Entry {
    fn tally<'a>(&'a self, scope: Scope, process: &'a Tally) -> &'a Tally {
        self.seat.as_ref().filter(|_| scope == Scope::Thread).map_or(process, |seat| &seat.tally)
    }

    fn level_in(&self, stretch: u32) -> Level {
        if self.stretch == stretch { self.level } else { RUNNING }
    }

    fn set(&mut self, level: Level, stretch: u32) {
        (self.level, self.stretch) = (level, stretch);
        if let Some(seat) = &self.seat {
            let paused = !matches!(level, Level::Count(1..));
            seat.paused_in.store(if paused { stretch.into() } else { NOT_PAUSED }, Relaxed);
            seat.level.set(level, stretch);
        }
    }
}

pub(crate) struct PauseBook {
    policy: Policy,
    threads: BTreeMap<u64, Entry>,
    /// Stands for every thread that has no entry yet.
    others: Entry,
    pub others_level: Arc<PublicLevel>,
}

impl PauseBook {
    pub fn new(policy: Policy) -> Self {
        let level = if policy.start_paused { Level::Waiting } else { RUNNING };
        let others = Entry { seat: None, level, stretch: 0 };
        let book = Self { policy, threads: BTreeMap::new(), others, others_level: Arc::default() };
        book.publish();
        book
    }

    pub fn join(&mut self, tid: u64, process: &Tally) -> Arc<Seat> {
        let awaited = self.threads.get(&tid).filter(|entry| entry.seat.is_none());
        let mut entry = awaited.unwrap_or(&self.others).clone();
        let process_stretch = process.regions().stretch();
        let level = entry.level_in(process_stretch);
        let seat = Arc::new(Seat::default());
        entry.seat = Some(Arc::clone(&seat));
        entry.set(level, if self.policy.scope == Scope::Process { process_stretch } else { 0 });
        self.threads.insert(tid, entry);
        seat
    }

    pub fn leave(&mut self, tid: u64) {
        self.threads.remove(&tid);
    }

    /// Switches thread `target`, or all for 0. With `only_inside`, just those in a selected range.
    pub fn switch(&mut self, switch: Switch, target: u64, only_inside: bool, process: &Tally) {
        let Policy { scope, pause_style, .. } = self.policy;
        let apply = |entry: &mut Entry| {
            let regions = entry.tally(scope, process).regions();
            if regions.any_open() || !only_inside {
                entry.set(entry.level_in(regions.stretch()).after(switch, pause_style), regions.stretch());
            }
        };
        if target == 0 {
            self.entries().for_each(apply);
        } else if self.threads.len() < MAX_ENTRIES || self.threads.contains_key(&target) {
            apply(self.threads.entry(target).or_insert_with(|| self.others.clone()));
        }
        self.publish();
    }

    /// Gives a count from a parent process to thread `tid`, or to those that have no entry yet.
    pub fn inherit(&mut self, tid: Option<u64>, count: i64, stretch: u32) {
        let entry = tid.and_then(|tid| self.threads.get_mut(&tid)).unwrap_or(&mut self.others);
        entry.set(Level::Count(count), stretch);
        self.publish();
    }

    /// Resumes the threads that only `RTL_START_PAUSED` holds.
    pub fn lift_start_pause(&mut self) {
        for entry in self.entries().filter(|entry| entry.level == Level::Waiting) {
            entry.set(RUNNING, entry.stretch);
        }
        self.publish();
    }

    /// Forgets the pauses of the threads that are in no selected range.
    pub fn reset_outside(&self, process: &Tally) {
        process.end_stretch_if_outside();
        for seat in self.threads.values().filter_map(|entry| entry.seat.as_ref()) {
            seat.tally.end_stretch_if_outside();
        }
    }

    fn publish(&self) {
        self.others_level.set(self.others.level, self.others.stretch);
    }

    fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.threads.values_mut().chain([&mut self.others])
    }
}
