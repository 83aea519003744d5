//! The formulas, on readings from real GPUs. AMD publishes these with rocprofiler-compute's tests: the
//! first launch of `vcopy`, which reads 8,192 KiB and writes as much.

use rtl_counters::Architecture::{self, Gfx90a, Gfx942, Gfx950};
use rtl_counters::{Capacity, Limit, Meter, Roofline};

const MI210: Capacity =
    Capacity { compute_units: Some(104), clock_mhz: Some(1700), memory_bytes_per_s: Some(1638.4e9) };

const ON_MI200: &[(&str, f64)] = &[
    ("TCC_EA_RDREQ_sum", 131_086.0),
    ("TCC_EA_RDREQ_32B_sum", 0.0),
    ("TCC_EA_WRREQ_sum", 131_072.0),
    ("TCC_EA_WRREQ_64B_sum", 131_072.0),
    ("TCC_HIT_sum", 72_935.0),
    ("TCC_MISS_sum", 131_081.0),
    ("SQ_WAVE_CYCLES", 10_620_646.0),
    ("GRBM_GUI_ACTIVE", 29_465.0),
];

/// Of counts that are not given, those of instructions are 0 and the others unknown.
fn roofline(architecture: Architecture, seconds: f64, counts: &[(&str, f64)]) -> Roofline {
    let given = |name: &str| counts.iter().rev().find(|it| it.0 == name).map(|it| it.1);
    let count = |name: &str| given(name).or(name.starts_with("SQ_INSTS").then_some(0.0));
    Meter::new(architecture, MI210).measure(1.0, seconds, &count).roofline()
}

fn kib(architecture: Architecture, counts: &[(&str, f64)]) -> [Option<f64>; 2] {
    let found = roofline(architecture, 1.0, counts);
    [found.read_bytes_per_s, found.written_bytes_per_s].map(|bytes| Some((bytes? / 1024.0).round()))
}

fn on_mi300(reads: f64, bubbles: f64) -> Vec<(&'static str, f64)> {
    vec![
        ("TCC_EA0_RDREQ_sum", reads),
        ("TCC_EA0_RDREQ_32B_sum", 0.0),
        ("TCC_BUBBLE_sum", bubbles),
        ("TCC_EA0_WRREQ_sum", 131_072.0),
        ("TCC_EA0_WRREQ_64B_sum", 131_072.0),
    ]
}

#[test]
fn the_bytes_of_a_real_copy_are_found() {
    assert_eq!(kib(Gfx90a, ON_MI200), [Some(8193.0), Some(8192.0)]);
    assert_eq!(kib(Gfx942, &on_mi300(65_585.0, 65_536.0)), [Some(8195.0), Some(8192.0)], "MI300A");
    assert_eq!(kib(Gfx942, &on_mi300(65_775.0, 65_536.0)), [Some(8207.0), Some(8192.0)], "MI300X");
}

#[test]
fn the_reads_of_a_real_mi350_are_unknown_rather_than_halved() {
    let mut counts = on_mi300(65_640.0, 0.0);
    counts.push(("FETCH_SIZE", 4102.5));
    assert_eq!(kib(Gfx950, &counts), [None, Some(8192.0)]);
    // These two were not published. Only reads of 128 bytes make 65,640 of them cover the copy.
    counts.extend([("TCC_EA0_RDREQ_128B", 65_640.0), ("TCC_EA0_RDREQ_64B", 0.0)]);
    assert_eq!(kib(Gfx950, &counts)[0], Some(8205.0));
}

#[test]
fn small_requests_count_for_32_bytes() {
    let counts = [
        ("TCC_EA_RDREQ", 96.0),
        ("TCC_EA_RDREQ_32B", 32.0),
        ("TCC_EA_WRREQ", 96.0),
        ("TCC_EA_WRREQ_64B", 32.0),
    ];
    assert_eq!(kib(Gfx90a, &counts), [Some(5.0), Some(4.0)]);
}

#[test]
fn the_real_copy_is_nearest_to_the_memory_roof() {
    let found = roofline(Gfx90a, 20.48e-6, ON_MI200);
    let percent = |share: Option<f64>| (100.0 * share.unwrap()).round();
    assert_eq!([found.memory_share, found.l2_hit_rate, found.occupancy].map(percent), [50.0, 36.0, 43.0]);
    assert_eq!(found.limit(), Some(Limit::Memory));
}

#[test]
fn matrix_operations_at_the_published_peak_are_compute_bound() {
    // MI210's data sheet gives 181 TFLOP/s for F16.
    let counts = [ON_MI200, &[("SQ_INSTS_VALU_MFMA_MOPS_F16", 181e12 / 512.0)]].concat();
    let found = roofline(Gfx90a, 1.0, &counts);
    assert_eq!((found.flops_per_s, found.limit()), (Some(181e12), Some(Limit::Compute)));
    assert!((found.compute_share.unwrap() - 1.0).abs() < 0.001);
}

#[test]
fn few_waves_far_from_both_roofs_are_bound_by_occupancy() {
    let counts = [ON_MI200, &[("SQ_WAVE_CYCLES", 1e6)]].concat();
    assert_eq!(roofline(Gfx90a, 1e-3, &counts).limit(), Some(Limit::Occupancy));
    assert_eq!(roofline(Gfx90a, 1e-3, &counts[2..]).limit(), None, "the reads were not counted");
}
