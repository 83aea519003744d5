//! Whether a thread records: the open ranges and the pauses, put together.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::captured::{CapturedMatches, ReplaySelection};
use crate::matcher::{Match, Matcher, OpenSteps};
use crate::pause::{PauseBook, PublicLevel, Switch, ThreadState};
use crate::policy::{Policy, Scope};
use crate::regions::RegionCount;
use crate::selector::Selector;
use crate::sightings::Sighting;

/// Where a thread stands at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// In no selected range, or in an excluded one.
    Outside,
    /// Only a pause keeps it from recording.
    Paused,
    Recording,
}

/// The state that the threads of one process share.
pub struct Rules {
    policy: Policy,
    /// The open ranges, under scope `process`.
    counts: RegionCount,
    /// Whether the current selector selects by name. Orders nothing else.
    by_name: AtomicBool,
    /// Counts selectors. It only tells a thread to take the lock, so it orders nothing.
    edition: AtomicU32,
    /// Of the threads that have made no call yet.
    others_level: Arc<PublicLevel>,
    guarded: Mutex<Guarded>,
}

struct Guarded {
    matcher: Option<Arc<Matcher>>,
    pauses: PauseBook,
}

impl Rules {
    pub fn new(selector: &Selector, policy: Policy) -> Self {
        let pauses = PauseBook::new(policy);
        Self {
            policy,
            counts: RegionCount::default(),
            by_name: AtomicBool::new(selector.selects_by_name()),
            edition: AtomicU32::new(0),
            others_level: Arc::clone(&pauses.others_level),
            guarded: Mutex::new(Guarded { matcher: matcher(selector), pauses }),
        }
    }

    /// The state of thread `tid`. Drop it when the thread ends.
    pub fn thread(&self, tid: u64) -> ThreadRules<'_> {
        let mut guarded = self.lock();
        ThreadRules {
            rules: self,
            tid,
            state: guarded.pauses.join(tid, &self.counts),
            edition: self.edition.load(Relaxed),
            matcher: guarded.matcher.clone(),
            inside: Arc::default(),
        }
    }

    /// Ends what a range did when it opened. Any thread may close it.
    #[inline]
    pub fn close(&self, claim: Claim) {
        let Claim { found, state, inside } = claim;
        let counts = state.as_ref().map_or(&self.counts, |state| &state.counts);
        if found.selected {
            counts.close_selected(self.pauses_belong_to_regions());
        }
        if found.excluded {
            counts.close_excluded();
        }
        if let Some(inside) = inside {
            inside.add(found.steps, -1);
        }
    }

    /// Changes the selector for the ranges that open from now on.
    pub fn reselect(&self, selector: &Selector) {
        let matcher = matcher(selector);
        let mut guarded = self.lock();
        guarded.matcher = matcher;
        self.by_name.store(selector.selects_by_name(), Relaxed);
        self.edition.fetch_add(1, Relaxed);
        if self.pauses_belong_to_regions() {
            guarded.pauses.reset_outside(&self.counts);
        }
    }

    /// Resumes the threads that only `start_paused` holds, and none that the program paused.
    pub fn lift_start_pause(&self) {
        self.lock().pauses.lift_start_pause();
    }

    /// Whether a thread records, and the threads for which the opposite holds. `now` is called under the
    /// lock, so that answers which several threads get are in time order.
    pub fn who_records<T>(&self, now: impl FnOnce() -> T) -> (T, bool, Vec<u64>) {
        let (guarded, by_name) = (self.lock(), self.by_name.load(Relaxed));
        let is_inside =
            |counts: &RegionCount| (!by_name || counts.regions().any_open()) && !counts.any_excluded();
        let (is_on, exceptions) = guarded.pauses.who_runs(&self.counts, is_inside);
        (now(), is_on, exceptions)
    }

    /// In a forked child that has its ranges: a new thread begins as one would have in the `parent`.
    pub fn inherit_pause(&self, parent: &Self) {
        self.inherit_count(None, parent.others_level.count_in(parent.counts.regions().epoch()), &self.counts);
    }

    fn inherit_count(&self, tid: Option<u64>, count: Option<i64>, counts: &RegionCount) {
        let regions = counts.regions();
        if let Some(count) = count.filter(|_| regions.any_open() || !self.pauses_belong_to_regions()) {
            self.lock().pauses.inherit(tid, count, regions.epoch());
        }
    }

    fn pauses_belong_to_regions(&self) -> bool {
        self.by_name.load(Relaxed) && !self.policy.start_paused
    }

    fn lock(&self) -> MutexGuard<'_, Guarded> {
        self.guarded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn matcher(selector: &Selector) -> Option<Arc<Matcher>> {
    (!selector.is_empty()).then(|| Arc::new(Matcher::new(selector)))
}

