//! `rtl status`, and kernels that never end.

use rtl_testkit::{Rocm, Run, Scratch, WayIn, wait_until};

use crate::recover;

const HANG: &str = "push step 7; kernel A; sync; range attention { kernel B; kernel C }; say launched";

fn with_b_stalled(run: Run) -> Run {
    run.env("SIMGPU_STALL_GRID", ('B' as u32).to_string())
}

fn status(scratch: &Scratch) -> String {
    scratch.rtl(["status", "trace.db"]).ok().stdout
}

#[track_caller]
fn assert_blames_b(report: &str) {
    let line = report.lines().find(|line| line.contains("kernel_")).unwrap_or_default();
    assert!(["kernel_B", "step 7", "attention"].iter().all(|part| line.contains(part)), "{report}");
}

#[test]
fn it_lists_the_open_ranges_of_a_live_run_without_disturbing_it() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").spawn();
    program.tell("range finished {}; push outer; push inner; thread 1 { start request }");
    let report = status(&scratch);
    let pid = program.pid().to_string();
    assert!(["outer", "inner", "request", &pid].iter().all(|part| report.contains(part)), "{report}");
    assert!(!report.contains("finished"), "{report}");
    assert_eq!(scratch.files(), ["trace.db.journal"]);

    program.tell("pop; pop; stop request");
    program.wait().ok();
    assert_eq!(scratch.trace().count("ranges WHERE NOT unclosed"), 4);
}

#[test]
fn other_readers_leave_a_live_run_alone() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").spawn();
    program.tell("mark a");
    scratch.rtl(["summary", "trace.db"]).output();
    program.tell("mark b");
    program.wait().ok();
    assert_eq!(scratch.trace().marks(), ["a", "b"]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_hung_kernel_is_named_before_and_after_the_kill() {
    let scratch = Scratch::new();
    let mut program = with_b_stalled(scratch.play(&format!("{HANG}; sync"))).spawn();
    program.expect("launched");
    // A's end reaches the journal a moment after the program has seen it.
    assert_blames_b(&wait_until("A to be seen finished", || {
        Some(status(&scratch)).filter(|report| !report.contains("kernel_A"))
    }));

    program.signal(libc::SIGKILL);
    program.wait();
    assert_blames_b(&status(&scratch));

    let accounting = recover(&scratch).accounting();
    assert_eq!((accounting.recorded, accounting.unfinished), (1, 2));
    assert_blames_b(&status(&scratch));
    assert_blames_b(&scratch.rtl(["summary", "trace.db"]).ok().stdout);
}

#[test]
#[ignore = "needs ROCm"]
fn the_tracer_does_not_wait_for_ever_for_a_kernel() {
    let scratch = Scratch::new();
    // From ROCm 6 on, the runtime itself waits for the GPU in `exit`.
    let end = if Rocm::chosen() == Rocm::V5_2 { "exit 0" } else { "_exit 0" };
    let output = with_b_stalled(scratch.play_via(WayIn::Launcher, &format!("{HANG}; {end}"))).ok();
    assert!(output.stderr.contains(" unfinished"), "{output:?}");
    let unfinished =
        "SELECT name FROM kernels WHERE end_ns IS NULL AND name != 'kernel_A' ORDER BY launch_ns";
    assert_eq!(scratch.trace().column::<String>(unfinished), ["kernel_B", "kernel_C"]);
}

#[test]
#[ignore = "needs ROCm"]
fn it_says_when_the_mode_has_skipped_dispatches() {
    let scratch = Scratch::new();
    let mut program = scratch.play("wait-across-streams; say launched; obey").env("RTL_MODE", "lite").spawn();
    program.expect("launched");
    let report = status(&scratch);
    assert!(report.contains("skipped"), "{report}");
    program.wait().ok();
}

#[test]
fn a_snapshot_does_not_say_that_the_program_died() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").spawn();
    program.tell("push serving");
    scratch.rtl(["ctl", "trace.db", "snapshot", "now.db"]).ok();
    program.wait().ok();
    assert_eq!(scratch.rtl(["status", "--json", "now.db"]).ok().json()["processes"][0]["state"], "snapshot");
    assert!(scratch.rtl(["summary", "now.db"]).ok().stdout.contains("was still running"));
}

#[test]
#[ignore = "needs ROCm"]
fn it_says_that_a_stuck_kernel_may_have_been_discarded() {
    let scratch = Scratch::new();
    let script = format!("kernel B; repeat 3000 {{ mark {} }}; raise 9", "x".repeat(1000));
    with_b_stalled(scratch.play(&script)).env("RTL_KEEP_LAST", "1MB").output();
    assert!(status(&scratch).contains("A stuck kernel may be among"));
}
