//! Decides who is compared with whom, and which region counts as a step.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rtl_store::{Id, Process};

use crate::measure::{NodeId, Profile, StepPlan, Tree, is_step, is_wait};
use crate::process::Identity;

/// How many of the largest regions, and of the largest waits, are followed step by step.
const FOLLOWED_REGIONS: usize = 24;
const FOLLOWED_WAITS: usize = 8;

/// A rank; or a process, if it has no rank or shares it with another that takes the same steps.
pub struct Member {
    pub identity: Identity,
    /// Its own, and those of its rank that only help, as a data loader's workers do.
    pub processes: Vec<Id>,
    pub takes_steps: bool,
}

/// In the order of their ranks.
pub fn members(profile: &Profile, processes: &[Process], step: Option<NodeId>) -> Vec<Member> {
    let with_ranges: BTreeSet<Id> = profile.by_process.keys().map(|&(_, process)| process).collect();
    let active: Vec<_> =
        processes.iter().filter(|it| it.recorded > 0 || with_ranges.contains(&it.id)).collect();
    let has_ranks = active.iter().any(|process| process.rank.is_some());
    let takes_steps =
        |it: &Process| step.map_or(it.recorded > 0, |step| profile.by_process.contains_key(&(step, it.id)));
    let mut compared: Vec<_> = active.into_iter().filter(|it| it.rank.is_some() == has_ranks).collect();
    compared.sort_by_key(|it| (it.rank, !takes_steps(it), it.id));
    let mut members: Vec<Member> = Vec::new();
    for process in compared {
        let takes_steps = takes_steps(process);
        match members.last_mut() {
            Some(last) if has_ranks && !takes_steps && last.identity.rank == process.rank => {
                last.processes.push(process.id);
            }
            _ => members.push(Member { identity: process.into(), processes: vec![process.id], takes_steps }),
        }
    }
    let shared: BTreeSet<_> = members
        .windows(2)
        .filter(|it| it[0].identity.rank == it[1].identity.rank)
        .map(|it| it[0].identity.rank)
        .collect();
    members.iter_mut().for_each(|it| it.identity.shares_rank = shared.contains(&it.identity.rank));
    members
}

/// The outermost large region that several processes repeat.
pub fn step_region(profile: &Profile) -> Option<NodeId> {
    let tree = &profile.tree;
    let mut holders: BTreeMap<NodeId, i64> = BTreeMap::new();
    profile.by_process.keys().for_each(|&(node, _)| *holders.entry(node).or_default() += 1);
    holders.retain(|_, processes| *processes > 1);
    let totals = |node: NodeId| &tree.nodes[node].totals;
    // A data loader's workers repeat their regions too, but launch nothing.
    if holders.keys().any(|&node| totals(node).ops() > 0) {
        let with_gpu: BTreeSet<Id> =
            profile.by_process.iter().filter(|it| it.1.ops() > 0).map(|it| it.0.1).collect();
        let theirs: BTreeSet<_> =
            profile.by_process.keys().filter(|it| with_gpu.contains(&it.1)).map(|it| it.0).collect();
        holders.retain(|node, _| theirs.contains(node));
    }
    let most_ns = holders.keys().map(|&node| totals(node).host_ns).max()?;
    let large = holders.iter().filter(|&(&node, _)| totals(node).host_ns >= most_ns / 5);
    let (&step, _) = large.max_by_key(|&(&node, &processes)| {
        let (each, region) = (totals(node).count / processes, &tree.nodes[node]);
        (each >= 2, is_step(&region.name), each >= 5, Reverse(region.depth), processes, region.totals.host_ns)
    })?;
    if is_step(&tree.nodes[step].name) {
        return Some(step);
    }
    // The phases of a loop that has no range of its own: it begins with the first of them.
    let phases = tree.children(tree.nodes[step].parent).filter(|&it| totals(it).count == totals(step).count);
    phases.min_by_key(|&it| (tree.nodes[it].mean_delay_ns(), it))
}

pub fn plan(tree: &Tree, step: Option<NodeId>, members: &[&Member]) -> StepPlan {
    let processes = members.iter().map(|member| member.identity.process_id).collect();
    let Some(node) = step else { return StepPlan { step, regions: Vec::new(), processes } };
    let mut waits: Vec<NodeId> = (1..tree.nodes.len()).filter(|&it| is_wait(&tree.nodes[it].name)).collect();
    waits.sort_by_key(|&it| Reverse(tree.nodes[it].totals.host_ns));
    let waits = waits.into_iter().take(FOLLOWED_WAITS).flat_map(|it| tree.lineage(it));
    let mut regions: BTreeSet<_> = tree.heaviest(FOLLOWED_REGIONS).into_iter().chain(waits).collect();
    tree.lineage(node).for_each(|around| _ = regions.remove(&around));
    regions.insert(node);
    StepPlan { step, regions: regions.into_iter().collect(), processes }
}
