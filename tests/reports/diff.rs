use rtl_store::Warning;
use rtl_testkit::{Output, Scratch};
use serde_json::json;

use crate::story::{self, MS, Story, US};
use crate::{assert_has, column, json, text};

/// Compares 100 steps with 100 steps that also do `more`.
fn diff(more: impl Fn(&mut Story, i64), flags: &[&str]) -> Output {
    let scratch = Scratch::new();
    story::write(&scratch, "a.db", |it| it.launch("tiny", 10 * US).launch("old", US).serve(100, |_, _| {}));
    story::write(&scratch, "b.db", |it| it.launch("tiny", 20 * US).serve(100, more));
    scratch.rtl(["diff", "a.db", "b.db"]).args(flags).without_simgpu().output()
}

#[test]
fn an_extra_kernel_fails_and_is_named_with_its_region() {
    let extra = |it: &mut Story, _| _ = it.launch("copy_cache", 50 * US);
    let output = diff(extra, &["--fail-over", "5%"]);
    assert_eq!(output.code(), 1);
    insta::assert_snapshot!(output.stdout, @r"
    Before → after: GPU time 70.0 ms → 75.0 ms (+7.2%); GPU ops 202 → 301 (+49.0%)

    GPU time of an instance  Count  GPU ops    Before     After  Change
    step #                     100    2 → 3  700.0 us  750.0 us   +7.1%
    step #/schedule            100    0 → 1         0   50.0 us
    step #/decode              100        2  700.0 us  700.0 us

    Host time, p50     Before      (p10 to p90)     After      (p10 to p90)  Change
    step #           800.0 us  (800.0-800.0 us)  850.0 us  (850.0-850.0 us)   +6.2%
    step #/schedule  100.0 us  (100.0-100.0 us)  100.0 us  (100.0-100.0 us)
    step #/decode    700.0 us  (700.0-700.0 us)  750.0 us  (750.0-750.0 us)   +7.1%

    Kernel        Count   Before    After   Change
    copy_cache  0 → 100        0  5.00 ms      new
    old           1 → 0  1.00 us        0     gone
    tiny              1  10.0 us  20.0 us  +100.0%
    attention       100  20.0 ms  20.0 ms
    gemm            100  50.0 ms  50.0 ms

    Failed: these grew by more than 5%.
      kernel copy_cache in step #/schedule: count 0 → 100
      region step #: GPU ops of an instance 2 → 3 (+50.0%)
      region step #/schedule: GPU ops of an instance 0 → 1
      the whole trace: GPU ops 202 → 301 (+49.0%)
    ");
    assert_eq!(diff(extra, &[]).code(), 0);
}

#[test]
fn host_time_jitter_in_a_tiny_kernel_and_less_work_all_pass() {
    let output = diff(|it, _| _ = it.work(5 * MS), &["--fail-over", "5%"]);
    assert_eq!(output.code(), 0, "{}", output.stdout);
    assert_has(&output.stdout, "Passed");
}

#[test]
fn the_limit_decides() {
    let scratch = Scratch::new();
    for (file, gemm_ns) in [("a.db", 10 * MS), ("b.db", 11 * MS)] {
        story::write(&scratch, file, |it| _ = it.launch("gemm", gemm_ns).launch("other", 10 * MS));
    }
    let failures = |limit| {
        let run = scratch.rtl(["diff", "a.db", "b.db", "--json", "--fail-over", limit]);
        run.without_simgpu().output().json()["failures"].take()
    };
    assert_eq!(failures("10"), json!([]));
    assert_eq!(column(&failures("9.9%"), "name"), json!(["gemm"]));
    assert_eq!(column(&failures("4%"), "subject"), json!(["kernel", "total"]));
}

#[test]
fn a_selector_applies_to_both_traces() {
    let extra = |it: &mut Story, _| _ = it.launch("copy_cache", 50 * US).work(US);
    assert_eq!(diff(extra, &["--fail-over", "0", "-r", "decode"]).code(), 0);
}

#[test]
fn json_calls_gpu_ops_ops_and_n_limits_the_failures() {
    let extra = |it: &mut Story, _| _ = it.launch("copy_cache", 50 * US);
    let output = diff(extra, &["--fail-over", "5%", "--json", "-n", "2"]);
    let report = output.json();
    assert_eq!(column(&report["failures"], "measure"), json!(["count", "ops"]));
    assert_eq!([&report["failures_omitted"], &report["total"]["after"]["ops"]], [2, 301]);
    assert_eq!(report["verdict"], "failed");
    assert_eq!(diff(extra, &["--fail-over", "5%", "-n", "0"]).code(), 1);
}

/// Ten steps that end well, and runs that end otherwise.
fn endings() -> Scratch {
    let scratch = Scratch::new();
    let run = |file, end: fn(&mut Story)| {
        story::write(&scratch, file, |it| {
            it.serve(10, |_, _| {});
            end(it);
        });
    };
    run("ok", |_| {});
    run("hung", |it| _ = it.last_range("save", |it| _ = it.launch_grid("gemm", 1, None).work(MS)));
    run("lossy", |it| it.process.lost = 2);
    run("worker", |it| it.process.complete = false);
    story::write(&scratch, "untraced", |it| {
        it.writer.insert(Warning { id: 1, process_id: None, message: "never loaded".into() }).unwrap();
    });
    scratch
}

#[test]
fn traces_that_lack_work_do_not_pass() {
    let scratch = endings();
    for (args, reason) in [
        ("ok hung", "the trace after has 1 unfinished kernel"),
        ("ok hung -r decode", "the trace after has 1 unfinished kernel"),
        ("lossy ok", "the trace before has 2 lost kernels"),
        ("ok untraced", "the trace after has no GPU ops"),
        ("ok ok -r decod", "neither trace has GPU ops in the selection"),
    ] {
        let run = |flags: &[&str]| {
            scratch.rtl(["diff"]).args(args.split(' ')).args(flags).without_simgpu().output()
        };
        let output = run(&["--fail-over", "50%"]);
        assert_eq!(output.code(), 2, "{args}");
        assert_has(&output.stdout, &format!("Inconclusive: {reason}."));
        assert_has(&output.stderr, reason);
        let report = run(&["--fail-over", "50%", "--json"]).json();
        assert_eq!([&report["verdict"], &report["doubts"][0]], ["inconclusive", reason]);
        assert_eq!(run(&[]).code(), 0);
    }
}

#[test]
fn each_trace_shows_what_it_lacks_and_a_missing_exit_is_only_noted() {
    let scratch = endings();
    let printed = text(&scratch, "diff ok worker --fail-over 5%");
    ["After, incomplete: 20 kernel dispatches", "Passed"].iter().for_each(|part| assert_has(&printed, part));
    assert_has(&text(&scratch, "diff ok untraced"), "0 recorded\nWarning: never loaded");
    let report = json(&scratch, "diff untraced hung");
    assert_eq!(report["before"]["warnings"][0]["message"], "never loaded");
    assert_eq!([&report["before"]["complete"], &report["after"]["complete"]], [true, false]);
    assert_eq!(report["after"]["accounting"]["unfinished"], 1);
}

#[test]
fn a_bad_limit_is_a_usage_error() {
    for limit in ["fast", "-5%", "nan"] {
        let output = Scratch::new().rtl(["diff", "a", "b", "--fail-over", limit]).without_simgpu().output();
        assert_eq!(output.code(), 2);
        assert_has(&output.stderr, "such as 5%");
    }
}
