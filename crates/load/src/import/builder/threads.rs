//! What each thread of one process is in the middle of: its call stack, a collective, a backward pass.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Frame, Id, Writer};

use crate::import::events::{Pass, Span};

#[derive(Default)]
pub struct Threads {
    by_id: HashMap<Id, State>,
    /// The thread that last ran a forward operator, and so waits for the backward pass.
    forward: Option<Id>,
}

#[derive(Default)]
struct State {
    /// Outermost first.
    stack: Vec<Running>,
    /// The call's id and end.
    collective: Option<(Id, i64)>,
    runs_backward: bool,
}

struct Running {
    end_ns: i64,
    /// Its id is 0 until a launch needs it.
    frame: Frame,
}

impl Threads {
    pub fn new(main_thread: Option<Id>) -> Self {
        Self { forward: main_thread, ..Self::default() }
    }

    pub fn note_pass(&mut self, thread_id: Id, pass: Pass) {
        let state = self.by_id.entry(thread_id).or_default();
        match pass {
            // Checkpointing runs forward operators again, inside the backward pass.
            Pass::Forward if state.runs_backward => {}
            Pass::Forward => self.forward = Some(thread_id),
            Pass::Backward => state.runs_backward |= self.forward != Some(thread_id),
        }
    }

    /// The thread that waits for this one's backward pass.
    pub fn served_by(&self, thread_id: Id) -> Option<Id> {
        self.forward.filter(|_| self.by_id.get(&thread_id).is_some_and(|state| state.runs_backward))
    }

    /// A frame that has an id is a whole stack.
    pub fn enter(&mut self, span: Span, frame: Frame) {
        let stack = &mut self.by_id.entry(span.thread_id).or_default().stack;
        while stack.pop_if(|running| running.end_ns <= span.start_ns).is_some() {}
        stack.push(Running { end_ns: span.end_ns, frame });
    }

    /// The innermost frame at `time_ns`. A backward thread that runs no Python has that of `backward()`.
    pub fn stack(&mut self, thread_id: Id, time_ns: i64, writer: &mut Writer) -> Result<Option<Id>> {
        for thread_id in [Some(thread_id), self.served_by(thread_id)].into_iter().flatten() {
            let Some(State { stack, .. }) = self.by_id.get_mut(&thread_id) else { continue };
            while stack.pop_if(|running| running.end_ns < time_ns).is_some() {}
            let known = stack.iter().rposition(|running| running.frame.id != 0).unwrap_or(0);
            let mut parent_id = None;
            for Running { frame, .. } in &mut stack[known..] {
                if frame.id == 0 {
                    frame.id = writer.intern(Frame { parent_id, ..*frame })?;
                }
                parent_id = Some(frame.id);
            }
            if parent_id.is_some() {
                return Ok(parent_id);
            }
        }
        Ok(None)
    }

    pub fn begin_collective(&mut self, span: Span, call_id: Id) {
        self.by_id.entry(span.thread_id).or_default().collective = Some((call_id, span.end_ns));
    }

    pub fn collective(&self, thread_id: Id, time_ns: i64) -> Option<Id> {
        let (call_id, end_ns) = self.by_id.get(&thread_id)?.collective?;
        (time_ns <= end_ns).then_some(call_id)
    }
}
