//! Makes a trace of the events that an importer gives it, in bounded memory.
//!
//! Events are sorted on disk: first by correlation, which finds the launch of each kernel and copy
//! (`join`), and then by time, in which order they are attributed and written (`rows`).

pub mod counters;
mod join;
mod order;
mod rows;
mod sorter;
mod threads;

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Gpu, Id, KernelName, Process, Thread, Warning, Writer};

use super::events::{HostEvent, Launcher, Operation, Span, Work};
use super::{IMPORTED_FROM, kernel_name};
use counters::Counters;
use join::Join;
use order::Hosted;
use sorter::Sorter;

/// Past this, the map of kernel names starts afresh.
const SYMBOL_CACHE_BYTES: usize = 16 << 20;

pub struct Builder {
    pub writer: Writer,
    /// What is known of each GPU. Only those that did work are written.
    pub gpus: BTreeMap<Id, Gpu>,
    /// The file ends before the run did.
    pub is_cut_off: bool,
    roster: Roster,
    hosted: Sorter<Hosted>,
    host_events: u64,
    impossible_host_events: u64,
    join: Join,
    symbols: HashMap<Box<str>, Id>,
    symbol_bytes: usize,
    warnings: Vec<String>,
}

/// What waits to be written: processes, threads and counters. A row's id is its index plus one.
#[derive(Default)]
struct Roster {
    processes: Vec<Process>,
    threads: Vec<Thread>,
    process_ids: HashMap<i64, Id>,
    thread_ids: HashMap<(Id, u32), Id>,
    /// For each tid, the first process that has it.
    process_of_tid: HashMap<u32, Id>,
    counters: Counters,
}

impl Builder {
    pub fn new(writer: Writer) -> Self {
        let (gpus, roster, hosted, join, symbols, warnings) = Default::default();
        let (host_events, impossible_host_events, symbol_bytes) = (0, 0, 0);
        Self {
            writer,
            gpus,
            is_cut_off: false,
            roster,
            hosted,
            host_events,
            impossible_host_events,
            join,
            symbols,
            symbol_bytes,
            warnings,
        }
    }

    /// The process that the file knows by `key`, which is its pid unless the caller sets another.
    pub fn process(&mut self, key: i64) -> &mut Process {
        let id = self.roster.process(key);
        &mut self.roster.processes[id as usize - 1]
    }

    pub fn processes(&mut self) -> &mut [Process] {
        &mut self.roster.processes
    }

    pub fn counters(&mut self) -> &mut Counters {
        &mut self.roster.counters
    }

    pub fn threads(&mut self) -> &mut [Thread] {
        &mut self.roster.threads
    }

    pub fn thread(&mut self, process_key: i64, tid: u32) -> &mut Thread {
        let process_id = self.roster.process(process_key);
        let id = self.roster.thread(process_id, tid);
        &mut self.roster.threads[id as usize - 1]
    }

    /// For a kernel's name, mangled or not.
    pub fn symbol(&mut self, name: &str) -> Result<Id> {
        self.symbol_with(name, || kernel_name::parse(name))
    }

    /// For a kernel whose symbol is known, and what the other tool made of it.
    pub fn demangled_symbol(&mut self, mangled: &str, readable: &str) -> Result<Id> {
        let key = if mangled.is_empty() { readable } else { mangled };
        self.symbol_with(key, || kernel_name::parse_pair(key, readable))
    }

    fn symbol_with(&mut self, key: &str, parse: impl FnOnce() -> KernelName) -> Result<Id> {
        if let Some(&id) = self.symbols.get(key) {
            return Ok(id);
        }
        self.symbol_bytes += key.len() + size_of::<(Box<str>, Id)>();
        if self.symbol_bytes > SYMBOL_CACHE_BYTES {
            self.symbols.clear();
            self.symbol_bytes = 0;
        }
        let id = self.writer.symbol(&parse())?;
        self.symbols.insert(key.into(), id);
        Ok(id)
    }

    pub fn host(&mut self, span: Span, event: HostEvent, launcher: Option<Launcher>) -> Result<()> {
        // No host has been up so briefly, so such a file counts from its own first event.
        let opens_the_file = span.start_ns == 0 && (1..10_000_000_000).contains(&span.end_ns);
        if !is_possible(span.start_ns, span.end_ns) && !opens_the_file {
            self.impossible_host_events += 1;
            return Ok(());
        }
        self.host_events += 1;
        let process_id = self.roster.threads[span.thread_id as usize - 1].process_id;
        let hosted = Hosted { process_id, span, number: self.host_events, event };
        launcher.map_or(Ok(()), |launcher| self.join.add_launcher(launcher, &hosted))?;
        self.hosted.push(hosted)
    }

