//! Keeping only the slow instances of a region.
//!
//! On a loaded machine any instance can turn out slow, so the tests ask that the planted ones are
//! kept and that whatever else is kept was slow too.

use rtl_testkit::{Scratch, Trace};

use crate::{REGIONS, THREAD_SCOPE, journal_bytes, kept_marks, record};

const MS: i64 = 1_000_000;

fn slower_than(limit: &str) -> [(&str, &str); 2] {
    [(REGIONS, "step *"), ("RTL_SLOWER_THAN", limit)]
}

/// Returns how many steps are kept.
#[track_caller]
fn assert_only_slow_steps(trace: &Trace, limit_ms: i64, planted: &[u32]) -> usize {
    let steps: Vec<(String, i64)> =
        trace.rows("SELECT name, end_ns - start_ns FROM ranges WHERE name LIKE 'step %'");
    assert!(steps.iter().all(|&(_, duration)| duration > limit_ms * MS), "{steps:?}");
    assert!(
        planted.iter().all(|step| steps.iter().any(|(name, _)| *name == format!("step {step}"))),
        "{steps:?}"
    );
    steps.len()
}

#[test]
fn slow_instances_are_kept_whole_and_the_rest_leave_nothing() {
    let script = "repeat 3000 { range step # { mark before #; span inner { at 1 1500 3000 { sleep 60 } }
                                              thread 1 { mark worker # } } }";
    let trace = record(&slower_than("50ms"), script).trace;
    let kept = assert_only_slow_steps(&trace, 50, &[1, 1500, 3000]);
    assert_eq!((trace.count("ranges WHERE name = 'inner'"), trace.count("marks")), (kept, 2 * kept));
    assert_eq!(trace.count("marks WHERE name IN ('before 1500', 'worker 1500')"), 2);
}

/// The entries of `rtl regions` for these steps.
fn explained(scratch: &Scratch, steps: &[u32]) -> Vec<serde_json::Value> {
    let report = scratch.rtl(["regions", "trace.db", "--json"]).ok().json();
    let slow = report["slow"].as_array().unwrap();
    assert_eq!(slow.len(), scratch.trace().count("ranges WHERE name LIKE 'step %'"), "{report:#}");
    let entry = |step| slow.iter().find(|it| it["selector"] == format!("step {step}")).unwrap().clone();
    steps.iter().map(entry).collect()
}

#[test]
fn every_kept_instance_is_explained_against_the_discarded_ones() {
    let scratch = Scratch::new();
    let script = "repeat 20000 { range step # { range fetch { at 7 19000 { sleep 400 } }; mark # } }";
    scratch.play(script).envs(slower_than("200ms")).ok();
    let discarded = 20_000 - scratch.trace().count("ranges WHERE name LIKE 'step %'");
    for slow in explained(&scratch, &[7, 19_000]) {
        assert_eq!([&slow["peers"], &slow["threshold_ns"]], [discarded as i64, 200 * MS]);
        assert!(slow["median_ns"].as_i64() < Some(MS) && slow["causes"][0]["name"] == "fetch", "{slow}");
    }
}

#[test]
fn with_no_fast_instance_the_limit_is_what_they_are_compared_with() {
    let scratch = Scratch::new();
    scratch.play("repeat 2 { range step # { sleep 5 } }").envs(slower_than("1ms")).ok();
    assert_eq!(explained(&scratch, &[1, 2])[0]["median_ns"], MS);
}

#[test]
#[ignore = "needs ROCm"]
fn only_the_kernels_that_the_discarded_instances_lack_are_a_cause() {
    let scratch = Scratch::new();
    let script = "kernel Z; sync; repeat 30 { range step # { kernel A; at 20 { kernel B; kernel B; sleep 600 }; sync } }";
    scratch.play(script).envs(slower_than("500ms")).ok();
    let causes = explained(&scratch, &[20])[0]["causes"].take();
    let more: Vec<_> = causes.as_array().unwrap().iter().filter(|it| it["kind"] == "more_kernels").collect();
    assert!(more.len() == 1 && more[0]["count"] == 2, "{causes}");
}

#[test]
#[ignore = "needs ROCm"]
fn a_hung_kernel_keeps_its_fast_instance() {
    let scratch = Scratch::new();
    let run = scratch.play("sync; obey").envs(slower_than("1h"));
    let mut program = run.env("SIMGPU_STALL_GRID", ('B' as u32).to_string()).spawn();
    program.tell("range step 1 { kernel A; sync }");
    scratch.wait_for_times();
    program.tell("range step 2 { mark launching; kernel B }");
    program.signal(libc::SIGKILL);
    program.wait();
    let summary = scratch.rtl(["summary", "trace.db"]).ok().stdout;
    assert!(summary.contains(", in step 2, launched"), "{summary}");
    assert_eq!(scratch.trace().marks(), ["launching"]);
}

#[test]
fn an_event_stays_if_any_instance_that_was_open_in_its_scope_is_slow() {
    let [regions, limit] = slower_than("300ms");
    let script = "thread 1 {}; range step 1 { thread 1 { range step 2 { mark shared } }; sleep 320 }";
    assert_eq!(kept_marks(&[regions, limit], script), "shared");
    let trace = record(&[regions, limit, THREAD_SCOPE], script).trace;
    assert_eq!(assert_only_slow_steps(&trace, 300, &[1]), 1 + trace.count("marks"));
}

#[test]
fn an_instance_that_is_open_when_the_run_dies_is_kept() {
    let scratch = Scratch::new();
    scratch.play("range step 1 { mark a }; push step 2; mark b; raise 9").envs(slower_than("1h")).output();
    scratch.rtl(["info", "trace.db"]).ok();
    assert_eq!(
        (scratch.trace().ranges(), scratch.trace().marks()),
        (vec!["step 2".into()], vec!["b".into()])
    );
}

#[test]
fn without_a_selector_it_is_an_error() {
    let output = Scratch::new().run("true").traced(&["--slower-than", "20ms"]).output();
    assert_eq!((output.code(), output.messages().len()), (2, 1), "{output:?}");
}

#[test]
fn the_space_of_fast_instances_is_reused() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").envs(slower_than("1h")).spawn();
    let megabytes = |count| format!("repeat {count}000 {{ range step # {{ mark # {} }} }}", "x".repeat(1000));
    program.tell(&megabytes(100));
    assert!(journal_bytes(&scratch) < 32 << 20, "{} bytes", journal_bytes(&scratch));
    program.wait().ok();
    assert_eq!(scratch.trace().count("marks"), 0);
}

