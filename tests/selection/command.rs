//! What `rtl trace` leaves, and how it refuses.

use rtl_testkit::{Scratch, WayIn, puppet};

use crate::REGIONS;

#[test]
fn it_leaves_a_trace_a_summary_and_a_timeline_and_keeps_off_stdout() {
    let scratch = Scratch::new();
    let output = scratch.run(puppet()).arg("range r { say hello }").traced(&[]).ok();
    assert_eq!(output.stdout, "hello\n");
    assert_eq!(scratch.files(), ["trace.db", "trace.json.gz", "trace_summary.txt"]);
    assert_eq!(scratch.trace().ranges(), ["r"]);

    let scratch = Scratch::new();
    scratch.run(puppet()).arg("mark a").traced(&["-o", "run.db"]).ok();
    assert_eq!(scratch.files(), ["run.db", "run.json.gz", "run_summary.txt"]);
}

#[test]
fn a_linked_program_leaves_the_trace_alone() {
    let scratch = Scratch::new();
    scratch.run(puppet()).arg("range r {}").env(REGIONS, "r").ok();
    assert_eq!(scratch.files(), ["trace.db"]);
}

#[test]
fn a_flag_beats_its_variable() {
    let scratch = Scratch::new();
    let run = scratch.run(puppet()).arg("range a {}; range b {}").env(REGIONS, "a");
    run.traced(&["--no-export", "-r", "b"]).ok();
    assert_eq!(scratch.trace().ranges(), ["b"]);
}

#[test]
fn a_mistake_gets_one_line_that_names_it_and_nothing_runs() {
    let cases: [(&[&str], i32, &str); 7] = [
        (&["--no-such-flag", "touch", "ran"], 2, "--no-such-flag"),
        (&["--mode", "turbo", "touch", "ran"], 2, "turbo"),
        (&["--keep-last", "plenty", "touch", "ran"], 2, "plenty"),
        (&["-o", "/proc/trace.db", "touch", "ran"], 1, "/proc/trace.db"),
        (&["-o", ".", "touch", "ran"], 2, "folder"),
        (&["no-such-program"], 127, "no-such-program"),
        (&[], 2, "CMD"),
    ];
    for (args, status, culprit) in cases {
        let scratch = Scratch::new();
        let output = scratch.rtl(["trace"]).args(args).output();
        assert_eq!((output.code(), output.stderr.lines().count()), (status, 1), "{output:?}");
        assert!(output.stderr.starts_with("rtl: ") && output.stderr.contains(culprit), "{output:?}");
        assert_eq!(scratch.files(), [""; 0], "{output:?}");
    }
}

#[test]
fn a_bad_variable_stops_it_too() {
    let output = Scratch::new().play_via(WayIn::Launcher, "say ran").env("RTL_PAUSE_STYLE", "nest").output();
    assert_eq!((output.code(), output.stdout.as_str()), (2, ""));
    assert!(["nest", "toggle", "count"].iter().all(|part| output.stderr.contains(part)), "{output:?}");
}

#[test]
#[ignore = "needs ROCm"]
fn a_setting_that_kept_every_kernel_out_is_named() {
    for (variable, value) in
        [("RTL_KERNELS", "!kernel_*"), ("RTL_START_PAUSED", "1"), ("RTL_TRACE_PERIOD", "1h:1s")]
    {
        let output = Scratch::new().play("kernel A; kernel B; sync").env(variable, value).ok();
        let expected = format!("none of the 2 kernel dispatches was selected; check {variable}={value}");
        assert!(output.stderr.contains(&expected), "{output:?}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_trace_without_the_kernel_domain_says_so() {
    let run = |domains| Scratch::new().play("kernel A; sync").traced(&["--domains", domains]).ok().stderr;
    assert!(run("marker_api").contains("RTL_DOMAINS lacks kernel_dispatch"));
    assert!(!run("KERNEL_DISPATCH").contains("RTL_DOMAINS"));
}

#[test]
fn info_wraps_a_list_between_its_items() {
    let scratch = Scratch::new();
    scratch.play("mark m").traced(&["--sys-trace"]).ok();
    let info = scratch.rtl(["info", "trace.db"]).env("COLUMNS", "40").ok().stdout;
    for domain in ["kernel_dispatch", "memory_copy", "hip_runtime_api", "hip_compiler_api", "hsa_core_api"] {
        assert!(info.contains(domain), "{info}");
    }
}
