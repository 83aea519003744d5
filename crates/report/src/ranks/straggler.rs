//! Finds the rank that holds the others up.
//!
//! The others wait for it somewhere, and so take longer there. Most of this is about not blaming them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Comparison, Key, Measure, RankTotals, key};
use crate::measure::{NodeId, Tree, add};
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
    shares: &BTreeMap<NodeId, Vec<RankTotals>>,
    ranks: &BTreeMap<Key, &Identity>,
) -> Option<Straggler> {
    let mut leads = Vec::new();
    for measure in [Measure::Host, Measure::Gpu] {
        for (&node, shares) in shares {
            let comparison = Comparison::of(shares.iter().map(|it| (measure.of(it), &it.process)), 0);
            let lead = |comparison| Lead { node, measure, comparison, is_own_work: false };
            leads.extend(comparison.filter(stands_out).map(lead));
        }
        leads.extend(lead_in_own_work(tree, shares, ranks, measure));
    }
    let Lead { node, measure, comparison, .. } = choose(tree, leads)?;
    let Comparison { median_ns, most_ns: time_ns, slowest, .. } = comparison;
    let (process, excess_ns) = (slowest.clone(), comparison.excess_ns());
    Some(Straggler { process, path: tree.path(node), measure, time_ns, median_ns, excess_ns })
}

fn stands_out(it: &Comparison) -> bool {
    it.excess_ns() >= LEAST_EXCESS_NS.max(it.median_ns / 10)
        && it.excess_ns() / 2 >= it.median_ns - it.least_ns
}

/// Regions that some ranks lack are compared as one sum, so that a pipeline's stages cancel out.
fn lead_in_own_work<'s>(
    tree: &Tree,
    shares: &BTreeMap<NodeId, Vec<RankTotals>>,
    ranks: &BTreeMap<Key, &'s Identity>,
    measure: Measure,
) -> Option<Lead<'s>> {
    let is_common = |node| node == Tree::ROOT || shares.get(&node).is_some_and(|it| it.len() == ranks.len());
    let (mut own, mut all) = (BTreeMap::<Key, Vec<(i64, NodeId)>>::new(), BTreeMap::<Key, i64>::new());
    for (&node, shares) in shares {
        let parent = tree.nodes[node].parent;
        for share in shares {
            if parent == Tree::ROOT {
                add(all.entry(key(&share.process)).or_default(), measure.of(share));
            }
            if is_common(parent) && !is_common(node) {
                own.entry(key(&share.process)).or_default().push((measure.of(share), node));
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
