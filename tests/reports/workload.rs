//! The prefill/decode example on the real runtime.

use rtl_testkit::{Program, Scratch};
use serde_json::json;

use crate::{assert_has, column, json, region};

fn record(scratch: &Scratch, file: &str, args: &str) {
    let program = Program::new("examples/prefill_decode.hip").linked().build();
    scratch.run(&program).args(args.split(' ')).env("RTL_OUTPUT", file).ok();
}

#[test]
#[ignore = "needs ROCm"]
fn planted_stalls_lead_the_slow_instances_and_the_tree_agrees_with_the_gpu() {
    let scratch = Scratch::new();
    record(&scratch, "trace.db", "--steps 300 --stall-in 30,90,150,290 --stall-ms 500");
    let report = json(&scratch, "regions trace.db");

    // A loaded machine adds real stalls of its own, anywhere.
    let in_schedule = |slow: &&serde_json::Value| {
        slow["causes"][0]["name"] == "schedule"
            && slow["causes"][0]["duration_ns"].as_i64() >= Some(500_000_000)
    };
    let planted = report["slow"].as_array().unwrap().iter().filter(in_schedule);
    let mut steps: Vec<_> = planted.map(|slow| slow["selector"].as_str().unwrap()).collect();
    steps.sort_unstable();
    assert_eq!(steps, ["step 150", "step 290", "step 30", "step 90"], "{:#}", report["slow"]);

    let kernels = ["step #/prefill", "step #/decode"].map(|path| &region(&report, path)["kernels"]);
    assert_eq!(kernels, [3 * 97, 297 * 13]);
    let logged: i64 = scratch.gpu_log().iter().map(|kernel| kernel.end_ns - kernel.start_ns).sum();
    let reported = ["warmup", "step #"].map(|path| region(&report, path)["gpu_ns"].as_i64().unwrap());
    assert!((reported[0] + reported[1]).abs_diff(logged) <= logged.unsigned_abs() / 1000);
}

#[test]
#[ignore = "needs ROCm"]
fn diff_passes_a_rerun_and_fails_an_extra_kernel() {
    let scratch = Scratch::new();
    record(&scratch, "a.db", "--steps 50");
    record(&scratch, "b.db", "--steps 50");
    record(&scratch, "c.db", "--steps 50 --extra-kernel");
    assert_eq!(json(&scratch, "diff a.db b.db --fail-over 5%")["failures"], json!([]));
    let output = scratch.rtl(["diff", "a.db", "c.db", "--fail-over", "5%"]).output();
    assert_eq!(output.code(), 1);
    assert_eq!(scratch.rtl(["diff", "a.db", "missing.db", "--fail-over", "5%"]).output().code(), 2);
    assert_has(&output.stdout, "kernel copy_kv_cache in step #/decode/sample: count 0 → 50");
    assert_eq!(column(&json(&scratch, "diff c.db a.db")["kernels"], "after")[0], json!(null));
}

#[test]
#[ignore = "needs ROCm"]
fn a_planted_device_synchronise_is_named_as_the_cause() {
    let scratch = Scratch::new();
    let program = Program::new("tests/reports/programs/planted_sync.hip").linked().build();
    // The kernel of step 30 takes a second. The grid keeps the runtime's own kernels out of the count.
    let stall = [("SIMGPU_STALL_GRID", "448"), ("SIMGPU_STALL_KERNEL", "31"), ("SIMGPU_STALL_MS", "1000")];
    scratch.run(&program).envs(stall).traced(&["--no-export", "--mode", "hip"]).ok();
    let slow = json(&scratch, "regions trace.db")["slow"].take();
    let step = slow.as_array().unwrap().iter().find(|slow| slow["name"] == "step 30");
    let causes = column(&step.unwrap_or_else(|| panic!("{slow:#}"))["causes"], "name");
    assert_eq!([&causes[0], &causes[1]], ["log", "hipDeviceSynchronize"]);
}
