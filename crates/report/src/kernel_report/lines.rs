//! The lines that launched a kernel, in a trace with call stacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::Total;
use super::gather::Group;
use crate::call_tree::{Site, Stacks};
use crate::measure::add;
use crate::text::units::{counted, share};

#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    site: Site,
    #[serde(flatten)]
    total: Total,
}

/// The one with the most GPU time first.
pub fn of(group: &Group, stacks: &mut Stacks) -> Result<Vec<Line>> {
    let mut by_site = BTreeMap::<Site, Total>::new();
    for (&stack_id, of_stack) in &group.stacks {
        if let Some(site) = stacks.own_site(Some(stack_id))? {
            let total = by_site.entry(site).or_default();
            add(&mut total.count, of_stack.count);
            add(&mut total.gpu_ns, of_stack.gpu_ns);
        }
    }
    let mut lines: Vec<_> = by_site.into_iter().map(|(site, total)| Line { site, total }).collect();
    lines.sort_by_key(|line| Reverse((line.total.gpu_ns, line.total.count)));
    Ok(lines)
}

/// Names the first of `lines`, of a kernel that took `gpu_ns` in all.
pub fn text(lines: &[Line], gpu_ns: i64) -> String {
    match lines {
        [] => String::new(),
        [only] => only.site.to_string(),
        [first, others @ ..] => {
            let (part, others) =
                (share(first.total.gpu_ns, gpu_ns), counted(others.len() as i64, "more line"));
            format!("{} for {part} of its time, and {others}", first.site)
        }
    }
}
