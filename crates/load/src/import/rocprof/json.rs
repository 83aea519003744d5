//! rocprofv3's JSON. Its records refer to tables that may come after them, so it is read twice.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use rtl_store::Id;
use serde::Deserialize;

use super::json_counters::{Collection, Definitions};
use super::{Agent, Handle};
use crate::import::Builder;
use crate::import::events::{Correlation, Details, Dispatch, HostEvent, Launcher, Operation, Span, Work};
use crate::import::input::{self, Progress};
use crate::import::json::{self, Json, Text};

pub const ORIGIN: &str = "rocprofv3 JSON";
pub const TOP_KEY: &str = "rocprofiler-sdk-tool";

pub fn import(path: &Path, builder: &mut Builder, progress: Progress) -> Result<()> {
    let mut processes = Vec::<Tables>::new();
    builder.is_cut_off = walk(path, &|part| progress(part / 2.0), |json, index, key| {
        processes.resize_with(processes.len().max(index + 1), Tables::default);
        processes[index].read(json, key, builder)
    })?;
    for (index, tables) in processes.iter_mut().enumerate() {
        tables.describe_process(index as i64, builder);
    }
    walk(path, &|part| progress(0.5 + part / 2.0), |json, index, key| match (key, processes.get(index)) {
        ("buffer_records", Some(tables)) => json.object(|json, list| match list {
            "kernel_dispatch" => json.list(|json| tables.kernel(json.value()?, builder)),
            "memory_copy" => json.list(|json| tables.copy(json.value()?, builder)),
            "marker_api" => json.list(|json| tables.marker(json.value()?, builder)),
            _ if list.ends_with("_api") => json.list(|json| tables.call(json.value()?, builder)),
            _ => json.skip(),
        }),
        ("callback_records", Some(tables)) => json.object(|json, list| match list {
            "counter_collection" => json.list(|json| tables.counters(json.value()?, builder)),
            _ => json.skip(),
        }),
        _ => json.skip(),
    })?;
    ensure!(!builder.is_cut_off || !builder.is_empty(), "it is cut off before its first event");
    Ok(())
}

/// Gives `member` each key of each process, with that process's index. True if the file is cut off.
fn walk(
    path: &Path,
    progress: Progress,
    mut member: impl FnMut(&mut Json<&mut dyn Read>, usize, &str) -> Result<()>,
) -> Result<bool> {
    let (mut text, mut count) = (input::text(path, progress)?, 0);
    json::was_cut_off(Json::new(&mut text as &mut dyn Read).object(|json, key| match key {
        TOP_KEY => json.list(|json| {
            count += 1;
            json.object(|json, key| member(json, count - 1, key))
        }),
        _ => json.skip(),
    }))
}

/// What the records of one process refer to.
#[derive(Default)]
struct Tables {
    metadata: Metadata,
    /// The builder's key for the process, and its id.
    key: i64,
    process_id: Id,
    agents: Vec<Agent>,
    /// By handle.
    gpus: HashMap<u64, Id>,
    symbols: HashMap<u64, Symbol>,
    kinds: Vec<Kind>,
    counters: Definitions,
    /// Otherwise the kernels are known only from their counters.
    has_kernels: bool,
    /// The ids of the markers' texts, sorted by correlation.
    markers: Vec<(Correlation, Id)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    pid: u32,
    node: Node,
    command: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    hostname: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    formatted_kernel_name: String,
    arch_vgpr_count: Option<u32>,
    accum_vgpr_count: Option<u32>,
    sgpr_count: Option<u32>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
    operations: Vec<String>,
}

#[derive(Deserialize)]
struct MarkerText<'a> {
    key: Correlation,
    #[serde(borrow)]
    value: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    kind: usize,
    operation: i64,
    thread_id: u32,
    correlation_id: CorrelationId,
    start_timestamp: u64,
    end_timestamp: u64,
    stream_id: Option<Handle>,
    dispatch_info: DispatchInfo,
    src_agent_id: Handle,
    dst_agent_id: Handle,
    bytes: Option<i64>,
}

#[derive(Default, Deserialize)]
struct CorrelationId {
    internal: Correlation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DispatchInfo {
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    dispatch_id: i64,
    private_segment_size: Option<u32>,
    group_segment_size: Option<u32>,
    workgroup_size: Option<Size>,
    grid_size: Option<Size>,
}

#[derive(Clone, Copy, Deserialize)]
struct Size {
    x: u32,
    y: u32,
    z: u32,
}

impl Tables {
    fn read(&mut self, json: &mut Json<impl Read>, key: &str, builder: &mut Builder) -> Result<()> {
        match key {
            "metadata" => json.value().map(|metadata| self.metadata = metadata),
            "agents" => json.list(|json| json.value().map(|agent| self.agents.push(agent))),
            "kernel_symbols" => {
                json.list(|json| json.value().map(|it: Symbol| _ = self.symbols.insert(it.kernel_id, it)))
            }
            "counters" => json.list(|json| self.counters.define(json.value()?, builder)),
            "buffer_records" => json.object(|json, list| match list {
                "kernel_dispatch" => json.list(|json| json.skip().map(|()| self.has_kernels = true)),
                _ => json.skip(),
            }),
            "strings" => json.object(|json, key| match key {
                "buffer_records" => json.value().map(|kinds| self.kinds = kinds),
                "marker_api" => json.list(|json| {
                    let MarkerText { key, value } = json.value()?;
                    builder.writer.text(&value.0).map(|id| self.markers.push((key, id)))
                }),
                _ => json.skip(),
            }),
            _ => json.skip(),
        }
    }

