//! Explains why an item matched nothing, from a bounded sample of the names that were seen.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicU32};

use crate::pattern::{Pattern, without_torch_tail};
use crate::selector::{Item, Selector};

/// How many names are sampled as they come, and how many more if they resemble an item.
const QUOTA: isize = 512;
/// After so many, a series of numbered names gets only one more sample as it comes.
const FIRST_NAMES: isize = 8;
const MAX_SAMPLE_BYTES: usize = 200;
pub(crate) const MAX_NAMES: usize = 1 << 14;
const MAX_SUGGESTIONS: usize = 3;

/// News from matching. Each is reported about once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting<'a> {
    /// A range had this name.
    Name(&'a [u8]),
    /// A range had this item's name, but was not the occurrence that it wants.
    Passed(&'a str),
    /// A range matched this item.
    Matched(&'a str),
}

/// Picks the names to report. Its atomics order nothing: a race costs a sample or repeats one.
pub(crate) struct Sampler {
    unmatched_items: AtomicIsize,
    wanted: Vec<Vec<u8>>,
    /// From twice [`QUOTA`] down.
    budget: AtomicIsize,
    fingerprints: Box<[AtomicU32; 1024]>,
}

impl Sampler {
    pub fn new(selector: &Selector) -> Self {
        Self {
            unmatched_items: AtomicIsize::new(selector.written().count() as isize),
            wanted: selector.written().take(16).map(|item| wanted_name(item).to_vec()).collect(),
            budget: AtomicIsize::new(2 * QUOTA),
            fingerprints: Box::new([const { AtomicU32::new(0) }; 1024]),
        }
    }

    pub fn item_matched(&self) {
        self.unmatched_items.fetch_sub(1, Relaxed);
    }

    #[inline]
    pub fn offer(&self, name: &[u8], report: &mut dyn FnMut(Sighting)) {
        if self.unmatched_items.load(Relaxed) == 0 {
            return;
        }
        let fingerprint = fingerprint(name);
        let slot = self.slot(fingerprint);
        if slot.load(Relaxed) != fingerprint && self.is_wanted(name) {
            slot.store(fingerprint, Relaxed);
            self.budget.fetch_sub(1, Relaxed);
            let name = without_torch_tail(name);
            report(Sighting::Name(&name[..name.len().min(MAX_SAMPLE_BYTES)]));
        }
    }

    fn is_wanted(&self, name: &[u8]) -> bool {
        let budget = self.budget.load(Relaxed);
        budget > 2 * QUOTA - FIRST_NAMES
            || (budget > QUOTA && !self.continues_a_series(name))
            || (budget > 0 && self.wanted.iter().any(|wanted| resembles(name, wanted)))
    }

    /// Names that differ only in a number at their end would use up the quota, and say no more than one does.
    fn continues_a_series(&self, name: &[u8]) -> bool {
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let series = !fingerprint(&name[..name.len() - digits]);
        let is_known = self.slot(series).load(Relaxed) == series;
        if digits > 0 && !is_known {
            self.slot(series).store(series, Relaxed);
        }
        digits > 0 && is_known
    }

    #[inline]
    fn slot(&self, fingerprint: u32) -> &AtomicU32 {
        &self.fingerprints[fingerprint as usize % self.fingerprints.len()]
    }
}

/// Cheap rather than good: the length and the two ends.
#[inline]
fn fingerprint(name: &[u8]) -> u32 {
    let ends = match (name.first_chunk(), name.last_chunk()) {
        (Some(&first), Some(&last)) => u64::from_le_bytes(first).rotate_left(29) ^ u64::from_be_bytes(last),
        _ => name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let mixed = (ends ^ ends >> 32).wrapping_add(name.len() as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> 32) as u32
}

/// Whether, ignoring case, the two ends of `name` cover all but two bytes of `wanted`.
fn resembles(name: &[u8], wanted: &[u8]) -> bool {
    let same = |(a, b): &(&u8, &u8)| a.eq_ignore_ascii_case(b);
    let front = name.iter().zip(wanted).take_while(same).count();
    let back = name.iter().rev().zip(wanted.iter().rev()).take_while(same).count();
    front + back > 0 && front + back + 2 >= wanted.len()
}

fn wanted_name(item: &Item) -> &[u8] {
    if let Pattern::Exact(name) = &item.pattern { name } else { item.text.as_bytes() }
}

/// The sightings of a whole run.
#[derive(Default)]
pub struct Sightings {
    names: BTreeSet<String>,
    passed: BTreeSet<String>,
    matched: BTreeSet<String>,
}

impl Sightings {
    pub fn note(&mut self, sighting: Sighting) {
        match sighting {
            Sighting::Name(name) => {
                self.names.len() < MAX_NAMES && self.names.insert(String::from_utf8_lossy(name).into_owned())
            }
            Sighting::Passed(item) => self.passed.insert(item.into()),
            Sighting::Matched(item) => self.matched.insert(item.into()),
        };
    }

    /// A line for each item of `selector` that matched nothing.
    pub fn warnings(&self, selector: &Selector) -> Vec<String> {
        let unmatched = selector.written().filter(|item| !self.matched.contains(&item.text));
        unmatched.map(|item| format!("'{item}' matched no range: {}", self.explain(item))).collect()
    }

    fn explain(&self, item: &Item) -> String {
        let wanted = String::from_utf8_lossy(wanted_name(item));
        if self.passed.contains(&item.text) {
            return "it did not open that many times".into();
        }
        if self.names.is_empty() {
            return "the program opened none".into();
        }
        if !item.outer.is_empty() && self.names.contains(&*wanted) {
            return format!("'{wanted}' was seen, but not inside that path on one thread");
        }
        if wanted.strip_suffix("[0]").is_some_and(|name| self.names.contains(name)) {
            return "occurrences count from 1".into();
        }
        nearest(&self.names, &wanted)
    }
}

pub(crate) fn nearest(names: &BTreeSet<String>, wanted: &str) -> String {
    let start = |name: &str| name.chars().take(MAX_SAMPLE_BYTES).collect::<String>();
    let wanted = start(wanted).to_lowercase();
    let distance = |name: &str| strsim::osa_distance(&name.to_lowercase(), &wanted);
    let mut nearest: Vec<_> = names.iter().map(|name| start(name)).map(|it| (distance(&it), it)).collect();
    nearest.sort_unstable();
    let quoted: Vec<_> = nearest.iter().take(MAX_SUGGESTIONS).map(|(_, name)| format!("'{name}'")).collect();
    format!("the nearest names seen are {}", quoted.join(", "))
}
