//! `rtl info`: where a trace came from, and how much it holds.

use std::collections::BTreeMap;

use anyhow::Result;
use rtl_store::{
    Call, Gpu, Id, Kernel, Mark, MemoryCopy, Metadata, Process, Queue, Range, Setting, Stream, Thread, Trace,
};
use serde::Serialize;

use crate::Report;
use crate::accounting::Accounting;
use crate::measure::span;
use crate::process::{GroupedWarning, Identity, print_warnings, warnings};
use crate::text::units::{change, counted, duration};
use crate::text::{Ink, Page};

#[derive(Serialize)]
pub struct Info {
    metadata: Vec<Fact>,
    counts: Counts,
    accounting: Accounting,
    processes: Vec<ProcessRow>,
    gpus: Vec<GpuRow>,
    warnings: Vec<GroupedWarning>,
}

#[derive(Serialize)]
struct Fact {
    tag: String,
    value: String,
}

#[derive(Serialize)]
struct Counts {
    kernels: i64,
    ranges: i64,
    marks: i64,
    calls: i64,
    copies: i64,
    threads: i64,
    queues: i64,
    streams: i64,
}

#[derive(Serialize)]
struct ProcessRow {
    #[serde(flatten)]
    identity: Identity,
    command: String,
    complete: bool,
    duration_ns: i64,
    clock_offset_ns: i64,
    accounting: Accounting,
    settings: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct GpuRow {
    gpu: Id,
    host: String,
    name: Option<String>,
    model: Option<String>,
    architecture: Option<String>,
    pci_address: Option<String>,
    uuid: Option<String>,
}

impl Info {
    pub fn of(trace: &Trace) -> Result<Self> {
        let processes = trace.all::<Process>()?;
        let mut settings: BTreeMap<Id, BTreeMap<String, String>> = BTreeMap::new();
        for Setting { process_id, name, value, .. } in trace.all()? {
            settings.entry(process_id).or_default().insert(name, value);
        }
        let process_row = |process: &Process| ProcessRow {
            identity: process.into(),
            command: process.command.clone(),
            complete: process.complete,
            duration_ns: span(process.start_ns, process.end_ns),
            clock_offset_ns: process.clock_offset_ns,
            accounting: Accounting::of([process]),
            settings: settings.remove(&process.id).unwrap_or_default(),
        };
        let gpu_row = |Gpu { id, host, name, model, architecture, pci_address, uuid, .. }| GpuRow {
            gpu: id,
            host,
            name,
            model,
            architecture,
            pci_address,
            uuid,
        };
        Ok(Self {
            metadata: trace
                .all()?
                .into_iter()
                .map(|Metadata { tag, value, .. }| Fact { tag, value })
                .collect(),
            counts: Counts {
                kernels: trace.count::<Kernel>()?,
                ranges: trace.count::<Range>()?,
                marks: trace.count::<Mark>()?,
                calls: trace.count::<Call>()?,
                copies: trace.count::<MemoryCopy>()?,
                threads: trace.count::<Thread>()?,
                queues: trace.count::<Queue>()?,
                streams: trace.count::<Stream>()?,
            },
            accounting: Accounting::of(&processes),
            processes: processes.iter().map(process_row).collect(),
            gpus: trace.all()?.into_iter().map(gpu_row).collect(),
            warnings: warnings(trace, &processes)?,
        })
    }

    fn is_common(&self, name: &str, value: &String) -> bool {
        self.processes.iter().all(|process| process.settings.get(name) == Some(value))
    }

    fn print_process(&self, page: &mut Page, process: &ProcessRow) {
        let (ink, ending) =
            if process.complete { (Ink::Plain, "complete") } else { (Ink::Bad, "incomplete") };
        page.line(2, ink, &format!("{}: {}, {ending}", process.identity, duration(process.duration_ns)));
        page.line(4, Ink::Plain, &process.command);
        page.line(4, Ink::Plain, &process.accounting.to_string());
        if process.accounting.lost_events != 0 {
            page.line(
                4,
                Ink::Caution,
                &format!("{} lost", counted(process.accounting.lost_events, "other event")),
            );
        }
        if process.clock_offset_ns != 0 {
            page.line(4, Ink::Plain, &format!("clock moved by {}", change(process.clock_offset_ns)));
        }
        for (name, value) in process.settings.iter().filter(|(name, value)| !self.is_common(name, value)) {
            page.line(4, Ink::Plain, &format!("{name}={value}"));
        }
    }
}

impl Report for Info {
    fn write(&self, page: &mut Page) {
        let list = |counts: &[(i64, &str)]| {
            counts.iter().map(|&(number, noun)| counted(number, noun)).collect::<Vec<_>>().join(", ")
        };
        let Counts { kernels, ranges, marks, calls, copies, threads, queues, streams } = self.counts;
        page.heading("Trace");
        let events =
            [(kernels, "kernel"), (ranges, "range"), (marks, "mark"), (calls, "call"), (copies, "copy")];
        page.line(2, Ink::Plain, &list(&events));
        let processes = self.processes.len() as i64;
        let places = [(processes, "process"), (threads, "thread"), (queues, "queue"), (streams, "stream")];
        page.line(2, Ink::Plain, &list(&places));
        for Fact { tag, value } in &self.metadata {
            page.line(2, Ink::Plain, &format!("{tag}: {value}"));
        }
        let first_settings = self.processes.iter().take(1).flat_map(|process| &process.settings);
        for (at, (name, value)) in
            first_settings.filter(|(name, value)| self.is_common(name, value)).enumerate()
        {
            if at == 0 {
                page.heading("Settings");
            }
            page.line(2, Ink::Plain, &format!("{name}={value}"));
        }
        if !self.processes.is_empty() {
            page.heading("Processes");
        }
        self.processes.iter().for_each(|process| self.print_process(page, process));
        if !self.gpus.is_empty() {
            page.heading("GPUs");
        }
        for GpuRow { gpu, host, name, model, architecture, pci_address, uuid } in &self.gpus {
            let facts = [name, model, architecture, pci_address, uuid].into_iter().flatten();
            let facts: Vec<&str> = facts.map(String::as_str).filter(|fact| !fact.is_empty()).collect();
            let host = if host.is_empty() { String::new() } else { format!(" on {host}") };
            let colon = if facts.is_empty() { "" } else { ": " };
            page.line(2, Ink::Plain, &format!("GPU {gpu}{host}{colon}{}", facts.join(", ")));
        }
        if !self.warnings.is_empty() {
            page.gap();
        }
        print_warnings(page, &self.warnings, usize::MAX);
    }
}