/// What an open range does to the selection, until it is given to [`Rules::close`].
#[must_use]
pub struct Claim {
    found: Match,
    state: Option<Arc<ThreadState>>,
    inside: Option<Arc<OpenSteps>>,
}

impl Claim {
    /// Whether a selector item that is no exclusion matched the range.
    pub fn is_selected(&self) -> bool {
        self.found.selected
    }
}

/// One thread's view of the [`Rules`]. Opening, closing and asking take no lock.
pub struct ThreadRules<'r> {
    rules: &'r Rules,
    tid: u64,
    state: Arc<ThreadState>,
    edition: u32,
    matcher: Option<Arc<Matcher>>,
    inside: Arc<OpenSteps>,
}

impl ThreadRules<'_> {
    /// False only if [`Self::open`] has nothing to do.
    #[inline]
    pub fn has_selector(&self) -> bool {
        self.matcher.is_some() || self.edition != self.rules.edition.load(Relaxed)
    }

    /// Takes over a selector that has changed, under a lock. Opening a range does so too; this lets the caller
    /// choose the moment.
    #[inline]
    pub fn refresh(&mut self) {
        if self.edition != self.rules.edition.load(Relaxed) {
            self.take_new_selector();
        }
    }

    /// Opens a range. None if it means nothing to the selector, as most do.
    #[inline]
    pub fn open(&mut self, name: &[u8], report: &mut dyn FnMut(Sighting)) -> Option<Claim> {
        self.refresh();
        let found = self.matcher.as_ref()?.open(name, &self.inside, report);
        (found != Match::default()).then(|| self.claim(found))
    }

    /// Opens the ranges of a graph that this thread launches, each given as its name and its parent's
    /// index. None if no kernel of the replay is recorded.
    pub fn select_replay<'n>(
        &mut self,
        ranges: impl Iterator<Item = (&'n [u8], Option<u32>)>,
        matches: &mut CapturedMatches,
        report: &mut dyn FnMut(Sighting),
    ) -> Option<ReplaySelection> {
        self.refresh();
        match &self.matcher {
            Some(matcher) => matches.open((matcher, self.edition), &self.inside, ranges, report),
            None => matches.clear(),
        }
        let counts = self.counts();
        let is_kept_out = counts.any_excluded() || self.state.is_paused_in(counts.regions().epoch());
        if is_kept_out { None } else { matches.selection(self.standing() == Standing::Recording) }
    }

    /// Makes a claim like one from other [`Rules`]: a forked child is inside its parent's ranges.
    pub fn inherit(&self, claim: &Claim) -> Claim {
        self.claim(claim.found)
    }

    /// After [`Self::inherit`]: pauses this thread as far as the one that forked it was.
    pub fn inherit_pause(&self, parent: &ThreadRules) {
        let count = parent.state.level.count_in(parent.counts().regions().epoch());
        self.rules.inherit_count(Some(self.tid), count, self.counts());
    }

    #[inline]
    pub fn standing(&self) -> Standing {
        let counts = self.counts();
        let regions = counts.regions();
        if (self.rules.by_name.load(Relaxed) && !regions.any_open()) || counts.any_excluded() {
            Standing::Outside
        } else if self.state.is_paused_in(regions.epoch()) {
            Standing::Paused
        } else {
            Standing::Recording
        }
    }

    /// This thread pauses or resumes thread `target`, or all threads for 0.
    pub fn switch(&self, switch: Switch, target: u64) {
        let mut guarded = self.rules.lock();
        let only_inside = self.rules.pauses_belong_to_regions();
        if !only_inside || self.counts().regions().any_open() {
            guarded.pauses.switch(switch, target, only_inside, &self.rules.counts);
        }
    }

    #[inline]
    fn counts(&self) -> &RegionCount {
        if self.rules.policy.scope == Scope::Thread { &self.state.counts } else { &self.rules.counts }
    }

    fn claim(&self, found: Match) -> Claim {
        if found.selected {
            self.counts().open_selected();
        }
        if found.excluded {
            self.counts().open_excluded();
        }
        self.inside.add(found.steps, 1);
        Claim {
            found,
            state: (self.rules.policy.scope == Scope::Thread).then(|| Arc::clone(&self.state)),
            inside: (found.steps != 0).then(|| Arc::clone(&self.inside)),
        }
    }

    #[cold]
    fn take_new_selector(&mut self) {
        let guarded = self.rules.lock();
        self.edition = self.rules.edition.load(Relaxed);
        self.matcher = guarded.matcher.clone();
        self.inside = Arc::default();
    }
}

impl Drop for ThreadRules<'_> {
    fn drop(&mut self) {
        self.rules.lock().pauses.leave(self.tid);
    }
}
