//! The program keeps what is its own, and may do as it likes.

use std::fs;

use rtl_testkit::{Scratch, WayIn};

use crate::{program, with_faults};

#[test]
fn arguments_input_environment_and_status_pass_through_the_launcher() {
    let scratch = Scratch::new();
    let report = r#"read -r line; printf '%s\n' "$line" "$@" "$LD_PRELOAD" "$HSA_TOOLS_LIB"; exit 3"#;
    let run = scratch.run("sh").args(["-c", report, "sh", "two words", "--", "-o", ""]);
    let mut run = with_faults(run, "").env("HSA_TOOLS_LIB", "libown.so").via(WayIn::Launcher).spawn();
    run.send_line("from stdin");
    let output = run.wait();

    assert_eq!(output.code(), 3);
    let [passed @ .., preloads, tools] = &output.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{output:?}")
    };
    assert_eq!(passed, ["from stdin", "two words", "--", "-o", ""]);
    assert!(preloads.contains("libfaults.so") && tools.contains("libown.so"), "{output:?}");
}

#[test]
fn the_program_gets_the_signal_settings_that_the_launcher_got() {
    let scratch = Scratch::new();
    let observe = "mark a; say-status SigIgn; say-status SigBlk";
    let under_nohup = ["sh", "-c", r#"trap '' HUP PIPE; exec "$@""#, "sh"];
    let [plain, launched] =
        [WayIn::Linked, WayIn::Launcher].map(|way| scratch.play_via(way, observe).under(under_nohup).ok());
    assert_eq!(launched.stdout, plain.stdout);
}

#[test]
fn the_trace_lands_where_asked_though_the_program_moves() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        fs::create_dir(scratch.join("elsewhere")).unwrap();
        scratch.play_via(way, "chdir elsewhere; mark a; fork { exec { mark b } }; reap").ok();
        assert_eq!(scratch.trace().marks(), ["a", "b"], "{way:?}");
        assert_eq!(scratch.join("elsewhere").read_dir().unwrap().count(), 0, "{way:?}");
    }
}

#[test]
fn the_program_may_close_every_descriptor_and_reuse_the_numbers() {
    for faults in ["", "no-mappings"] {
        let scratch = Scratch::new();
        let long = "x".repeat(1000);
        let script =
            format!("mark first; close-all; repeat 8 {{ create own# }}; repeat 10000 {{ mark {long} }}");
        with_faults(scratch.play(&script), faults).ok();
        assert_eq!(scratch.trace().count("marks"), 10_001, "{faults}");
        assert!((1..=8).all(|n| scratch.join(format!("own{n}")).metadata().unwrap().len() == 0), "{faults}");
    }
}

#[test]
fn a_program_without_standard_streams_does_not_write_into_the_journal() {
    let scratch = Scratch::new();
    let script = "mark a; repeat 2000 { say noise noise noise }; pop; mark b";
    scratch.play(script).under(["sh", "-c", r#"exec "$@" <&- >&- 2>&-"#, "sh"]).ok();
    assert_eq!(scratch.trace().marks(), ["a", "b"]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_stream_that_waits_for_another_through_the_host_finishes() {
    let scratch = Scratch::new();
    scratch.play("wait-across-streams").ok();
    let finished = "SELECT name FROM kernels WHERE end_ns IS NOT NULL ORDER BY end_ns";
    assert_eq!(scratch.trace().column::<String>(finished), ["kernel_B", "kernel_A"]);
}

#[test]
#[ignore = "needs ROCm"]
fn both_lives_of_the_runtime_are_recorded() {
    let scratch = Scratch::new();
    scratch.run(program("restart.c").linked().hsa().build()).via(WayIn::Linked).ok();
    let kernels: Vec<(String, u32)> = scratch.trace().rows(
        "SELECT r.name, grid_x FROM kernels k JOIN ranges r ON r.id = range_id WHERE k.end_ns IS NOT NULL ORDER BY 2",
    );
    assert_eq!(kernels, [("first".into(), 11), ("second".into(), 22)]);
}

#[test]
fn a_program_may_mark_its_own_malloc_and_read() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        scratch.run(crate::program("own_libc.c").linked().build()).via(way).ok();
        let trace = scratch.trace();
        let in_steps = "ranges JOIN ranges step ON step.id = ranges.parent_id WHERE ranges.name = 'read'";
        assert_eq!((trace.count("ranges WHERE name = 'step'"), trace.count(in_steps)), (20_000, 20_000));
        assert!(trace.count("marks") >= 20_000);
    }
}

#[test]
fn with_no_memory_for_the_fold_the_program_keeps_its_status() {
    let scratch = Scratch::new();
    let run = scratch.play("repeat 100000 { range r# {} }; exit 4").without_simgpu();
    let output = run.under(["sh", "-c", r#"ulimit -v 100000; exec "$@""#, "sh"]).output();
    assert!(output.code() == 4 && output.stderr.contains("cannot fold the journal now"), "{output:?}");
    assert_eq!(crate::recover(&scratch).count("ranges"), 100_000);
}

#[test]
fn ctrl_c_ends_a_loop_of_traced_runs() {
    let scratch = Scratch::new();
    let run = scratch.play_via(WayIn::Launcher, "mark m; say ready; await-file never");
    let mut shell = run.under(["bash", "-c", r#""$@"; echo went on"#, "bash"]).spawn();
    shell.expect("ready");
    shell.signal_group(libc::SIGINT);
    let output = shell.wait();
    assert_eq!((output.code(), output.stdout.contains("went on")), (130, false));
    assert_eq!(scratch.trace().marks(), ["m"]);
}
