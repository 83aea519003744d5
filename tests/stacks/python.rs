//! Python's frames, in place of the interpreter's.

use std::path::Path;

use rtl_testkit::{Scratch, python, root};

use crate::{functions_in, gpu_library, list, profile, stack};

pub fn trace_frames(scratch: &Scratch, python: &Path) -> rtl_testkit::Output {
    let script = root().join("tests/stacks/programs/frames.py");
    scratch.run(python).args([script, gpu_library()]).traced(&["--stacks", "--no-export"]).ok()
}

pub fn check_launches(python: &Path) {
    let scratch = Scratch::new();
    let expected: Vec<Vec<(String, String, u32)>> =
        serde_json::from_str(&trace_frames(&scratch, python).stdout).unwrap();
    let trace = scratch.trace();
    assert_eq!(trace.count("kernels"), expected.len());
    for (index, expected) in expected.into_iter().enumerate() {
        let frames = stack(&trace, &format!("kernels WHERE grid_x = {}", index + 1));
        let in_python = frames.into_iter().filter(|frame| frame.3.is_none());
        let found: Vec<_> =
            in_python.filter_map(|(function, file, line, _)| Some((function?, file?, line?))).collect();
        assert_eq!(found, expected, "launch {index} on {}", python.display());
    }
    let mixed = functions_in(&stack(&trace, "kernels WHERE grid_x = 1"), &[".py", ".hip"]);
    assert_eq!(mixed, ["<module>", "call_back", "launch", "launch"], "on {}", python.display());
    assert_eq!(trace.count("frames WHERE function = '_PyEval_EvalFrameDefault'"), 0);
}

pub fn check_samples(python: &Path) {
    let scratch = Scratch::new();
    let script = root().join("tests/stacks/programs/stall.py");
    scratch.run(python).arg(script).without_simgpu().traced(&["--sample", "-r", "step", "--no-export"]).ok();
    let report = profile(&scratch, &["--host"]);
    let line =
        |function: &str| list(&report, "lines").iter().find(|line| line["function"] == function).cloned();
    let (Some(running), Some(waiting)) = (line("tokenize"), line("next_batch")) else { panic!("{report:#}") };
    assert!(running["waiting_ns"].as_i64() < running["time_ns"].as_i64(), "{running}");
    assert!(waiting["line"] == 16 && waiting["waiting_ns"].as_i64() > Some(250_000_000), "{waiting}");
}

#[test]
#[ignore = "needs ROCm and Python"]
fn launches_have_the_frames_that_python_itself_reports() {
    check_launches(&python());
}

#[test]
#[ignore = "needs Python, and a kernel that allows perf events"]
fn samples_name_python_functions() {
    check_samples(&python());
}
