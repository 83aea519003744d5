//! The nodes that a packet may have come from, and what they have in common.
//!
//! Any order respects the dependencies. So a node with `a` ancestors and `d` descendants among `n`
//! kernels of its signature is one of the `a`-th to the `n - 1 - d`-th of them to be launched.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::graph::{Blit, Signature};
use crate::label::{CapturedRanges, Label};
use crate::steps::Step;

/// What some candidates share.
#[derive(Clone, Copy)]
pub(crate) struct Shared {
    pub label: Label,
    /// They are all in the same range.
    pub is_exact: bool,
}

impl Shared {
    fn of(label: Label) -> Self {
        Self { label, is_exact: true }
    }

    fn and(self, other: Self, ranges: &CapturedRanges) -> Self {
        let is_exact = self.is_exact && other.is_exact && self.label.range == other.label.range;
        Self { label: self.label.common(other.label, ranges), is_exact }
    }
}

/// For each turn, what its candidates share.
#[derive(Default)]
pub(crate) struct Turns(Vec<Option<Shared>>);

type Candidate = (RangeInclusive<usize>, Label);

impl Turns {
    fn new(candidates: impl Iterator<Item = Candidate>, ranges: &CapturedRanges) -> Self {
        // Parallel nodes often have the same span, and each span is filled in once.
        let mut spans: HashMap<RangeInclusive<usize>, Shared> = HashMap::default();
        for (span, label) in candidates {
            let one = Shared::of(label);
            spans.entry(span).and_modify(|shared| *shared = shared.and(one, ranges)).or_insert(one);
        }
        let mut turns: Vec<Option<Shared>> =
            vec![None; spans.keys().map(|it| it.end() + 1).max().unwrap_or(0)];
        for (span, shared) in spans {
            for turn in &mut turns[span] {
                *turn = Some(turn.map_or(shared, |others| others.and(shared, ranges)));
            }
        }
        Self(turns)
    }

    pub fn get(&self, turn: usize) -> Option<Shared> {
        self.0.get(turn).copied().flatten()
    }
}

/// A blit's turn is the number of the program's kernels before it.
pub(crate) struct Blits([Turns; 2]);

impl Blits {
    /// For steps that are replayed as they are listed.
    pub fn in_order(steps: &[Step], ranges: &CapturedRanges) -> Self {
        let mut kernels = 0;
        let spans = steps.iter().map(|step| {
            kernels += usize::from(step.kernel.is_some());
            kernels..=kernels
        });
        Self::new(steps, &spans.collect::<Vec<_>>(), ranges)
    }

    fn new(steps: &[Step], spans: &[RangeInclusive<usize>], ranges: &CapturedRanges) -> Self {
        Self([Blit::Fill, Blit::Copy].map(|blit| {
            let of_kind = steps.iter().zip(spans).filter(|(step, _)| step.blit == Some(blit));
            Turns::new(of_kind.map(|(step, span)| (span.clone(), step.label)), ranges)
        }))
    }

    pub fn get(&self, blit: Blit, turn: usize) -> Option<Shared> {
        self.0[blit as usize].get(turn)
    }
}

/// The candidates when nothing is known of the order but the dependencies.
pub(crate) struct AnyOrder {
    /// A kernel's turn is the number of those with its signature before it.
    pub kernels: HashMap<Signature, Turns>,
    pub blits: Blits,
}

impl AnyOrder {
    pub fn new(steps: &[Step], ranges: &CapturedRanges) -> Self {
        let mut kernels: Vec<usize> = (0..steps.len()).filter(|&it| steps[it].kernel.is_some()).collect();
        kernels.sort_by_key(|&index| steps[index].kernel);
        let groups = || kernels.chunk_by(|&a, &b| steps[a].kernel == steps[b].kernel);

        // The kernels among which each step takes its turn, as a part of `kernels`.
        let mut peers = vec![0..kernels.len(); steps.len()];
        let mut start = 0;
        for group in groups() {
            group.iter().for_each(|&index| peers[index] = start..start + group.len());
            start += group.len();
        }
        let relatives = count_relatives(steps, &kernels, &peers);
        let span = |index: usize| {
            let (ancestors, descendants) = relatives[index];
            ancestors..=peers[index].len() - descendants - usize::from(steps[index].kernel.is_some())
        };
        let spans: Vec<_> = (0..steps.len()).map(span).collect();
        let turns = |group: &[usize]| {
            let candidates = group.iter().map(|&index| (spans[index].clone(), steps[index].label));
            Some((steps[group[0]].kernel?, Turns::new(candidates, ranges)))
        };
        Self { kernels: groups().filter_map(turns).collect(), blits: Blits::new(steps, &spans, ranges) }
    }
}

/// For each step, its ancestors and its descendants among its peers. The kernels are followed through
/// the graph 64 at a time, a bit for each, so that memory stays linear.
fn count_relatives(
    steps: &[Step],
    kernels: &[usize],
    peers: &[std::ops::Range<usize>],
) -> Vec<(usize, usize)> {
    let mut counts = vec![(0, 0); steps.len()];
    for (start, block) in (0..).step_by(64).zip(kernels.chunks(64)) {
        let mut own = vec![0_u64; steps.len()];
        block.iter().enumerate().for_each(|(bit, &index)| own[index] = 1 << bit);
        let (mut above, mut below) = (own.clone(), own.clone());
        for (index, step) in steps.iter().enumerate() {
            step.after.iter().for_each(|&earlier| above[index] |= above[earlier]);
        }
        for (index, step) in steps.iter().enumerate().rev() {
            step.after.iter().for_each(|&earlier| below[earlier] |= below[index]);
        }
        let bits_before = |end: usize| ((1_u128 << end.saturating_sub(start).min(64)) - 1) as u64;
        for (index, (ancestors, descendants)) in counts.iter_mut().enumerate() {
            let others = bits_before(peers[index].end) & !bits_before(peers[index].start) & !own[index];
            *ancestors += (above[index] & others).count_ones() as usize;
            *descendants += (below[index] & others).count_ones() as usize;
        }
    }
    counts
}
