//! Draws what GPUs did, kernels and copies, with an arrow from each launch.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use rtl_store::{Id, Kernel, MemoryCopy, Stream};

use super::gpu_ranges::GpuRanges;
use super::tracks::{GpuPart, Place, Tracks};
use super::{Arrow, Slice, Value, flag};
use crate::source::{Source, end_or_exit};

/// How many kernels of a queue, or copies, wait to be drawn in order of their start.
const SORTING_WINDOW: usize = 256;

pub fn draw(source: &Source, tracks: &mut Tracks) -> Result<()> {
    let mut ranges = GpuRanges::new(source)?;
    let mut painter = Painter { source, tracks, arrows: 0 };
    let kernels = source.events::<Kernel>().map(|kernel| {
        let kernel = kernel?;
        let queue = source.queue(kernel.queue_id)?;
        ranges.add(&kernel, queue)?;
        Ok(Waiting {
            process_id: queue.process_id,
            line: Some(queue.id),
            start_ns: kernel.start_ns,
            row: kernel,
        })
    });
    by_start(kernels, |kernel| painter.kernel(kernel))?;
    let copies = source.events::<MemoryCopy>().map(|copy| {
        let copy = copy?;
        let process_id = source.thread(copy.thread_id)?.1.id;
        Ok(Waiting { process_id, line: copy.gpu_id, start_ns: copy.start_ns, row: copy })
    });
    by_start(copies, |copy| painter.copy(copy))?;
    ranges.draw(tracks)
}

struct Waiting<T> {
    process_id: Id,
    /// What it is sorted within.
    line: Option<Id>,
    start_ns: Option<i64>,
    row: T,
}

/// Rows come in order of launch. Where threads share a queue that is not quite the order on the GPU,
/// and drawn so they would open lanes without overlapping.
fn by_start<T>(
    rows: impl Iterator<Item = Result<Waiting<T>>>,
    mut draw: impl FnMut(&T) -> Result<()>,
) -> Result<()> {
    let mut lines = BTreeMap::<_, VecDeque<Waiting<T>>>::new();
    let mut process_id = None;
    for next in rows {
        let next = next?;
        if process_id.replace(next.process_id) != Some(next.process_id) {
            std::mem::take(&mut lines).values().flatten().try_for_each(|waiting| draw(&waiting.row))?;
        }
        let line = lines.entry(next.line).or_default();
        let place = line.iter().rposition(|waiting| waiting.start_ns <= next.start_ns);
        line.insert(place.map_or(0, |before| before + 1), next);
        if line.len() > SORTING_WINDOW {
            line.pop_front().map_or(Ok(()), |first| draw(&first.row))?;
        }
    }
    lines.values().flatten().try_for_each(|waiting| draw(&waiting.row))
}

struct Painter<'a, 't> {
    source: &'a Source<'a>,
    tracks: &'a mut Tracks<'t>,
    arrows: u64,
}

/// What kernels and copies have in common.
struct Work {
    thread_id: Id,
    gpu_id: Option<Id>,
    part: GpuPart,
    launch_ns: i64,
    times: Option<(i64, i64)>,
    look: Option<Id>,
}

impl Painter<'_, '_> {
    fn kernel(&mut self, kernel: &Kernel) -> Result<()> {
        let launch = self.source.launch(kernel.shape_id)?;
        let stream = self.source.stream_of_kernel(kernel)?.map(stream_label);
        let times = kernel.start_ns.zip(kernel.end_ns);
        let sizes = |sizes| (launch.shape.grid_x != 0).then_some(Value::Sizes(sizes));
        let node = kernel.node_id.and_then(|id| self.source.graph_nodes.get(&id));
        let args = [
            ("grid", sizes(launch.shape.grid())),
            ("workgroup", sizes(launch.shape.workgroup())),
            ("graph", node.map(|node| Value::Number(node.graph_id))),
            ("replay", kernel.replay.map(|replay| Value::Number(replay.into()))),
            ("graph_position", node.and_then(|node| node.position).map(|it| Value::Number(it.into()))),
            ("stream", stream.as_deref().map(Value::Text)),
            ("unfinished", flag(times.is_none())),
        ];
        let work = Work {
            thread_id: kernel.thread_id,
            gpu_id: Some(self.source.queue(kernel.queue_id)?.gpu_id),
            part: GpuPart::Queue { id: kernel.queue_id, unfinished: times.is_none() },
            launch_ns: kernel.launch_ns,
            times,
            look: (kernel.node_id.is_none() && kernel.replay.is_none() && stream.is_none())
                .then_some(kernel.shape_id),
        };
        self.work(&work, "kernel", &launch.label, &args)
    }

    fn copy(&mut self, copy: &MemoryCopy) -> Result<()> {
        let stream = self.source.stream_of(copy.call_id)?.map(stream_label);
        let times = copy.start_ns.zip(copy.end_ns);
        let args = [
            ("bytes", Some(Value::Number(copy.bytes))),
            ("stream", stream.as_deref().map(Value::Text)),
            ("unfinished", flag(times.is_none())),
        ];
        let part = GpuPart::Copies { unfinished: times.is_none() };
        let work = Work {
            thread_id: copy.thread_id,
            gpu_id: copy.gpu_id,
            part,
            launch_ns: copy.launch_ns,
            times,
            look: None,
        };
        self.work(&work, "copy", &self.source.text(copy.kind_id)?, &args)
    }

    fn work(
        &mut self,
        work: &Work,
        category: &str,
        name: &str,
        args: &[(&'static str, Option<Value>)],
    ) -> Result<()> {
        let (_, process) = self.source.thread(work.thread_id)?;
        let place = Place::Gpu { process_id: process.id, gpu_id: work.gpu_id, part: work.part };
        let at_launch =
            Slice { category, name, start_ns: work.launch_ns, end_ns: None, arrow: None, look: None, args };
        let Some((start_ns, end_ns)) = work.times else {
            // The oldest is drawn to the end of the process. The others only waited behind it.
            let end_ns = self.tracks.is_empty(place).then(|| end_or_exit(work.launch_ns, None, process));
            return self.tracks.draw(place, &Slice { end_ns, ..at_launch });
        };
        let mut slice = Slice { start_ns, end_ns: Some(end_ns.max(start_ns)), look: work.look, ..at_launch };
        // An imported kernel may have no launch of its own, and Perfetto draws no arrow back in time.
        if work.launch_ns < start_ns {
            self.arrows += 1;
            slice.arrow = Some(Arrow::Head(self.arrows));
            let arrow = Some(Arrow::Tail(self.arrows));
            let launch =
                Slice { category: "launch", name: "launch", arrow, look: Some(0), args: &[], ..at_launch };
            self.tracks.draw(Place::Thread(work.thread_id), &launch)?;
        }
        self.tracks.draw(place, &slice)
    }
}

fn stream_label(stream: &Stream) -> Cow<'_, str> {
    stream.name.as_deref().map_or_else(|| format!("{:#x}", stream.handle).into(), Cow::Borrowed)
}
