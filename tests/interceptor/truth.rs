//! Compares a trace with simgpu's log.

use std::collections::{BTreeMap, BTreeSet};

use rtl_testkit::{Accounting, LoggedKernel, Scratch, Trace};

/// Two ticks of simgpu's clock: a time is rounded on its way to ticks, and again on its way back.
const TOLERANCE_NS: i64 = 20;

/// The test programs' tags are in this range, and the runtimes' own grids are not.
const TAGS: std::ops::Range<i64> = 1000..1024;

/// What became of the kernels that simgpu ran for the program.
pub struct Compared {
    pub trace: Trace,
    /// Those that are not in the trace.
    pub missing: Vec<LoggedKernel>,
}

/// Checks that each finished kernel of the trace is a different kernel of the log, with its grid and
/// times, and that the accounting covers all the others.
#[track_caller]
pub fn compare(scratch: &Scratch) -> Compared {
    let trace = scratch.trace();
    let mut log: BTreeMap<_, _> =
        scratch.gpu_log().into_iter().map(|it| ((it.grid, it.start_ns, it.queue), it)).collect();
    let mut queues = BTreeSet::new();
    let sql = "SELECT grid_x, grid_y, grid_z, start_ns, end_ns FROM kernels WHERE end_ns ORDER BY start_ns";
    for (x, y, z, start, end) in trace.rows::<(i64, i64, i64, i64, i64)>(sql) {
        let near = ([x, y, z], start - TOLERANCE_NS, 0)..=([x, y, z], start + TOLERANCE_NS, i64::MAX);
        let found = log.range(near).find(|(_, it)| (it.end_ns - end).abs() <= TOLERANCE_NS);
        let Some((&key, _)) = found else { panic!("simgpu ran no grid {x},{y},{z} from {start} to {end}") };
        queues.extend(log.remove(&key).map(|it| it.queue));
    }
    // The rest are the runtime's private queues, which no tool sees.
    queues.extend(log.values().filter(|it| TAGS.contains(&it.grid[0])).map(|it| it.queue));
    let missing: Vec<_> = log.into_values().filter(|it| queues.contains(&it.queue)).collect();

    let Accounting { recorded, not_selected, skipped, lost, .. } = trace.accounting();
    assert_eq!(recorded, trace.count("kernels WHERE end_ns"));
    assert_eq!(not_selected + skipped + lost, missing.len(), "{:?}", trace.accounting());
    assert_eq!(trace.count("kernels WHERE start_ns < launch_ns"), 0);
    Compared { trace, missing }
}

/// Checks that the trace equals the log kernel for kernel.
#[track_caller]
pub fn whole_trace(scratch: &Scratch) -> Trace {
    let Compared { trace, missing } = compare(scratch);
    assert_eq!(missing, []);
    assert_eq!(trace.accounting().unfinished, 0);
    trace
}

/// Like [`compare`], and checks that the kernels which were left out got no signal.
#[track_caller]
pub fn selected_trace(scratch: &Scratch) -> Trace {
    let Compared { trace, missing } = compare(scratch);
    assert_eq!(missing.iter().find(|it| it.has_signal), None);
    assert_eq!(trace.accounting().not_selected, missing.len());
    assert_eq!(trace.accounting().unfinished, 0);
    trace
}

/// How many kernels have each tag.
pub fn tags(trace: &Trace) -> Vec<(i64, usize)> {
    trace.rows("SELECT grid_x, count(*) FROM kernels WHERE name NOT LIKE '%rocclr%' GROUP BY 1 ORDER BY 1")
}

/// Checks that each of the program's kernels belongs to its own thread's range for its tag, and was
/// launched while that was open.
#[track_caller]
pub fn assert_attributed_by_tag(trace: &Trace) {
    let strays = "kernels k LEFT JOIN ranges r ON r.id = k.range_id WHERE k.name = 'touch' AND NOT coalesce(
        r.name LIKE '% ' || k.grid_x AND r.tid = k.tid AND k.launch_ns BETWEEN r.start_ns AND r.end_ns, 0)";
    assert_eq!(trace.count(strays), 0);
}
