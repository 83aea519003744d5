//! The JSON that PyTorch's profiler exports, from 1.8 on.

mod collective;
mod event;
mod header;
mod python;

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::{Result, bail};
use rtl_store::Id;

use super::events::{Dispatch, HostEvent, Launcher, Operation, Pass, Span, Work};
use super::json::{self, Json};
use super::{Builder, READABLE};
use event::Event;
use header::Header;

pub const ORIGIN: &str = "PyTorch profiler";

pub fn import(text: impl Read, builder: &mut Builder) -> Result<()> {
    let mut json = Json::new(text);
    let (header, gpus, name, damaged) = Default::default();
    let mut importer = Importer { builder, header, gpus, name, damaged };
    let outcome = if json.peek()? == b'[' {
        importer.events(&mut json)
    } else {
        json.object(|json, key| match key {
            "traceEvents" => importer.events(json),
            _ => importer.header.read(json, key),
        })
    };
    let Importer { header, gpus, damaged, .. } = importer;
    builder.is_cut_off = json::was_cut_off(outcome)?;
    match (builder.is_empty(), builder.is_cut_off) {
        (true, true) => bail!("it is cut off before its first event"),
        (true, false) if !header.is_profilers => {
            bail!("it is JSON, but holds no events of PyTorch's profiler: {READABLE}")
        }
        _ => {}
    }
    if let Some(first) = damaged.first {
        let (count, s) = (damaged.count, if damaged.count == 1 { "" } else { "s" });
        builder.warn(format!("left out {count} event{s} that cannot be read; {first}"));
    }
    header.apply(builder, gpus.into_iter());
    Ok(())
}

struct Importer<'b> {
    builder: &'b mut Builder,
    header: Header,
    gpus: BTreeSet<Id>,
    /// Where a range's name is put together.
    name: String,
    damaged: Damaged,
}

#[derive(Default)]
struct Damaged {
    count: u64,
    first: Option<String>,
}

