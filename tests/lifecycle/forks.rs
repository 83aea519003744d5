//! Children and new images are traced under their own names, and never harm the parent.

use rtl_testkit::{Scratch, Trace, WayIn, library, python, root};

use crate::{is_complete, recover, wait_for_end_of};

#[test]
fn a_child_has_its_own_pid_and_nothing_is_there_twice() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        let script = "mark before; push inherited; fork { say-pid; range child { mark child }; pop }; reap; pop; mark after";
        let output = scratch.play_via(way, script).ok();
        let child = output.stdout.trim().trim_start_matches("pid ");
        let trace = scratch.trace();
        assert_eq!(trace.marks(), ["before", "child", "after"]);
        assert_eq!(trace.ranges(), ["inherited", "child"]);
        assert_eq!(
            trace.column::<String>(&format!("SELECT name FROM marks WHERE pid = {child} AND tid = pid")),
            ["child"]
        );
        assert_eq!((is_complete(&trace), trace.count("ranges WHERE unclosed")), (vec![true, true], 0));
        assert_eq!(
            (scratch.files(), output.messages().iter().any(|line| line.contains("roctxRangePop"))),
            (vec!["trace.db".into()], false)
        );
    }
}

#[test]
fn a_child_that_is_forked_inside_a_region_is_inside_it() {
    let scratch = Scratch::new();
    let script = "push r; fork { mark inside; pop; mark outside }; reap; mark parent; pop";
    scratch.play(script).env("RTL_SELECTED_REGIONS", "r").ok();
    assert_eq!(scratch.trace().marks(), ["inside", "parent"]);
}

#[test]
fn every_thread_of_a_child_takes_over_the_pauses_and_the_regions() {
    let cases = [
        ("--start-paused -r step", "resume; fork { range step { mark yes } }"),
        ("--start-paused", "resume; thread 1 { fork { mark yes } }"),
        ("--start-paused", "mark no; fork { mark no; resume; mark yes }"),
        ("", "pause; thread 1 { fork { mark no; resume; mark yes } }"),
        ("", "pause; fork { thread 1 { mark no; resume; mark yes } }"),
        ("", "mark; pause 0; fork { thread 1 { mark yes }; mark no }"),
        ("", "pause; fork { fork { mark no; resume; mark yes }; reap }"),
        ("--pause-style count", "pause; pause; fork { resume; mark no; resume; mark yes }"),
        ("-r r", "range r { fork { thread 1 { mark yes } } }"),
        ("-r r", "span r { fork { thread 1 { mark }; fork { mark yes; stop r }; reap } }"),
        ("-r r", "push r; pause; fork { mark no; pop; range r { mark yes } }"),
        ("-r r", "thread 1 { push r; pause }; mark no; fork { mark no; range r { mark yes } }"),
        ("-r r --region-scope thread", "range r { fork { thread 1 { mark no }; mark yes } }"),
        ("-r r --slower-than 10ms", "push r; fork { mark yes; sleep 20; pop }"),
        ("-r r --slower-than 1h", "push r; fork { mark no; pop; push r; mark yes }"),
    ];
    for (flags, script) in cases {
        let scratch = Scratch::new();
        let flags = Vec::from_iter(flags.split_whitespace());
        scratch.play(&format!("{script}; reap")).traced(&flags).ok();
        let marks = scratch.trace().column::<String>("SELECT name FROM marks WHERE name != ''");
        assert_eq!(marks, ["yes"], "{flags:?} {script}");
    }
}

#[test]
fn a_worker_that_was_forked_while_waiting_is_resumed_by_ctl() {
    let scratch = Scratch::new();
    let run = scratch.play("mark no; fork { await-file go; mark early }; obey");
    let mut server = run.env("RTL_START_PAUSED", "1").spawn();
    server.tell("mark no");
    scratch.rtl(["ctl", "trace.db", "resume"]).ok();
    server.tell("create go; reap; fork { mark late }; reap");
    server.wait().ok();
    assert_eq!(scratch.trace().marks(), ["early", "late"]);
}

#[test]
fn a_descendant_that_outlives_the_run_is_still_seen_and_steered() {
    let scratch = Scratch::new();
    let script = "mark parent; fork { push stuck; say-pid; await-file go; mark paused }; obey";
    let mut run = scratch.play(script).spawn();
    let child = run.expect("pid");
    run.wait().ok();
    let status = scratch.rtl(["status", "trace.db"]).ok().stdout;
    assert!(status.contains("is running") && status.contains("stuck, open for"), "{status}");
    scratch.rtl(["ctl", "trace.db", "pause"]).ok();
    std::fs::write(scratch.join("go"), "").unwrap();
    wait_for_end_of(&child);
    let own = format!("trace.{child}.db");
    assert_eq!(Trace::open(scratch.join(&own)).marks(), [""; 0]);
    assert_eq!(scratch.files(), ["go", &own, "trace.db"]);
}

