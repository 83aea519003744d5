//! A profiler's start and stop resume and pause a run that starts paused, and no other.

use std::path::PathBuf;

use rtl_testkit::{Rocm, Scratch, root};

use crate::program;

fn user_of_roctracer(flags: &[String]) -> PathBuf {
    let roctracer = program("roctracer.c").shared("libroctracer64.so").flags(flags).build();
    program("switches.c").linked().flags([roctracer.display().to_string(), "-ldl".into()]).build()
}

#[test]
fn roctracers_switches_are_obeyed_and_passed_on() {
    let versions = format!("-Wl,--version-script={}/tests/domains/programs/roctracer.map", root().display());
    for (user, domains) in
        [(user_of_roctracer(&[versions]), "marker_api"), (user_of_roctracer(&[]), "marker_api,hip_api")]
    {
        let scratch = Scratch::new();
        let run = |flags: &[&str]| {
            scratch.run(&user).traced(&[&["--no-export", "--domains", domains], flags].concat())
        };
        assert_eq!(run(&["--start-paused"]).ok().stdout, "started\nstopped\n".repeat(2));
        assert_eq!(scratch.trace().marks(), ["between"; 2]);
        assert_eq!(run(&[]).ok().stdout, "started\nstopped\n".repeat(2));
        assert_eq!((scratch.trace().marks().len(), scratch.trace().count("calls")), (5, 0));
    }
}

#[test]
#[ignore = "needs ROCm"]
fn hips_switches_select_kernels() {
    let scratch = Scratch::new();
    scratch.run(program("profiled.hip").build()).traced(&["--no-export", "--start-paused"]).ok();
    assert_eq!(scratch.trace().column::<i64>("SELECT grid_x FROM kernels ORDER BY id"), [2, 3]);
}

/// As `ctypes` calls them. The newer releases need their own loader, which this C program lacks.
#[test]
#[ignore = "needs ROCm"]
fn hips_switches_work_through_dlsym() {
    let (scratch, hip) = (Scratch::new(), Rocm::V5_2.library_dir().join("libamdhip64.so"));
    let run = scratch.run(user_of_roctracer(&[])).arg(hip).args(["hipProfilerStart", "hipProfilerStop"]);
    assert_eq!(run.traced(&["--no-export", "--start-paused"]).ok().stdout, "0\n".repeat(4));
    assert_eq!(scratch.trace().marks(), ["between"; 2]);
}
