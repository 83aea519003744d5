//! rocprofv3's CSV files, in a folder.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use csv::{QuoteStyle, Writer, WriterBuilder};
use rtl_store::{Call, CounterValue, Id, Kernel, Mark, MemoryCopy, Range};

use crate::counters::{self, Counted};
use crate::rocprof::{self, CALL_FAMILIES, Correlation, MARKER_DOMAIN};
use crate::source::{Source, end_or_exit};
use crate::staging::Staging;

const KERNEL_HEADER: &str = "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,\
    Correlation_Id,Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,\
    SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";
const STATS_HEADER: &str = "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev";
const API_HEADER: &str = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
const COPY_HEADER: &str = "Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,\
    Start_Timestamp,End_Timestamp";
const COUNTER_HEADER: &str = "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,\
    Kernel_Id,Kernel_Name,Workgroup_Size,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,\
    Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp";
const AGENT_HEADER: &str = "Node_Id,Logical_Node_Id,Agent_Type,Num_Xcc,Cu_Count,Max_Engine_Clk_Fcompute,Name,\
    Vendor_Name,Product_Name";

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    staging.folder(output)?;
    let mut folder = Folder { source, staging, path: output, correlation: Correlation::new(source)? };
    let durations = folder.kernels()?;
    folder.kernel_stats(durations)?;
    folder.markers()?;
    folder.calls()?;
    folder.copies()?;
    folder.counters()?;
    folder.agents()
}

struct Folder<'a> {
    source: &'a Source<'a>,
    staging: &'a mut Staging,
    path: &'a Path,
    correlation: Correlation,
}

