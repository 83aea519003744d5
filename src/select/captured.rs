//! Applies the selector to the ranges that a graph captured. Each replay opens them all again, inside
//! the ranges that the launching thread has open.

use std::sync::Arc;

use crate::matcher::{Matcher, OpenSteps};
use crate::sightings::Sighting;

/// What a captured range and those around it do to its kernels.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    #[default]
    None,
    Selects,
    Excludes,
}

#[derive(Clone, Default)]
struct Effects {
    /// By range. Those past the end have none.
    by_range: Arc<[Effect]>,
    selects_any: bool,
}

/// What one graph's ranges matched at its last replay, so that the next need not try them again.
#[derive(Default)]
pub struct CapturedMatches {
    /// The selector's edition and the open outer steps. None if an occurrence was counted.
    valid_for: Option<(u32, u64)>,
    effects: Effects,
}

/// Which kernels of one replay are recorded.
pub struct ReplaySelection {
    /// Whether the launch itself is inside the selection.
    is_inside: bool,
    effects: Effects,
}

impl ReplaySelection {
    /// For a kernel whose innermost captured range has this index.
    #[inline]
    pub fn records(&self, range: Option<u32>) -> bool {
        match range.and_then(|range| self.effects.by_range.get(range as usize)) {
            None | Some(Effect::None) => self.is_inside,
            Some(effect) => *effect == Effect::Selects,
        }
    }
}

impl CapturedMatches {
    /// Opens each range, given as its name and its parent's index. Parents come first.
    pub(crate) fn open<'n>(
        &mut self,
        (matcher, edition): (&Matcher, u32),
        around: &OpenSteps,
        ranges: impl Iterator<Item = (&'n [u8], Option<u32>)>,
        report: &mut dyn FnMut(Sighting),
    ) {
        let around = around.bits();
        if self.valid_for == Some((edition, around)) {
            return;
        }
        let counted_before = matcher.openings();
        let (scratch, mut in_scratch) = (OpenSteps::default(), 0);
        let mut opened: Vec<(Effect, u64)> = Vec::new();
        for (name, parent) in ranges {
            let parent = parent.and_then(|parent| opened.get(parent as usize));
            let (inherited, steps) = parent.copied().unwrap_or((Effect::None, around));
            scratch.add(steps & !in_scratch, 1);
            scratch.add(in_scratch & !steps, -1);
            in_scratch = steps;
            let found = matcher.open(name, &scratch, report);
            let own = match (found.excluded, found.selected) {
                (true, _) => Effect::Excludes,
                (false, true) => Effect::Selects,
                (false, false) => Effect::None,
            };
            opened.push((inherited.max(own), steps | found.steps));
        }
        let by_range: Arc<[Effect]> = opened.into_iter().map(|(effect, _)| effect).collect();
        self.effects = Effects { selects_any: by_range.contains(&Effect::Selects), by_range };
        self.valid_for = (matcher.openings() == counted_before).then_some((edition, around));
    }

    /// For when there is no selector.
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    /// None if nothing is recorded.
    pub(crate) fn selection(&self, is_inside: bool) -> Option<ReplaySelection> {
        (is_inside || self.effects.selects_any)
            .then(|| ReplaySelection { is_inside, effects: self.effects.clone() })
    }
}
