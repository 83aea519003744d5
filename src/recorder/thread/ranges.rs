//! Opens and closes a thread's ranges.

use std::num::NonZeroU64;

use rtl_journal::Place;
use rtl_journal::record::{Abandon, Body, Close};
use rtl_select::Standing;

use super::{Fate, MAX_DEPTH, OpenRange, Thread, declare};
use crate::recorder::{Misuse, Stamp};

impl Thread {
    #[inline(always)]
    pub fn push(&mut self, name: &[u8], depth: i32) {
        if self.is_plain { self.push_as::<true>(name, depth) } else { self.push_in_general(name, depth) }
    }

    #[inline(never)]
    fn push_in_general(&mut self, name: &[u8], depth: i32) {
        self.region.iter_mut().for_each(|region| region.push(name, depth));
        self.push_as::<false>(name, depth);
    }

    // An unoptimised build gives all that it inlines a place in one frame, which a small stack cannot spare.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push_as<const IS_PLAIN: bool>(&mut self, name: &[u8], depth: i32) {
        if self.pushed.len() == MAX_DEPTH {
            return self.lose_range(Misuse::TooDeep);
        }
        self.open::<IS_PLAIN>(
            name,
            None,
            #[inline(always)]
            |thread, range| {
                thread.pushed.push((depth, range));
                if !IS_PLAIN && range.has_claim {
                    thread.selection_changed();
                }
            },
        );
    }

    /// Closes the range that was pushed at `depth`, if it matters.
    #[inline(always)]
    pub fn pop(&mut self, depth: i32) {
        let is_usual = |(pushed_at, range): &mut (i32, OpenRange)| {
            *pushed_at == depth && range.fate == Fate::Kept && !range.has_claim
        };
        if self.is_plain
            && let Some((_, range)) = self.pushed.pop_if(is_usual)
        {
            let time_ns = self.clock.now_ns();
            return self.write_close(range, time_ns, |opened_ns| Close { opened_ns });
        }
        self.region.iter_mut().for_each(|region| region.pop(depth));
        while let Some((_, range)) = self.pushed.pop_if(|(pushed_at, _)| *pushed_at >= depth) {
            self.close_pushed(range, |opened_ns| Close { opened_ns });
        }
    }

    pub fn start(&mut self, name: &[u8]) -> u64 {
        let started = &self.session.started;
        let vacancy = match started.reserve() {
            Ok(vacancy) => vacancy,
            Err(id) => {
                self.lose_range(Misuse::TooManyStarted);
                return id;
            }
        };
        let id = vacancy.id;
        self.region.iter_mut().for_each(|region| region.start(name, id, |id| started.is_open(id)));
        self.held.prune(name, |id| started.is_open(id));
        let mut range = self.unwritten(false);
        self.open::<false>(name, NonZeroU64::new(id), |_, opened| range = opened);
        vacancy.fill((range, self.claims.pop_if(|_| range.has_claim)), range.fate == Fate::Held);
        if range.has_claim {
            self.selection_changed();
        }
        id
    }

    pub fn stop(&mut self, id: u64) {
        match self.session.started.take(id) {
            Some((range, claim)) => {
                self.claims.extend(claim);
                self.close(range, |opened_ns| Close { opened_ns });
            }
            None if self.session.started.would_know(id) => self.session.report(Misuse::StopOfNothing),
            None => {}
        }
    }

    /// Ends the ranges that are still pushed, so that their regions do not stay open.
    pub fn end(mut self) {
        while let Some((_, range)) = self.pushed.pop() {
            self.close_pushed(range, |opened_ns| Abandon { opened_ns });
        }
        self.end_name();
        self.session.upkeep.thread_ended();
    }

    /// Calls `keep`, unless nothing need be done when the range closes. Its claim goes on top of `claims`.
    #[inline(always)]
    fn open<const IS_PLAIN: bool>(
        &mut self,
        name: &[u8],
        started_id: Option<NonZeroU64>,
        keep: impl FnOnce(&mut Self, OpenRange),
    ) {
        self.take_orders();
        let (has_claim, is_selected) =
            if self.rules.has_selector() { self.claim(name) } else { (false, false) };
        let standing = self.rules.standing();
        let is_instance = !IS_PLAIN && is_selected && self.times_instances;
        let is_wanted = standing != Standing::Outside && (IS_PLAIN || self.records_markers);
        if !is_wanted && !is_instance {
            if has_claim {
                keep(self, self.unwritten(true));
            }
            return;
        }

        let time_ns = if is_instance { self.open_instance(name) } else { self.clock.now_ns() };
        let is_recording = standing == Standing::Recording
            && !self.orders.is_paused()
            && (IS_PLAIN || self.is_in_period(time_ns));
        let (fate, place) = match (is_wanted, is_recording) {
            (false, _) => (Fate::Left, Place::NOWHERE),
            (true, true) => self.write_open(time_ns, is_selected, name),
            (true, false) => (self.hold(time_ns, started_id, is_selected, name), Place::NOWHERE),
        };
        keep(self, OpenRange { opened_ns: time_ns, place, tid: self.tid, fate, is_instance, has_claim });
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_open(&mut self, time_ns: u64, is_selected: bool, name: &[u8]) -> (Fate, Place) {
        self.write_held();
        let Some(place) = self.writer.open_range(&mut self.names, (self.tid, time_ns), is_selected, name)
        else {
            self.session.lose_event(self.tid);
            return (Fate::Left, Place::NOWHERE);
        };
        (Fate::Kept, place)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hold(&mut self, time_ns: u64, started_id: Option<NonZeroU64>, is_selected: bool, name: &[u8]) -> Fate {
        if self.held.hold(time_ns, started_id, is_selected, name) {
            return Fate::Held;
        }
        self.lose_range(Misuse::TooMuchHeld);
        Fate::Left
    }

    /// Returns the time.
    #[inline(never)]
    fn open_instance(&mut self, name: &[u8]) -> u64 {
        let (time_ns, is_written) =
            self.writer.open_instance(self.tid, rtl_select::region_key(name), || self.clock.now_ns());
        if !is_written {
            self.session.lose_event(self.tid);
        }
        time_ns
    }

    #[inline(always)]
    fn close_pushed<B: Body>(&mut self, mut range: OpenRange, ending: impl Fn(u64) -> B) {
        if range.fate == Fate::Held && range.opened_ns <= self.written_until_ns {
            range.fate = Fate::Kept;
        } else if range.fate == Fate::Held {
            self.held.release(range.opened_ns);
        }
        self.close(range, ending);
    }

    #[inline(always)]
    fn close<B: Body>(&mut self, range: OpenRange, ending: impl Fn(u64) -> B) {
        let OpenRange { opened_ns, tid, fate, is_instance, has_claim, .. } = range;
        // The region ends before the time is read, so that what it selected lies inside it.
        if has_claim {
            self.release_claim();
        }
        if fate != Fate::Kept && !is_instance {
            return;
        }
        // Another thread's clock may be a few nanoseconds ahead.
        let time_ns = self.clock.now_ns().max(opened_ns + 1);
        if fate == Fate::Kept {
            self.write_close(range, time_ns, ending);
        }
        if is_instance && !self.writer.close_instance(tid, opened_ns, time_ns) {
            self.session.lose_event(tid);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_close<B: Body>(&mut self, range: OpenRange, time_ns: u64, ending: impl Fn(u64) -> B) {
        if B::KIND != Close::KIND || !self.writer.close_range_briefly(range.place, time_ns - range.opened_ns)
        {
            self.append(Stamp { tid: range.tid, time_ns }, &ending(range.opened_ns), &[]);
        }
    }

    /// Whether the selector has a claim on a range that opens, and whether it selects it.
    #[inline(never)]
    fn claim(&mut self, name: &[u8]) -> (bool, bool) {
        let session = self.session;
        let Some(claim) = self.rules.open(name, &mut |sighting| declare(session, sighting)) else {
            return (false, false);
        };
        let is_selected = claim.is_selected();
        self.claims.push(claim);
        (true, is_selected)
    }

    #[inline(never)]
    fn release_claim(&mut self) {
        self.claims.pop().into_iter().for_each(|claim| self.session.rules.close(claim));
        self.selection_changed();
    }

    pub(super) fn unwritten(&self, has_claim: bool) -> OpenRange {
        OpenRange {
            opened_ns: 0,
            place: Place::NOWHERE,
            tid: self.tid,
            fate: Fate::Left,
            is_instance: false,
            has_claim,
        }
    }

    #[cold]
    fn lose_range(&self, limit: Misuse) {
        self.session.lose_event(self.tid);
        self.session.report(limit);
    }
}
