//! rocprofv3's CSV files. Each process has a set of them, with one prefix; the header says what a file holds.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Agent;
pub use super::sheet::header_line;
use super::sheet::{Column, Sheet};
use crate::import::events::{Details, Dispatch, Operation, Span, Work};
use crate::import::input::Progress;
use crate::import::{Builder, files, formats};

pub const ORIGIN: &str = "rocprofv3 CSV";

/// Reads `given` and the other files of its set.
pub fn import(given: &Path, builder: &mut Builder, progress: Progress) -> Result<()> {
    let set: Vec<PathBuf> = files::csv_set(given);
    // By default the prefix is the pid, which the kernels' rows lack.
    let pid = files::csv_prefix(given).and_then(|prefix| prefix.strip_suffix('_')?.parse::<u32>().ok());
    let has_kernels = set
        .iter()
        .any(|path| path.file_name().is_some_and(|it| it.to_string_lossy().contains("kernel_trace.csv")));
    let mut has_events = false;
    for (index, path) in set.iter().enumerate() {
        let progress = |part| progress((index as f64 + part) / set.len() as f64);
        let name = path.file_name().unwrap_or_default().display();
        let outcome = read(path, has_kernels, builder, &progress);
        has_events |=
            if path == given { outcome? } else { outcome.with_context(|| format!("its sibling {name}"))? };
    }
    ensure!(
        has_events,
        "it has no column Kernel_Name, Function or Direction with times, and no file such as kernel_trace.csv is beside it; \
         run rocprofv3 with --kernel-trace"
    );
    if let Some(pid) = pid.filter(|_| builder.processes().is_empty()) {
        builder.process(pid.into());
    }
    Ok(())
}

/// Whether the file is one of events.
fn read(path: &Path, has_kernels: bool, builder: &mut Builder, progress: Progress) -> Result<bool> {
    let start = formats::start_of(path)?;
    if start.trim().is_empty() {
        builder.is_cut_off = true;
        return Ok(false);
    }
    let sheet = &mut Sheet::open(path, &start, progress)?;
    let read = match () {
        () if sheet.has("Agent_Type") => return agents(sheet, builder).map(|()| false),
        () if sheet.has("Counter_Name") => {
            return super::counter_collection::read(sheet, has_kernels, builder).map(|()| true);
        }
        () if sheet.has("Kernel_Name") => kernels,
        () if sheet.has("Function") => calls,
        () if sheet.has("Direction") => copies,
        () => return Ok(false),
    };
    read(sheet, [sheet.required("Start_Timestamp")?, sheet.required("End_Timestamp")?], builder)?;
    builder.is_cut_off |= sheet.is_cut_off;
    if sheet.has_rounded_times() {
        let name = path.file_name().unwrap_or_default().display();
        builder.warn(format!(
            "every time in {name} ends in 0: a spreadsheet may have rounded them to 15 digits"
        ));
    }
    Ok(true)
}

fn agents(sheet: &mut Sheet, builder: &mut Builder) -> Result<()> {
    let [kind, number, name, product, units, dies, clock] = [
        "Agent_Type",
        "Logical_Node_Id",
        "Name",
        "Product_Name",
        "Cu_Count",
        "Num_Xcc",
        "Max_Engine_Clk_Fcompute",
    ]
    .map(|name| sheet.column(&[name]));
    while sheet.advance()? {
        let agent = Agent {
            name: sheet.text(name).into(),
            product_name: sheet.text(product).into(),
            cu_count: sheet.small(units)?,
            num_xcc: sheet.small(dies)?,
            max_engine_clk_fcompute: sheet.small(clock)?,
            ..Agent::default()
        };
        builder.gpus.extend(
            sheet.number(number)?.filter(|_| sheet.text(kind) == "GPU").map(|id| (id, agent.gpu(""))),
        );
    }
    Ok(())
}

