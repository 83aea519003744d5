//! The tree of regions, as an icicle and as a table.

use maud::{Markup, html};
use rtl_report::text::Topic;
use rtl_report::text::units::counted;

use crate::blocks::{Choice, blocks};
use crate::icicle::{Node, icicle};
use crate::run::Run;
use crate::values::{Region, Totals};

pub fn section(run: &Run) -> Option<Markup> {
    let regions = Some(&run.regions.regions).filter(|all| !all.is_empty())?;
    let outermost = || regions.iter().filter(|it| it.path.len() == 1).map(|it| &it.totals);
    let has_gpu = outermost().any(|it| it.gpu_ns > 0);
    let weight = |it: &Totals| if has_gpu { it.gpu_ns } else { it.host_ns };
    let whole_ns = if has_gpu { run.gpu_ns() } else { outermost().map(weight).fold(0, i64::saturating_add) };
    let node = |it: &'_ Region| (it.path.len() - 1, weight(&it.totals), counted(it.totals.count, "instance"));
    let nodes: Vec<_> = (regions.iter().map(|it| (it, node(it))))
        .map(|(it, (depth, ns, instances))| Node {
            depth,
            name: &it.name,
            ns,
            class: "region",
            region: Some(run.keys.nearest(&it.path)),
            detail: format!(", {instances}"),
        })
        .collect();
    Some(html! {
        p.note.needs-script hidden { "Choose a region, here or in the table, to narrow the page to it, see the levels below it and get its selector." }
        (icicle(if has_gpu { "All GPU time" } else { "All host time" }, whole_ns, &nodes))
        (blocks(run.regions_text.of(Topic::Regions), &run.keys, Choice::Marks))
    })
}
