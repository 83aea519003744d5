//! One thread's state and decisions. With `ranges`, this is the hot path.

mod inherit;
mod name;
mod ranges;
mod region;

use rtl_journal::record::{Body, ItemMatched, ItemPassed, Mark, NameSeen, Open, Recording};
use rtl_journal::stack::NO_STACK;
use rtl_journal::{Control, ControlWord, EventWriter, Place, RecentNames};
use rtl_select::{CapturedMatches, Claim, Period, ReplaySelection, Sighting, Standing, Switch, ThreadRules};
use rtl_settings::{Domain, Settings};
use rtl_sys::uninterrupted;

use self::region::Region;
use super::clock::Clock;
use super::held::Held;
use super::stacks::ThreadStacks;
use super::{Session, Stamp};

/// How many pushed ranges one thread can have open that are kept, held or matched by the selector.
pub const MAX_DEPTH: usize = 1 << 16;

pub struct Thread {
    pub session: &'static Session,
    pub tid: u32,
    rules: ThreadRules<'static>,
    writer: EventWriter<'static>,
    names: RecentNames,
    clock: Clock,
    control: ControlWord<'static>,
    /// The orders of `rtl ctl` that this thread has seen.
    orders: Control,
    /// It records markers, and has no period, instances, counters or samples to think of. Most threads are.
    is_plain: bool,
    period: Option<Period>,
    records_markers: bool,
    times_instances: bool,
    /// The pushed ranges that matter, with the depth of each. The others leave no trace here.
    pushed: Vec<(i32, OpenRange)>,
    /// The claims of those that have one. Apart, because moving large entries stalls the processor.
    claims: Vec<Claim>,
    held: Held,
    /// Held ranges that opened by this time have been written.
    written_until_ns: u64,
    /// When it wrote its name as an event; see [`Self::take_name`].
    named_ns: Option<u64>,
    /// Made for the first stack.
    stacks: Option<Box<ThreadStacks>>,
    /// None without counters.
    region: Option<Box<Region>>,
}

#[derive(Clone, Copy)]
pub struct OpenRange {
    opened_ns: u64,
    /// Of its opening in the journal, if that is known.
    place: Place,
    tid: u32,
    pub fate: Fate,
    is_instance: bool,
    has_claim: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Kept,
    Held,
    Left,
}

impl Thread {
    pub fn new(session: &'static Session, tid: u32) -> Self {
        let Settings { period, slower_than, counters, sample, domains, .. } = &session.settings;
        let records_markers = domains.contains(Domain::MarkerApi);
        Self {
            session,
            tid,
            rules: session.rules.thread(tid.into()),
            writer: session.journal.writer(),
            names: RecentNames::default(),
            clock: Clock::new(),
            control: session.control.word(),
            orders: Control::default(),
            is_plain: records_markers
                && period.is_none()
                && slower_than.is_none()
                && counters.is_empty()
                && sample.is_none(),
            period: *period,
            records_markers,
            times_instances: slower_than.is_some(),
            pushed: Vec::with_capacity(32),
            claims: Vec::with_capacity(8),
            held: Held::new(),
            written_until_ns: 0,
            named_ns: None,
            stacks: None,
            region: (!counters.is_empty()).then(Box::default),
        }
    }

    /// The time of an event that happens now, if this thread records it.
    #[inline(always)]
    pub fn stamp_event(&mut self) -> Option<Stamp> {
        self.take_orders();
        if self.rules.standing() != Standing::Recording || self.orders.is_paused() {
            return None;
        }
        let time_ns = self.clock.now_ns();
        self.is_in_period(time_ns).then(|| {
            self.write_held();
            Stamp { tid: self.tid, time_ns }
        })
    }

    /// The number of this thread's call stack as it is now, under `RTL_STACKS`.
    #[inline]
    pub fn stack_id(&mut self) -> u32 {
        if self.session.settings.stacks { ThreadStacks::id(&mut self.stacks, self.session) } else { NO_STACK }
    }

