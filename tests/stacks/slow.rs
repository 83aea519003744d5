//! With other Pythons, real clients and pprof.

use std::path::PathBuf;
use std::time::Duration;

use rtl_testkit::{Rocm, Scratch, python, root};

use crate::python::{check_launches, check_samples, trace_frames};
use crate::{exports, list, profile};

const PATIENCE: Duration = Duration::from_secs(900);

/// Has a script of ours put something in place, and returns what it printed.
fn unpack(script: &str, what: &str) -> PathBuf {
    let scratch = Scratch::new();
    scratch.run(root().join(script)).arg(what).without_simgpu().timeout(PATIENCE).ok().stdout.trim().into()
}

#[test]
#[ignore = "needs ROCm and micromamba"]
fn each_python_release_has_its_frames() {
    for release in ["3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"] {
        let python = unpack("scripts/unpack-python", release);
        check_launches(&python);
        check_samples(&python);
    }
}

#[test]
#[ignore = "needs ROCm and micromamba"]
fn an_unknown_python_falls_back_and_says_so() {
    let scratch = Scratch::new();
    let run = trace_frames(&scratch, &unpack("scripts/unpack-python", "3.8"));
    assert!(run.messages()[0].contains("Python 3.8 or older cannot be read"), "{}", run.stderr);
    assert!(scratch.trace().count("frames WHERE function = '_PyEval_EvalFrameDefault'") > 0);
    assert_eq!(scratch.trace().count("kernels WHERE stack_id IS NULL"), 0);
}

#[test]
#[ignore = "needs Triton, and micromamba for ROCm 6.3.3"]
fn a_triton_launch_selects_its_kernel_and_names_its_line() {
    unpack("scripts/unpack-rocm", "6.3.3");
    let (scratch, libraries) = (Scratch::new(), Rocm::V6_3.library_dir());
    let script = root().join("tests/python/programs/triton_on_hip.py");
    let run = scratch.run(python()).arg(&script).preload(libraries.join("libstdc++.so.6"));
    let run =
        run.env("TRITON_LIBHIP_PATH", libraries.join("libamdhip64.so")).env("TRITON_HOME", scratch.path());
    run.traced(&["--stacks", "--frameworks", "triton", "-r", "triton::first"]).timeout(PATIENCE).ok();

    let report = profile(&scratch, &[]);
    let [line] = list(&report, "lines") else { panic!("{report:#}") };
    assert!(line["file"] == script.to_str().unwrap() && line["line"] == 41 && line["count"] == 2, "{line}");
}

#[test]
#[ignore = "needs ROCm and Go"]
fn pprof_reads_the_export() {
    let scratch = exports::traced();
    scratch.rtl(["convert", "trace.db", "-f", "pprof"]).ok();
    let pprof = |flag: &str| {
        let arguments = ["tool", "pprof", "-top", "-symbolize=none", flag, "trace.pprof"];
        scratch.run("go").args(arguments).env("HOME", scratch.path()).without_simgpu().ok().stdout
    };
    let row = |table: &str, name: &str| -> Vec<String> {
        let row = table.lines().find(|row| row.ends_with(name)).unwrap_or_else(|| panic!("{table}"));
        row.split_whitespace().map(String::from).collect()
    };
    let total: i64 = scratch.trace().one("SELECT sum(end_ns - start_ns) FROM kernels");
    assert_eq!(row(&pprof("-unit=ns"), " main")[3], format!("{total}ns"));
    assert_eq!(row(&pprof("-sample_index=launches"), " kernel_A")[0], "2");
}