impl Importer<'_> {
    /// The profiler does not escape all that it writes, and one such event must not cost the whole trace.
    fn events(&mut self, json: &mut Json<impl Read>) -> Result<()> {
        json.list(|json| {
            let error = match json.value::<Event>() {
                Ok(event) => return self.event(&event),
                Err(error) => error,
            };
            if !error.is::<serde_json::Error>() || (json.skip_whole().is_err() && !json.recover("ph")) {
                return Err(error);
            }
            self.damaged.count += 1;
            self.damaged.first.get_or_insert_with(|| error.to_string());
            Ok(())
        })
    }

    fn event(&mut self, event: &Event) -> Result<()> {
        match (&*event.phase.0, &*event.category.0) {
            ("X", "cpu_op" | "user_annotation" | "Operator") => self.range(event),
            ("X", "cuda_runtime" | "cuda_driver" | "Runtime") => self.call(event),
            ("X", "python_function") => {
                let (span, function) =
                    (self.span(event), python::function(&event.name.0, &mut self.builder.writer)?);
                self.builder.host(span, function, None)
            }
            ("X", "kernel" | "Kernel") => self.kernel(event),
            ("X", "gpu_memcpy" | "Memcpy") => self.copy(event, &copy_kind(&event.name.0)),
            ("X", "gpu_memset" | "Memset") => self.copy(event, "Memset"),
            ("M", _) => {
                self.note_name(event);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn span(&mut self, event: &Event) -> Span {
        let (pid, (start_ns, end_ns)) = (event.pid.integer().unwrap_or(0), event.times());
        let thread_id = self.builder.thread(pid, event.tid.integer().unwrap_or(pid) as u32).id;
        Span { thread_id, start_ns, end_ns }
    }

    fn range(&mut self, event: &Event) -> Result<()> {
        let (span, Event { name, args, .. }) = (self.span(event), event);
        self.name.clear();
        self.name += &name.0;
        // The tail that `emit_nvtx` writes, which selectors and reports pass over.
        let sizes = args.input_sizes.unquoted();
        if sizes.bytes().any(|byte| byte.is_ascii_digit()) {
            self.name += ", sizes = ";
            for letter in sizes.chars().filter(|letter| !letter.is_whitespace()) {
                self.name.extend([letter].into_iter().chain((letter == ',').then_some(' ')));
            }
        }
        let pass = if name.0.starts_with("autograd::engine::") || args.forward_thread.integer() > Some(0) {
            Some(Pass::Backward)
        } else {
            args.sequence_number.integer().map(|_| Pass::Forward)
        };
        let writer = &mut self.builder.writer;
        let range = HostEvent::Range { name_id: writer.text(&self.name)?, pass };
        let stack = args.call_stack.parse::<String>().map(|text| python::stack(&text, writer)).transpose()?;
        let collective = match collective::describe(args) {
            Some((function, args)) => {
                Some(HostEvent::Collective { name_id: writer.text(function)?, args_id: writer.text(&args)? })
            }
            None => None,
        };
        self.builder.host(span, range, args.external_id().map(Launcher::new))?;
        stack
            .flatten()
            .into_iter()
            .chain(collective)
            .try_for_each(|event| self.builder.host(span, event, None))
    }

    fn call(&mut self, event: &Event) -> Result<()> {
        let (span, name, args) = (self.span(event), &*event.name.0, &event.args);
        let domain = match name {
            _ if name.trim_start_matches('_').starts_with("hip") => "hip_runtime_api",
            _ if name.starts_with("cu") && !name.starts_with("cuda") => "cuda_driver_api",
            _ => "cuda_runtime_api",
        };
        let launcher = args.correlation.integer().map(|it| Launcher::call(it, name, args.details()));
        self.builder.call(span, [domain, name, ""], None, launcher)
    }

    fn kernel(&mut self, event: &Event) -> Result<()> {
        let (name, args) = (&*event.name.0, &event.args);
        let in_track = || event.tid.unquoted().trim_start_matches("stream ").parse().ok();
        let stream = args.stream.integer().or_else(in_track);
        let dispatch = Dispatch {
            symbol_id: self.builder.symbol(name)?,
            stream,
            grid_counts_groups: true,
            vgprs: args.registers.parse().filter(|&registers| registers > 0),
            is_collective: ["nccl", "rccl", "msccl"]
                .iter()
                .any(|it| name.trim_start_matches("void ").starts_with(it)),
            ..Dispatch::default()
        };
        self.work(event, Operation::Kernel(dispatch))
    }

    fn copy(&mut self, event: &Event, kind: &str) -> Result<()> {
        let kind_id = self.builder.writer.text(kind)?;
        self.work(event, Operation::Copy { kind_id })
    }

    fn work(&mut self, event: &Event, operation: Operation) -> Result<()> {
        let (args, (start_ns, end_ns)) = (&event.args, event.times());
        // Another tool's timeline may have the same category.
        let Some(call) = args.correlation.integer().or(self.header.is_profilers.then_some(-1)) else {
            return Ok(());
        };
        let gpu = args.device.integer().or_else(|| event.pid.integer()).unwrap_or(0).max(0);
        self.gpus.insert(gpu);
        let (call, range, gpu, details) =
            (Some(call).filter(|&it| it >= 0), args.external_id(), Some(gpu), args.details());
        self.builder.work(Work { call, range, gpu, start_ns, end_ns, operation, details, ..Work::default() })
    }

    fn note_name(&mut self, event: &Event) {
        let Some((pid, name)) = event.pid.integer().zip(event.args.name.parse::<String>()) else { return };
        match (&*event.name.0, event.tid.integer()) {
            ("process_name", _) => _ = self.header.process_names.insert(pid, name),
            ("thread_name", Some(tid)) => {
                // As in `thread 654 (pt_autograd_0)`.
                let given = name.split_once(" (").and_then(|(_, rest)| rest.strip_suffix(')'));
                self.header.thread_names.insert((pid as u32, tid as u32), given.unwrap_or(&name).into());
            }
            _ => {}
        }
    }
}

/// `Memcpy HtoD (Pageable -> Device)` is `HostToDevice`. Arrays and peers are on a device.
fn copy_kind(name: &str) -> String {
    let side = |letter| if letter == b'H' { "Host" } else { "Device" };
    match name.split(' ').nth(1).map(str::as_bytes) {
        Some(&[from, b't', b'o', to]) => format!("{}To{}", side(from), side(to)),
        _ if name.contains("To") => name.trim_start_matches("Copy").into(),
        _ => "Copy".into(),
    }
}