    /// Opens the captured ranges of a graph that this thread launches now. None if it records no kernel of it.
    pub fn select_replay<'n>(
        &mut self,
        ranges: impl Iterator<Item = (&'n [u8], Option<u32>)>,
        matches: &mut CapturedMatches,
    ) -> Option<ReplaySelection> {
        self.take_orders();
        let session = self.session;
        let selection = self.rules.select_replay(ranges, matches, &mut |seen| declare(session, seen))?;
        let time_ns = self.clock.now_ns();
        (!self.orders.is_paused() && self.is_in_period(time_ns)).then(|| {
            self.write_held();
            selection
        })
    }

    /// Equal wherever the same region is open. 0 without counters.
    #[inline(always)]
    pub fn region_key(&mut self) -> u32 {
        self.region.as_mut().map_or(0, |region| region.key(|id| self.session.started.is_open(id)))
    }

    #[inline(always)]
    pub fn now_ns(&mut self) -> u64 {
        self.clock.now_ns()
    }

    /// False, and counted as lost, if the disk refused it.
    #[inline(always)]
    pub fn append<B: Body>(&mut self, stamp: Stamp, body: &B, text: &[u8]) -> bool {
        let is_written = self.writer.append(stamp.tid, stamp.time_ns, body, text);
        if !is_written {
            self.session.lose_event(self.tid);
        }
        is_written
    }

    #[inline]
    pub fn mark(&mut self, name: &[u8]) {
        if let Some(stamp) = self.records_markers.then(|| self.stamp_event()).flatten() {
            self.append(stamp, &Mark {}, name);
        }
    }

    pub fn switch(&mut self, switch: Switch, target: u64) {
        self.take_orders();
        uninterrupted(|| {
            self.rules.switch(switch, target);
            self.selection_changed();
        });
    }

    /// Samples are taken from outside, so the fold must be told when each thread was recording.
    #[inline]
    fn selection_changed(&mut self) {
        if self.session.settings.sample.is_some() {
            uninterrupted(|| self.write_who_records());
        }
    }

    #[cold]
    fn write_who_records(&mut self) {
        let (time_ns, is_on, exceptions) = self.session.rules.who_records(|| self.clock.now_ns());
        let tids: Vec<_> = exceptions.into_iter().flat_map(|tid| (tid as u32).to_le_bytes()).collect();
        self.append(Stamp { tid: self.tid, time_ns }, &Recording { is_on: is_on.into() }, &tids);
    }

    #[inline(always)]
    fn take_orders(&mut self) {
        if self.control.get() != self.orders {
            self.take_new_orders();
        }
    }

    #[cold]
    fn take_new_orders(&mut self) {
        uninterrupted(|| {
            self.orders = self.session.obey();
            self.rules.refresh();
            self.selection_changed();
        });
    }

    #[inline(always)]
    fn is_in_period(&self, time_ns: u64) -> bool {
        self.period
            .as_ref()
            .is_none_or(|period| period.allows(time_ns.saturating_sub(self.session.run.started_ns)))
    }

    #[inline(always)]
    fn write_held(&mut self) {
        if !self.held.is_empty() {
            self.write_held_now();
        }
    }

    #[cold]
    fn write_held_now(&mut self) {
        self.held.drain(|range, name| {
            self.written_until_ns = range.opened_ns;
            let open = Open { is_selected: range.is_selected.into(), was_held: 1 };
            if range.started_id.is_none_or(|id| self.session.started.keep(id.get()))
                && !self.writer.append(self.tid, range.opened_ns, &open, name)
            {
                self.session.lose_event(self.tid);
            }
        });
    }
}

#[cold]
fn declare(session: &Session, sighting: Sighting) {
    match sighting {
        Sighting::Name(name) => session.journal.declare(0, &NameSeen {}, name),
        Sighting::Passed(item) => session.journal.declare(0, &ItemPassed {}, item.as_bytes()),
        Sighting::Matched(item) => session.journal.declare(0, &ItemMatched {}, item.as_bytes()),
    }
}
