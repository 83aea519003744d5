//! Matches the ranges of one process against a selector, as they open.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::parse::MAX_OUTER_STEPS;
use crate::pattern::is_named;
use crate::selector::{Item, Selector, Step};
use crate::sightings::{Sampler, Sighting};

/// The atomics in this file are counters and once-only flags; they order nothing else.
pub(crate) struct Matcher {
    watches: Vec<Watch>,
    /// Most names are told from every item by their first byte.
    may_begin: [bool; 256],
    /// For each outer step, how many ranges have had its name.
    step_openings: [AtomicU64; MAX_OUTER_STEPS],
    sampler: Sampler,
}

struct Watch {
    item: Item,
    /// The number of its first outer step, among those of all items.
    first_step: usize,
    openings: AtomicU64,
    passed: AtomicBool,
    matched: AtomicBool,
}

/// What one range matched.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Match {
    pub selected: bool,
    pub excluded: bool,
    /// A bit for each outer step.
    pub steps: u64,
}

/// For each outer step, how many ranges that matched it one thread has open.
pub(crate) struct OpenSteps([AtomicU32; MAX_OUTER_STEPS]);

impl Default for OpenSteps {
    fn default() -> Self {
        Self([const { AtomicU32::new(0) }; MAX_OUTER_STEPS])
    }
}

impl OpenSteps {
    /// A bit for each step that is open.
    pub fn bits(&self) -> u64 {
        self.0.iter().rev().fold(0, |bits, count| bits << 1 | u64::from(count.load(Relaxed) > 0))
    }

    pub fn add(&self, mut steps: u64, change: i32) {
        while steps != 0 {
            self.0[steps.trailing_zeros() as usize].fetch_add(change.cast_unsigned(), Relaxed);
            steps &= steps - 1;
        }
    }
}

impl Matcher {
    pub fn new(selector: &Selector) -> Self {
        let mut may_begin = [false; 256];
        let (mut watches, mut first_step) = (Vec::new(), 0);
        for item in &selector.items {
            // A step's name without its occurrence begins as it does with it.
            for pattern in item.outer.iter().map(|step| &step.pattern).chain([&item.pattern]) {
                match pattern.first_byte() {
                    Some(byte) => may_begin[usize::from(byte)] = true,
                    None => may_begin = [true; 256],
                }
            }
            may_begin[usize::from(item.text.as_bytes()[0])] = true;
            let (openings, passed, matched) = Default::default();
            watches.push(Watch { item: item.clone(), first_step, openings, passed, matched });
            first_step += item.outer.len();
        }
        let step_openings = [const { AtomicU64::new(0) }; MAX_OUTER_STEPS];
        Self { watches, may_begin, step_openings, sampler: Sampler::new(selector) }
    }

    #[inline]
    pub fn open(&self, name: &[u8], inside: &OpenSteps, report: &mut dyn FnMut(Sighting)) -> Match {
        self.sampler.offer(name, report);
        if name.first().is_some_and(|&byte| !self.may_begin[usize::from(byte)]) {
            return Match::default();
        }
        self.try_items(name, inside, report)
    }

    /// Rises whenever a range counts as an occurrence of something.
    pub fn openings(&self) -> u64 {
        let counts = self.watches.iter().map(|watch| &watch.openings).chain(&self.step_openings);
        counts.map(|count| count.load(Relaxed)).sum()
    }

    fn try_items(&self, name: &[u8], inside: &OpenSteps, report: &mut dyn FnMut(Sighting)) -> Match {
        let mut found = Match::default();
        for (place, watch @ Watch { item, first_step, .. }) in self.watches.iter().enumerate() {
            let reached = |step: usize| step == 0 || inside.0[first_step + step - 1].load(Relaxed) > 0;
            for (at, step) in item.outer.iter().enumerate() {
                let is_taken = reached(at) && step.matches(name, &self.step_openings[first_step + at]);
                found.steps |= u64::from(is_taken) << (first_step + at);
            }
            let has_name = reached(item.outer.len()) && item.pattern.matches(name);
            let nth = || watch.openings.fetch_add(1, Relaxed) + 1;
            let is_due = has_name && item.occurrence.as_ref().is_none_or(|it| it.includes(nth()));
            if is_due || is_named(name, item.text.as_bytes()) {
                *(if item.excludes { &mut found.excluded } else { &mut found.selected }) = true;
                for written in self.watches[item.stands_for(place)].iter().filter(|it| is_first(&it.matched))
                {
                    self.sampler.item_matched();
                    report(Sighting::Matched(&written.item.text));
                }
            } else if has_name && is_first(&watch.passed) {
                report(Sighting::Passed(&item.text));
            }
        }
        found
    }
}

impl Step {
    fn matches(&self, name: &[u8], openings: &AtomicU64) -> bool {
        let is_due = self.by_occurrence.as_ref().is_some_and(|(pattern, occurrence)| {
            pattern.matches(name) && occurrence.includes(openings.fetch_add(1, Relaxed) + 1)
        });
        is_due || self.pattern.matches(name)
    }
}

fn is_first(flag: &AtomicBool) -> bool {
    !flag.load(Relaxed) && !flag.swap(true, Relaxed)
}
