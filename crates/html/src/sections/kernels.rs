//! The kernels, to sort and search.

use std::collections::BTreeMap;

use maud::{Markup, html};
use rtl_report::text::Topic;
use rtl_report::text::units::{count, counted, duration, share};
use serde_json::json;

use crate::blocks::{Choice, blocks, share_cell};
use crate::keys::lineage;
use crate::names::long;
use crate::run::Run;
use crate::values::Kernel;

/// A chosen region lists this many of the kernels. It bounds the page where every region launches every kernel.
const KERNELS_OF_A_REGION: usize = 50;

pub fn section(run: &Run) -> Option<Markup> {
    let kernels = Some(&run.kernels.kernels).filter(|all| !all.is_empty())?;
    let figures = figures_by_region(run);
    let details = blocks(run.kernels_text.of(Topic::Resources), &run.keys, Choice::Narrows);
    Some(html! {
        input.needs-script #search hidden type="search" placeholder="Search kernels" aria-label="Search kernels";
        .scroll tabindex="0" {
            table {
                thead { tr {
                    th.words scope="col" { button { "Kernel" } }
                    th scope="col" { button { "Count" } }
                    th scope="col" aria-sort="descending" { button { "GPU time" } }
                    th scope="col" { button { "Share" } }
                    th.whole-run scope="col" { button { "Median" } }
                    th.whole-run scope="col" { button { "p99" } }
                } }
                tbody {
                    @for ((it, label), figures) in kernels.iter().zip(&run.kernel_labels).zip(figures) {
                        tr data-figures=(json!(figures)) {
                            th.name scope="row" { details { summary { (label) } code { (long(&it.signature)) } } }
                            td data-value=(it.count) { (count(it.count)) }
                            td data-value=(it.gpu_ns) { (duration(it.gpu_ns)) }
                            (share_cell(&share(it.gpu_ns, run.kernels.gpu_ns), Some(it.gpu_ns)))
                            @for ns in [it.p50_ns, it.p99_ns] { td.whole-run data-value=(ns) { (duration(ns)) } }
                        }
                    }
                }
            }
        }
        p.note #no-kernels hidden { "No kernel on this page matches." }
        p.note {
            "Shares are of all kernels' time. A name opens to its signature."
            @if run.kernels.kernels_omitted > 0 {
                " " (counted(run.kernels.kernels_omitted as i64, "smaller kernel")) " left out: see rtl kernels --all."
            }
        }
        @if !details.0.is_empty() {
            details { summary { "Registers, occupancy and launching lines, over the whole run" } (details) }
        }
    })
}

/// The regions in which a kernel was launched, with all those around them.
pub fn launches_by_region<'r>(run: &'r Run, kernel: &Kernel) -> BTreeMap<&'r str, (i64, i64)> {
    let mut sums = BTreeMap::<_, (i64, i64)>::new();
    for launches in &kernel.regions {
        for key in lineage(run.keys.nearest(&launches.path)) {
            let (count, ns) = sums.entry(key).or_default();
            (*count, *ns) = (count.saturating_add(launches.count), ns.saturating_add(launches.gpu_ns));
        }
    }
    sums
}

/// For each kernel and region, the text and the value of the first three columns.
fn figures_by_region<'r>(run: &'r Run) -> Vec<BTreeMap<&'r str, [(String, i64); 3]>> {
    let mut by_region = BTreeMap::<_, Vec<_>>::new();
    for (at, kernel) in run.kernels.kernels.iter().enumerate() {
        for (key, (launches, ns)) in launches_by_region(run, kernel) {
            by_region.entry(key).or_default().push((ns, launches, at));
        }
    }
    let mut figures = vec![BTreeMap::new(); run.kernels.kernels.len()];
    for (key, mut kernels) in by_region {
        kernels.sort_unstable_by(|a, b| b.cmp(a));
        kernels.truncate(if key.is_empty() { usize::MAX } else { KERNELS_OF_A_REGION });
        for (ns, launches, at) in kernels {
            let cells =
                [(count(launches), launches), (duration(ns), ns), (share(ns, run.kernels.gpu_ns), ns)];
            figures[at].insert(key, cells);
        }
    }
    figures
}
