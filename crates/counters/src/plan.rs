//! Divides what was asked for into passes, each of which fits the blocks' slots.

use std::cmp::Reverse;

use crate::event::slots_of;
use crate::{Architecture, Definitions, Event, Installed, Metric, Reading, Set, Topology};

/// With this, `rtl trace --rerun` tells each run which pass is its own.
pub const PASS_VARIABLE: &str = "RTL_COUNTER_PASS";

pub struct Plan {
    pub metrics: Vec<Metric>,
    pub passes: Vec<Pass>,
}

/// What is counted for one launch.
#[derive(Clone, Debug, Default)]
pub struct Pass {
    pub events: Vec<Event>,
    pub readings: Vec<Reading>,
}

impl Plan {
    /// Whether [`Self::new`] would look into AMD's file. The sets do without it.
    pub fn needs_definitions(names: &[String]) -> bool {
        names.iter().any(|name| Set::named(name).is_none())
    }

    pub fn new(
        names: &[String],
        architecture: Architecture,
        installed: Option<&Installed>,
        topology: Topology,
    ) -> Result<Self, String> {
        let (built_in, all) =
            (Definitions::built_in(architecture), Definitions::new(architecture, installed));
        let mut metrics: Vec<Metric> = Vec::new();
        for name in names {
            let (definitions, members) = match Set::named(name) {
                Some(set) => (&built_in, set.metrics(architecture)),
                None => (&all, vec![name.clone()]),
            };
            for member in members {
                let metric = definitions.metric(&member, topology)?;
                if metrics.iter().all(|it| it.name != metric.name) {
                    metrics.push(metric);
                }
            }
        }
        let passes = divide(&metrics);
        if passes.is_empty() {
            return Err(format!("{} reads no counter; add one that does", names.join(", ")));
        }
        Ok(Self { metrics, passes })
    }
}

impl Metric {
    /// How many passes it takes by itself.
    pub fn passes(&self) -> usize {
        divide(std::slice::from_ref(self)).len()
    }
}

/// A metric stays in one pass if it can, so that it has a value for a single launch. The largest are
/// placed first, and the small ones fill the gaps.
fn divide(metrics: &[Metric]) -> Vec<Pass> {
    let mut groups: Vec<&[Reading]> = Vec::new();
    for Metric { readings, .. } in metrics.iter().filter(|it| !it.readings.is_empty()) {
        let fits_one_pass = Pass::default().with(readings).is_some();
        groups.extend(readings.chunks(if fits_one_pass { readings.len() } else { 1 }));
    }
    groups.sort_by_key(|group| Reverse(group.iter().map(|it| it.event.slots()).sum::<usize>()));
    let mut passes: Vec<Pass> = Vec::new();
    for group in groups {
        let grown = passes.iter().enumerate().filter_map(|(at, pass)| Some((at, pass.with(group)?)));
        match grown.min_by_key(|(at, pass)| pass.events.len() - passes[*at].events.len()) {
            Some((at, pass)) => passes[at] = pass,
            None => passes.extend(Pass::default().with(group)),
        }
    }
    passes
}

impl Pass {
    /// None if a block would run out of slots.
    fn with(&self, readings: &[Reading]) -> Option<Self> {
        let mut grown = self.clone();
        for reading in readings {
            if !grown.events.contains(&reading.event) {
                grown.events.push(reading.event.clone());
                let neighbours = grown.events.iter().filter(|it| it.block == reading.event.block);
                (neighbours.map(Event::slots).sum::<usize>() <= slots_of(&reading.event.block)?)
                    .then_some(())?;
            }
            if !grown.readings.contains(reading) {
                grown.readings.push(reading.clone());
            }
        }
        Some(grown)
    }
}
