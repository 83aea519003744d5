//! RPD's database, schemas 2 and 3.

use anyhow::{Result, bail};
use rusqlite::Connection;

use super::Builder;
use super::database::{self, for_each};
use super::events::{Details, Dispatch, HostEvent, Launcher, Operation, Span, Work};

/// What our own RPD export calls the launch of an op that had no call.
const STAND_IN_CALLS: [&str; 2] = ["KernelLaunch", "CopyLaunch"];

const CALLS: &str = r#"
    SELECT a.id, a.pid, coalesce(a.tid, a.pid), a.start, a."end", name.string, args.string,
           coalesce(k.stream, c.stream), k.gridX, k.gridY, k.gridZ, k.workgroupX, k.workgroupY, k.workgroupZ,
           k.groupSegmentSize, k.privateSegmentSize, c.size, c.src, c.dst
    FROM rocpd_api a
    LEFT JOIN rocpd_string name ON name.id = a.apiName_id
    LEFT JOIN {arguments} args ON args.id = a.args_id
    LEFT JOIN rocpd_kernelapi k ON k.api_ptr_id = a.id
    LEFT JOIN rocpd_copyapi c ON c.api_ptr_id = a.id"#;

const OPS: &str = r#"
    SELECT link.api_id, o.gpuId, o.queueId, o.start, o."end", type.string, name.string
    FROM rocpd_op o
    LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) link ON link.op_id = o.id
    LEFT JOIN rocpd_string type ON type.id = o.opType_id
    LEFT JOIN rocpd_string name ON name.id = o.description_id"#;

pub fn is_in(connection: &Connection) -> bool {
    database::has(connection, "rocpd_op", "gpuId")
        && database::has(connection, "rocpd_kernelapi", "api_ptr_id")
}

/// Returns the format's name.
pub fn import(connection: &Connection, builder: &mut Builder) -> Result<String> {
    if let Some(version @ 4..) = database::fact(connection, "schema_version") {
        bail!("it has RPD schema {version}, and rtl reads schemas 2 and 3");
    }
    let schema = if database::has(connection, "rocpd_ustring", "string") { 3 } else { 2 };
    let calls = CALLS.replace("{arguments}", if schema == 3 { "rocpd_ustring" } else { "rocpd_string" });
    for_each(connection, &calls, |row| {
        let [id, pid, tid, start_ns, end_ns] = row.numbers();
        let span = Span { thread_id: builder.thread(pid, tid as u32).id, start_ns, end_ns };
        let (name, args, stream) = (row.text(), row.text(), row.number());
        let details = Details {
            grid: row.size(),
            workgroup: row.size(),
            group_bytes: row.small(),
            private_bytes: row.small(),
            bytes: row.number(),
            source: row.number(),
            destination: row.number(),
        };
        let launcher = Some(Launcher::call(id, &name, details));
        match &*name {
            "UserMarker" => builder.marker(span, &args, launcher),
            name if STAND_IN_CALLS.contains(&name) => builder.host(span, HostEvent::Launch, launcher),
            name => builder.call(span, [domain(name), name, &args], stream, launcher),
        }
    })?;
    let grid_counts_groups = schema == 2 || counts_groups(connection)?;
    for_each(connection, OPS, |row| {
        let (call, [gpu, queue, start_ns, end_ns]) = (row.number(), row.numbers());
        let dispatch = Dispatch { queue, grid_counts_groups, ..Dispatch::default() };
        let operation = operation(&row.text(), &row.text(), dispatch, builder)?;
        builder.work(Work {
            call,
            range: call,
            gpu: Some(gpu),
            start_ns,
            end_ns,
            operation,
            ..Work::default()
        })
    })?;
    Ok(format!("RPD schema {schema}"))
}

pub fn domain(function: &str) -> &'static str {
    if function.starts_with("hip") { "hip_runtime_api" } else { "other" }
}

/// What an op of this type and name does.
pub fn operation(kind: &str, name: &str, dispatch: Dispatch, builder: &mut Builder) -> Result<Operation> {
    Ok(if matches!(kind, "Barrier" | "Marker") {
        Operation::Nothing
    } else if ["Copy", "COPY", "Memcpy"].iter().any(|word| kind.contains(word)) {
        Operation::Copy { kind_id: builder.writer.text(kind.strip_prefix("Copy").unwrap_or(kind))? }
    } else {
        // An op without a name, such as a fill, goes by its type.
        Operation::Kernel(Dispatch {
            symbol_id: builder.symbol(if name.is_empty() { kind } else { name })?,
            ..dispatch
        })
    })
}

/// RPD stores a grid in workgroups or in work-items, depending on the library that it traced with.
fn counts_groups(connection: &Connection) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM rocpd_kernelapi k JOIN rocpd_api a ON a.id = k.api_ptr_id
               JOIN rocpd_string s ON s.id = a.apiName_id
               WHERE s.string = 'hipLaunchKernel' AND k.gridX % k.workgroupX != 0)";
    Ok(connection.query_row(sql, [], |row| row.get(0))?)
}
