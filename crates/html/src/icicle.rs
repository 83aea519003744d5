//! A tree drawn downwards, each node as wide as its weight: the regions, and the flame graph.

use maud::{Markup, html};
use rtl_report::text::units::{duration, share};

use crate::names::short;

/// Browsers flatten elements that nest much deeper.
const MAX_DEPTH: usize = 120;
const MAX_NODES: usize = 2500;

pub struct Node<'a> {
    pub depth: usize,
    pub name: &'a str,
    pub ns: i64,
    /// Gives it its colour.
    pub class: &'a str,
    /// Set for a region, which a click then chooses.
    pub region: Option<&'a str>,
    /// More for the tooltip.
    pub detail: String,
}

/// Each of `nodes` comes before its children. They hang under a root of `whole_ns`.
pub fn icicle(root: &str, whole_ns: i64, nodes: &[Node]) -> Markup {
    let mut weights: Vec<i64> = nodes.iter().map(|node| node.ns).collect();
    weights.sort_unstable_by(|a, b| b.cmp(a));
    let tree = Tree { whole_ns, too_small_ns: weights.get(MAX_NODES).copied().unwrap_or(0) };
    html! {
        .icicle role="group" aria-label={ (root) "; the arrow keys move, and Enter zooms" } {
            .node style="width:100%" data-key="" {
                button data-choose="" { (root) ", " (duration(whole_ns)) }
                (tree.children(nodes, 0, whole_ns))
            }
        }
    }
}

struct Tree {
    whole_ns: i64,
    too_small_ns: i64,
}

impl Tree {
    fn children(&self, descendants: &[Node], depth: usize, parent_ns: i64) -> Markup {
        let branches = || descendants.chunk_by(move |_, next| next.depth > depth);
        // On several threads, children can outweigh their parent.
        let room = branches().map(|branch| branch[0].ns as f64).sum::<f64>().max(parent_ns as f64);
        html! {
            .children {
                @for branch in branches().filter(|it| it[0].ns > self.too_small_ns && depth < MAX_DEPTH) {
                    @let node = &branch[0];
                    @let figures = format!("{}, {}", duration(node.ns), share(node.ns, self.whole_ns));
                    div class={ "node " (node.class) @if node.ns < self.whole_ns / 40 { " sliver" } } data-key=[node.region]
                        style={ "width:" (format!("{:.3}%", 100.0 * node.ns as f64 / room)) } {
                        button data-choose=[node.region] title={ (short(node.name)) "\n" (figures) (node.detail) } {
                            (short(node.name))
                        }
                        @if branch.len() > 1 { (self.children(&branch[1..], depth + 1, node.ns)) }
                    }
                }
            }
        }
    }
}
