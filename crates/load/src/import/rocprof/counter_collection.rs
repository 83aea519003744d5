//! rocprofv3's `counter_collection.csv`, which has a row for each counter of each dispatch.

use anyhow::{Context, Result};

use super::sheet::Sheet;
use crate::import::Builder;
use crate::import::builder::counters::{for_one_die, seems_derived};
use crate::import::events::{Details, Dispatch, Operation, Work};

/// Unless another file `has_kernels`, they are made from these rows, which give only the sizes of their grids.
pub fn read(sheet: &mut Sheet, has_kernels: bool, builder: &mut Builder) -> Result<()> {
    let [dispatch, counter, value] =
        ["Dispatch_Id", "Counter_Name", "Counter_Value"].map(|it| sheet.required(it));
    let (dispatch, counter, value) = (dispatch?, counter?, value?);
    let [name, agent, queue, process, thread, correlation] =
        ["Kernel_Name", "Agent_Id", "Queue_Id", "Process_Id", "Thread_Id", "Correlation_Id"]
            .map(|it| sheet.column(&[it]));
    let [grid, workgroup, lds, scratch, vgprs, agprs, sgprs] = [
        "Grid_Size",
        "Workgroup_Size",
        "LDS_Block_Size",
        "Scratch_Size",
        "VGPR_Count",
        "Accum_VGPR_Count",
        "SGPR_Count",
    ]
    .map(|it| sheet.column(&[it]));
    while sheet.advance()? {
        let (number, gpu) = (sheet.number(dispatch)?.unwrap_or(0), sheet.number(agent)?);
        let (counter, text) = (sheet.text(counter).trim().to_owned(), sheet.text(value).trim().to_owned());
        let parsed: f64 = text.parse().ok().with_context(|| {
            format!("Counter_Value of dispatch {number} is `{text}`: it must be a plain number, as in 1234.5")
        })?;
        let parsed = for_one_die(&counter, parsed, gpu.and_then(|id| builder.gpus.get(&id)));
        let name_id = builder.writer.text(&counter)?;
        let is_first =
            parsed.is_finite() && builder.counters().add(number, name_id, parsed, seems_derived(&counter));
        if has_kernels || !is_first {
            continue;
        }
        let [start_ns, end_ns] =
            sheet.times([sheet.required("Start_Timestamp")?, sheet.required("End_Timestamp")?])?;
        let [vgprs, agprs, sgprs] =
            super::registers([sheet.small(vgprs)?, sheet.small(agprs)?, sheet.small(sgprs)?]);
        let (symbol_id, queue) = (builder.symbol(&sheet.text(name))?, sheet.number(queue)?.unwrap_or(0));
        let kernel =
            Dispatch { symbol_id, queue, number: Some(number), vgprs, agprs, sgprs, ..Dispatch::default() };
        let details = Details {
            grid: sheet.small(grid)?.map(|size| [size, 1, 1]),
            workgroup: sheet.small(workgroup)?.map(|size| [size, 1, 1]),
            group_bytes: sheet.small(lds)?,
            private_bytes: sheet.small(scratch)?,
            ..Details::default()
        };
        let (call, tid) = (sheet.number(correlation)?, sheet.small(thread)?);
        let process_id = sheet.number(process)?.map(|pid| builder.process(pid).id);
        let operation = Operation::Kernel(kernel);
        builder.work(Work {
            call,
            range: call,
            process_id,
            tid,
            gpu,
            start_ns,
            end_ns,
            operation,
            details,
        })?;
    }
    builder.is_cut_off |= sheet.is_cut_off;
    Ok(())
}
