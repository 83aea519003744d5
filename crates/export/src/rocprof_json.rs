//! rocprofv3's JSON. All processes share one entry, since TraceLens reads only the first.

use std::path::Path;

use anyhow::Result;
use rtl_store::{Call, Id, Kernel, Mark, MemoryCopy, Range, Symbol};
use serde_json::{Value, json};

use crate::json::Json;
use crate::rocprof::{self, CALL_FAMILIES, Correlation, MARKER_DOMAIN};
use crate::source::{Source, end_or_exit};
use crate::staging::Staging;
use crate::stream::{self, Sink};

const CPU_AGENT: u32 = 1;

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    let correlation = Correlation::new(source)?;
    stream::write(staging, output, |stream| {
        let mut document = Document { source, stream, correlation, kinds: Vec::new(), is_list_empty: true };
        document.write()
    })
}

struct Document<'a> {
    source: &'a Source<'a>,
    stream: &'a mut Sink,
    correlation: Correlation,
    /// The names of the kinds of record and of each one's operations. Records hold indexes into these.
    kinds: Vec<(String, Vec<String>)>,
    is_list_empty: bool,
}

/// What every record starts with.
struct Record<'a> {
    kind: &'a str,
    operation: &'a str,
    correlation: Id,
    thread_id: Id,
    start_ns: i64,
    end_ns: Option<i64>,
}

