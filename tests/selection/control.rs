//! `rtl ctl`. It returns once the processes obey, so no test here sleeps.

use std::collections::HashSet;

use rtl_testkit::{Running, Scratch, Trace, WayIn, wait_until};

use crate::{REGIONS, assert_matches_gpu_log};

#[track_caller]
fn ctl(scratch: &Scratch, order: &[&str]) {
    scratch.rtl(["ctl", "trace.db"]).args(order).ok();
}

fn obedient(scratch: &Scratch, settings: &[(&str, &str)]) -> Running {
    let mut program = scratch.play("obey").envs(settings.iter().copied()).spawn();
    program.tell("mark first");
    program
}

#[test]
fn it_is_an_outer_switch_that_the_program_cannot_undo() {
    let scratch = Scratch::new();
    let mut program = obedient(&scratch, &[]);
    ctl(&scratch, &["pause"]);
    program.tell("mark a; resume; mark b; push held");
    ctl(&scratch, &["resume"]);
    program.tell("mark c; pop; pause");
    ctl(&scratch, &["resume"]);
    program.tell("mark d; resume; mark e");
    program.wait().ok();
    assert_eq!(scratch.trace().marks(), ["first", "c", "e"]);
    assert_eq!(scratch.trace().ranges(), ["held"]);
}

#[test]
fn resume_lifts_a_paused_start() {
    for style in ["toggle", "count"] {
        let scratch = Scratch::new();
        let mut program = obedient(&scratch, &[("RTL_START_PAUSED", "1"), ("RTL_PAUSE_STYLE", style)]);
        ctl(&scratch, &["resume"]);
        program.tell("mark a; pause; mark b");
        program.wait().ok();
        assert_eq!(scratch.trace().marks(), ["a"], "{style}");
    }
}

#[test]
fn a_new_selector_applies_to_ranges_opened_from_then_on() {
    let scratch = Scratch::new();
    let mut program = obedient(&scratch, &[(REGIONS, "old")]);
    program.tell("push new; push old");
    ctl(&scratch, &["select", "new"]);
    program.tell("mark a; pop; mark b; pop; range old { mark c }; range new { mark d }");
    program.wait().ok();
    assert_eq!(scratch.trace().marks(), ["a", "d"]);
}

#[test]
fn a_process_that_starts_later_follows_the_standing_orders() {
    let scratch = Scratch::new();
    let mut program = obedient(&scratch, &[]);
    ctl(&scratch, &["select", "r"]);
    program.tell(
        "fork { mark a; range r { mark b } }; reap; fork { exec { mark c; range r { mark d } } }; reap",
    );
    program.wait().ok();
    assert_eq!(scratch.trace().marks(), ["first", "b", "d"]);
}

#[test]
fn a_snapshot_is_a_whole_trace_and_the_run_goes_on() {
    let scratch = Scratch::new();
    let mut program = obedient(&scratch, &[]);
    program.tell("push open; mark a");
    ctl(&scratch, &["snapshot", "now.db"]);
    program.tell("mark b; pop");
    program.wait().ok();

    let snapshot = Trace::open(scratch.join("now.db"));
    assert_eq!(snapshot.marks(), ["first", "a"]);
    assert_eq!(snapshot.count("ranges WHERE unclosed"), 1);
    scratch.rtl(["summary", "now.db"]).ok();
    assert_eq!(scratch.trace().marks(), ["first", "a", "b"]);
    assert_eq!(scratch.trace().count("ranges WHERE NOT unclosed"), 1);
}

#[test]
fn a_bad_order_changes_nothing() {
    let scratch = Scratch::new();
    let refused = |order: &[&str]| {
        let output = scratch.rtl(["ctl", "trace.db"]).args(order).output();
        assert!(output.code() != 0 && output.messages().len() == 1, "{output:?}");
    };
    refused(&["pause"]);
    let mut program = obedient(&scratch, &[]);
    refused(&["select", "re:("]);
    refused(&["snapshot", "no/such/folder.db"]);
    program.tell("mark a");
    program.wait().ok();
    refused(&["pause"]);
    assert_eq!(scratch.trace().marks(), ["first", "a"]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_busy_server_of_four_processes_is_resumed_reselected_and_snapshotted() {
    let worker = "kernel Z; sync; background 1 { loop { range prefill { kernel A }; range decode { kernel B; sync }; sleep 1 } }
                  say serving; obey; finish";
    let scratch = Scratch::new();
    let run =
        scratch.play_via(WayIn::Launcher, &format!("repeat 4 {{ fork {{ exec {{ {worker} }} }} }}; reap"));
    let mut server = run.env("RTL_START_PAUSED", "1").env(REGIONS, "prefill").spawn();
    (0..4).for_each(|_| drop(server.expect("serving")));

    // Waits until every worker has recorded this kernel, as the GPU sees it, and takes a snapshot.
    let snapshot = |letter: char| {
        wait_until("kernels of every worker", || {
            let log = scratch.gpu_log().into_iter();
            let recorded = log.filter(|kernel| kernel.grid[0] == letter as i64 && kernel.has_signal);
            (recorded.map(|kernel| kernel.pid).collect::<HashSet<_>>().len() == 4).then_some(())
        });
        let name = format!("{letter}.db");
        ctl(&scratch, &["snapshot", &name]);
        let trace = Trace::open(scratch.join(name));
        let accounting = trace.accounting();
        assert_eq!(
            (accounting.recorded + accounting.unfinished, accounting.lost),
            (trace.count("kernels"), 0)
        );
        let workers = format!("SELECT count(DISTINCT pid) FROM kernels WHERE name = 'kernel_{letter}'");
        assert_eq!(trace.one::<usize>(&workers), 4);
        trace
    };
    ctl(&scratch, &["resume"]);
    let first = snapshot('A');
    ctl(&scratch, &["select", "decode"]);
    let second = snapshot('B');
    server.wait().ok();

    assert!(first.letters().chars().all(|letter| letter == 'A'));
    assert!(first.count("kernels") < second.count("kernels"));
    let late_prefill = "kernels a JOIN kernels b USING (pid)
                        WHERE a.name = 'kernel_A' AND b.name = 'kernel_B' AND a.launch_ns > b.launch_ns";
    assert_eq!(scratch.trace().count(late_prefill), 0);
    assert_matches_gpu_log(&scratch);
}
