//! Beside rocprofiler-sdk, played by a stand-in that does what the real one was seen to do.

use std::fs;
use std::path::PathBuf;

use rtl_testkit::{Program, Rocm, Run, Scratch, WayIn};

use crate::truth::{assert_attributed_by_tag, compare, tags, whole_trace};
use crate::{hip, program, raw};

fn with_register(library: Program, name: &str) -> PathBuf {
    let soname = "librocprofiler-register.so.0";
    let register = program("register.c").shared(soname).flags([format!("-Wl,-soname,{soname}")]).build();
    let folder = register.parent().unwrap().display();
    let flags = ["-Wl,--no-as-needed".into(), register.display().to_string(), format!("-Wl,-rpath,{folder}")];
    library.shared(name).flags(flags).flags(["-Wl,--as-needed"]).build()
}

fn sdk() -> PathBuf {
    with_register(program("sdk.cpp").hsa(), "librocprofiler-sdk.so.1")
}

/// On an official build of the runtime, with a tool of the SDK.
fn beside_the_sdk(run: Run) -> Run {
    let official = with_register(program("official.c"), "libofficial.so");
    run.env("HSA_TOOLS_LIB", format!("{} libroctx_rtl.so", official.display()))
        .env("ROCP_TOOL_LIBRARIES", sdk())
}

fn sdk_log(scratch: &Scratch) -> Vec<String> {
    fs::read_to_string(scratch.join("sdk.log")).unwrap().lines().map(String::from).collect()
}

/// Checks that the SDK has the size, start and end of each of these rows, and nothing else.
#[track_caller]
fn assert_the_sdk_agrees(scratch: &Scratch, kind: &str, mut ours: Vec<(i64, i64, i64)>) {
    let numbers = |line: &String| {
        let numbers =
            Vec::from_iter(line.strip_prefix(kind)?.split_whitespace().map(|it| it.parse().unwrap()));
        Some((numbers[0], numbers[1], numbers[2]))
    };
    let mut theirs: Vec<(i64, i64, i64)> = sdk_log(scratch).iter().filter_map(numbers).collect();
    ours.sort();
    theirs.sort();
    assert!(!ours.is_empty() && ours.len() == theirs.len(), "{} against {}", ours.len(), theirs.len());
    for (ours, theirs) in ours.into_iter().zip(theirs) {
        let error = (ours.1 - theirs.1).abs().max((ours.2 - theirs.2).abs());
        assert!(ours.0 == theirs.0 && error < 1000, "{ours:?} against {theirs:?}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn both_tools_time_every_kernel_and_copy_of_two_threads_with_graphs() {
    for way in [WayIn::Linked, WayIn::Preloaded, WayIn::Launcher] {
        let scratch = Scratch::new();
        let run = scratch.run(program("cases.hip").linked().build()).args(["mixed", "100"]).via(way);
        let variables = [("SIMGPU_JITTER", "50"), ("RTL_DOMAINS", "marker_api,kernel_dispatch,memory_copy")];
        // rocprofv3 preloads the SDK; PyTorch only opens it.
        let run = if way == WayIn::Preloaded { run.preload(sdk()) } else { run };
        beside_the_sdk(run).envs(variables).env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "0").ok();

        let trace = whole_trace(&scratch);
        assert_eq!(tags(&trace), [(1000, 300), (1001, 300)]);
        assert_attributed_by_tag(&trace);
        assert_the_sdk_agrees(&scratch, "kernel", trace.rows("SELECT grid_x, start_ns, end_ns FROM kernels"));
        assert_the_sdk_agrees(&scratch, "copy", trace.rows("SELECT bytes, start_ns, end_ns FROM copies"));
        assert_eq!(trace.count("warnings"), 0);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn the_packets_and_signals_that_the_sdk_adds_change_no_decision() {
    let scratch = Scratch::new();
    beside_the_sdk(raw(&scratch, "signalled-batch")).env("RTL_SELECTED_REGIONS", "on").ok();
    assert_eq!(tags(&compare(&scratch).trace), [(1001, 1), (1003, 1), (1005, 1)]);

    let scratch = Scratch::new();
    beside_the_sdk(raw(&scratch, "plain")).env("RTL_MODE", "lite").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 200)]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_late_tracer_counts_as_lost_what_the_sdk_keeps_it_from_timing() {
    let scratch = Scratch::new();
    let run = beside_the_sdk(hip(&scratch, "mixed 20")).env("TRACER_IS_LATE", "1");
    let stderr = run.env("RTL_DOMAINS", "marker_api,kernel_dispatch,memory_copy").ok().stderr;
    let trace = compare(&scratch).trace;
    assert_eq!((trace.accounting().recorded, trace.count("copies")), (0, 0));
    assert!(trace.accounting().lost >= 120);
    assert_eq!(stderr.matches("another tool").count(), 1, "{stderr}");

    let scratch = Scratch::new();
    beside_the_sdk(raw(&scratch, "plain")).envs([("TRACER_IS_LATE", "1"), ("SDK_IS_IDLE", "1")]).ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 200)]);
}

#[test]
#[ignore = "needs ROCm"]
fn queue_interposition_cannot_hang_the_program() {
    let scratch = Scratch::new();
    let stderr =
        beside_the_sdk(raw(&scratch, "plain")).env("ROCPROFILER_QUEUE_INTERPOSITION", "1").ok().stderr;
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 200)]);
    assert_eq!(stderr.matches("ROCPROFILER_QUEUE_INTERPOSITION").count(), 1, "{stderr}");

    let scratch = Scratch::new();
    let run = beside_the_sdk(raw(&scratch, "plain")).envs([("TRACER_IS_LATE", "1"), ("SDK_INTERPOSES", "1")]);
    assert!(run.ok().stderr.contains("kernels of a queue are missing"));
    assert_eq!(sdk_log(&scratch), ["queue"]);
}

#[test]
#[ignore = "needs ROCm"]
fn the_sdk_is_asked_for_no_queue_but_the_programs() {
    // Newer releases crash at their end if the SDK has kept a cooperative queue, traced or not.
    let case = if Rocm::chosen() == Rocm::V5_2 { "one-cooperative" } else { "plain" };
    for late in [None, Some(("TRACER_IS_LATE", "1"))] {
        let scratch = Scratch::new();
        beside_the_sdk(raw(&scratch, case)).envs(late).env("SDK_IS_IDLE", "1").ok();
        assert_eq!(sdk_log(&scratch), ["queue"]);
        assert_eq!(tags(&whole_trace(&scratch)), [(1000, 200)]);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn the_sdk_sees_the_markers_whether_or_not_they_are_traced() {
    let expected = "push outer = 0;push inner = 1;start started = 1;mark here;stop 1;pop it = 1;pop it = 0;\
                    pause all = 0;resume all = 0;thread main = 0";
    let amds = with_register(program("amd_roctx.c"), "librocprofiler-sdk-roctx.so.1");
    for (output, has_amds_library) in [("trace.db", false), ("", false), ("trace.db", true)] {
        let scratch = Scratch::new();
        let run = scratch.run(program("markers.c").linked().hsa().build()).env("RTL_OUTPUT", output);
        let run = run.preload(sdk()).env("ROCP_TOOL_LIBRARIES", sdk());
        let run = if has_amds_library { run.preload(&amds) } else { run };
        assert_eq!(run.ok().stdout, "0 1 1 1 0 0\n");
        assert_eq!(sdk_log(&scratch).join(";"), expected);
        if !output.is_empty() {
            assert_eq!(scratch.trace().ranges(), ["outer", "inner", "started"]);
        }
    }
}
