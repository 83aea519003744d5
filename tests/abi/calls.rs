//! What the functions return is the same whether or not a trace is being taken.

use std::path::Path;

use rtl_testkit::{Output, Scratch, library};

use crate::program;

const RESULTS: &str = r#"errno == EDOM = 1
roctx_version_major() = 4
roctx_version_minor() = 1
roctxRangePushA("outer") = 0
(roctxRangePush)("inner") = 1
first = roctxRangeStartA("first") = 1
(roctxRangeStart)("second") = 2
roctxRangePop() = -1
roctxRangePushA("other thread") = 0
roctxRangePop() = 0
roctxRangeStartA("third") = 3
roctxRangePop() = 1
roctxRangePop() = 0
roctxRangePop() = -1
roctxRangePushA("after too many pops") = 0
roctxRangeStartA("fourth") = 4
roctxGetThreadId(&tid) = 0
tid == (roctx_thread_id_t)gettid() = 1
roctxProfilerResume(0) = 0
roctxProfilerPause(0) = 0
roctxProfilerPause(tid) = 0
roctxRangePushA("while paused") = 1
roctxProfilerResume(tid) = 0
roctxNameOsThread("main thread") = 0
__builtin_strcmp(before, after) = 0
roctxNameHsaAgent("agent", (const struct hsa_agent_s *)&agent) = 0
roctxNameHipDevice("device", 0) = 0
roctxNameHipStream("null stream", NULL) = 0
"#;

/// Idle, recording everything, recording nothing, and disabled by a mistake.
fn in_every_state(program: &Path) -> [Output; 4] {
    let states = [
        ("RTL_OUTPUT", ""),
        ("RTL_OUTPUT", "trace.db"),
        ("RTL_SELECTED_REGIONS", "absent"),
        ("RTL_MODE", "?"),
    ];
    states.map(|(name, value)| Scratch::new().run(program).env(name, value).ok())
}

#[test]
fn every_function_returns_what_amds_does() {
    for output in in_every_state(&program("results.c").linked().build()) {
        assert_eq!(output.stdout, RESULTS, "{output:?}");
    }
}

#[test]
fn a_registered_callback_hears_each_call() {
    let heard = "\
        domain 6, operation 0, mark\n\
        domain 6, operation 1, pushed\n\
        domain 6, operation 2\n\
        domain 6, operation 3, started, id 1\n\
        domain 6, operation 4, id 1\n";
    for output in in_every_state(&program("callback.c").linked().build()) {
        assert_eq!(output.stdout, heard, "{output:?}");
    }
}

#[test]
fn misuse_is_survived_and_each_kind_is_reported_once() {
    let misuse = program("misuse.c").linked().build();
    let [idle, ..] = in_every_state(&misuse);
    assert_eq!(idle.stderr, "");

    let scratch = Scratch::new();
    let output = scratch.run(misuse).env("RTL_OUTPUT", "trace.db").ok();
    for kind in ["roctxRangePop", "roctxRangeStop", "NULL"] {
        assert_eq!(
            output.messages().iter().filter(|line| line.contains(kind)).count(),
            1,
            "{kind}: {output:?}"
        );
    }
    let trace = scratch.trace();
    let named = "SELECT name FROM ranges WHERE name IN ('before', 'around', 'after') ORDER BY start_ns";
    assert_eq!(trace.column::<String>(named), ["before", "around", "around", "around", "after"]);
    assert_eq!(trace.count("ranges WHERE unclosed"), 0);
}

#[test]
fn nothing_is_exported_but_roctx_and_what_rocr_looks_for() {
    let symbols = ["--dynamic", "--defined-only", "--format=just-symbols"];
    let output = Scratch::new().run("nm").args(symbols).arg(library()).ok();
    let mut exported: Vec<_> = output.stdout.lines().collect();
    exported.sort();
    let expected = "HSA_AMD_TOOL_PRIORITY OnLoad OnUnload rocprofiler_register_library_api_table \
        roctxGetThreadId roctxMark roctxMarkA \
        roctxNameHipDevice roctxNameHipStream roctxNameHsaAgent roctxNameOsThread roctxProfilerPause \
        roctxProfilerResume roctxRangePop roctxRangePush roctxRangePushA roctxRangeStart roctxRangeStartA \
        roctxRangeStop roctxRegisterTracerCallback roctx_version_major roctx_version_minor";
    assert_eq!(exported.join(" "), expected);
}

#[test]
fn the_library_needs_only_the_c_runtime() {
    let output = Scratch::new().run("readelf").arg("--dynamic").arg(library()).ok();
    let needed: Vec<_> = output.stdout.lines().filter(|line| line.contains("(NEEDED)")).collect();
    let is_c_runtime = |line: &&str| {
        ["[libc.", "[libm.", "[libdl.", "[libpthread.", "[libgcc_s.", "[ld-linux"]
            .iter()
            .any(|name| line.contains(name))
    };
    assert!(!needed.is_empty() && needed.iter().all(is_c_runtime), "{needed:#?}");
}
