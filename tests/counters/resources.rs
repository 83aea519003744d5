//! Registers and occupancy, which need no counters, and `rtl kernels` on them.

use rtl_testkit::{Program, Scratch, WayIn};
use serde_json::{Value, json};

use crate::work;

pub fn program() -> Program {
    Program::new("tests/counters/programs/resources.hip")
}

/// Compares each launch's occupancy with the line that the program printed from HIP's answer.
pub fn assert_occupancy_is_hips(scratch: &Scratch, printed: &str) {
    let sql = "SELECT name, workgroup_x, group_bytes, waves_per_simd FROM kernels ORDER BY id";
    let rows = scratch.trace().rows::<(String, u32, u32, u32)>(sql);
    assert_eq!((rows.len(), printed.lines().count()), (6, 6));
    for ((name, size, lds, waves), line) in rows.into_iter().zip(printed.lines()) {
        let fitting: u32 = line.strip_prefix(&format!("{name} {size} {lds} ")).expect(line).parse().unwrap();
        assert_eq!(waves, (fitting * size / 64).div_ceil(4), "{line}");
    }
}

fn column(report: &Value, field: &str) -> Value {
    report["kernels"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
#[ignore = "needs ROCm"]
fn every_kernel_has_the_registers_that_its_code_asks_for() {
    let scratch = Scratch::new();
    scratch.run(program().build()).via(WayIn::Launcher).ok();
    let sql = "SELECT name, vgprs, agprs, sgprs, waves_per_simd FROM kernels WHERE name != 'few' ORDER BY id";
    let rows = scratch.trace().rows::<(String, u32, u32, u32, u32)>(sql);
    assert!(
        matches!(rows[..], [(_, 100, 4, _, 4), (_, 128, 128, _, 2), (_, _, _, 104 | 112, 7)]),
        "{rows:?}"
    );

    let durations = "512=1000,64000=2000";
    scratch.run(program().build()).env("SIMGPU_DURATIONS", durations).via(WayIn::Launcher).ok();
    let report = scratch.rtl(["kernels", "trace.db", "--by", "shape", "-k", "few", "--json"]).ok().json();
    assert_eq!(column(&report, "grid"), json!([[128_000, 1, 1], [64_000, 1, 1], [512, 1, 1]]));
    assert_eq!(column(&report, "waves_per_simd"), json!([3, 1, 8]));
    assert_eq!(column(&report, "occupancy_limit"), json!(["LDS", "LDS", null]));
    assert_eq!(column(&report, "small_grid_launches"), json!([0, 0, 1]));
    let text = scratch.rtl(["kernels", "trace.db", "--by", "shape"]).ok().stdout;
    assert!(text.contains("few, grid 512: 2 workgroups for 16 compute units"), "{text}");
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_has_its_median_its_tail_and_its_regions() {
    let scratch = Scratch::new();
    let stall = [("SIMGPU_STALL_GRID", "25600"), ("SIMGPU_STALL_MS", "3")];
    scratch.run(work().build()).args(["singles", "10"]).envs(stall).via(WayIn::Launcher).ok();
    let report = scratch.rtl(["kernels", "trace.db", "--json"]).ok().json();
    let gemm = &report["kernels"][0];
    let durations =
        scratch.trace().column::<i64>("SELECT end_ns - start_ns FROM kernels WHERE name = 'gemm' ORDER BY 1");
    let found = ["count", "p50_ns", "p99_ns", "gpu_ns"].map(|field| gemm[field].as_i64().unwrap());
    assert_eq!(found, [30, durations[14], durations[29], durations.iter().sum()]);
    assert!(durations[29] > 100 * durations[14]);
    assert_eq!(
        (&gemm["regions"][0]["path"], &gemm["regions"][0]["count"]),
        (&json!(["step #", "attention"]), &json!(10))
    );
    assert_eq!((&report["serialised"], &gemm["verdict"]), (&json!(false), &Value::Null));
}

#[test]
#[ignore = "needs ROCm"]
fn every_reader_takes_kernels_as_the_tracer_does() {
    let scratch = Scratch::new();
    scratch.run(work().build()).args(["singles", "3"]).via(WayIn::Launcher).ok();
    let summary =
        scratch.rtl(["summary", "trace.db", "-k", "!gemm", "-r", "attention", "--json"]).ok().json();
    assert_eq!((column(&summary, "name"), column(&summary, "count")), (json!(["flash"]), json!([3])));
    scratch.rtl(["merge", "trace.db", "-k", "g*", "-k", "other", "-o", "cut.db"]).ok();
    let cut = rtl_testkit::Trace::open(scratch.join("cut.db")).accounting();
    assert_eq!((cut.recorded, cut.not_selected), (12, 3));
    let output = scratch.rtl(["regions", "trace.db", "-k", "gem"]).ok();
    assert!(output.stderr.contains("'gem'") && output.stderr.contains("*gem*"), "{}", output.stderr);
}
