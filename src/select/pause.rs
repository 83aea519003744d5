//! Who is paused. Pausing takes a lock and works out each thread's state; asking is one load.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::policy::{PauseStyle, Policy, Scope};
use crate::regions::RegionCount;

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
pub(crate) struct ThreadState {
    /// Its own ranges, under scope `thread`.
    pub counts: RegionCount,
    /// The epoch for which it is paused. Orders nothing else.
    paused_in: AtomicU64,
    pub level: PublicLevel,
}

/// A copy of an entry's level and epoch for a forked child, in which the lock may be held for ever.
/// Orders nothing.
#[derive(Default)]
pub(crate) struct PublicLevel(AtomicU64);

impl PublicLevel {
    const WAITING: i32 = i32::MIN;

    fn set(&self, level: Level, epoch: u32) {
        let count = match level {
            Level::Waiting => Self::WAITING,
            Level::Count(count) => count.clamp((-i32::MAX).into(), i32::MAX.into()) as i32,
        };
        self.0.store(u64::from(epoch) << 32 | u64::from(count.cast_unsigned()), Relaxed);
    }

    /// The count that the program's pauses and resumes have left in `epoch`, if any did.
    pub fn count_in(&self, epoch: u32) -> Option<i64> {
        let word = self.0.load(Relaxed);
        ((word >> 32) as u32 == epoch && word as i32 != Self::WAITING).then_some((word as i32).into())
    }
}

impl ThreadState {
    #[inline]
    pub fn is_paused_in(&self, epoch: u32) -> bool {
        self.paused_in.load(Relaxed) == u64::from(epoch)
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
    state: Option<Arc<ThreadState>>,
    level: Level,
    /// The epoch that `level` belongs to.
    epoch: u32,
}

impl Entry {
    fn counts<'a>(&'a self, scope: Scope, process: &'a RegionCount) -> &'a RegionCount {
        self.state.as_ref().filter(|_| scope == Scope::Thread).map_or(process, |state| &state.counts)
    }

    fn level_in(&self, epoch: u32) -> Level {
        if self.epoch == epoch { self.level } else { RUNNING }
    }

    fn set(&mut self, level: Level, epoch: u32) {
        (self.level, self.epoch) = (level, epoch);
        if let Some(state) = &self.state {
            let paused = !matches!(level, Level::Count(1..));
            state.paused_in.store(if paused { epoch.into() } else { NOT_PAUSED }, Relaxed);
            state.level.set(level, epoch);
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
        let others = Entry { state: None, level, epoch: 0 };
        let book = Self { policy, threads: BTreeMap::new(), others, others_level: Arc::default() };
        book.publish();
        book
    }

    pub fn join(&mut self, tid: u64, process: &RegionCount) -> Arc<ThreadState> {
        let awaited = self.threads.get(&tid).filter(|entry| entry.state.is_none());
        let mut entry = awaited.unwrap_or(&self.others).clone();
        let process_epoch = process.regions().epoch();
        let level = entry.level_in(process_epoch);
        let state = Arc::new(ThreadState::default());
        entry.state = Some(Arc::clone(&state));
        entry.set(level, if self.policy.scope == Scope::Process { process_epoch } else { 0 });
        self.threads.insert(tid, entry);
        state
    }

    pub fn leave(&mut self, tid: u64) {
        self.threads.remove(&tid);
    }

    /// Switches thread `target`, or all for 0. With `only_inside`, just those in a selected range.
    pub fn switch(&mut self, switch: Switch, target: u64, only_inside: bool, process: &RegionCount) {
        let Policy { scope, pause_style, .. } = self.policy;
        let apply = |entry: &mut Entry| {
            let regions = entry.counts(scope, process).regions();
            if regions.any_open() || !only_inside {
                entry.set(entry.level_in(regions.epoch()).after(switch, pause_style), regions.epoch());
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
    pub fn inherit(&mut self, tid: Option<u64>, count: i64, epoch: u32) {
        let entry = tid.and_then(|tid| self.threads.get_mut(&tid)).unwrap_or(&mut self.others);
        entry.set(Level::Count(count), epoch);
        self.publish();
    }

    /// Resumes the threads that only `RTL_START_PAUSED` holds.
    pub fn lift_start_pause(&mut self) {
        for entry in self.entries().filter(|entry| entry.level == Level::Waiting) {
            entry.set(RUNNING, entry.epoch);
        }
        self.publish();
    }

    /// Forgets the pauses of the threads that are in no selected range.
    pub fn reset_outside(&self, process: &RegionCount) {
        process.end_epoch_if_outside();
        for state in self.threads.values().filter_map(|entry| entry.state.as_ref()) {
            state.counts.end_epoch_if_outside();
        }
    }

    /// Whether a thread without an entry is inside and not paused, and the threads that differ from it.
    pub fn who_runs(
        &self,
        process: &RegionCount,
        is_inside: impl Fn(&RegionCount) -> bool,
    ) -> (bool, Vec<u64>) {
        let runs = |entry: &Entry| {
            let counts = entry.counts(self.policy.scope, process);
            is_inside(counts) && matches!(entry.level_in(counts.regions().epoch()), Level::Count(1..))
        };
        let usual = runs(&self.others);
        (usual, self.threads.iter().filter(|(_, entry)| runs(entry) != usual).map(|(&tid, _)| tid).collect())
    }

    fn publish(&self) {
        self.others_level.set(self.others.level, self.others.epoch);
    }

    fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.threads.values_mut().chain([&mut self.others])
    }
}
