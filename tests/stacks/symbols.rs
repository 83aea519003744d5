//! Who resolves symbols, from which files, and what happens without them.

use std::fs;

use rtl_testkit::{Scratch, WayIn};

use crate::{assert_gpu_time_by_line, lines, list, profile, source};

fn objcopy(scratch: &Scratch, arguments: &str) {
    scratch.run("objcopy").without_simgpu().args(arguments.split(' ')).ok();
}

/// Has the library fold a run of `./app`, which is `program`.
fn trace_without_rtl(program: &std::path::Path) -> Scratch {
    let scratch = Scratch::new();
    // Not `fs::copy`: another test's fork could inherit the open file, which then cannot be run.
    scratch.run("cp").without_simgpu().arg(program).arg("app").ok();
    scratch.run("./app").env("RTL_STACKS", "1").via(WayIn::Preloaded).ok();
    assert_eq!(scratch.trace().count("frames WHERE file IS NOT NULL"), 0);
    scratch
}

#[test]
#[ignore = "needs ROCm"]
fn the_first_reader_stores_the_symbols_in_a_trace_that_the_library_folded() {
    let scratch = trace_without_rtl(&lines());
    scratch.rtl(["info", "trace.db"]).ok();
    fs::remove_file(scratch.join("app")).unwrap();
    assert_gpu_time_by_line(&scratch);
    assert_eq!(list(&profile(&scratch, &[]), "warnings").len(), 0);
}

#[test]
#[ignore = "needs ROCm"]
fn a_binary_that_has_changed_is_noticed_and_can_be_put_back() {
    for program in [lines(), source("lines.hip").flags(["-Wl,--build-id=none"]).build()] {
        let scratch = trace_without_rtl(&program);
        fs::rename(scratch.join("app"), scratch.join("old")).unwrap();
        fs::copy(source("graph.hip").build(), scratch.join("app")).unwrap();
        let report = profile(&scratch, &[]);
        assert!(report["warnings"].to_string().contains("has changed since the run"), "{report}");
        assert!(
            list(&report, "lines").iter().all(|line| line["function"].is_null() && line["offset"].is_i64())
        );

        fs::rename(scratch.join("old"), scratch.join("app")).unwrap();
        assert_gpu_time_by_line(&scratch);
        assert_eq!(list(&profile(&scratch, &[]), "warnings").len(), 0);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_stripped_binary_gives_offsets_unless_its_debug_file_is_found() {
    let scratch = Scratch::new();
    fs::copy(lines(), scratch.join("whole")).unwrap();
    objcopy(&scratch, "--strip-all whole app");
    scratch.run("./app").traced(&["--stacks", "--no-export"]).ok();
    let text = scratch.rtl(["profile", "trace.db"]).ok().stdout;
    assert!(text.contains("app+0x") && !text.contains("lines.hip"), "{text}");

    let notes = scratch.run("readelf").without_simgpu().args(["-n", "app"]).ok().stdout;
    let (first, rest) = notes.split_once("Build ID: ").unwrap().1.lines().next().unwrap().split_at(2);
    fs::create_dir_all(scratch.join(format!("debug/.build-id/{first}"))).unwrap();
    let compressed = "--only-keep-debug --compress-debug-sections";
    objcopy(&scratch, &format!("{compressed}=zlib whole debug/.build-id/{first}/{rest}.debug"));
    scratch.run("./app").env("RTL_SYMBOL_PATH", "/nowhere:debug").traced(&["--stacks", "--no-export"]).ok();
    assert_gpu_time_by_line(&scratch);

    objcopy(&scratch, &format!("{compressed}=zstd whole app.debug"));
    objcopy(&scratch, "--add-gnu-debuglink=app.debug app");
    scratch.run("./app").traced(&["--stacks", "--no-export"]).ok();
    assert_gpu_time_by_line(&scratch);
}
