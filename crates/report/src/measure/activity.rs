//! What the GPU was doing for one process, which decides what counts as idle.

use anyhow::Result;
use rtl_load::replay::{Event, Marks, Replay};
use rtl_store::{Id, Trace};

use super::busy::Busy;

/// Work that a reader's selector left out kept the GPU busy all the same, so where the whole trace is at
/// hand, the work is taken from there.
pub struct Activity<'t> {
    busy: Busy,
    process: Id,
    whole: Option<Replay<'t>>,
    /// The event of `whole` that is not due yet.
    waiting: Option<Event>,
}

impl<'t> Activity<'t> {
    pub fn new(whole: Option<&'t Trace>) -> Result<Self> {
        let whole = whole.map(|trace| Replay::new(trace, Marks::Skip)).transpose()?;
        Ok(Self { busy: Busy::default(), process: 0, whole, waiting: None })
    }

    pub fn begin_process(&mut self, process: Id) -> Result<()> {
        (self.busy, self.process, self.waiting) = (Busy::default(), process, None);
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

    /// See [`Busy::until`].
    #[inline]
    pub fn busy_until(&mut self, now: i64) -> Result<i64> {
        while let Some(whole) = &mut self.whole
            && let Some(event) = self.waiting.take_if(|event| event.thread_and_time().1 < now)
        {
            self.busy.until(event.thread_and_time().1);
            let times = match event {
                Event::Kernel(kernel) => kernel.start_ns.zip(kernel.end_ns),
                Event::Copy(copy) => copy.start_ns.zip(copy.end_ns),
                _ => None,
            };
            times.into_iter().for_each(|(start, end)| self.busy.add(start, end.max(start)));
            self.waiting = whole.next_of(self.process)?;
        }
        Ok(self.busy.until(now))
    }

    /// When all the work launched so far is done.
    pub fn last_end(&self) -> Option<i64> {
        self.busy.last_end()
    }
}
