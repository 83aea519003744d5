//! Names the host function in which a slow instance lost its time, from its thread's samples.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::for_each;
use rtl_store::{Id, Sample, Trace};

use super::origin::Origin;
use super::sites::{Stack, fold};
use super::{Site, Stacks};

/// Fewer samples than this name no function.
const LEAST_SAMPLES: i64 = 2;

/// A stretch of one thread's time, and how much of it a function must take to be blamed.
pub(crate) struct Stall {
    pub thread_id: Id,
    pub start_ns: i64,
    pub end_ns: i64,
    pub enough_ns: i64,
}

pub(crate) struct Culprit {
    /// The program's innermost function that took enough.
    pub function: Site,
    /// What it had called, if that took enough too.
    pub inside: Option<String>,
    /// The sum of its samples' intervals.
    pub time_ns: i64,
}

/// The culprit of each stall, if it has one.
pub(crate) fn stalls(trace: &Trace, stalls: &[Stall]) -> Result<Vec<Option<Culprit>>> {
    let mut by_thread = HashMap::<Id, Vec<usize>>::default();
    stalls.iter().enumerate().for_each(|(at, stall)| by_thread.entry(stall.thread_id).or_default().push(at));
    // For each stall: the count and time of each stack's samples.
    let mut samples = vec![BTreeMap::<Option<Id>, (i64, i64)>::new(); stalls.len()];
    if !stalls.is_empty() {
        for_each(trace, |_, sample: Sample| {
            let is_within =
                |&&at: &&usize| (stalls[at].start_ns..=stalls[at].end_ns).contains(&sample.time_ns);
            for &at in by_thread.get(&sample.thread_id).into_iter().flatten().filter(is_within) {
                let (count, time_ns) = samples[at].entry(sample.stack_id).or_default();
                (*count, *time_ns) = (*count + 1, time_ns.saturating_add(sample.interval_ns));
            }
            Ok(())
        })?;
    }
    let mut stacks = Stacks::new(trace);
    let judge = |(stall, samples): (&Stall, BTreeMap<_, _>)| {
        let read = |(stack_id, weight)| Ok((fold(&stacks.read(stack_id)?, true), weight));
        Ok(culprit(stall, &samples.into_iter().map(read).collect::<Result<Vec<_>>>()?))
    };
    stalls.iter().zip(samples).map(judge).collect()
}

/// Follows the heaviest callee for as long as it took enough.
fn culprit(stall: &Stall, samples: &[(Stack, (i64, i64))]) -> Option<Culprit> {
    // A thread that could run but had no CPU is not sampled, so a function's share is what counts.
    let all: i64 = samples.iter().map(|(_, (count, _))| count).sum();
    let is_enough = |count: i64| {
        let length_ns = i128::from(stall.end_ns) - i128::from(stall.start_ns);
        count >= LEAST_SAMPLES
            && i128::from(count) * length_ns > i128::from(all) * i128::from(stall.enough_ns)
    };
    let (mut samples, mut culprit): (Vec<_>, Option<Culprit>) = (samples.iter().collect(), None);
    for depth in 0.. {
        let mut callees = BTreeMap::<Site, Vec<&(Stack, (i64, i64))>>::new();
        for sample in samples.into_iter().filter(|(stack, _)| stack.len() > depth) {
            callees.entry(sample.0[depth].0.whole_function()).or_default().push(sample);
        }
        let count =
            |samples: &[&(Stack, (i64, i64))]| samples.iter().map(|(_, (count, _))| count).sum::<i64>();
        let heaviest = callees.into_iter().max_by_key(|(_, samples)| count(samples));
        let Some((function, within)) = heaviest.filter(|(_, samples)| is_enough(count(samples))) else {
            break;
        };
        let time_ns = within.iter().fold(0i64, |sum, (_, (_, time_ns))| sum.saturating_add(*time_ns));
        // A library without lines is the program's too, but a function with a source file says more.
        let is_better = culprit.as_ref().is_none_or(|it| {
            function.file.is_some() || (it.function.file.is_none() && function.function.is_some())
        });
        match &mut culprit {
            _ if within[0].0[depth].1 == Origin::Program && is_better => {
                culprit = Some(Culprit { function, inside: None, time_ns })
            }
            Some(culprit) => _ = culprit.inside.get_or_insert(function.name()),
            None => {}
        }
        samples = within;
    }
    culprit
}
