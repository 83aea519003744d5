//! Labels each node that a capture adds with the ranges that are open.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rtl_graphs::{CapturedRanges, Label};
use rtl_journal::stack::NO_STACK;
use rtl_select::Scope;

use super::hip::{GraphHandle, KernelCall, NodeHandle, Stream};
use super::labels::Labels;
use super::open_ranges::OpenRanges;
use super::{lock, range_log, this_thread};
use crate::recorder::{session, with_thread};

static CAPTURES: LazyLock<Mutex<Captures>> = LazyLock::new(Mutex::default);

pub fn captures() -> MutexGuard<'static, Captures> {
    lock(&CAPTURES)
}

#[derive(Default)]
pub struct Captures {
    running: Vec<Capture>,
    log: range_log::Reader,
    open: OpenRanges,
    pub labels: Labels,
    /// The graph and thread of the last launch, and its label. That holds until the log has news.
    last: Option<((GraphHandle, u64), Label)>,
}

struct Capture {
    origin: Stream,
    thread: u64,
    graph: GraphHandle,
    /// Earlier ranges were open before it began, and are not captured.
    first_serial: u64,
    /// Whether the ranges of its thread also enclose what other threads launch into it.
    spans_threads: bool,
    takes_stacks: bool,
}

impl Captures {
    /// A `graph` that is new may have the handle of one that is gone.
    pub fn begin(&mut self, origin: Stream, graph: GraphHandle, is_new: bool) {
        self.last = None;
        self.running.retain(|capture| !capture.began_on(origin) && capture.graph != graph);
        if self.running.is_empty() {
            self.open.restart(&mut self.log);
        } else {
            self.open.catch_up(&mut self.log);
        }
        if is_new {
            self.labels.forget_graph(graph);
        }
        let settings = session().map(|session| session.settings);
        self.running.push(Capture {
            origin,
            thread: this_thread(),
            graph,
            first_serial: self.open.next_serial,
            spans_threads: settings.is_some_and(|it| it.policy.scope == Scope::Process),
            takes_stacks: settings.is_some_and(|it| it.stacks),
        });
        range_log::switch(true);
    }

    /// Ends the capture that began on `origin`. Unless it `has_succeeded`, HIP has destroyed its graph.
    pub fn end(&mut self, origin: Stream, has_succeeded: bool) {
        let Some(index) = self.running.iter().position(|capture| capture.began_on(origin)) else { return };
        self.last = None;
        let Capture { graph, first_serial, .. } = self.running.swap_remove(index);
        self.open.catch_up(&mut self.log);
        if !has_succeeded {
            self.labels.forget_graph(graph);
        } else if self.open.next_serial > first_serial {
            self.labels.of(graph).was_marked = true;
        }
        if self.running.is_empty() {
            range_log::switch(false);
        }
    }

    /// The calling thread has just launched into `graph`, whose newest node on that stream is `node`.
    #[inline(always)]
    pub fn label_node(&mut self, graph: GraphHandle, node: NodeHandle, launched: Option<&KernelCall>) {
        let label = match self.last {
            Some((launcher, label)) if launcher == (graph, this_thread()) && !self.log.has_news() => {
                Some(label)
            }
            _ => self.find_label(graph),
        };
        if let Some(label) = label {
            self.labels.of(graph).nodes.add(node, label, launched);
        }
    }

    /// None if the capture's beginning was not seen.
    #[inline(never)]
    fn find_label(&mut self, graph: GraphHandle) -> Option<Label> {
        let capture = self.running.iter().find(|capture| capture.graph == graph)?;
        self.open.catch_up(&mut self.log);
        let range = capture.innermost(&self.open, self.labels.of(graph).ranges.change());
        let stack = capture.takes_stacks.then(|| with_thread(|thread| thread.stack_id())).flatten();
        let label = Label { range, stack: stack.unwrap_or(NO_STACK) };
        self.last = (!capture.takes_stacks).then_some(((graph, this_thread()), label));
        Some(label)
    }
}

impl Capture {
    fn began_on(&self, stream: Stream) -> bool {
        self.origin == stream && (stream != Stream::PER_THREAD || self.thread == this_thread())
    }

    /// Captures the ranges around the calling thread, and returns the innermost.
    #[inline]
    fn innermost(&self, open: &OpenRanges, ranges: &mut CapturedRanges) -> Option<u32> {
        // PyTorch launches a captured backward pass from another thread.
        let is_helper = self.spans_threads && this_thread() != self.thread;
        let around = if is_helper { open.of(self.thread, self.first_serial) } else { &[] };
        let mut innermost = None;
        for range in around.iter().chain(open.of(this_thread(), self.first_serial)) {
            innermost = Some(range.capture(self.graph, innermost, ranges));
        }
        innermost
    }
}
