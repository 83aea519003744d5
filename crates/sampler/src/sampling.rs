//! Turns the kernel's records into the journal's.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::ErrorKind;

use foldhash::HashSet;
use rtl_journal::clock::now_ns;
use rtl_journal::format::Word;
use rtl_journal::record::{Samples, SamplingPaused};
use rtl_journal::{EventWriter, Journal};
use rtl_unwind::{Registers, StackTable};

use crate::Events;
use crate::notice::{Notice, What};
use crate::processes::Processes;
use crate::remote::{RemoteThread, registers_of_waiting};
use crate::ring::Ring;
use crate::waits::{Stretch, Waits};

/// A sample that is older than this when it is read has only what the kernel copied.
const FRESH_NS: u64 = 20_000_000;
const CANNOT_READ: &str = "rtl may not read the program's memory, so waiting threads and Python's frames are \
                           missing from the samples; kernel.yama.ptrace_scope must be at most 1";

pub(crate) struct Sampling<'j> {
    events: Events,
    waits: Waits,
    stacks: Stacks<'j>,
    writer: EventWriter<'j>,
    /// The tracer's threads within the program, which are not sampled.
    own_threads: HashSet<u32>,
    is_paused: bool,
    lost: u64,
}

struct Stacks<'j> {
    processes: Processes,
    table: StackTable,
    journal: &'j Journal,
    warn: fn(&str),
    was_refused: bool,
}

impl<'j> Sampling<'j> {
    pub fn new(events: Events, journal: &'j Journal, warn: fn(&str)) -> Self {
        let (processes, table) = Default::default();
        Self {
            waits: Waits::new(events.interval.as_nanos() as u64),
            events,
            stacks: Stacks { processes, table, journal, warn, was_refused: false },
            writer: journal.writer(),
            own_threads: HashSet::default(),
            is_paused: false,
            lost: 0,
        }
    }

    /// `is_paused` is the order of `rtl ctl`.
    pub fn tick(&mut self, is_paused: bool) {
        self.catch_up(false);
        if is_paused != self.is_paused {
            self.is_paused = is_paused;
            let _ = self.writer.append(0, now_ns(), &SamplingPaused { is_paused: is_paused.into() }, &[]);
        }
        if !is_paused {
            self.waits.look_at_new(|pid, tid| Some((self.stacks.of_waiting(pid, tid)?, now_ns())));
        }
    }

    pub fn finish(mut self) {
        self.catch_up(true);
        if self.lost > 0 {
            let cause = "because rtl could not keep up; give --sample a longer interval";
            self.stacks
                .warn(&format!("{} samples and switches between threads were lost, {cause}", self.lost));
        }
        self.stacks.journal.set(Word::EndedNs, now_ns());
    }

    /// Takes the records of all CPUs up to now, in time order: code is mapped on one and runs on another.
    fn catch_up(&mut self, is_last: bool) {
        let (until_ns, mut rings) = (now_ns(), std::mem::take(&mut self.events.rings));
        let next_of = |index: usize, ring: &mut Ring| {
            let time_ns = Notice::parse(ring.peek()?).map_or(0, |notice| notice.time_ns);
            (time_ns <= until_ns).then_some(Reverse((time_ns, index)))
        };
        let mut next: BinaryHeap<_> =
            rings.iter_mut().enumerate().filter_map(|(index, ring)| next_of(index, ring)).collect();
        while let Some(Reverse((_, index))) = next.pop() {
            let ring = &mut rings[index];
            ring.peek().and_then(Notice::parse).into_iter().for_each(|notice| self.take(notice));
            ring.pop();
            next.extend(next_of(index, ring));
        }
        self.events.rings = rings;
        for piece in self.waits.take_pieces(until_ns, is_last) {
            self.write(piece, true);
        }
    }

    fn take(&mut self, Notice { pid, tid, time_ns, what }: Notice) {
        let processes = &mut self.stacks.processes;
        match what {
            What::Mapped { addresses, file_offset, path } => processes.map(pid, addresses, file_offset, path),
            What::Named { by_exec: true, .. } => processes.exec(pid),
            What::Named { tid, name, .. } => {
                self.own_threads.extend(name.starts_with(b"rtl-").then_some(tid))
            }
            What::Forked { pid: child_pid, tid } => {
                self.own_threads.remove(&tid);
                processes.fork(pid, child_pid);
            }
            What::Exited => processes.thread_exited(pid),
            What::Lost { records } => {
                self.lost += records;
                self.waits.forget_all();
            }
            What::Resumed => self.waits.end(tid, time_ns).into_iter().for_each(|wait| self.write(wait, true)),
            _ if self.own_threads.contains(&tid) => {}
            What::Blocked => self.waits.begin(pid, tid, time_ns),
            What::Sample { registers, stack } if !self.is_paused => {
                let is_fresh = now_ns() < time_ns + FRESH_NS;
                if let Some(stack) = self.stacks.walk(pid, tid, registers, stack, is_fresh) {
                    self.write(Stretch { pid, tid, first_ns: time_ns, count: 1, stack }, false);
                }
            }
            What::Sample { .. } | What::Other => {}
        }
    }

    /// The journal itself reports a disk that refuses.
    fn write(&mut self, Stretch { pid, tid, first_ns, count, stack }: Stretch, is_waiting: bool) {
        let _ = self.writer.append(
            tid,
            first_ns,
            &Samples { pid, stack, count, is_waiting: is_waiting.into() },
            &[],
        );
    }
}

impl Stacks<'_> {
    fn of_waiting(&mut self, pid: u32, tid: u32) -> Option<u32> {
        match registers_of_waiting(pid, tid) {
            Ok(registers) => self.walk(pid, tid, registers?, &[], true),
            Err(error) => {
                // The kernel refuses for a process that is ending, too.
                let is_refused = error.kind() == ErrorKind::PermissionDenied && ptrace_is_restricted();
                if is_refused && !std::mem::replace(&mut self.was_refused, true) {
                    self.warn(CANNOT_READ);
                }
                Some(rtl_journal::stack::NO_STACK)
            }
        }
    }

    fn walk(&mut self, pid: u32, tid: u32, registers: Registers, copy: &[u8], is_fresh: bool) -> Option<u32> {
        let process = self.processes.by_pid.get_mut(&pid)?;
        let (mappings, stack) = (&process.mappings, (registers.sp, copy));
        let mut thread = RemoteThread { tid, mappings, stack, is_fresh, pages: Default::default() };
        let walker = process.walker.get_or_insert_default();
        walker.walk(&mut thread, registers, false);
        Some(
            self.table
                .id(walker, &mut thread, self.journal, |message| tell(self.journal, self.warn, message)),
        )
    }

    fn warn(&self, message: &str) {
        tell(self.journal, self.warn, message);
    }
}

fn tell(journal: &Journal, warn: fn(&str), message: &str) {
    warn(message);
    crate::note(journal, message);
}

fn ptrace_is_restricted() -> bool {
    std::fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.first() > Some(&b'1'))
}
