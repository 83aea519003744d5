//! Matches the ranges of one process against a selector, as they open.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::parse::MAX_OUTER_STEPS;
use crate::selector::{Item, Selector};
use crate::sightings::{Sampler, Sighting};

/// The atomics in this file are counters and once-only flags; they order nothing else.
pub(crate) struct Matcher {
    watches: Vec<Watch>,
    /// Most names are told from every item by their first byte.
    may_begin: [bool; 256],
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
            for pattern in item.outer.iter().chain([&item.pattern]) {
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
        Self { watches, may_begin, sampler: Sampler::new(selector) }
    }

    #[inline]
    pub fn open(&self, name: &[u8], inside: &OpenSteps, report: &mut dyn FnMut(Sighting)) -> Match {
        self.sampler.offer(name, report);
        if name.first().is_some_and(|&byte| !self.may_begin[usize::from(byte)]) {
            return Match::default();
        }
        self.try_items(name, inside, report)
    }

    fn try_items(&self, name: &[u8], inside: &OpenSteps, report: &mut dyn FnMut(Sighting)) -> Match {
        let is_first = |flag: &AtomicBool| !flag.load(Relaxed) && !flag.swap(true, Relaxed);
        let mut found = Match::default();
        for watch @ Watch { item, first_step, .. } in &self.watches {
            let reached = |step: usize| step == 0 || inside.0[first_step + step - 1].load(Relaxed) > 0;
            for (step, pattern) in item.outer.iter().enumerate() {
                found.steps |= u64::from(reached(step) && pattern.matches(name)) << (first_step + step);
            }
            let is_named = reached(item.outer.len()) && item.pattern.matches(name);
            let nth = || watch.openings.fetch_add(1, Relaxed) + 1;
            let is_due = is_named && item.occurrence.as_ref().is_none_or(|it| it.includes(nth()));
            if is_due || name == item.text.as_bytes() {
                *(if item.excludes { &mut found.excluded } else { &mut found.selected }) = true;
                if is_first(&watch.matched) {
                    self.sampler.item_matched();
                    report(Sighting::Matched(&item.text));
                }
            } else if is_named && is_first(&watch.passed) {
                report(Sighting::Passed(&item.text));
            }
        }
        found
    }
}
