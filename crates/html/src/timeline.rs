//! A small timeline of what happened during one instance of a region.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use maud::{Markup, html};
use rtl_report::text::clip;
use rtl_report::text::units::duration;
use rtl_store::replay::{Event, Marks, Replay};
use rtl_store::{Id, Process, Range, Thread, Trace, printable};

/// What is shorter than this part of the instance is drawn together with its neighbours.
const RESOLUTION: i64 = 150;
const MAX_SLICES: usize = 150;
const MAX_DEPTH: usize = 4;
const MAX_QUEUES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Ranges { depth: usize },
    Calls,
    Kernels { queue: usize },
    Copies,
}

struct Slice {
    start_ns: i64,
    end_ns: i64,
    /// The name of the first, and how many it stands for.
    name: Rc<str>,
    count: usize,
}

pub struct Timeline {
    range: Range,
    process_id: Id,
    end_ns: i64,
    /// The ends of the ranges that are open.
    open: Vec<i64>,
    queues: Vec<Id>,
    lanes: BTreeMap<Lane, Vec<Slice>>,
}

/// The timelines of these ranges, in one pass over the trace.
pub fn timelines(trace: &Trace, ranges: impl Iterator<Item = Id>) -> Result<BTreeMap<Id, Timeline>> {
    let mut timelines: BTreeMap<_, _> =
        ranges.map(|id| Ok((id, Timeline::new(trace, id)?))).collect::<Result<_>>()?;
    let mut replay = Replay::new(trace, Marks::Skip)?;
    while let Some(process) = replay.next_process().filter(|_| !timelines.is_empty()) {
        let mut own: Vec<_> = timelines.values_mut().filter(|it| it.process_id == process).collect();
        while let Some(event) = replay.next_of(process)? {
            own.iter_mut().try_for_each(|timeline| timeline.note(trace, &event))?;
        }
    }
    Ok(timelines)
}

impl Timeline {
    fn new(trace: &Trace, range_id: Id) -> Result<Self> {
        let range: Range = trace.row(range_id)?;
        let process: Process = trace.row(trace.row::<Thread>(range.thread_id)?.process_id)?;
        let (end_ns, lanes) = (range.end_ns.unwrap_or(process.end_ns), BTreeMap::new());
        Ok(Self { range, process_id: process.id, end_ns, open: Vec::new(), queues: Vec::new(), lanes })
    }

    /// Until the instance has closed and the work that it launched has ended.
    pub fn whole_ns(&self) -> i64 {
        let last = self.lanes.values().flatten().map(|slice| slice.end_ns).fold(self.end_ns, i64::max);
        last.saturating_sub(self.range.start_ns).max(1)
    }

    /// What is drawn. A GPU that is far behind would leave no room for the host's part.
    pub fn span_ns(&self) -> i64 {
        self.whole_ns().min(self.end_ns.saturating_sub(self.range.start_ns).saturating_mul(2).max(1))
    }

    fn note(&mut self, trace: &Trace, event: &Event) -> Result<()> {
        let (during, thread) = (self.range.start_ns..=self.end_ns, self.range.thread_id);
        let until_end = |end_ns: Option<i64>| end_ns.map_or(*during.end(), |it| it.min(*during.end()));
        match event {
            Event::Range(it)
                if during.contains(&it.start_ns) && it.thread_id == thread && it.id >= self.range.id =>
            {
                self.open.retain(|&end_ns| end_ns > it.start_ns);
                let depth = self.open.len();
                if depth < MAX_DEPTH && it.start_ns < self.end_ns {
                    self.open.push(until_end(it.end_ns));
                    self.add(
                        Lane::Ranges { depth },
                        it.start_ns,
                        until_end(it.end_ns),
                        trace.text(it.name_id)?,
                    );
                }
            }
            Event::Call(it) if during.contains(&it.start_ns) && it.thread_id == thread => {
                self.add(Lane::Calls, it.start_ns, until_end(it.end_ns), trace.text(it.name_id)?);
            }
            Event::Kernel(it) if during.contains(&it.launch_ns) && it.launch_ns < self.end_ns => {
                let known = self.queues.iter().position(|&queue| queue == it.queue_id);
                let queue = known.unwrap_or(self.queues.len()).min(MAX_QUEUES - 1);
                self.queues.extend((queue == self.queues.len()).then_some(it.queue_id));
                let name = trace.launch(it.shape_id)?.map_or("".into(), |launch| Rc::clone(&launch.label));
                let (start_ns, end_ns) = it.start_ns.zip(it.end_ns).unwrap_or((it.launch_ns, self.end_ns));
                self.add(Lane::Kernels { queue }, start_ns, end_ns, name);
            }
            Event::Copy(it) if during.contains(&it.launch_ns) && it.launch_ns < self.end_ns => {
                let (start_ns, end_ns) = it.start_ns.zip(it.end_ns).unwrap_or((it.launch_ns, self.end_ns));
                self.add(Lane::Copies, start_ns, end_ns, trace.text(it.kind_id)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, lane: Lane, start_ns: i64, end_ns: i64, name: Rc<str>) {
        let speck_ns = self.end_ns.saturating_sub(self.range.start_ns) / RESOLUTION;
        let slices = self.lanes.entry(lane).or_default();
        let is_full = slices.len() == MAX_SLICES;
        let joins = |last: &Slice| {
            let is_speck = |from: i64, to: i64| to.saturating_sub(from) < speck_ns;
            is_speck(last.start_ns, last.end_ns) && is_speck(last.end_ns.min(start_ns), end_ns)
        };
        match slices.last_mut() {
            Some(last) if is_full || joins(last) => {
                (last.end_ns, last.count) = (last.end_ns.max(end_ns), last.count + 1)
            }
            _ => slices.push(Slice { start_ns, end_ns, name, count: 1 }),
        }
    }

    /// The whole width stands for `width_ns`.
    pub fn draw(&self, width_ns: i64) -> Markup {
        let percent =
            |from: i64, to: i64| format!("{:.2}%", 100.0 * to.saturating_sub(from) as f64 / width_ns as f64);
        html! {
            .timeline {
                @if self.whole_ns() > width_ns {
                    p.note { "The GPU's work goes on past the edge, until " (duration(self.whole_ns())) " after the start." }
                }
                @for (lane, slices) in &self.lanes {
                    @let (class, title) = match lane {
                        Lane::Ranges { depth } => ("ranges", if *depth == 0 { "Ranges" } else { "" }),
                        Lane::Calls => ("calls", "Calls"),
                        Lane::Kernels { queue } => ("kernels", if *queue == 0 { "Kernels" } else { "" }),
                        Lane::Copies => ("copies", "Copies"),
                    };
                    div class={ "lane " (class) } {
                        span { (title) }
                        div {
                            @for slice in slices {
                                @let (label, ns) = (slice.label(), slice.end_ns.saturating_sub(slice.start_ns));
                                b title={ (label) "\n" (duration(ns)) } style={
                                    "left:" (percent(self.range.start_ns, slice.start_ns))
                                    ";width:" (percent(slice.start_ns, slice.end_ns))
                                } { @if ns > width_ns / 30 { (label) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Slice {
    fn label(&self) -> String {
        let name = clip(&printable(&self.name), 60);
        if self.count == 1 { name } else { format!("{name} and {} more", self.count - 1) }
    }
}
