//! The flame graphs: GPU time by the stack that launched it, and the host's samples.

use maud::{Markup, html};

use crate::icicle::{Node, icicle};
use crate::names::short;
use crate::run::Run;
use crate::values::CallTree;

pub fn section(run: &Run) -> Option<Markup> {
    let trees = Some(&run.call_trees).filter(|all| !all.is_empty())?;
    Some(html! {
        ul.legend {
            @for (class, name) in [("region", "Region"), ("frame", "Function"), ("kernel", "Kernel or copy")] {
                li { i class={ "swatch " (class) } {} (name) }
            }
            li.note.needs-script hidden { "A click zooms in, and one further up zooms out." }
        }
        @for tree in trees {
            (icicle(if tree.host { "All host samples" } else { "All GPU time" }, tree.time_ns, &nodes(run, tree)))
        }
    })
}

fn nodes<'r>(run: &'r Run, tree: &'r CallTree) -> Vec<Node<'r>> {
    let (mut path, mut nodes) = (Vec::new(), Vec::new());
    for node in &tree.tree {
        path.truncate(node.depth);
        path.push(node.name.clone());
        let region = (node.kind == "region").then(|| run.keys.find(&path)).flatten();
        let file = node.file.as_deref().map(|file| short(file.rsplit('/').next().unwrap_or(file)));
        let line = node.line.map_or(String::new(), |line| format!(":{line}"));
        nodes.push(Node {
            depth: node.depth,
            name: &node.name,
            ns: node.time_ns,
            class: if node.kind == "copy" { "kernel" } else { &node.kind },
            region: region.map(|known| known.key.as_str()),
            detail: file.map_or(String::new(), |file| format!("\n{file}{line}")),
        });
    }
    nodes
}
