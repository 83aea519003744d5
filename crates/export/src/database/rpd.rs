//! RPD's database, schema 3.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rtl_store::{Call, Id, Kernel, Mark, MemoryCopy, Range, Symbol, Text};

use super::{Database, GENERATOR, PID_STRIDE, row};
use crate::rocprof::Correlation;
use crate::source::{Source, end_or_exit};
use crate::staging::Staging;

/// With the ids 1 to 6. The trace's texts follow them.
const STRINGS: [&str; 6] = ["", "UserMarker", "KernelExecution", "KernelLaunch", "CopyLaunch", "hip"];
const EMPTY: Id = 1;
const USER_MARKER: Id = 2;
const KERNEL_EXECUTION: Id = 3;
const KERNEL_LAUNCH: Id = 4;
const COPY_LAUNCH: Id = 5;
const HIP: Id = 6;
/// RPD tells hosts apart by adding a multiple of a stride to pids, tids and GPU numbers.
const GPU_STRIDE: i64 = 1000;
/// In the order of `hipMemcpyKind`.
const COPY_KINDS: [&str; 4] = ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"];

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    let mut database = Database::create(staging, output)?;
    database.connection.execute_batch(include_str!("rpd_schema.sql"))?;
    let (gpu_stride, pid_stride) = (GPU_STRIDE.to_string(), PID_STRIDE.to_string());
    for (tag, value) in [
        ("schema_version", "3"),
        ("gpu_stride", &gpu_stride),
        ("pid_stride", &pid_stride),
        ("generator", GENERATOR),
    ] {
        database.insert("rocpd_metadata (tag, value)", row![tag.to_owned(), value.to_owned()])?;
    }
    let (numbers, ids) = (Numbers::of(source), Correlation::new(source)?);
    let mut rpd = Rpd { source, database, numbers, ids, described: HashMap::default() };
    rpd.strings()?;
    rpd.host_events()?;
    rpd.kernels()?;
    rpd.copies()?;
    rpd.database.finish()
}

struct Rpd<'a> {
    source: &'a Source<'a>,
    database: Database,
    numbers: Numbers<'a>,
    ids: Correlation,
    /// A bit for each call that describes an op already, 64 to an entry.
    described: HashMap<Id, u64>,
}

/// RPD's numbers for what the trace knows by id.
struct Numbers<'a> {
    hosts: HashMap<&'a str, i64>,
    gpus: BTreeMap<Id, i64>,
    queues: BTreeMap<Id, i64>,
}

impl<'a> Numbers<'a> {
    fn of(source: &'a Source) -> Self {
        let mut hosts = HashMap::default();
        for process in source.processes.values() {
            let next = hosts.len() as i64;
            hosts.entry(process.host.as_str()).or_insert(next);
        }
        // A GPU without an identity, as an imported one, is known only by its number. Its host keeps its numbers.
        let all = source.gpus.values().map(|gpu| (hosts.get(gpu.host.as_str()).copied(), gpu));
        let keeping: BTreeSet<_> =
            all.clone().filter(|(_, gpu)| !gpu.is_identified()).map(|it| it.0).collect();
        let (mut gpus, mut counts) = (BTreeMap::new(), BTreeMap::new());
        for (host, gpu) in all {
            let number = if keeping.contains(&host) { gpu.id } else { next(&mut counts, host) };
            gpus.insert(gpu.id, number.saturating_add(host.unwrap_or(0) * GPU_STRIDE));
        }
        // RPD's queues belong to no process, so those of a host are numbered in one series.
        counts.clear();
        let host = |gpu_id| gpus.get(&gpu_id).map(|number| number / GPU_STRIDE);
        let queues = source.queues.values().map(|it| (it.id, next(&mut counts, host(it.gpu_id)))).collect();
        Self { hosts, gpus, queues }
    }

    fn gpu(&self, id: Option<Id>) -> i64 {
        id.and_then(|id| self.gpus.get(&id).copied()).unwrap_or(0)
    }
}

fn next(counts: &mut BTreeMap<Option<i64>, i64>, host: Option<i64>) -> i64 {
    *counts.entry(host).and_modify(|count| *count += 1).or_default()
}

fn string_id(text_id: Id) -> Id {
    text_id.saturating_add(STRINGS.len() as Id)
}

fn address(value: Option<i64>) -> String {
    format!("{:#x}", value.unwrap_or(0))
}

