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
    /// The last answer of [`Self::innermost`], with the thread and the count of changes that it is for.
    last: Option<((u64, u64), Option<u32>)>,
}

impl Captures {
    /// A `graph` that is new may have the handle of one that is gone.
    pub fn begin(&mut self, origin: Stream, graph: GraphHandle, is_new: bool) {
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
            last: None,
        });
        range_log::switch(true);
    }

    /// Ends the capture that began on `origin`. Unless it `has_succeeded`, HIP has destroyed its graph.
    pub fn end(&mut self, origin: Stream, has_succeeded: bool) {
        let Some(index) = self.running.iter().position(|capture| capture.began_on(origin)) else { return };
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
    #[inline]
    pub fn label_node(&mut self, graph: GraphHandle, node: NodeHandle, launched: Option<&KernelCall>) {
        let Some(capture) = self.running.iter_mut().find(|capture| capture.graph == graph) else { return };
        self.open.catch_up(&mut self.log);
        let labels = self.labels.of(graph);
        let range = capture.innermost(&self.open, &mut labels.ranges);
        let stack = capture.takes_stacks.then(|| with_thread(|thread| thread.stack_id())).flatten();
        labels.nodes.add(node, Label { range, stack: stack.unwrap_or(NO_STACK) }, launched);
    }
}

impl Capture {
    fn began_on(&self, stream: Stream) -> bool {
        self.origin == stream && (stream != Stream::PER_THREAD || self.thread == this_thread())
    }

    /// Captures the ranges around the calling thread, and returns the innermost.
    #[inline]
    fn innermost(&mut self, open: &OpenRanges, ranges: &mut CapturedRanges) -> Option<u32> {
        let thread = this_thread();
        if let Some((_, range)) = self.last.filter(|(valid_for, _)| *valid_for == (thread, open.changes)) {
            return range;
        }
        // PyTorch launches a captured backward pass from another thread.
        let is_helper = self.spans_threads && thread != self.thread;
        let around = if is_helper { open.of(self.thread, self.first_serial) } else { &[] };
        let enclosing = around.iter().chain(open.of(thread, self.first_serial));
        let range = enclosing.fold(None, |parent, range| Some(range.capture(self.graph, parent, ranges)));
        self.last = Some(((thread, open.changes), range));
        range
    }
}
