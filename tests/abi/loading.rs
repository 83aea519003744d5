//! However the library gets into a process, and however often, there is one trace.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use rtl_testkit::{Run, Scratch, Trace, WayIn, gpu_puppet, library, puppet};

use crate::program;

/// As a Python wheel would bring its own.
fn second_copy(scratch: &Scratch) -> PathBuf {
    let copy = scratch.join("libcopy.so");
    fs::copy(library(), &copy).unwrap();
    copy
}

fn plugins(scratch: &Scratch, second: impl AsRef<OsStr>) -> Run<'_> {
    scratch.run(program("plugins.c").flags(["-ldl"]).build()).arg(library()).arg(second)
}

fn assert_one_nested_trace(trace: &Trace) {
    assert_eq!(trace.column::<bool>("SELECT complete FROM processes"), [true]);
    assert_eq!(trace.ranges(), ["on a thread", "outer", "inner"]);
    let parent = "SELECT p.name FROM ranges r JOIN ranges p ON p.id = r.parent_id WHERE r.name = 'inner'";
    assert_eq!(trace.one::<String>(parent), "outer");
}

#[test]
fn closing_the_library_loses_nothing() {
    let scratch = Scratch::new();
    assert_eq!(plugins(&scratch, library()).ok().stdout, "0 1 1 0\n");
    assert_eq!(plugins(&scratch, library()).via(WayIn::Linked).ok().stdout, "0 1 1 0\n");
    assert_one_nested_trace(&scratch.trace());
}

#[test]
fn two_copies_share_their_ranges_and_their_trace() {
    for way in [WayIn::Linked, WayIn::Preloaded, WayIn::Launcher] {
        let scratch = Scratch::new();
        let output = plugins(&scratch, second_copy(&scratch)).via(way).ok();
        assert_eq!(output.stdout, "0 1 1 0\n", "{way:?}");
        assert_eq!(scratch.files(), ["libcopy.so", "trace.db"], "{way:?}");
        assert_one_nested_trace(&scratch.trace());
    }
}

#[test]
fn it_adds_itself_to_the_tools_once_however_deep_the_process_tree() {
    let scratch = Scratch::new();
    let output = scratch.play("exec { exec { say-environment } }").env("HSA_TOOLS_LIB", "libother.so").ok();
    let tools = output.stdout.lines().find_map(|line| line.strip_prefix("HSA_TOOLS_LIB=")).unwrap();
    assert_eq!(
        (tools.matches("libother.so").count(), tools.matches("libroctx_rtl").count()),
        (1, 1),
        "{tools}"
    );
}

#[test]
fn naming_it_as_a_tool_wakes_it() {
    let scratch = Scratch::new();
    scratch.run(puppet()).arg("mark a").env("HSA_TOOLS_LIB", library()).ok();
    assert_eq!(scratch.trace().marks(), ["a"]);
}

#[test]
#[ignore = "needs ROCm"]
fn two_copies_record_each_kernel_once() {
    let scratch = Scratch::new();
    let run = scratch.run(gpu_puppet()).arg("kernel A; range r { kernel B }; sync");
    run.env("HSA_TOOLS_LIB", second_copy(&scratch)).env("RTL_SELECTED_REGIONS", "r").ok();
    assert_eq!(scratch.trace().letters(), "B");
    assert_eq!(scratch.trace().accounting().total(), 2);
}
