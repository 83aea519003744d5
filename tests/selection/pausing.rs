//! Pause and resume, in both styles, and the trace period.

use crate::{REGIONS, THREAD_SCOPE, assert_matches_gpu_log, kept_marks, record};

const COUNT: (&str, &str) = ("RTL_PAUSE_STYLE", "count");
const START_PAUSED: (&str, &str) = ("RTL_START_PAUSED", "1");

#[test]
fn toggling_does_not_nest() {
    assert_eq!(kept_marks(&[], "pause; pause; mark a; resume; mark b; resume; pause; mark c"), "b");
}

#[test]
fn for_each_thread_the_last_call_that_covers_it_wins() {
    let both = |round| format!("mark main{round}; thread 1 {{ mark other{round} }}");
    let steps = ["pause 1", "pause; resume 1", "resume", "pause 0; pause 1; resume", "resume 1; pause"];
    let script: String =
        steps.iter().zip(1..).map(|(step, round)| format!("; {step}; {}", both(round))).collect();
    assert_eq!(kept_marks(&[], &format!("thread 1 {{}} {script}")), "main1 other2 main3 other3 main4 other4");
}

#[test]
fn a_pause_for_all_covers_threads_yet_to_come() {
    assert_eq!(kept_marks(&[], "pause; thread 1 { mark a }; resume; thread 2 { mark b }"), "b");
}

#[test]
fn a_pause_belongs_to_its_region() {
    let script = "pause; range r { mark a; pause; mark b }; range r { mark c }";
    assert_eq!(kept_marks(&[(REGIONS, "r")], script), "a c");
}

#[test]
fn a_pause_covers_only_the_threads_that_are_in_a_region() {
    let script =
        "thread 1 { push r }; range r { pause; thread 1 { mark a }; thread 2 { range r { mark b } } }
                  resume; thread 1 { mark c }";
    assert_eq!(kept_marks(&[(REGIONS, "r"), THREAD_SCOPE], script), "b");
}

#[test]
fn started_paused_the_program_is_in_charge() {
    assert_eq!(kept_marks(&[START_PAUSED], "mark a; resume; mark b; pause; mark c"), "b");
    let script = "range r { mark a }; resume; mark b; range r { mark c; pause }; range r { mark d }";
    assert_eq!(kept_marks(&[START_PAUSED, (REGIONS, "r")], script), "c");
}

#[test]
fn counted_pauses_nest() {
    let script = "pause; pause; resume; mark a; resume; mark b; resume; pause; mark c; pause; mark d";
    assert_eq!(kept_marks(&[COUNT], script), "b c");
    let own_plus_all = "thread 1 {}; pause; resume 1; mark a; thread 1 { mark b }";
    assert_eq!(kept_marks(&[COUNT], own_plus_all), "b");
}

#[test]
fn counted_from_a_paused_start_early_pauses_are_free() {
    let script = "pause; pause; resume; mark a; resume; pause; mark b; pause; mark c";
    assert_eq!(kept_marks(&[COUNT, START_PAUSED], script), "a b");
}

#[test]
fn nothing_is_recorded_outside_the_trace_period() {
    assert_eq!(kept_marks(&[("RTL_TRACE_PERIOD", "1h:1s")], "mark early"), "");
    assert_eq!(kept_marks(&[("RTL_TRACE_PERIOD", "0:1h")], "mark inside"), "inside");
    assert_eq!(kept_marks(&[("RTL_TRACE_PERIOD", "0:1")], "pop; sleep 20; mark late"), "");
}

#[test]
fn a_period_with_a_gap_repeats() {
    const MS: i64 = 1_000_000;
    let (length, cycle) = (20 * MS, 60 * MS);
    let trace =
        record(&[("RTL_TRACE_PERIOD", "0:20:40")], "range run { repeat 400 { mark m; sleep 1 } }").trace;
    let times: Vec<i64> = trace.column("SELECT time_ns FROM marks ORDER BY time_ns");
    assert!(times.last().unwrap() - times[0] > 3 * cycle, "the window came again");

    // Wherever the first window began, all marks fall into the same part of the cycle. A few may
    // not, when the thread loses its core between the decision and the clock.
    let inside =
        |start: &i64| times.iter().filter(|time| (*time - start).rem_euclid(cycle) <= length).count();
    assert!(times.iter().map(inside).max().unwrap() * 10 >= times.len() * 9, "{times:?}");
    assert_eq!(trace.ranges(), ["run"]);
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_have_names_though_the_runtime_started_in_a_pause() {
    let recording =
        record(&[START_PAUSED, COUNT], "kernel A; range held { resume; kernel B; pause }; kernel C; sync");
    assert_eq!(recording.trace.letters(), "B");
    assert_eq!(
        recording.trace.count("kernels k JOIN ranges r ON r.id = k.range_id WHERE r.name = 'held'"),
        1
    );
    assert_matches_gpu_log(&recording.scratch);
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_outside_the_period_get_no_signal() {
    let recording = record(&[("RTL_TRACE_PERIOD", "1h:1s")], "kernel A; sync");
    assert_eq!(recording.trace.letters(), "");
    assert_matches_gpu_log(&recording.scratch);
}

#[test]
#[ignore = "needs ROCm"]
fn the_accounting_adds_up_while_16_threads_launch_and_recording_flips() {
    let script = "kernel A; background 16 { repeat 500 { kernel B }; sync }
                  repeat 5000 { pause; kernel C; resume; kernel D }; finish; sync";
    let recording = record(&[], script);
    let count = |letter| recording.trace.count(&format!("kernels WHERE name = 'kernel_{letter}'"));
    assert_eq!((count('C'), count('D')), (0, 5000));
    assert_eq!(recording.trace.accounting().total(), 18_001);
    assert_matches_gpu_log(&recording.scratch);
}