impl Document<'_> {
    fn write(&mut self) -> Result<()> {
        let (metadata, agents) = (metadata(self.source), agents(self.source));
        self.raw(&format!(r#"{{"rocprofiler-sdk-tool":[{{"metadata":{metadata},"agents":{agents}"#));
        self.list(",", "kernel_symbols", Self::symbols)?;
        self.raw(r#","callback_records":{},"buffer_records":{"#);
        self.list("", "kernel_dispatch", Self::kernels)?;
        self.list(",", "memory_copy", Self::copies)?;
        self.list(",", "marker_api", Self::markers)?;
        for (family, name) in CALL_FAMILIES.into_iter().enumerate() {
            self.list(",", name, |document| document.calls(family))?;
        }
        let kinds =
            self.kinds.iter().map(|(kind, operations)| json!({ "kind": kind, "operations": operations }));
        let kinds = Value::from_iter(kinds).to_string();
        self.raw(r#"},"strings":{"buffer_records":"#).raw(&kinds);
        self.list(",", "marker_api", Self::marker_texts)?;
        self.raw("}}]}\n");
        Ok(())
    }

    fn raw(&mut self, json: &str) -> &mut Vec<u8> {
        self.stream.block.raw(json)
    }

    fn list(&mut self, before: &str, key: &str, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.raw(before).text(key).raw(":[");
        self.is_list_empty = true;
        fill(self)?;
        self.raw("]");
        Ok(())
    }

    /// Opens the list's next object.
    fn item(&mut self) -> Result<&mut Vec<u8>> {
        self.stream.pass_on()?;
        let opening = if std::mem::take(&mut self.is_list_empty) { "\n{" } else { ",\n{" };
        Ok(self.raw(opening))
    }

    /// Opens the list's next object, with the fields that all records have.
    fn record(&mut self, record: &Record) -> Result<&mut Vec<u8>> {
        let (thread, process) = self.source.thread(record.thread_id)?;
        let kind =
            index(&mut self.kinds, |(name, _)| name == record.kind, || (record.kind.into(), Vec::new()));
        let operation =
            index(&mut self.kinds[kind].1, |name| name == record.operation, || record.operation.into());
        let out = self.item()?.raw(r#""kind":"#).number(kind).raw(r#","operation":"#).number(operation);
        out.raw(r#","correlation_id":{"external":0,"internal":"#).number(record.correlation);
        out.raw(r#"},"thread_id":"#).number(thread.tid).raw(r#","start_timestamp":"#).number(record.start_ns);
        Ok(out.raw(r#","end_timestamp":"#).number(end_or_exit(record.start_ns, record.end_ns, process)))
    }

    fn symbols(&mut self) -> Result<()> {
        let source = self.source;
        let registers = rocprof::registers_of_symbols(source)?;
        for symbol in source.trace.rows::<Symbol>() {
            let symbol = symbol?;
            let signature = source.text(symbol.signature_id)?;
            let out = self.item()?.raw(r#""kernel_id":"#).number(symbol.id);
            out.raw(r#","kernel_name":"#).text(&source.text(symbol.mangled_id)?);
            let [vgprs, agprs, sgprs] =
                registers.get(&symbol.id).copied().unwrap_or_default().map(Option::unwrap_or_default);
            out.raw(r#","arch_vgpr_count":"#).number(vgprs).raw(r#","accum_vgpr_count":"#).number(agprs);
            out.raw(r#","sgpr_count":"#).number(sgprs);
            out.raw(r#","formatted_kernel_name":"#).text(&signature);
            out.raw(r#","demangled_kernel_name":"#).text(&signature);
            out.raw(r#","truncated_kernel_name":"#).text(&source.text(symbol.name_id)?).raw("}");
        }
        Ok(())
    }

    fn kernels(&mut self) -> Result<()> {
        let source = self.source;
        for kernel in source.events::<Kernel>() {
            let kernel @ Kernel { id, thread_id, queue_id, shape_id, start_ns, end_ns, .. } = kernel?;
            let (Some(start_ns), Some(_)) = (start_ns, end_ns) else { continue };
            let (kind, operation) = ("KERNEL_DISPATCH", "KERNEL_DISPATCH_COMPLETE");
            let correlation = self.correlation.of_kernel(&kernel);
            let shape = source.launch(shape_id)?.shape;
            let out = self.record(&Record { kind, operation, correlation, thread_id, start_ns, end_ns })?;
            handle(out, "stream_id", source.stream_of_kernel(&kernel)?.map_or(0, |stream| stream.id));
            out.raw(r#","dispatch_info":{"dispatch_id":"#).number(id);
            out.raw(r#","kernel_id":"#).number(shape.symbol_id);
            handle(out, "agent_id", source.queue(queue_id)?.gpu_id);
            handle(out, "queue_id", queue_id);
            out.raw(r#","private_segment_size":"#).number(shape.private_bytes);
            out.raw(r#","group_segment_size":"#).number(shape.group_bytes);
            dimensions(out, "workgroup_size", shape.workgroup());
            dimensions(out, "grid_size", shape.grid());
            out.raw("}}");
        }
        Ok(())
    }

    fn copies(&mut self) -> Result<()> {
        let source = self.source;
        for copy in source.events::<MemoryCopy>() {
            let copy = copy?;
            let MemoryCopy { thread_id, start_ns: Some(start_ns), end_ns: end_ns @ Some(_), .. } = copy
            else {
                continue;
            };
            let direction = source.text(copy.kind_id)?;
            let (kind, operation) = ("MEMORY_COPY", &rocprof::copy_direction(&direction));
            let correlation = self.correlation.of_copy(&copy);
            let (from, to) = rocprof::copy_agents(source, &copy, &direction);
            let out = self.record(&Record { kind, operation, correlation, thread_id, start_ns, end_ns })?;
            handle(out, "stream_id", source.stream_of(copy.call_id)?.map_or(0, |stream| stream.id));
            handle(out, "src_agent_id", from);
            handle(out, "dst_agent_id", to);
            out.raw(r#","bytes":"#).number(copy.bytes).raw("}");
        }
        Ok(())
    }

    fn markers(&mut self) -> Result<()> {
        let (source, kind) = (self.source, MARKER_DOMAIN);
        for range in source.events::<Range>() {
            let Range { id, thread_id, start_ns, end_ns, .. } = range?;
            let (operation, correlation) = ("roctxThreadRangeA", self.correlation.ranges.wrapping_add(id));
            self.record(&Record { kind, operation, correlation, thread_id, start_ns, end_ns })?.raw("}");
        }
        for mark in source.events::<Mark>() {
            let Mark { id, thread_id, time_ns: start_ns, .. } = mark?;
            let (operation, correlation) = ("roctxMarkA", self.correlation.marks.wrapping_add(id));
            let end_ns = Some(start_ns);
            self.record(&Record { kind, operation, correlation, thread_id, start_ns, end_ns })?.raw("}");
        }
        Ok(())
    }

    /// The markers' names, by correlation id.
    fn marker_texts(&mut self) -> Result<()> {
        let (source, Correlation { ranges, marks, .. }) = (self.source, self.correlation);
        let ranges =
            source.trace.rows::<Range>().map(|it| it.map(|it| (ranges.wrapping_add(it.id), it.name_id)));
        let marks =
            source.trace.rows::<Mark>().map(|it| it.map(|it| (marks.wrapping_add(it.id), it.name_id)));
        for marker in ranges.chain(marks) {
            let (correlation, name_id) = marker?;
            self.item()?
                .raw(r#""key":"#)
                .number(correlation)
                .raw(r#","value":"#)
                .text(&source.text(name_id)?)
                .raw("}");
        }
        Ok(())
    }

    fn calls(&mut self, family: usize) -> Result<()> {
        let source = self.source;
        for call in source.trace.rows::<Call>() {
            let Call { id: correlation, thread_id, domain_id, name_id, start_ns, end_ns, .. } = call?;
            let domain = source.text(domain_id)?;
            if rocprof::call_family(&domain) == family {
                let (kind, operation) = (&domain.to_uppercase(), &source.text(name_id)?);
                self.record(&Record { kind, operation, correlation, thread_id, start_ns, end_ns })?.raw("}");
                source.did(1);
            }
        }
        Ok(())
    }
}

/// The place of the first item that `fits`, which is added if there is none.
fn index<T>(items: &mut Vec<T>, fits: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> usize {
    items.iter().position(fits).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    })
}

fn handle(out: &mut Vec<u8>, key: &str, handle: Id) {
    out.raw(",").text(key).raw(r#":{"handle":"#).number(handle).raw("}");
}

fn dimensions(out: &mut Vec<u8>, key: &str, [x, y, z]: [u32; 3]) {
    out.raw(",")
        .text(key)
        .raw(r#":{"x":"#)
        .number(x)
        .raw(r#","y":"#)
        .number(y)
        .raw(r#","z":"#)
        .number(z)
        .raw("}");
}

fn metadata(source: &Source) -> Value {
    let processes = source.processes.values();
    let first = processes.clone().max_by_key(|it| (it.recorded > 0, std::cmp::Reverse(it.id))).cloned();
    let first = first.unwrap_or_default();
    json!({
        "pid": first.pid,
        "init_time": processes.clone().map(|process| process.start_ns).min().unwrap_or(0),
        "fini_time": processes.map(|process| process.end_ns).max().unwrap_or(0),
        "node": { "hostname": first.host },
        "command": [first.command],
    })
}

fn agents(source: &Source) -> Value {
    let number = rocprof::host_agent(source);
    let host = json!({
        "id": { "handle": number }, "type": CPU_AGENT, "node_id": number, "logical_node_id": number,
        "name": "host", "product_name": "",
    });
    source.gpus.values().map(rocprof::gpu_agent).chain([host]).collect()
}