#[test]
fn forking_while_other_threads_record_cannot_deadlock() {
    let scratch = Scratch::new();
    let script = "background 3 { loop { span r { pause @; resume @; range s { mark busy } }; sleep 0 } }
                  repeat 60 { fork { span r { mark child # }; thread 9 { range r { mark thread # } } }; reap }; finish";
    scratch.play(script).env("RTL_SELECTED_REGIONS", "r,re:^never").ok();
    let trace = scratch.trace();
    assert_eq!(trace.one::<usize>("SELECT count(DISTINCT pid) FROM marks WHERE name LIKE 'child %'"), 60);
    assert_eq!(trace.count("marks WHERE name != 'busy'"), 120);
    assert_eq!(trace.count("marks WHERE name = 'busy'"), trace.count("ranges WHERE name = 's'"));
}

#[test]
fn both_images_of_a_process_are_in_the_trace() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        scratch.play_via(way, "mark old; exec { mark new }").ok();
        assert_eq!(scratch.trace().marks(), ["old", "new"], "{way:?}");
        assert_eq!(scratch.files(), ["trace.db"], "{way:?}");
    }
}

#[test]
fn a_parent_that_never_marks_still_gathers_its_children() {
    let scratch = Scratch::new();
    scratch.play("fork { mark a }; reap; fork { exec { mark b } }; reap").ok();
    assert_eq!(scratch.trace().marks(), ["a", "b"]);
}

#[test]
fn with_the_pid_in_its_name_each_process_has_a_file() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        let run = scratch.play_via(way, "say-pid; mark parent; fork { say-pid; mark child }; reap");
        let output = run.env("RTL_OUTPUT", "t.%p.db").ok();
        for (line, mark) in output.stdout.lines().zip(["parent", "child"]) {
            assert_eq!(Trace::open(scratch.join(format!("t.{}.db", &line[4..]))).marks(), [mark]);
        }
        assert_eq!(scratch.files().len(), 2, "{:?}", scratch.files());
    }
}

#[test]
fn a_descendant_that_outlives_the_run_writes_a_file_of_its_own() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        let script = "mark parent; fork { mark early; say-pid; await-file go; mark late }; obey";
        let mut run = scratch.play_via(way, script).spawn();
        let child = run.expect("pid");
        run.wait().ok();
        assert_eq!(scratch.trace().marks(), ["parent"], "{way:?}");

        std::fs::write(scratch.join("go"), "").unwrap();
        wait_for_end_of(&child);
        let own = format!("trace.{child}.db");
        assert_eq!(Trace::open(scratch.join(&own)).marks(), ["early", "late"], "{way:?}");
        assert_eq!(recover(&scratch).marks(), ["parent"], "{way:?}");
        assert_eq!(scratch.files(), ["go", &own, "trace.db"], "{way:?}");
    }
}

#[test]
fn a_descendant_that_outlives_the_run_and_is_killed_costs_neither_trace() {
    let scratch = Scratch::new();
    let mut run =
        scratch.play("mark parent; fork { mark child; say-pid; await-file go; raise 9 }; obey").spawn();
    let child = run.expect("pid");
    run.wait().ok();
    std::fs::write(scratch.join("go"), "").unwrap();
    wait_for_end_of(&child);

    let mut marks = recover(&scratch).marks();
    let own = format!("trace.{child}.db");
    if scratch.rtl(["info", &own]).output().status.success() {
        marks.extend(Trace::open(scratch.join(own)).marks());
    }
    assert_eq!(marks, ["parent", "child"]);
}

#[test]
#[ignore = "needs Python"]
fn multiprocessing_works_in_every_start_method() {
    for method in ["fork", "spawn", "forkserver"] {
        for way in [WayIn::Linked, WayIn::Launcher] {
            let scratch = Scratch::new();
            let script = root().join("tests/lifecycle/programs/workers.py");
            scratch.run(python()).arg(script).arg(library()).arg(method).via(way).ok();
            let trace = scratch.trace();
            let tasks = "SELECT name FROM marks WHERE pid != (SELECT pid FROM ranges) ORDER BY name";
            assert_eq!(
                trace.column::<String>(tasks),
                [0, 1, 2, 3, 4, 5].map(|n| format!("task {n}")),
                "{method}"
            );
            assert_eq!(trace.ranges(), ["pool"], "{method}");
        }
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_fork_does_not_disturb_the_kernels_in_flight() {
    let scratch = Scratch::new();
    // The runtime aborts in a forked child that calls `exit`.
    scratch.play("repeat 5 { repeat 100 { kernel A }; fork { mark child; _exit 0 } }; reap; sync").ok();
    let trace = scratch.trace();
    assert_eq!(
        (trace.count("marks"), trace.accounting().recorded, trace.accounting().total()),
        (5, 500, 500)
    );
}
