//! Passes, and what `rtl kernels` makes of them.

use rtl_testkit::{Program, Scratch};
use serde_json::{Value, json};

use super::{GPUS, built, traced};

fn report(scratch: &Scratch, flags: &[&str]) -> Value {
    scratch.rtl(["kernels", "trace.db", "--json"]).args(flags).ok().json()
}

fn rows<'r>(report: &'r Value, list: &str) -> &'r [Value] {
    report[list].as_array().unwrap()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 0.01, "{value} is not {expected}");
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn three_steps_cover_the_three_passes_in_each_region() {
    for (gpu, case) in GPUS.into_iter().zip(["singles 3", "pushed 3", "graph 3"]) {
        let scratch = Scratch::new();
        traced(&scratch, gpu, "--counters roofline -k gemm", case).ok();
        let report = report(&scratch, &[]);
        let gemm = &report["kernels"][0];
        assert_eq!(
            (&report["passes"], &gemm["counted"], &gemm["lacking"]),
            (&json!(3), &json!(9), &json!([])),
            "{case}"
        );
        assert!(
            rows(&report, "regions").iter().all(|it| it["verdict"].is_string())
                && !rows(&report, "regions").is_empty()
        );

        // 400 waves in 5 us. For each, 16 additions, 1 multiplication, 2 fused and 3 others on F32.
        let (waves_per_s, compute_units) = (400.0 / 5e-6, if gpu == "gfx90a" { 16.0 } else { 64.0 });
        assert_near(&gemm["flops_per_s_by_type"]["vector_f32"], waves_per_s * 64.0 * 24.0);
        assert_near(&gemm["bytes_per_s"], waves_per_s * 1536.0);
        assert_near(
            &gemm["memory_share"],
            waves_per_s * 1536.0 / report["gpus"][0]["peak_bytes_per_s"].as_f64().unwrap(),
        );
        assert_near(&gemm["intensity"], gemm["flops_per_s"].as_f64().unwrap() / (waves_per_s * 1536.0));
        assert_near(&gemm["l2_hit_rate"], 1.0 / 3.0);
        assert_near(&gemm["achieved_occupancy"], 400.0 / (32.0 * compute_units));
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn too_few_launches_are_reported_and_a_rerun_makes_up_for_them() {
    let scratch = Scratch::new();
    traced(&scratch, "gfx90a", "--counters roofline -k flash", "singles").ok();
    let flash = &report(&scratch, &[])["kernels"][0];
    assert!(
        flash["verdict"].is_null() && rows(flash, "lacking").contains(&json!("FLOPS_VECTOR_F64")),
        "{flash}"
    );
    let text = scratch.rtl(["kernels", "trace.db"]).ok().stdout;
    assert!(text.contains("flash, in 1 of 1 launch: FLOPS_") && text.contains("--rerun"), "{text}");

    let output = traced(&scratch, "gfx90a", "--counters roofline -k flash --rerun", "singles").ok();
    assert_eq!(output.stdout, "done\n".repeat(3));
    let flash = &report(&scratch, &[])["kernels"][0];
    assert_eq!((&flash["lacking"], &flash["limit"]), (&json!([]), &json!("occupancy")));

    let failing = scratch
        .run("sh")
        .args(["-c", "echo ran; exit 3"])
        .traced(&["--counters", "roofline", "--rerun"])
        .output();
    assert_eq!((failing.stdout.as_str(), failing.code()), ("ran\n", 3));
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn one_run_of_the_tutorials_example_gives_verdicts() {
    let scratch = Scratch::new();
    let example = built(Program::new("examples/prefill_decode.hip").linked(), "gfx90a", &scratch);
    let run = scratch.run(example).args(["--steps", "5"]).env("SIMGPU_DURATIONS", "65536=2000");
    let printed = run.traced(&["--counters", "roofline", "-r", "attention"]).ok().stderr;
    assert!(printed.contains("flash_attention: Compute is the limit, at "), "{printed}");
    let words = "paged_attention: Occupancy is the limit: waves fill 0.8% of the GPU, as its grid has 1";
    assert!(printed.contains(words), "{printed}");
    for command in ["summary", "regions", "kernels"] {
        assert!(
            scratch.rtl([command, "trace.db"]).ok().stdout.contains("kernels were serialised"),
            "{command}"
        );
    }
    let by_shape = report(&scratch, &["--by", "shape", "-k", "rms_norm"]);
    assert_eq!(
        Vec::from_iter(rows(&by_shape, "kernels").iter().map(|it| &it["limit"])),
        ["occupancy", "compute"]
    );
}
