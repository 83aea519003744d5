//! What is recorded and what is left out, from the program's calls to the rows of the trace.
//!
//! A mark is kept by the same rules as a kernel. So most rules are tested with marks, which need no
//! ROCm, and each once more with kernels, against simgpu's log.

mod attribution;
mod command;
mod control;
mod examples;
mod keep_last;
mod markers;
mod pausing;
mod selectors;
mod slower_than;

use rtl_testkit::{Scratch, Trace};

const REGIONS: &str = "RTL_SELECTED_REGIONS";
const THREAD_SCOPE: (&str, &str) = ("RTL_REGION_SCOPE", "thread");

/// A trace, and the folder that holds it.
struct Recording {
    trace: Trace,
    scratch: Scratch,
    messages: String,
}

#[track_caller]
fn record(settings: &[(&str, &str)], script: &str) -> Recording {
    let scratch = Scratch::new();
    let output = scratch.play(script).envs(settings.iter().copied()).ok();
    Recording { trace: scratch.trace(), scratch, messages: output.stderr }
}

/// The names of the marks that are kept, with spaces between them.
#[track_caller]
fn kept_marks(settings: &[(&str, &str)], script: &str) -> String {
    record(settings, script).trace.marks().join(" ")
}

/// Checks the trace against the GPU's own account of the lettered kernels: those that are recorded
/// have its times, all others reached it without a signal, and each is counted once.
#[track_caller]
fn assert_matches_gpu_log(scratch: &Scratch) {
    let trace = scratch.trace();
    let mut log = scratch.gpu_log();
    log.retain(|kernel| ('A' as i64..='Z' as i64).contains(&kernel.grid[0]));
    let accounting = trace.accounting();
    assert_eq!(accounting.total(), log.len(), "{accounting:?}");
    assert_eq!(accounting.recorded + accounting.not_selected, log.len(), "{accounting:?}");

    log.retain(|kernel| kernel.has_signal);
    log.sort_by_key(|kernel| (kernel.pid, kernel.grid[0], kernel.start_ns));
    let recorded: Vec<(i64, i64, i64, i64)> =
        trace.rows("SELECT pid, grid_x, start_ns, end_ns FROM kernels ORDER BY pid, grid_x, start_ns");
    assert_eq!((recorded.len(), accounting.recorded), (log.len(), log.len()), "kernels with a signal");
    for (truth, (pid, grid, start, end)) in log.iter().zip(recorded) {
        // The GPU's clock ticks every 10 ns, and the runtime rounds again when it translates.
        let is_near = |recorded: i64, truth: i64| (recorded - truth).abs() <= 30;
        assert!(
            (pid, grid) == (truth.pid, truth.grid[0])
                && is_near(start, truth.start_ns)
                && is_near(end, truth.end_ns),
            "recorded grid {grid} from {start} to {end}, but the GPU ran {truth:?}"
        );
    }
}

/// The disk space that the journals of `trace.db` take.
fn journal_bytes(scratch: &Scratch) -> u64 {
    let output = scratch.run("du").args(["--summarize", "--block-size=1", "trace.db.journal"]).ok();
    output.stdout.split_whitespace().next().unwrap().parse().unwrap()
}
