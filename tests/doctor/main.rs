//! `rtl doctor` on a machine that works, and on machines that do not.

use std::path::Path;
use std::time::Duration;

use rtl_testkit::{Output, Rocm, Run, Scratch};

/// The doctor, on the chosen release of ROCm. It leaves the files of a failure in the scratch folder.
fn doctor<'s>(scratch: &'s Scratch, flags: &[&str]) -> Run<'s> {
    doctor_under(scratch, flags, &[])
}

fn doctor_under<'s>(scratch: &'s Scratch, flags: &[&str], launcher: &[&str]) -> Run<'s> {
    let run = scratch.rtl(["doctor", "--timeout=100"]).args(flags).arg("--").args(launcher);
    let run = run.env("TMPDIR", scratch.path()).timeout(Duration::from_secs(600));
    let folder = Rocm::chosen().library_dir();
    match Rocm::chosen() {
        Rocm::V5_2 => run,
        Rocm::V6_3 => run.env("ROCM_PATH", folder.parent().unwrap()),
        Rocm::V7_2 => run.arg(folder.join("ld-linux-x86-64.so.2")).arg("--library-path").arg(folder),
    }
}

/// What the report says after `label`.
#[track_caller]
fn line<'o>(output: &'o Output, label: &str) -> &'o str {
    let found = output.stdout.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' '));
    found.unwrap_or_else(|| panic!("no line for {label}: {output:?}")).trim()
}

#[track_caller]
fn assert_fails(output: &Output, label: &str, cause: &str) {
    assert_eq!(output.code(), 1, "{output:?}");
    assert!(line(output, label).starts_with("FAILED: ") && line(output, label).contains(cause), "{output:?}");
    assert!(output.stdout.contains("remedy: "), "{output:?}");
}

#[test]
#[ignore = "needs ROCm"]
fn every_check_holds_whatever_the_user_has_selected_and_nothing_is_left() {
    let scratch = Scratch::new();
    let variables =
        [("RTL_KERNELS", "none"), ("SLURM_PROCID", "3"), ("SIMGPU_GPUS", "2"), ("SIMGPU_KERNEL_NS", "7000")];
    let output = doctor(&scratch, &["--gpu=1"]).envs(variables).ok();
    assert!(line(&output, "HIP").starts_with(&Rocm::chosen().release()[..3]), "{output:?}");
    assert_eq!(line(&output, "GPU"), "Simulated AMD GPU (number 1 of 2)");
    assert!(line(&output, "launches").starts_with("ok: 20 kernels, 7.0"), "{output:?}");
    for check in ["graph", "captured", "copy", "pause", "threads", "cost"] {
        assert!(line(&output, check).starts_with("ok: "), "{output:?}");
    }
    assert_eq!(scratch.files(), [""; 0]);
}

#[test]
#[ignore = "needs ROCm"]
fn wrong_times_fail_and_their_trace_is_kept() {
    let scratch = Scratch::new();
    let output = doctor(&scratch, &["--check=launches"]).env("SIMGPU_STAMPS", "wrong").output();
    assert_fails(&output, "launches", "wrong times: the trace says 0.01 us");
    let (_, kept) = line(&output, "result").split_once(" are in ").unwrap();
    assert!(scratch.join(kept).join("launches-traced/trace.db").exists());
}

#[test]
#[ignore = "needs ROCm"]
fn a_crash_fails_its_own_check_only() {
    let scratch = Scratch::new();
    let launcher = r#"case "$RTL_OUTPUT" in *graph-traced*) echo oops >&2; kill -SEGV $$; esac; exec "$@""#;
    let output = doctor_under(&scratch, &["--check=graph,pause"], &["sh", "-c", launcher, "sh"]).output();
    assert_fails(&output, "graph", "only when traced, it crashed with signal 11 (Segmentation fault): oops");
    assert!(line(&output, "pause").starts_with("ok: "), "{output:?}");
}

#[test]
fn a_hang_is_ended_and_the_next_check_runs() {
    let scratch = Scratch::new();
    let stand_in = r#"case "$*" in *graph) sleep 1000;; *pause) exit 3;; esac; echo 'rtl-doctor: {}'"#;
    let flags = ["doctor", "--check=graph,pause", "--timeout=4", "--", "sh", "-c", stand_in, "sh"];
    let output = scratch.rtl(flags).env("TMPDIR", scratch.path()).output();
    assert_fails(&output, "graph", "without the tracer, it hung");
    assert_fails(&output, "pause", "it ended with status 3");
}

#[test]
#[ignore = "needs ROCm"]
fn a_missing_gpu_or_hip_is_named() {
    let scratch = Scratch::new();
    assert_fails(&doctor(&scratch, &["--gpu=1"]).output(), "GPU", "there is no GPU 1: HIP sees 1");
    assert_fails(&doctor(&scratch, &["--hip=/none/hip.so"]).output(), "GPU", "cannot load HIP: /none/hip.so");
    let hidden = doctor(&scratch, &[]).env("HIP_VISIBLE_DEVICES", "5").output();
    assert_fails(&hidden, "GPU", "no AMD GPU");
    assert!(hidden.stdout.contains("hidden by HIP_VISIBLE_DEVICES=5"), "{hidden:?}");
    if !Path::new("/dev/kfd").exists() {
        assert_fails(
            &doctor(&scratch, &[]).without_simgpu().output(),
            "GPU",
            "no AMD GPU: cannot open /dev/kfd",
        );
    }
}
