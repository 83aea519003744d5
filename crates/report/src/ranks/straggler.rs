//! Finds the rank that holds the others up.
//!
//! The others wait for it somewhere, and so take longer there. Most of this is about not blaming them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::waiting::{RankWaiting, Waiting};
use super::{Comparison, Key, RankTotals, key};
use crate::measure::{Measure, NodeId, Tree, add};
use crate::process::Identity;

const LEAST_EXCESS_NS: i64 = 1_000_000;

#[derive(Serialize)]
pub struct Straggler {
    #[serde(flatten)]
    pub process: Identity,
    pub path: Vec<String>,
    pub measure: Measure,
    pub time_ns: i64,
    pub median_ns: i64,
    pub excess_ns: i64,
}

/// A rank that takes much longer than the median rank.
struct Lead<'s> {
    node: NodeId,
    measure: Measure,
    comparison: Comparison<'s>,
    /// It is in regions that other ranks lack, and those were seen to wait.
    is_own_work: bool,
}

pub fn find(
    tree: &Tree,
    totals: &BTreeMap<NodeId, Vec<RankTotals>>,
    ranks: &BTreeMap<Key, &Identity>,
    is_wait: &dyn Fn(NodeId) -> bool,
    waiting: Option<&Waiting>,
) -> Option<Straggler> {
    let waiting = waiting.filter(|it| it.is_notable());
    let mut leads = Vec::new();
    for measure in [Measure::Host, Measure::Gpu] {
        for (&node, totals) in totals {
            let comparison = Comparison::of(totals.iter().map(|it| (measure.of(it), &it.process)), 0);
            let lead = |comparison| Lead { node, measure, comparison, is_own_work: false };
            leads.extend(comparison.filter(stands_out).map(lead));
        }
        leads.extend(lead_in_own_work(tree, totals, ranks, measure));
    }
    leads.retain(|it| {
        !is_wait(it.node) && waiting.is_none_or(|waiting| hardly_waits(waiting, it.comparison.slowest))
    });
    let Some(Lead { node, measure, comparison, .. }) = choose(tree, leads) else {
        return mostly_last(waiting?, totals);
    };
    let Comparison { median_ns, most_ns: time_ns, slowest, .. } = comparison;
    let (process, excess_ns) = (slowest.clone(), comparison.excess_ns());
    Some(Straggler { process, path: tree.path(node), measure, time_ns, median_ns, excess_ns })
}

/// A rank that waits much itself holds nobody up for long, whatever its sums say.
fn hardly_waits(waiting: &Waiting, process: &Identity) -> bool {
    let most_ns = waiting.ranks.iter().map(|rank| rank.waited_ns).max().unwrap_or(0);
    waiting.ranks.iter().all(|rank| key(&rank.process) != key(process) || rank.waited_ns <= most_ns / 3)
}

/// The rank that the others mostly wait for, though it leads in no region's sum by much.
fn mostly_last(waiting: &Waiting, totals: &BTreeMap<NodeId, Vec<RankTotals>>) -> Option<Straggler> {
    let is_mostly_last = |rank: &&RankWaiting| {
        rank.caused_ns >= most_of(waiting.lost_ns) && hardly_waits(waiting, &rank.process)
    };
    let rank = waiting.ranks.iter().find(is_mostly_last)?;
    let (process, late) = (rank.process.clone(), rank.late_in.first());
    let (path, measure) = late.map_or((Vec::new(), Measure::Host), |it| (it.path.clone(), it.measure));
    let excess_ns = rank.caused_ns / (waiting.ranks.len() as i64 - 1);
    let there = late.and_then(|it| totals.get(&it.node)?.iter().find(|it| key(&it.process) == key(&process)));
    let time_ns = there.map_or(0, |it| measure.of(it)).max(excess_ns);
    Some(Straggler { process, path, measure, time_ns, median_ns: time_ns - excess_ns, excess_ns })
}

fn stands_out(it: &Comparison) -> bool {
    it.excess_ns() >= LEAST_EXCESS_NS.max(it.median_ns / 10)
        && it.excess_ns() / 2 >= it.median_ns - it.least_ns
}

/// Regions that some ranks lack are compared as one sum, so that a pipeline's stages cancel out.
fn lead_in_own_work<'s>(
    tree: &Tree,
    totals: &BTreeMap<NodeId, Vec<RankTotals>>,
    ranks: &BTreeMap<Key, &'s Identity>,
    measure: Measure,
) -> Option<Lead<'s>> {
    let is_common = |node| node == Tree::ROOT || totals.get(&node).is_some_and(|it| it.len() == ranks.len());
    let (mut own, mut all) = (BTreeMap::<Key, Vec<(i64, NodeId)>>::new(), BTreeMap::<Key, i64>::new());
    for (&node, totals) in totals {
        let parent = tree.nodes[node].parent;
        for rank in totals {
            if parent == Tree::ROOT {
                add(all.entry(key(&rank.process)).or_default(), measure.of(rank));
            }
            if is_common(parent) && !is_common(node) {
                own.entry(key(&rank.process)).or_default().push((measure.of(rank), node));
            }
        }
    }
    let own_ns = |rank: &Key| own.get(rank).into_iter().flatten().map(|it| it.0).fold(0, i64::saturating_add);
    let common_ns = |rank: &Key| all.get(rank).unwrap_or(&0).saturating_sub(own_ns(rank));
    let comparison =
        Comparison::of(ranks.iter().map(|(rank, &it)| (own_ns(rank), it)), 0).filter(stands_out)?;
    let (slowest, excess_ns) = (key(comparison.slowest), comparison.excess_ns());

    let others = ranks.iter().filter(|(rank, _)| **rank != slowest).map(|(rank, &it)| (common_ns(rank), it));
    let waited_ns = Comparison::of(others, 0)?.median_ns.saturating_sub(common_ns(&slowest));
    // The smallest region that explains the lead: a checkpoint, and not the stage beside it.
    let regions = own.get(&slowest)?;
    let &(_, node) = regions.iter().filter(|it| it.0 >= most_of(excess_ns)).min().or(regions.iter().max())?;
    (waited_ns >= excess_ns / 2).then_some(Lead { node, measure, comparison, is_own_work: true })
}

fn choose<'s>(tree: &Tree, mut leads: Vec<Lead<'s>>) -> Option<Lead<'s>> {
    let greatest_ns = leads.iter().map(|it| it.comparison.excess_ns()).max()?;
    leads.retain(|it| it.comparison.excess_ns() >= most_of(greatest_ns));
    // Of one rank's leads, the innermost says the most, and GPU time more than a wait for it.
    leads
        .sort_by_key(|it| (it.measure == Measure::Gpu, tree.nodes[it.node].depth, it.comparison.excess_ns()));
    let best_of_rank: BTreeMap<_, _> = leads.into_iter().map(|it| (key(it.comparison.slowest), it)).collect();
    // Where half of the ranks wait, they lead by as much as the slow ones. But a wait follows its cause.
    best_of_rank.into_values().min_by_key(|it| {
        (!it.is_own_work, place_in_step(tree, it.node), std::cmp::Reverse(it.comparison.excess_ns()))
    })
}

/// Sorts regions as they follow one another on average, and each before the one around it.
fn place_in_step(tree: &Tree, node: NodeId) -> Vec<i64> {
    let mut delays: Vec<_> = tree.lineage(node).map(|node| tree.nodes[node].mean_delay_ns()).collect();
    delays.reverse();
    delays.push(i64::MAX);
    delays
}

fn most_of(ns: i64) -> i64 {
    ns / 3 * 2
}