    pub fn marker(&mut self, span: Span, name: &str, launcher: Option<Launcher>) -> Result<()> {
        let name_id = self.writer.text(name)?;
        self.host(span, HostEvent::marker(span, name_id), launcher)
    }

    /// `texts` are the domain, the function and its arguments.
    pub fn call(
        &mut self,
        span: Span,
        texts: [&str; 3],
        stream: Option<i64>,
        launcher: Option<Launcher>,
    ) -> Result<()> {
        let [domain_id, name_id, args_id] = texts.map(|text| self.writer.text(text));
        let call = HostEvent::Call { domain_id: domain_id?, name_id: name_id?, args_id: args_id?, stream };
        self.host(span, call, launcher)
    }

    pub fn work(&mut self, work: Work) -> Result<()> {
        if matches!(work.operation, Operation::Nothing) { Ok(()) } else { self.join.add_work(work) }
    }

    pub fn is_empty(&self) -> bool {
        self.host_events + self.impossible_host_events == 0 && !self.join.has_work()
    }

    /// Something that the user should know before trusting the trace.
    pub fn warn(&mut self, message: String) {
        self.warnings.push(message);
    }

    /// Writes the trace of the file `name`, and returns what the user should be told.
    pub fn finish(self, name: &str, origin: &str, progress: &dyn Fn(f64)) -> Result<Option<String>> {
        let Self { mut writer, mut roster, mut gpus, mut warnings, .. } = self;
        let has_launchers = self.join.has_launchers();
        let work = self.join.finish(&mut roster)?;
        let progress = |done: u64| progress(done as f64 / self.host_events.max(1) as f64);
        let outcome = rows::write(self.hosted.sorted()?, work, &mut roster, &mut writer, &progress)?;

        for &id in &outcome.gpus {
            writer.insert(Gpu { id, ..gpus.remove(&id).unwrap_or_default() })?;
        }
        roster.threads.into_iter().try_for_each(|thread| writer.insert(thread))?;
        for process in roster.processes {
            let (start_ns, end_ns) = (process.start_ns.min(process.end_ns), process.end_ns);
            writer.insert(Process { start_ns, end_ns, complete: !self.is_cut_off, ..process })?;
        }
        if self.is_cut_off {
            warnings.push("the file is cut off; this is what it holds up to there".into());
        }
        let impossible = [
            (outcome.impossible_kernels, "kernel", "kernels"),
            (outcome.impossible_copies, "copy", "copies"),
            (self.impossible_host_events, "range or call", "ranges or calls"),
        ];
        warnings.extend(impossible.into_iter().filter(|it| it.0 > 0).map(|(count, one, many)| {
            let what = if count == 1 { one } else { many };
            format!(
                "left out {count} {what} with impossible times (a start of 0, or an end before the start)"
            )
        }));
        for warning in warnings {
            writer.add(|id| Warning { id, process_id: None, message: format!("{name}: {warning}") })?;
        }
        let note = match outcome.unlaunched_kernels {
            0 => None,
            _ if !has_launchers => None,
            1 => Some(format!("{name}: the launch of 1 kernel is not in the file, so it is in no range")),
            count => Some(format!(
                "{name}: the launches of {count} kernels are not in the file, so they are in no range"
            )),
        };
        writer.metadata(IMPORTED_FROM, origin)?;
        writer.finish()?;
        Ok(note)
    }
}

impl Roster {
    fn process(&mut self, key: i64) -> Id {
        *self.process_ids.entry(key).or_insert_with(|| {
            let id = self.processes.len() as Id + 1;
            let life = Process { start_ns: i64::MAX, end_ns: 0, ..Process::default() };
            self.processes.push(Process { id, pid: key as u32, runtime_loaded: true, ..life });
            id
        })
    }

    fn thread(&mut self, process_id: Id, tid: u32) -> Id {
        *self.thread_ids.entry((process_id, tid)).or_insert_with(|| {
            let id = self.threads.len() as Id + 1;
            self.threads.push(Thread { id, process_id, tid, name: None });
            self.process_of_tid.entry(tid).or_insert(process_id);
            id
        })
    }
}

/// Tools write a start of 0 where they never learnt the time.
fn is_possible(start_ns: i64, end_ns: i64) -> bool {
    0 < start_ns && start_ns <= end_ns
}
