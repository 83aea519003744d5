//! `rtl doctor` on counters and thread trace.

use rtl_testkit::{Program, Rocm, Run, Scratch};

fn doctor<'s>(scratch: &'s Scratch, checks: &str) -> Run<'s> {
    let folder = Rocm::V7_2.library_dir();
    let run = scratch.rtl(["doctor", "--check", checks, "--"]).arg(folder.join("ld-linux-x86-64.so.2"));
    run.arg("--library-path").arg(folder).env("TMPDIR", scratch.path()).env("SIMGPU_GFX", "gfx942")
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn it_counts_known_work_and_has_a_capture_decoded() {
    let decoder =
        Program::new("tests/counters/programs/decoder.c").shared("librocprof-trace-decoder.so").build();
    let scratch = Scratch::new();
    let report = doctor(&scratch, "counters,capture")
        .env("ROCPROF_ATT_LIBRARY_PATH", decoder.parent().unwrap())
        .ok()
        .stdout;
    assert!(report.contains("ok: 7 fills of 64 KiB, each with its 64 waves; 64 KiB written"), "{report}");
    let bytes = report.split_once("ok: a thread trace of ").unwrap().1.split(' ').next().unwrap();
    assert!(report.contains(&format!("AMD's decoder finds {bytes} starts")), "{report}");
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn unsafe_firmware_fails_and_a_missing_permission_is_skipped() {
    let scratch = Scratch::new();
    let old = doctor(&scratch, "counters").env("SIMGPU_FIRMWARE", "100").output();
    assert!(old.code() == 1 && old.stdout.contains("CP firmware 100"), "{}", old.stdout);
    let denied = doctor(&scratch, "counters").env("SIMGPU_PROFILER_ERRNO", "1").ok().stdout;
    assert!(denied.contains("counters  skipped: ") && denied.contains("CAP_PERFMON"), "{denied}");
}
