//! What the GPU was doing for one process, which decides what counts as idle.

use anyhow::Result;
use rtl_load::replay::{Event, Marks, Replay};
use rtl_store::{Id, Kernel, Trace};

use super::busy::Busy;
use super::span;

/// Work that a reader's selector left out kept the GPU busy all the same, so where the whole trace is at
/// hand, the work is taken from there.
pub struct Activity<'t> {
    busy: Busy,
    /// The oldest kernel that never ended, and the busy time by its launch. The GPU is not idle after that.
    unfinished: Option<(Kernel, i64)>,
    process: Id,
    whole: Option<Replay<'t>>,
    /// The event of `whole` that is not due yet.
    waiting: Option<Event>,
}

impl<'t> Activity<'t> {
    pub fn new(whole: Option<&'t Trace>) -> Result<Self> {
        let whole = whole.map(|trace| Replay::new(trace, Marks::Skip)).transpose()?;
        Ok(Self { busy: Busy::default(), unfinished: None, process: 0, whole, waiting: None })
    }

    pub fn begin_process(&mut self, process: Id) -> Result<()> {
        (self.busy, self.unfinished, self.process, self.waiting) = (Busy::default(), None, process, None);
        let Some(whole) = &mut self.whole else { return Ok(()) };
        while let Some(earlier) = whole.next_process().filter(|&next| next < process) {
            whole.next_of(earlier)?;
        }
        self.waiting = whole.next_of(process)?;
        Ok(())
    }

    /// Notes work of the trace that is being measured.
    pub fn add(&mut self, start: i64, end: i64) {
        if self.whole.is_none() {
            self.busy.add(start, end);
        }
    }

    /// Notes a kernel that never ended, of the trace that is being measured.
    pub fn add_unfinished(&mut self, kernel: Kernel) {
        if self.whole.is_none() {
            self.unfinished.get_or_insert((kernel, self.busy.until(kernel.launch_ns)));
        }
    }

    pub fn oldest_unfinished(&self) -> Option<Kernel> {
        self.unfinished.map(|(kernel, _)| kernel)
    }

    /// See [`Busy::until`].
    #[inline]
    pub fn busy_until(&mut self, now: i64) -> Result<i64> {
        while let Some(whole) = &mut self.whole
            && let Some(event) = self.waiting.take_if(|event| event.thread_and_time().1 < now)
        {
            let busy_ns = self.busy.until(event.thread_and_time().1);
            let times = match event {
                Event::Kernel(kernel) if kernel.end_ns.is_none() => {
                    self.unfinished.get_or_insert((kernel, busy_ns));
                    None
                }
                Event::Kernel(kernel) => kernel.start_ns.zip(kernel.end_ns),
                Event::Copy(copy) => copy.start_ns.zip(copy.end_ns),
                _ => None,
            };
            times.into_iter().for_each(|(start, end)| self.busy.add(start, end.max(start)));
            self.waiting = whole.next_of(self.process)?;
        }
        let busy_ns = self.busy.until(now);
        let stuck = self.unfinished.as_ref().filter(|(kernel, _)| kernel.launch_ns < now);
        Ok(stuck.map_or(busy_ns, |(kernel, before_ns)| before_ns.saturating_add(span(kernel.launch_ns, now))))
    }

    /// When all the work launched so far is done.
    pub fn last_end(&self) -> Option<i64> {
        self.busy.last_end()
    }
}