impl Folder<'_> {
    fn sheet(&mut self, name: &str, header: &str) -> Result<Writer<File>> {
        let (file, _) = self.staging.file(&self.path.join(format!("{name}.csv")))?;
        let mut builder = WriterBuilder::new();
        builder.quote_style(QuoteStyle::NonNumeric).has_headers(false).buffer_capacity(1 << 16);
        let mut sheet = builder.from_writer(file);
        sheet.write_record(header.split(','))?;
        Ok(sheet)
    }

    /// A sheet that would be empty is written only to replace one from an earlier export.
    fn clear(&mut self, name: &str, header: &str) -> Result<()> {
        if self.path.join(format!("{name}.csv")).exists() {
            self.sheet(name, header)?.flush()?;
        }
        Ok(())
    }

    fn kernels(&mut self) -> Result<BTreeMap<Rc<str>, Durations>> {
        let source = self.source;
        let mut sheet = self.sheet("kernel_trace", KERNEL_HEADER)?;
        let mut durations = BTreeMap::<_, Durations>::new();
        for kernel in source.events::<Kernel>() {
            let kernel = kernel?;
            let Some((start_ns, end_ns)) = kernel.start_ns.zip(kernel.end_ns) else { continue };
            let (launch, queue) = (source.launch(kernel.shape_id)?, source.queue(kernel.queue_id)?);
            let shape = &launch.shape;
            let stream = source.stream_of_kernel(&kernel)?.map_or(0, |stream| stream.id);
            let correlation = self.correlation.of_kernel(&kernel);
            let registers = [shape.vgprs, shape.agprs, shape.sgprs].map(Option::unwrap_or_default);
            sheet.serialize((
                (
                    "KERNEL_DISPATCH",
                    agent(queue.gpu_id),
                    queue.id,
                    stream,
                    source.thread(kernel.thread_id)?.0.tid,
                ),
                (kernel.id, shape.symbol_id, inert(&launch.label), correlation, start_ns, end_ns),
                (shape.group_bytes, shape.private_bytes, registers),
                (shape.workgroup(), shape.grid()),
            ))?;
            durations.entry(Rc::clone(&launch.label)).or_default().add(end_ns.saturating_sub(start_ns));
        }
        sheet.flush()?;
        Ok(durations)
    }

    fn kernel_stats(&mut self, durations: BTreeMap<Rc<str>, Durations>) -> Result<()> {
        let mut sheet = self.sheet("kernel_stats", STATS_HEADER)?;
        let all_ns: f64 = durations.values().map(|it| it.total_ns as f64).sum();
        let mut longest_first = Vec::from_iter(durations);
        longest_first.sort_by_key(|(_, it)| std::cmp::Reverse(it.total_ns));
        for (name, it) in longest_first {
            let (total, percentage) = (it.total_ns, 100.0 * it.total_ns as f64 / all_ns.max(1.0));
            let (average, deviation) = (total as f64 / it.count as f64, it.deviation_ns());
            sheet.serialize((
                inert(&name),
                it.count,
                total,
                average,
                percentage,
                it.min_ns,
                it.max_ns,
                deviation,
            ))?;
        }
        Ok(sheet.flush()?)
    }

    fn markers(&mut self) -> Result<()> {
        let source = self.source;
        let mut sheet = self.sheet("marker_api_trace", API_HEADER)?;
        for range in source.events::<Range>() {
            let Range { id, thread_id, name_id, start_ns, end_ns, .. } = range?;
            let id = self.correlation.ranges.wrapping_add(id);
            self.api_row(&mut sheet, MARKER_DOMAIN, ApiRow { id, thread_id, name_id, start_ns, end_ns })?;
        }
        for mark in source.events::<Mark>() {
            let Mark { id, thread_id, name_id, time_ns } = mark?;
            let id = self.correlation.marks.wrapping_add(id);
            let row = ApiRow { id, thread_id, name_id, start_ns: time_ns, end_ns: Some(time_ns) };
            self.api_row(&mut sheet, MARKER_DOMAIN, row)?;
        }
        Ok(sheet.flush()?)
    }

    fn calls(&mut self) -> Result<()> {
        let source = self.source;
        let names = CALL_FAMILIES.map(|family| format!("{family}_trace"));
        let mut sheets = CALL_FAMILIES.map(|_| None);
        for call in source.events::<Call>() {
            let Call { id, thread_id, domain_id, name_id, start_ns, end_ns, .. } = call?;
            let domain = source.text(domain_id)?;
            let family = rocprof::call_family(&domain);
            let sheet = match &mut sheets[family] {
                Some(sheet) => sheet,
                none => none.insert(self.sheet(&names[family], API_HEADER)?),
            };
            self.api_row(sheet, &domain.to_uppercase(), ApiRow { id, thread_id, name_id, start_ns, end_ns })?;
        }
        for (name, sheet) in names.iter().zip(sheets) {
            match sheet {
                Some(mut sheet) => sheet.flush()?,
                None => self.clear(name, API_HEADER)?,
            }
        }
        Ok(())
    }

    fn api_row(&self, sheet: &mut Writer<File>, domain: &str, row: ApiRow) -> Result<()> {
        let (thread, process) = self.source.thread(row.thread_id)?;
        let (name, end_ns) = (self.source.text(row.name_id)?, end_or_exit(row.start_ns, row.end_ns, process));
        Ok(sheet.serialize((
            inert(domain),
            inert(&name),
            process.pid,
            thread.tid,
            row.id,
            row.start_ns,
            end_ns,
        ))?)
    }

    fn counters(&mut self) -> Result<()> {
        const NAME: &str = "counter_collection";
        let source = self.source;
        if source.trace.last_id::<CounterValue>()? == 0 {
            return self.clear(NAME, COUNTER_HEADER);
        }
        let mut sheet = self.sheet(NAME, COUNTER_HEADER)?;
        counters::for_each(source, |Counted { kernel, gpu_id, name, value, is_derived }| {
            let (launch, (thread, process)) =
                (source.launch(kernel.shape_id)?, source.thread(kernel.thread_id)?);
            let shape = &launch.shape;
            let [grid, workgroup] = [shape.grid(), shape.workgroup()]
                .map(|it| it.map(u64::from).into_iter().fold(1, u64::saturating_mul));
            // rocprofv3 sums even the GRBM block's cycles over the dies.
            let dies = source
                .gpus
                .get(&gpu_id)
                .and_then(|gpu| gpu.xccs)
                .filter(|_| !is_derived && name.starts_with("GRBM_"));
            Ok(sheet.serialize((
                (
                    self.correlation.of_kernel(&kernel),
                    kernel.id,
                    agent(gpu_id),
                    kernel.queue_id,
                    process.pid,
                    thread.tid,
                ),
                (
                    grid,
                    shape.symbol_id,
                    inert(&launch.label),
                    workgroup,
                    shape.group_bytes,
                    shape.private_bytes,
                ),
                [shape.vgprs, shape.agprs, shape.sgprs].map(Option::unwrap_or_default),
                (inert(&name), value * f64::from(dies.unwrap_or(1).max(1)), kernel.start_ns, kernel.end_ns),
            ))?)
        })?;
        Ok(sheet.flush()?)
    }

    fn agents(&mut self) -> Result<()> {
        const NAME: &str = "agent_info";
        if self.source.trace.last_id::<Kernel>()? == 0 && self.source.trace.last_id::<MemoryCopy>()? == 0 {
            return self.clear(NAME, AGENT_HEADER);
        }
        let mut sheet = self.sheet(NAME, AGENT_HEADER)?;
        for gpu in self.source.gpus.values() {
            let [name, product] =
                [&gpu.architecture, &gpu.model].map(|it| inert(it.as_deref().unwrap_or_default()));
            let sizes = [gpu.xccs, gpu.compute_units, gpu.clock_mhz].map(Option::unwrap_or_default);
            sheet.serialize((gpu.id, gpu.id, "GPU", sizes, name, rocprof::vendor(gpu), product))?;
        }
        let host = rocprof::host_agent(self.source);
        sheet.serialize((host, host, "CPU", [0; 3], "host", "CPU", ""))?;
        Ok(sheet.flush()?)
    }

    fn copies(&mut self) -> Result<()> {
        const NAME: &str = "memory_copy_trace";
        let source = self.source;
        if source.trace.count::<MemoryCopy>()? == 0 {
            return self.clear(NAME, COPY_HEADER);
        }
        let mut sheet = self.sheet(NAME, COPY_HEADER)?;
        for copy in source.events::<MemoryCopy>() {
            let copy = copy?;
            let Some(times) = copy.start_ns.zip(copy.end_ns) else { continue };
            let kind = source.text(copy.kind_id)?;
            let (from, to) = rocprof::copy_agents(source, &copy, &kind);
            let stream = source.stream_of(copy.call_id)?.map_or(0, |stream| stream.id);
            let correlation = self.correlation.of_copy(&copy);
            let direction = rocprof::copy_direction(&kind);
            sheet.serialize((
                "MEMORY_COPY",
                direction,
                stream,
                agent(from),
                agent(to),
                correlation,
                times,
            ))?;
        }
        Ok(sheet.flush()?)
    }
}

struct ApiRow {
    id: Id,
    thread_id: Id,
    name_id: Id,
    start_ns: i64,
    end_ns: Option<i64>,
}

fn agent(number: Id) -> String {
    format!("Agent {number}")
}

/// Puts an apostrophe before what a spreadsheet would run as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Running statistics, by Welford's method.
#[derive(Default)]
struct Durations {
    count: u64,
    total_ns: i64,
    min_ns: i64,
    max_ns: i64,
    mean_ns: f64,
    squared_deviations: f64,
}

impl Durations {
    fn add(&mut self, ns: i64) {
        self.min_ns = if self.count == 0 { ns } else { self.min_ns.min(ns) };
        self.max_ns = self.max_ns.max(ns);
        self.count += 1;
        self.total_ns = self.total_ns.saturating_add(ns);
        let deviation = ns as f64 - self.mean_ns;
        self.mean_ns += deviation / self.count as f64;
        self.squared_deviations += deviation * (ns as f64 - self.mean_ns);
    }

    /// Of the sample, as rocprofv3 has it.
    fn deviation_ns(&self) -> f64 {
        (self.squared_deviations / self.count.saturating_sub(1).max(1) as f64).sqrt()
    }
}
