//! rocm-trace-lite's database. It stores neither the thread of a marker nor the time of a launch, only
//! each kernel's range.

use anyhow::Result;
use rusqlite::Connection;

use super::database::{self, for_each};
use super::events::{Details, Dispatch, Launcher, Span, Work};
use super::{Builder, numbers, rpd};

const CALLS: &str = r#"
    SELECT a.tid, a.start, a."end", name.string, args.string
    FROM rocpd_api a
    LEFT JOIN rocpd_string name ON name.id = a.apiName_id
    LEFT JOIN rocpd_string args ON args.id = a.args_id"#;

/// Markers are ops on no GPU.
const OPS: &str = r#"
    SELECT o.gpuId, o.queueId, o.start, o."end", {range}, type.string, name.string, {dispatch}
    FROM rocpd_op o
    LEFT JOIN rocpd_string type ON type.id = o.opType_id
    LEFT JOIN rocpd_string name ON name.id = o.description_id"#;

pub const ORIGIN: &str = "rocm-trace-lite";

pub fn is_in(connection: &Connection) -> bool {
    database::has(connection, "rocpd_op", "gpuId")
}

/// Returns what the user should be told.
pub fn import(connection: &Connection, builder: &mut Builder) -> Result<Option<&'static str>> {
    let pid = database::fact(connection, "pid").unwrap_or(0);
    let process_id = Some(builder.process(pid).id);
    for_each(connection, CALLS, |row| {
        let (tid, [start_ns, end_ns]) = (row.number().unwrap_or(pid), row.numbers());
        let span = Span { thread_id: builder.thread(pid, tid as u32).id, start_ns, end_ns };
        let (name, args) = (row.text(), row.text());
        builder.call(span, [rpd::domain(&name), &name, &args], None, None)
    })?;
    let column = |name| if database::has(connection, "rocpd_op", name) { name } else { "NULL" };
    let ops = OPS.replace("{range}", column("roctxId")).replace("{dispatch}", column("completionSignal"));
    for_each(connection, &ops, |row| {
        let ([gpu, queue, start_ns, end_ns], range) = (row.numbers(), row.number().filter(|&id| id > 0));
        let (kind, name, words) = (row.text(), row.text(), row.text());
        if gpu < 0 {
            let span = Span { thread_id: builder.thread(pid, pid as u32).id, start_ns, end_ns };
            return builder.marker(span, &name, range.map(Launcher::new));
        }
        // The tool itself writes `hwq=0x7f00 wg=64,1,1 grid=256,1,1`.
        let word = |key| words.split(' ').find_map(|word| word.strip_prefix(key));
        let size = |key| {
            word(key)?.split(',').map(|it| it.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        let queue_address = word("hwq=").and_then(numbers::integer).unwrap_or(0);
        let operation =
            rpd::operation(&kind, &name, Dispatch { queue, queue_address, ..Dispatch::default() }, builder)?;
        let details = Details { grid: size("grid="), workgroup: size("wg="), ..Details::default() };
        builder.work(Work {
            range,
            process_id,
            gpu: Some(gpu),
            start_ns,
            end_ns,
            operation,
            details,
            ..Work::default()
        })
    })?;
    let caveat = "this version of rocm-trace-lite did not record which range launched a kernel";
    Ok((column("roctxId") == "NULL").then_some(caveat))
}
