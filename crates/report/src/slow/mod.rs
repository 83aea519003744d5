//! Slow instances, with their causes.

mod causes;
mod contents;

use std::collections::btree_map::{BTreeMap, Entry};

use anyhow::Result;
use rtl_store::{Id, Process, Thread, Trace};
use serde::Serialize;

use crate::call_tree::{Stall, stalls};
use crate::kernels::print_omitted;
use crate::measure::{Baseline, Catalog, Instance, Outlier, Profile, bare, text};
use crate::occurrences::{Occurrence, occurrences};
use crate::process::Identity;
use crate::text::units::{count, duration, times};
use crate::text::{Ink, Page};
use causes::Cause;
use contents::Contents;

const DEFAULT_ROWS: usize = 10;
/// By default, the list ends where the time lost drops by this factor: the rest is jitter.
const DROP: i64 = 3;
const MAX_CACHED_CONTENTS: usize = 16;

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
    /// For a replay of a graph, which is no range and has no selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<u32>,
    range_id: Option<Id>,
    #[serde(flatten)]
    process: Identity,
    start_ns: i64,
    unclosed: bool,
    host_ns: i64,
    median_ns: i64,
    peers: u64,
    gpu_ns: i64,
    gpu_idle_ns: i64,
    typical: Option<Typical>,
    /// If `--slower-than` kept it. Its peers are then the discarded ones; without any, this is the median.
    threshold_ns: Option<i64>,
    causes: Vec<Cause>,
}

/// The peer that it is explained against.
#[derive(Serialize)]
struct Typical {
    name: String,
    range_id: Option<Id>,
    start_ns: i64,
    host_ns: i64,
    gpu_ns: i64,
    gpu_idle_ns: i64,
}

impl SlowInstances {
    pub fn of(trace: &Trace, profile: &Profile, processes: &[Process], rows: Option<usize>) -> Result<Self> {
        let shown = profile.outliers.iter().take(rows.unwrap_or_else(|| default_rows(&profile.outliers)));
        let (catalog, typical) = Default::default();
        let mut explainer = Explainer { trace, profile, processes, catalog, typical };
        let mut slow: Vec<Slow> = shown.map(|outlier| explainer.describe(outlier)).collect::<Result<_>>()?;
        let stall = |outlier: &Outlier| {
            let Instance { range, end_ns, .. } = outlier.instance;
            Stall {
                thread_id: range.thread_id,
                start_ns: range.start_ns,
                end_ns,
                enough_ns: outlier.excess_ns() / 2,
            }
        };
        let culprits = stalls(trace, &Vec::from_iter(profile.outliers[..slow.len()].iter().map(stall)))?;
        // A replayed range's times are the GPU's.
        for (it, culprit) in slow.iter_mut().zip(culprits).filter(|(it, _)| it.replay.is_none()) {
            it.causes.extend(culprit.map(Cause::function));
        }
        let ranges: Vec<_> =
            slow.iter().map(|it| (it.range_id.unwrap_or(0), it.process.process_id, &*it.name)).collect();
        let places = occurrences(trace.unfiltered().unwrap_or(trace), &ranges)?;
        for (it, place) in slow.iter_mut().zip(places).filter(|(it, _)| it.replay.is_none()) {
            (it.occurrence, it.selector, it.place) =
                (place.number, place.escape(&it.name) + &place.index(), place);
        }
        Ok(Self {
            slow_omitted: profile.outliers.len() - slow.len(),
            slow,
            names_processes: processes.len() > 1,
        })
    }

    pub fn print(&self, page: &mut Page) {
        if self.slow.is_empty() && self.slow_omitted == 0 {
            page.gap();
            return page.line(0, Ink::Faint, "No slow instances.");
        }
        page.heading("Slow instances");
        let causes = self.slow.iter().flat_map(|slow| &slow.causes);
        let mut kernels = page.kernel_names(causes.filter_map(Cause::kernel_name)).into_iter();
        for slow in &self.slow {
            let mut line = match slow.replay {
                Some(replay) => format!("replay {replay} of {}", slow.name),
                None => page.name(&slow.place.escape(&slow.name)) + &slow.place.index(),
            };
            if self.names_processes {
                line += &format!(" in {}", slow.process.brief());
            }
            let ending = if slow.unclosed { " and never closed" } else { "" };
            let ratio = times(slow.host_ns, slow.median_ns);
            let baseline = match slow.threshold_ns {
                None => "the median".into(),
                Some(_) if slow.peers == 0 => "the limit, which no instance was under".into(),
                Some(_) => format!("the median of {} discarded", count(slow.peers as i64)),
            };
            line += &format!(": {}{ending}, {ratio} {baseline}", duration(slow.host_ns));
            if slow.gpu_idle_ns > 0 {
                line += &format!("; GPU idle {}", duration(slow.gpu_idle_ns));
            }
            for cause in &slow.causes {
                line += &format!("; {}", cause.text(page, cause.kernel_name().and_then(|_| kernels.next())));
            }
            page.line(2, Ink::Plain, &line);
        }
        print_omitted(page, self.slow_omitted, "slow instance");
    }
}

