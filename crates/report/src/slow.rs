//! Slow instances, with their cause.

use anyhow::Result;
use rtl_store::{Id, Process, Thread, Trace};
use serde::Serialize;

use crate::kernels::print_omitted;
use crate::measure::{Catalog, Outlier, Profile, bare, span, text};
use crate::occurrences::{Occurrence, occurrences};
use crate::process::Identity;
use crate::text::units::{bytes, duration, times};
use crate::text::{Ink, Page};

const DEFAULT_ROWS: usize = 10;
/// By default, the list ends where the time lost drops by this factor: the rest is jitter.
const DROP: i64 = 3;

#[derive(Serialize)]
pub struct SlowInstances {
    slow: Vec<Slow>,
    slow_omitted: usize,
    #[serde(skip)]
    names_processes: bool,
}

#[derive(Serialize)]
struct Slow {
    name: String,
    path: Vec<String>,
    occurrence: u64,
    selector: String,
    #[serde(skip)]
    place: Occurrence,
    range_id: Id,
    #[serde(flatten)]
    process: Identity,
    start_ns: i64,
    unclosed: bool,
    host_ns: i64,
    median_ns: i64,
    peers: u64,
    gpu_ns: i64,
    gpu_idle_ns: i64,
    causes: Vec<Cause>,
}

#[derive(Serialize)]
struct Cause {
    kind: Kind,
    name: String,
    duration_ns: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Range,
    Call,
    Copy,
    Kernel,
    Unfinished,
}

impl SlowInstances {
    /// `whole` is the trace that a selector cut `trace` from.
    pub fn of(
        trace: &Trace,
        whole: Option<&Trace>,
        profile: &Profile,
        names_processes: bool,
        rows: Option<usize>,
    ) -> Result<Self> {
        // One long warm-up must not hide the rest, so a drop after the first does not count.
        let drop = profile
            .outliers
            .windows(2)
            .skip(1)
            .position(|pair| pair[1].excess_ns() < pair[0].excess_ns() / DROP);
        let by_default = drop.map_or(DEFAULT_ROWS, |at| DEFAULT_ROWS.min(at + 2));
        let shown = profile.outliers.iter().take(rows.unwrap_or(by_default));
        let mut slow: Vec<Slow> =
            shown.map(|outlier| describe(trace, profile, outlier)).collect::<Result<_>>()?;
        let ranges: Vec<_> = slow.iter().map(|it| (it.range_id, it.process.process_id, &*it.name)).collect();
        let places = occurrences(whole.unwrap_or(trace), &ranges)?;
        for (it, place) in slow.iter_mut().zip(places) {
            (it.occurrence, it.selector, it.place) =
                (place.number, place.escape(&it.name) + &place.index(), place);
        }
        Ok(Self { slow_omitted: profile.outliers.len() - slow.len(), slow, names_processes })
    }

    pub fn print(&self, page: &mut Page) {
        if self.slow.is_empty() && self.slow_omitted == 0 {
            page.gap();
            return page.line(0, Ink::Faint, "No slow instances.");
        }
        page.heading("Slow instances");
        let causes = self.slow.iter().flat_map(|slow| &slow.causes);
        let kernels = causes
            .filter(|cause| matches!(cause.kind, Kind::Kernel | Kind::Unfinished))
            .map(|cause| cause.name.as_str());
        let mut kernels = page.kernel_names(kernels).into_iter();
        for slow in &self.slow {
            let mut line = page.name(&slow.place.escape(&slow.name)) + &slow.place.index();
            if self.names_processes {
                line += &format!(" in {}", slow.process.brief());
            }
            let ending = if slow.unclosed { " and never closed" } else { "" };
            let ratio = times(slow.host_ns, slow.median_ns);
            line += &format!(": {}{ending}, {ratio} the median", duration(slow.host_ns));
            if slow.gpu_idle_ns > 0 {
                line += &format!("; GPU idle {}", duration(slow.gpu_idle_ns));
            }
            for cause in &slow.causes {
                let name = page.name(&cause.name);
                let what = match cause.kind {
                    Kind::Range => format!("host in {name}"),
                    Kind::Call => format!("call {name}"),
                    Kind::Copy => format!("copy {name} of {}", bytes(cause.bytes.unwrap_or(0))),
                    Kind::Kernel => format!("kernel {}", kernels.next().unwrap_or(name)),
                    Kind::Unfinished => format!("unfinished kernel {}", kernels.next().unwrap_or(name)),
                };
                line += &format!("; {what} {}", duration(cause.duration_ns));
            }
            page.line(2, Ink::Plain, &line);
        }
        print_omitted(page, self.slow_omitted, "slow instance");
    }
}

fn describe(trace: &Trace, profile: &Profile, outlier: &Outlier) -> Result<Slow> {
    let instance = &outlier.instance;
    let thread = trace.get::<Thread>(instance.range.thread_id)?.unwrap_or_default();
    Ok(Slow {
        name: bare(&text(trace, instance.range.name_id)?).into(),
        path: profile.tree.path(instance.node),
        occurrence: 0,
        selector: String::new(),
        place: Occurrence::default(),
        range_id: instance.range.id,
        process: (&trace.get::<Process>(thread.process_id)?.unwrap_or_default()).into(),
        start_ns: instance.range.start_ns,
        unclosed: instance.range.unclosed,
        host_ns: instance.totals.host_ns,
        median_ns: outlier.median_ns,
        peers: outlier.peers,
        gpu_ns: instance.totals.gpu_ns,
        gpu_idle_ns: instance.totals.gpu_idle_ns,
        causes: causes(trace, profile, outlier, thread.process_id)?,
    })
}

/// The single things that are long enough to explain half of the time lost.
fn causes(trace: &Trace, profile: &Profile, outlier: &Outlier, process: Id) -> Result<Vec<Cause>> {
    let (instance, enough) = (&outlier.instance, outlier.excess_ns() / 2);
    let (range, kernel, copy) = (instance.suspects.range, instance.suspects.kernel, instance.suspects.copy);
    let call = range.what.call;
    let gpu_took_longer = instance.totals.gpu_ns - outlier.least_gpu_ns >= enough;
    let cause = |kind, name: &str, duration_ns| Cause { kind, name: name.into(), duration_ns, bytes: None };
    let mut causes = Vec::new();
    if range.ns > enough && range.what.range_id != instance.range.id {
        causes.push(cause(Kind::Range, bare(&text(trace, range.what.name_id)?), range.ns));
    }
    if call.ns > enough.max(range.ns / 2) {
        causes.push(cause(Kind::Call, &text(trace, call.what)?, call.ns));
    }
    if gpu_took_longer && copy.ns > enough {
        let (kind, bytes) = copy.what;
        causes.push(Cause { bytes: Some(bytes), ..cause(Kind::Copy, &text(trace, kind)?, copy.ns) });
    }
    if gpu_took_longer && kernel.ns > enough {
        causes.push(cause(Kind::Kernel, profile.kernels.label(kernel.what), kernel.ns));
    }
    // A kernel that is meant to run for ever does not explain the ranges that come and go meanwhile.
    if let Some(stuck) = profile.unfinished.get(&process)
        && (instance.range.unclosed || stuck.launch_ns >= instance.range.start_ns)
        && let stuck_ns = span(stuck.launch_ns.max(instance.range.start_ns), instance.end_ns)
        && stuck_ns > enough
    {
        // With a selector, the kernel may be none of the profile's.
        let mut catalog = Catalog::default();
        let function = catalog.launch(trace, stuck.shape_id)?.function;
        causes.push(cause(Kind::Unfinished, catalog.label(function), stuck_ns));
    }
    Ok(causes)
}
