//! Grows the tree and the list of lines from the weight of each stack.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use anyhow::Result;
use rtl_store::Trace;

use super::origin::Origin;
use super::sites::{fold, own_site};
use super::weigh::{Leaf, Weights};
use super::{CallNode, CallTree, CallTreeOptions, Line, NodeKind, Site, Stacks, Weight};
use crate::health::Health;

const DEFAULT_LINES: usize = 10;
/// A chain of calls that does not branch counts as one.
const DEFAULT_BRANCHES: usize = 20;
const ROOT: usize = 0;

type Key = (NodeKind, String, Site);

#[derive(Default)]
struct Node {
    weight: Weight,
    own: Weight,
    is_framework: bool,
    children: BTreeMap<Key, usize>,
}

pub(super) fn build(
    trace: &Trace,
    weights: &Weights,
    options: CallTreeOptions,
    health: Health,
) -> Result<CallTree> {
    let (mut stacks, mut nodes) = (Stacks::new(trace), vec![Node::default()]);
    let mut lines = BTreeMap::<Site, (Weight, BTreeMap<String, i64>)>::new();
    for (&(region, stack_id, leaf), &weight) in &weights.by_stack {
        let (stack, leaf) = (stacks.read(stack_id)?, leaf_of(trace, leaf)?);
        let folded = fold(&stack, options.host);
        // A thread of the runtime's has no line of the program's.
        let site = own_site(&stack).or(folded.first().map(|frame| &frame.0));
        let (of_line, targets) = lines.entry(site.cloned().unwrap_or_default()).or_default();
        of_line.add(weight);
        let callee = || {
            folded
                .iter()
                .skip_while(|frame| Some(&frame.0) != site)
                .nth(1)
                .map(|it| it.0.whole_function().name())
        };
        if let Some(name) = leaf.as_ref().map(|(_, name)| name.clone()).or_else(callee) {
            let time_ns = targets.entry(name).or_default();
            *time_ns = time_ns.saturating_add(weight.time_ns);
        }

        let plain = |(kind, name)| ((kind, name, Site::default()), false);
        let regions = weights.regions.path(region).into_iter().map(|name| plain((NodeKind::Region, name)));
        let frames = (if options.all_frames { stack } else { folded }).into_iter().map(|frame| {
            // Samples fall all over a function, whose lines would split it into crumbs.
            let site = if options.host { frame.0.whole_function() } else { frame.0.clone() };
            ((NodeKind::Frame, site.name(), site), frame.1 == Origin::Framework)
        });
        insert(&mut nodes, regions.chain(frames).chain(leaf.map(plain)), weight);
    }
    if options.host {
        // A function that a busy loop calls now and then is not what the line did.
        lines.values_mut().for_each(|(weight, targets)| targets.retain(|_, ns| *ns > weight.time_ns / 2));
    }
    let mut lines: Vec<_> =
        lines.into_iter().map(|(site, (weight, targets))| line(site, weight, targets)).collect();
    lines.sort_by_key(|line| Reverse(rank(line.weight)));
    let lines_omitted = lines.split_off(options.rows.unwrap_or(DEFAULT_LINES).min(lines.len())).len();
    let tree = in_order(&nodes, &heaviest(&nodes, options.rows.unwrap_or(DEFAULT_BRANCHES)));
    let (total, tree_omitted) = (nodes[ROOT].weight, nodes.len() - 1 - tree.len());
    let shows_all = options.all_frames || options.rows == Some(usize::MAX);
    Ok(CallTree { health, host: options.host, total, lines, lines_omitted, tree, tree_omitted, shows_all })
}

fn leaf_of(trace: &Trace, leaf: Leaf) -> Result<Option<(NodeKind, String)>> {
    let (kind, name) = match leaf {
        Leaf::Kernel { shape_id } => (NodeKind::Kernel, trace.launch(shape_id)?.map(|it| it.label.clone())),
        Leaf::Copy { kind_id } => (NodeKind::Copy, trace.find_text(kind_id)?),
        Leaf::Sample => return Ok(None),
    };
    Ok(Some((kind, name.as_deref().unwrap_or("(unknown)").into())))
}

fn insert(nodes: &mut Vec<Node>, path: impl Iterator<Item = (Key, bool)>, weight: Weight) {
    let mut at = ROOT;
    for (key, is_framework) in path {
        nodes[at].weight.add(weight);
        let new = nodes.len();
        at = *nodes[at].children.entry(key).or_insert(new);
        nodes.extend((at == new).then(|| Node { is_framework, ..Node::default() }));
    }
    nodes[at].weight.add(weight);
    nodes[at].own.add(weight);
}

fn line(site: Site, weight: Weight, targets: BTreeMap<String, i64>) -> Line {
    let mut targets = Vec::from_iter(targets);
    targets.sort_by_key(|&(_, time_ns)| Reverse(time_ns));
    Line { site, weight, targets: targets.into_iter().map(|(name, _)| name).collect() }
}

fn rank(weight: Weight) -> (i64, i64) {
    (weight.time_ns, weight.count)
}

/// For each node, whether it is on one of the heaviest `branches`.
fn heaviest(nodes: &[Node], mut branches: usize) -> Vec<bool> {
    let mut is_shown = vec![false; nodes.len()];
    let children = |at: usize| {
        nodes[at].children.iter().map(|(key, &child)| (rank(nodes[child].weight), Reverse(key), child))
    };
    let mut candidates: BinaryHeap<_> = children(ROOT).collect();
    while let Some((.., mut at)) = candidates.pop().filter(|_| branches > 0) {
        branches -= 1;
        is_shown[at] = true;
        while let Some((.., only)) = children(at).next().filter(|it| it.0 == rank(nodes[at].weight)) {
            at = only;
            is_shown[at] = true;
        }
        candidates.extend(children(at));
    }
    is_shown
}

fn in_order(nodes: &[Node], is_shown: &[bool]) -> Vec<CallNode> {
    let lightest_first = |at: usize, depth: usize| {
        let shown = nodes[at].children.iter().rev().filter(|(_, child)| is_shown[**child]);
        let mut children: Vec<_> = shown.map(|(key, &child)| (key, child, depth)).collect();
        children.sort_by_key(|&(_, child, _)| rank(nodes[child].weight));
        children
    };
    let (mut order, mut pending) = (Vec::new(), lightest_first(ROOT, 0));
    while let Some((key, at, depth)) = pending.pop() {
        let ((kind, name, site), Node { weight, own, is_framework, .. }) = (key.clone(), &nodes[at]);
        order.push(CallNode {
            kind,
            name,
            site,
            depth,
            weight: *weight,
            own: *own,
            is_framework: *is_framework,
        });
        pending.extend(lightest_first(at, depth + 1));
    }
    order
}
