//! The few findings that matter, in words, each with a link to its evidence.

use maud::{Markup, html};
use rtl_report::text::units::{count, counted, duration, share};
use rtl_report::text::{Block, Blocks, Ink, Topic};

use crate::blocks::{items, sentences};
use crate::names::{self, long};
use crate::run::Run;
use crate::values::Region;

const MAX_FINDINGS: usize = 7;
/// Idle time, exposed communication and exposed copies are findings from this part of the time on.
const NOTABLE_PART: i64 = 10;

struct Finding {
    lead: String,
    rest: String,
    /// The id of the evidence.
    target: &'static str,
}

fn finding(lead: impl Into<String>, rest: impl Into<String>, target: &'static str) -> Finding {
    Finding { lead: lead.into(), rest: rest.into(), target }
}

pub fn section(run: &Run, diff: Option<&Blocks>) -> Markup {
    let findings = (diff.into_iter().flat_map(difference))
        .chain(health(run))
        .chain(waiting(run))
        .chain(slow(run))
        .chain(heaviest_region(run))
        .chain(heaviest_kernel(run))
        .chain(lost_time(run))
        .chain(standout(run));
    let findings: Vec<_> = findings.take(MAX_FINDINGS).collect();
    let (whole, counts) = (&run.regions.breakdown, &run.info.counts);
    html! {
        @if findings.is_empty() { p { "The trace holds no kernel and no range. See " a href="#accounting" { "the accounting" } "." } }
        ol {
            @for Finding { lead, rest, target } in findings {
                li { strong { (long(&lead)) } @if !rest.is_empty() { " " (long(&rest)) } " " a href={ "#" (target) } { "Details" } }
            }
        }
        dl.figures {
            div { dt { "GPU time" } dd { (duration(run.gpu_ns())) } }
            div { dt { "GPU idle" } dd { (share(whole.idle_ns, whole.span_ns)) } }
            div { dt { "Kernels" } dd { (count(counts.kernels)) } }
            div { dt { "Ranges" } dd { (count(counts.ranges)) } }
            div { dt { "Processes" } dd { (count(run.info.processes.len() as i64)) } }
        }
    }
}

/// The totals, and the first row of the regions, which changed the most.
fn difference(diff: &Blocks) -> impl Iterator<Item = Finding> {
    let total = sentences(diff.of(Topic::Totals))
        .next()
        .map(|(_, text)| finding(format!("{text}."), "", "difference"));
    let table =
        diff.of(Topic::Regions).find_map(|block| if let Block::Table(it) = block { Some(it) } else { None });
    let region = table.and_then(|table| {
        let (header, row) =
            table.rows().first().zip(table.rows().get(1).filter(|row| row.ink != Ink::Plain))?;
        let cell = |title: &str| row.cells.get(header.cells.iter().position(|it| it == title)?);
        let rest = format!(
            "An instance's GPU time went from {} to {} ({}).",
            cell("Before")?,
            cell("After")?,
            cell("Change")?
        );
        Some(finding(format!("{} changed the most.", row.name), rest, "difference"))
    });
    total.into_iter().chain(region)
}

fn health(run: &Run) -> Option<Finding> {
    let regions = &run.regions;
    if !regions.complete && !regions.snapshot {
        return Some(finding(
            "This trace is incomplete.",
            "A process died, or a kernel never ended.",
            "accounting",
        ));
    }
    let lead = format!("{}:", counted(regions.warnings.len() as i64, "warning"));
    regions.warnings.first().map(|first| finding(lead, &first.message, "accounting"))
}

fn waiting(run: &Run) -> Option<Finding> {
    let lines: Vec<_> = sentences(run.ranks.as_ref()?.1.of(Topic::Waiting)).collect();
    let heading = lines.iter().find(|(ink, _)| *ink == Ink::Bold).map(|(_, text)| format!("{text}."));
    let verdict = lines.iter().find(|(ink, _)| *ink == Ink::Bad).or(lines.last())?.1;
    let verdict = format!("{}.", verdict.trim_end_matches('.'));
    Some(
        heading.map_or_else(|| finding(&verdict, "", "ranks"), |heading| finding(heading, &verdict, "ranks")),
    )
}

fn slow(run: &Run) -> Option<Finding> {
    let worst = items(run.regions_text.of(Topic::Slow)).next()?;
    let lead = match run.regions.slow.len() {
        1 => "One slow instance.".into(),
        number => format!("{number} slow instances. The worst is"),
    };
    Some(finding(lead, format!("{worst}."), "slow-1"))
}

/// The innermost region that still has half of the time, or else the heaviest inside that.
fn heaviest_region(run: &Run) -> Option<Finding> {
    let (regions, gpu_ns) = (&run.regions.regions, run.gpu_ns());
    let weight = |it: &&Region| if gpu_ns > 0 { it.totals.gpu_ns } else { it.totals.host_ns };
    let heaviest_in = |outer: &[String]| {
        regions.iter().filter(|it| it.path[..it.path.len() - 1] == *outer).max_by_key(weight)
    };
    let mut found = heaviest_in(&[]).filter(|it| weight(it) > 0)?;
    let outermost_ns = weight(&found);
    // People know their own regions better than a framework's operators.
    let is_deep_operator = |it: &Region| it.path.len() > 2 && it.name.contains("::");
    while let Some(inner) = heaviest_in(&found.path).filter(|it| {
        !is_deep_operator(it) && weight(it) > outermost_ns / 4 && weight(&found) > outermost_ns / 2
    }) {
        found = inner;
    }
    let (path, ns) = (names::path(&found.path), weight(&found));
    let lead = match gpu_ns {
        0 => format!("{path} is where the host's time goes:"),
        _ => format!("{path} has {} of the GPU time:", share(ns, gpu_ns)),
    };
    Some(finding(
        lead,
        format!("{} in {}.", duration(ns), counted(found.totals.count, "instance")),
        "regions",
    ))
}

fn heaviest_kernel(run: &Run) -> Option<Finding> {
    let (kernel, label) = run.kernels.kernels.first().zip(run.kernel_labels.first())?;
    let lead =
        format!("The heaviest kernel has {} of the kernels' time:", share(kernel.gpu_ns, run.kernels.gpu_ns));
    let (time, launches) = (duration(kernel.gpu_ns), counted(kernel.count, "launch"));
    let rest = format!("{label}, {time} in {launches}. {}", kernel.verdict.as_deref().unwrap_or(""));
    Some(finding(lead, rest, "kernels"))
}

fn lost_time(run: &Run) -> impl Iterator<Item = Finding> {
    let whole = &run.regions.breakdown;
    let gap =
        items(run.regions_text.of(Topic::IdleGaps)).next().map(|gap| format!("The longest gap is {gap}."));
    let parts = [
        (whole.idle_ns, "The GPU runs no recorded work for", gap.unwrap_or_default()),
        (whole.exposed_communication_ns, "Communication with no compute beside it takes", String::new()),
        (whole.exposed_copy_ns, "Copies with no kernel beside them take", String::new()),
    ];
    let notable = parts.into_iter().filter(|&(ns, ..)| ns > whole.span_ns / NOTABLE_PART);
    notable.map(|(ns, what, rest)| {
        finding(format!("{what} {} of the time.", share(ns, whole.span_ns)), rest, "time")
    })
}

fn standout(run: &Run) -> Option<Finding> {
    let (_, text) = sentences(run.regions_text.of(Topic::Regions)).find(|(ink, _)| *ink == Ink::Caution)?;
    Some(finding("One of a kind differs:", format!("{text}."), "regions"))
}