fn kernels(sheet: &mut Sheet, times: [Column; 2], builder: &mut Builder) -> Result<()> {
    let [name, agent, queue, stream, thread, correlation] =
        ["Kernel_Name", "Agent_Id", "Queue_Id", "Stream_Id", "Thread_Id", "Correlation_Id"]
            .map(|it| sheet.column(&[it]));
    let group_bytes = sheet.column(&["LDS_Block_Size", "Group_Segment_Size"]);
    let dispatch = sheet.column(&["Dispatch_Id"]);
    let private_bytes = sheet.column(&["Scratch_Size", "Private_Segment_Size"]);
    let registers = ["VGPR_Count", "Accum_VGPR_Count", "SGPR_Count"].map(|name| sheet.column(&[name]));
    let [grid, workgroup] = ["Grid", "Workgroup"]
        .map(|what| ['X', 'Y', 'Z'].map(|axis| sheet.column(&[&format!("{what}_Size_{axis}")])));
    while sheet.advance()? {
        let [start_ns, end_ns] = sheet.times(times)?;
        let three =
            |[x, y, z]: [Column; 3]| -> Result<_> { Ok([sheet.small(x)?, sheet.small(y)?, sheet.small(z)?]) };
        let size = |[x, y, z]: [Option<u32>; 3]| Some([x?, y?, z?]);
        let [vgprs, agprs, sgprs] = super::registers(three(registers)?);
        let (symbol_id, queue, stream) = (
            builder.symbol(sheet.text(name).replace('\u{a0}', " ").trim_matches(' '))?,
            sheet.number(queue)?.unwrap_or(0),
            sheet.number(stream)?,
        );
        let operation = Operation::Kernel(Dispatch {
            symbol_id,
            queue,
            stream,
            vgprs,
            agprs,
            sgprs,
            number: sheet.number(dispatch)?,
            ..Dispatch::default()
        });
        let details = Details {
            grid: size(three(grid)?),
            workgroup: size(three(workgroup)?),
            group_bytes: sheet.small(group_bytes)?,
            private_bytes: sheet.small(private_bytes)?,
            ..Details::default()
        };
        let (call, tid, gpu) = (sheet.number(correlation)?, sheet.small(thread)?, sheet.number(agent)?);
        builder.work(Work {
            call,
            range: call,
            process_id: None,
            tid,
            gpu,
            start_ns,
            end_ns,
            operation,
            details,
        })?;
    }
    Ok(())
}

fn calls(sheet: &mut Sheet, times: [Column; 2], builder: &mut Builder) -> Result<()> {
    let domain = sheet.required("Domain")?;
    let [name, process, thread, correlation] =
        ["Function", "Process_Id", "Thread_Id", "Correlation_Id"].map(|it| sheet.column(&[it]));
    while sheet.advance()? {
        let [start_ns, end_ns] = sheet.times(times)?;
        let thread_id =
            builder.thread(sheet.number(process)?.unwrap_or(0), sheet.small(thread)?.unwrap_or(0)).id;
        let (span, correlation) =
            (Span { thread_id, start_ns, end_ns }, sheet.number(correlation)?.unwrap_or(0));
        super::api_event(builder, span, [sheet.text(domain).trim(), &sheet.text(name), ""], correlation)?;
    }
    Ok(())
}

fn copies(sheet: &mut Sheet, times: [Column; 2], builder: &mut Builder) -> Result<()> {
    let [direction, from, to, correlation, bytes] =
        ["Direction", "Source_Agent_Id", "Destination_Agent_Id", "Correlation_Id", "Bytes"]
            .map(|it| sheet.column(&[it]));
    while sheet.advance()? {
        let [start_ns, end_ns] = sheet.times(times)?;
        let (operation, gpu) =
            super::copy(builder, sheet.text(direction).trim(), [sheet.number(from)?, sheet.number(to)?])?;
        let (call, details) =
            (sheet.number(correlation)?, Details { bytes: sheet.number(bytes)?, ..Details::default() });
        builder.work(Work {
            call,
            range: call,
            gpu: gpu.flatten(),
            start_ns,
            end_ns,
            operation,
            details,
            ..Work::default()
        })?;
    }
    Ok(())
}