    fn describe_process(&mut self, key: i64, builder: &mut Builder) {
        self.markers.sort_unstable();
        let Metadata { pid, node: Node { hostname }, command } = std::mem::take(&mut self.metadata);
        for agent in self.agents.drain(..) {
            self.gpus.insert(agent.id.handle, agent.logical_node_id);
            builder.gpus.insert(agent.logical_node_id, agent.gpu(&hostname));
        }
        let process = builder.process(key);
        (process.pid, process.host, process.command) = (pid, hostname, command.join(" "));
        (self.key, self.process_id) = (key, process.id);
    }

    /// Each process counts its correlation ids from 1.
    fn correlation(&self, record: &Record) -> Correlation {
        let id = record.correlation_id.internal;
        if id == 0 { 0 } else { id.wrapping_add(self.key << 40) }
    }

    /// The record's kind and operation.
    fn names(&self, record: &Record) -> (&str, &str) {
        let Some(Kind { kind, operations }) = self.kinds.get(record.kind) else {
            return ("OTHER", "(unknown)");
        };
        (
            kind,
            usize::try_from(record.operation)
                .ok()
                .and_then(|at| operations.get(at))
                .map_or("(unknown)", |it| it),
        )
    }

    fn span(&self, record: &Record, builder: &mut Builder) -> Span {
        let [start_ns, end_ns] = [record.start_timestamp, record.end_timestamp].map(u64::cast_signed);
        Span { thread_id: builder.thread(self.key, record.thread_id).id, start_ns, end_ns }
    }

    fn call(&self, record: Record, builder: &mut Builder) -> Result<()> {
        let (span, (domain, name)) = (self.span(&record, builder), self.names(&record));
        super::api_event(builder, span, [domain, name, ""], self.correlation(&record))
    }

    fn marker(&self, record: Record, builder: &mut Builder) -> Result<()> {
        let Ok(at) = self.markers.binary_search_by_key(&record.correlation_id.internal, |it| it.0) else {
            return self.call(record, builder);
        };
        let (span, name_id) = (self.span(&record, builder), self.markers[at].1);
        builder.host(span, HostEvent::marker(span, name_id), Some(Launcher::new(self.correlation(&record))))
    }

    fn kernel(&self, record: Record, builder: &mut Builder) -> Result<()> {
        let info = &record.dispatch_info;
        let (symbol_id, [vgprs, agprs, sgprs]) = match self.symbols.get(&info.kernel_id) {
            Some(it) => (
                builder.demangled_symbol(&it.kernel_name, &it.formatted_kernel_name)?,
                super::registers([it.arch_vgpr_count, it.accum_vgpr_count, it.sgpr_count]),
            ),
            None => (builder.symbol("(unknown kernel)")?, [None; 3]),
        };
        let (queue, stream) =
            (info.queue_id.handle.cast_signed(), record.stream_id.map(|it| it.handle.cast_signed()));
        let number = Some(self.dispatch_number(&record));
        let dispatch =
            Dispatch { symbol_id, queue, stream, number, vgprs, agprs, sgprs, ..Dispatch::default() };
        let [grid, workgroup] =
            [info.grid_size, info.workgroup_size].map(|it| it.map(|it| [it.x, it.y, it.z]));
        let (group_bytes, private_bytes) = (info.group_segment_size, info.private_segment_size);
        let details = Details { grid, workgroup, group_bytes, private_bytes, ..Details::default() };
        builder.work(self.work(&record, Operation::Kernel(dispatch), Some(info.agent_id), details))
    }

    /// Each process counts its dispatches from 1.
    fn dispatch_number(&self, record: &Record) -> i64 {
        record.dispatch_info.dispatch_id.wrapping_add(self.key << 40)
    }

    fn counters(&self, collection: Collection<Record>, builder: &mut Builder) -> Result<()> {
        let Collection { thread_id, stream_id, dispatch_data, records } = collection;
        self.counters.add(self.dispatch_number(&dispatch_data), &records, builder);
        if self.has_kernels {
            Ok(())
        } else {
            self.kernel(Record { thread_id, stream_id, ..dispatch_data }, builder)
        }
    }

    fn copy(&self, record: Record, builder: &mut Builder) -> Result<()> {
        let (operation, agent) =
            super::copy(builder, self.names(&record).1, [record.src_agent_id, record.dst_agent_id])?;
        builder.work(self.work(
            &record,
            operation,
            agent,
            Details { bytes: record.bytes, ..Details::default() },
        ))
    }

    fn work(&self, record: &Record, operation: Operation, agent: Option<Handle>, details: Details) -> Work {
        let (call, gpu) =
            (Some(self.correlation(record)), agent.and_then(|it| self.gpus.get(&it.handle).copied()));
        let [start_ns, end_ns] = [record.start_timestamp, record.end_timestamp].map(u64::cast_signed);
        let (process_id, tid) = (Some(self.process_id), Some(record.thread_id).filter(|&tid| tid != 0));
        Work { call, range: call, process_id, tid, gpu, start_ns, end_ns, operation, details }
    }
}