impl Rpd<'_> {
    /// Older tools look for a marker's text in `rocpd_string`, newer ones in `rocpd_ustring`.
    fn strings(&mut self) -> Result<()> {
        let fixed = (1..).zip(STRINGS).map(|(id, text)| Ok((id, text.to_owned())));
        let texts =
            self.source.trace.rows_from::<Text>(1).map(|row| row.map(|it| (string_id(it.id), it.text)));
        for row in fixed.chain(texts) {
            let (id, text) = row?;
            self.database.insert("rocpd_string", row![id, text.clone()])?;
            self.database.insert("rocpd_ustring", row![id, text])?;
        }
        Ok(())
    }

    /// `strings` are the ids of the name, the domain and the arguments.
    fn api(
        &mut self,
        id: Id,
        thread_id: Id,
        start_ns: i64,
        end_ns: Option<i64>,
        strings: [Id; 3],
    ) -> Result<()> {
        let ((thread, process), [name, domain, args]) = (self.source.thread(thread_id)?, strings);
        let [pid, tid] = [process.pid, thread.tid]
            .map(|it| i64::from(it) + self.numbers.hosts[&*process.host] * PID_STRIDE);
        let end_ns = end_or_exit(start_ns, end_ns, process);
        self.database.insert("rocpd_api", row![id, pid, tid, start_ns, end_ns, name, EMPTY, domain, args])
    }

    fn host_events(&mut self) -> Result<()> {
        let source = self.source;
        for call in source.events::<Call>() {
            let Call { id, thread_id, domain_id, name_id, args_id, start_ns, end_ns, .. } = call?;
            let domain = if source.text(domain_id)?.starts_with("hip_") { HIP } else { string_id(domain_id) };
            self.api(id, thread_id, start_ns, end_ns, [string_id(name_id), domain, string_id(args_id)])?;
        }
        let marker = |name_id| [USER_MARKER, USER_MARKER, string_id(name_id)];
        for range in source.events::<Range>() {
            let Range { id, thread_id, name_id, start_ns, end_ns, .. } = range?;
            self.api(self.ids.ranges.wrapping_add(id), thread_id, start_ns, end_ns, marker(name_id))?;
        }
        for mark in source.events::<Mark>() {
            let Mark { id, thread_id, name_id, time_ns } = mark?;
            self.api(self.ids.marks.wrapping_add(id), thread_id, time_ns, Some(time_ns), marker(name_id))?;
        }
        Ok(())
    }

    /// Links an op to an API row that describes it alone, and returns that row's id. A call describes its
    /// first op. Any other gets a row of no length at its launch, with the op's own id.
    fn link(&mut self, op: Id, call_id: Option<Id>, thread_id: Id, launch_ns: i64, name: Id) -> Result<Id> {
        let is_first = |&id: &Id| {
            let (bits, bit) = (self.described.entry(id >> 6).or_default(), 1 << (id & 63));
            std::mem::replace(bits, *bits | bit) & bit == 0
        };
        let api = match call_id.filter(is_first) {
            Some(id) => id,
            None => self.api(op, thread_id, launch_ns, Some(launch_ns), [name, EMPTY, EMPTY]).map(|()| op)?,
        };
        self.database.insert("rocpd_api_ops", row![op, api, op]).map(|()| api)
    }

    fn kernels(&mut self) -> Result<()> {
        let (source, mut labels) = (self.source, BTreeMap::new());
        for symbol in source.trace.rows::<Symbol>() {
            let Symbol { id, name_id, signature_id, .. } = symbol?;
            labels
                .insert(id, string_id(if source.trace.is_overloaded(id)? { signature_id } else { name_id }));
        }
        for kernel in source.events::<Kernel>() {
            let kernel = kernel?;
            let Some((start_ns, end_ns)) = kernel.start_ns.zip(kernel.end_ns) else { continue };
            let (shape, queue) = (source.launch(kernel.shape_id)?.shape, source.queue(kernel.queue_id)?);
            let label = *labels.get(&shape.symbol_id).with_context(|| source.trace.damaged())?;
            let op = self.ids.kernels.wrapping_add(kernel.id);
            let (gpu, queue) = (self.numbers.gpu(Some(queue.gpu_id)), self.numbers.queues[&queue.id]);
            self.database.insert(
                "rocpd_op",
                row![op, gpu, queue, kernel.id, start_ns, end_ns, label, KERNEL_EXECUTION],
            )?;
            let api = self.link(op, kernel.call_id, kernel.thread_id, kernel.launch_ns, KERNEL_LAUNCH)?;
            let stream = address(source.stream_of_kernel(&kernel)?.map(|stream| stream.handle));
            let ([x, y, z], [group_x, group_y, group_z]) = (shape.grid(), shape.workgroup());
            let (group_bytes, private_bytes) = (shape.group_bytes, shape.private_bytes);
            let row =
                row![api, stream, x, y, z, group_x, group_y, group_z, group_bytes, private_bytes, label];
            self.database.insert("rocpd_kernelapi", row)?;
        }
        Ok(())
    }

    fn copies(&mut self) -> Result<()> {
        let (source, mut types) = (self.source, BTreeMap::new());
        let first_type = string_id(source.trace.last_id::<Text>()?).saturating_add(1);
        let queue = self.numbers.queues.values().max().map_or(0, |last| last + 1);
        for copy in source.events::<MemoryCopy>() {
            let copy = copy?;
            let Some((start_ns, end_ns)) = copy.start_ns.zip(copy.end_ns) else { continue };
            let (kind, next_type) =
                (source.text(copy.kind_id)?, first_type.saturating_add(types.len() as Id));
            let type_id = *types.entry(kind.clone()).or_insert(next_type);
            let (op, gpu) = (self.ids.copies.wrapping_add(copy.id), self.numbers.gpu(copy.gpu_id));
            self.database.insert(
                "rocpd_op",
                row![op, gpu, queue, copy.id, start_ns, end_ns, string_id(copy.kind_id), type_id],
            )?;
            let api = self.link(op, copy.call_id, copy.thread_id, copy.launch_ns, COPY_LAUNCH)?;
            let stream = address(source.stream_of(copy.call_id)?.map(|stream| stream.handle));
            let function =
                copy.call_id.map(|id| source.text(source.trace.row::<Call>(id)?.name_id)).transpose()?;
            let waits = function.is_some_and(|name| !name.to_ascii_lowercase().contains("async"));
            let kind = COPY_KINDS.iter().position(|it| **it == *kind).unwrap_or(COPY_KINDS.len()) as i64;
            let [to, from] = [copy.destination, copy.source].map(address);
            self.database.insert(
                "rocpd_copyapi",
                row![api, stream, copy.bytes, 0, 0, kind, to, from, 0, 0, waits, 0],
            )?;
        }
        types
            .into_iter()
            .try_for_each(|(kind, id)| self.database.insert("rocpd_string", row![id, format!("Copy{kind}")]))
    }
}