fn name_of(trace: &Trace, profile: &Profile, instance: &Instance) -> Result<String> {
    Ok(match instance.replay {
        Some(_) => profile.tree.nodes[instance.node].name.clone(),
        None => bare(&text(trace, instance.range.name_id)?).into(),
    })
}

fn default_rows(outliers: &[Outlier]) -> usize {
    // One long warm-up must not hide the rest, so a drop after the first does not count.
    let drop = outliers.windows(2).skip(1).position(|pair| pair[1].excess_ns() < pair[0].excess_ns() / DROP);
    let last_big = outliers.iter().rposition(Outlier::is_big).map_or(0, |at| at + 1);
    drop.map_or(DEFAULT_ROWS, |at| DEFAULT_ROWS.min(last_big.max(at + 2)))
}

struct Explainer<'a> {
    trace: &'a Trace,
    profile: &'a Profile,
    processes: &'a [Process],
    catalog: Catalog,
    /// By whether it was discarded, and its id. Most slow instances share their typical one.
    typical: BTreeMap<(bool, Id), Contents>,
}

impl Explainer<'_> {
    fn describe(&mut self, outlier: &Outlier) -> Result<Slow> {
        let (trace, Instance { range, node, replay, totals, .. }) = (self.trace, outlier.instance);
        let process_id = trace.get::<Thread>(range.thread_id)?.unwrap_or_default().process_id;
        let mut causes = self.causes(outlier)?;
        if let Some(stuck) = self.profile.unfinished.get(&process_id) {
            causes.extend(causes::unfinished(trace, outlier, stuck)?);
        }
        let (typical, threshold_ns) = match &outlier.baseline {
            Baseline::Typical(typical) => (Some(Typical::of(trace, self.profile, typical)?), None),
            Baseline::Discarded(fast) => (None, Some(fast.threshold_ns)),
        };
        Ok(Slow {
            name: name_of(trace, self.profile, &outlier.instance)?,
            path: self.profile.tree.path(node),
            occurrence: replay.unwrap_or(0).into(),
            selector: String::new(),
            place: Occurrence::default(),
            replay,
            range_id: replay.is_none().then_some(range.id),
            process: Identity::among(process_id, self.processes),
            start_ns: range.start_ns,
            unclosed: range.unclosed,
            host_ns: totals.host_ns,
            median_ns: outlier.median_ns,
            peers: outlier.peers,
            gpu_ns: totals.gpu_ns,
            gpu_idle_ns: totals.gpu_idle_ns,
            typical,
            threshold_ns,
            causes,
        })
    }

    fn causes(&mut self, outlier: &Outlier) -> Result<Vec<Cause>> {
        if self.typical.len() == MAX_CACHED_CONTENTS {
            self.typical.clear();
        }
        let id = match &outlier.baseline {
            Baseline::Typical(typical) => typical.range.id,
            Baseline::Discarded(fast) => fast.id,
        };
        let typical = match (self.typical.entry((outlier.was_kept(), id)), &outlier.baseline) {
            (Entry::Occupied(known), _) => known.into_mut(),
            (Entry::Vacant(new), Baseline::Typical(it)) => {
                new.insert(Contents::of(self.trace, it, &mut self.catalog)?)
            }
            (Entry::Vacant(new), Baseline::Discarded(_)) => {
                new.insert(Contents::of_discarded(self.trace, id)?)
            }
        };
        let slow = Contents::of(self.trace, &outlier.instance, &mut self.catalog)?;
        causes::causes(self.trace, outlier, &slow, typical)
    }
}

impl Typical {
    fn of(trace: &Trace, profile: &Profile, instance: &Instance) -> Result<Self> {
        let Instance { range, replay, totals, .. } = instance;
        Ok(Self {
            name: name_of(trace, profile, instance)?,
            range_id: replay.is_none().then_some(range.id),
            start_ns: range.start_ns,
            host_ns: totals.host_ns,
            gpu_ns: totals.gpu_ns,
            gpu_idle_ns: totals.gpu_idle_ns,
        })
    }
}