/// Four of the steps are slow. Nothing waits for a step's kernels, so they finish after it.
fn serve(steps: u32, limit_ms: i64) -> (usize, u64) {
    let slow = [7, steps / 3, steps / 2, steps];
    let script = format!(
        "kernel Z; sync; repeat {steps} {{
             range step # {{ kernel A; range sample {{ kernel B; kernel C }}; at {} {{ sleep {} }}; kernel D }}
         }}; sync; say served; obey",
        slow.map(|step| step.to_string()).join(" "),
        limit_ms + 10,
    );
    let scratch = Scratch::new();
    let run = scratch.play(&script).envs(slower_than(&format!("{limit_ms}ms"))).env("SIMGPU_LOG", "");
    let mut server = run.env("SIMGPU_KERNEL_NS", "1000").spawn();
    server.expect("served");
    let journal = journal_bytes(&scratch);
    server.wait().ok();

    let trace = scratch.trace();
    let kept = assert_only_slow_steps(&trace, limit_ms, &slow);
    assert_eq!(trace.letters(), "ABCD".repeat(kept));
    assert_eq!(trace.count("kernels WHERE end_ns IS NOT NULL AND range_id IS NOT NULL"), 4 * kept);
    let accounting = trace.accounting();
    assert_eq!((accounting.recorded, accounting.discarded), (4 * kept, 4 * (steps as usize - kept)));
    assert_eq!(accounting.total(), 4 * steps as usize + 1);
    (kept, journal)
}

#[test]
#[ignore = "needs ROCm"]
fn slow_steps_keep_all_their_kernels() {
    serve(2000, 50);
}

mod slow {
    #[test]
    #[ignore = "needs ROCm, and takes a while"]
    fn of_200_000_steps_the_4_slow_ones_remain_in_a_small_journal() {
        let (kept, journal_bytes) = super::serve(200_000, 2000);
        assert_eq!(kept, 4);
        assert!(journal_bytes < 64_000_000, "{journal_bytes} bytes");
    }
}

#[test]
fn a_long_instance_keeps_no_space_of_other_threads_under_thread_scope() {
    let scratch = Scratch::new();
    let settings =
        [("RTL_SELECTED_REGIONS", "r"), ("RTL_SLOWER_THAN", "50ms"), ("RTL_REGION_SCOPE", "thread")];
    let mut program = scratch.play("obey").envs(settings).spawn();
    let padding = "x".repeat(1000);
    program.tell("thread 1 { push r; mark slow }");
    program.tell(&format!("repeat 20 {{ repeat 1000 {{ range r {{ mark {padding} }} }}; sleep 60 }}"));
    let files = std::fs::read_dir(scratch.join("trace.db.journal")).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(bytes < 8 << 20, "{bytes}");
    program.wait().ok();
    assert_eq!(scratch.trace().count("marks WHERE name = 'slow'"), 1);
}

#[test]
fn ctl_cannot_take_the_selector_away_before_the_first_event() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").traced(&["-r", "r", "--slower-than", "1ms"]).spawn();
    program.tell("sleep 0");
    scratch.rtl(["ctl", "trace.db", "select", ""]).ok();
    program.tell("range r { sleep 5 }");
    assert!(program.wait().ok().stderr.contains("the selector from rtl ctl is ignored"));
    assert_eq!(scratch.trace().ranges(), ["r"]);
}
