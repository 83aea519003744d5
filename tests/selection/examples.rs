//! The examples do what their comments say: in both range styles, linked and under `rtl trace`.

use std::path::PathBuf;

use rtl_testkit::{Program, Scratch, Trace, WayIn};

use crate::{REGIONS, assert_matches_gpu_log};

/// Looks further at a trace and the messages that came with it.
type Check = fn(&Trace, &str);

fn example(name: &str) -> PathBuf {
    Program::new(format!("examples/{name}.hip")).linked().hsa().build()
}

/// Every thread of the example must have exactly `kernels` recorded.
fn scenario(name: &str, selector: &str, kernels: &str, ranges: &[&str], checks: &[Check]) {
    let threads = if name == "selective_region" { 2 } else { 1 };
    for style in [&[][..], &["--push-pop"]] {
        for way in [WayIn::Linked, WayIn::Launcher] {
            let scratch = Scratch::new();
            let run = scratch.run(example(name)).args(style);
            let output = match (way, selector) {
                (WayIn::Launcher, "") => run.traced(&["--no-export"]),
                (WayIn::Launcher, _) => run.traced(&["--no-export", "-r", selector]),
                (_, "") => run.via(way),
                _ => run.env(REGIONS, selector),
            }
            .ok();

            let trace = scratch.trace();
            let by_thread: Vec<String> = trace.column(
                "SELECT group_concat(substr(name, -1), '' ORDER BY launch_ns) FROM kernels GROUP BY tid",
            );
            assert_eq!(by_thread, vec![kernels; if kernels.is_empty() { 0 } else { threads }], "{output:?}");
            assert_eq!(trace.ranges(), ranges, "{output:?}");
            assert_matches_gpu_log(&scratch);
            checks.iter().for_each(|check| check(&trace, &output.stderr));
        }
    }
}

macro_rules! scenarios {
    ($($test:ident: $example:literal, $selector:literal => $kernels:literal, $ranges:expr $(, $check:expr)?;)*) => {$(
        #[test]
        #[ignore = "needs ROCm"]
        fn $test() {
            scenario($example, $selector, $kernels, &$ranges, &[$($check)?]);
        }
    )*};
}

scenarios! {
    pause_resume_whole: "pause_resume", "" => "ZACD", [];
    pause_resume_region1: "pause_resume", "Region1" => "", [], warns_that_nothing_matched;
    selective_region_whole: "selective_region", "" => "ABCDEFG", ["Region1", "Region2", "Region3", "Region1"];
    selective_region_region1: "selective_region", "Region1" => "BCDF", ["Region1", "Region2", "Region1"],
        the_worker_borrows_ranges;
    selective_region_inner: "selective_region", "Region2,Region3" => "CE", ["Region2", "Region3"];
    pause_in_region_whole: "pause_in_region", "" => "ZACD", ["Region1"];
    pause_in_region_region1: "pause_in_region", "Region1" => "AC", ["Region1"];
    pause_before_region_whole: "pause_before_region", "" => "CD", ["Region1"];
    pause_before_region_region1: "pause_before_region", "Region1" => "ABC", ["Region1"];
    resume_after_region_whole: "resume_after_region", "" => "A", ["Region1"];
    resume_after_region_region1: "resume_after_region", "Region1" => "A", ["Region1"];
}

fn warns_that_nothing_matched(_: &Trace, stderr: &str) {
    assert!(stderr.lines().any(|line| line.contains("Region1") && line.contains("match")), "{stderr}");
}

fn the_worker_borrows_ranges(trace: &Trace, _: &str) {
    let owners: Vec<String> = trace.column(
        "SELECT t.name || ' ' || k.name || ' ' || r.name || ' ' || k.cross_thread
         FROM kernels k JOIN ranges r ON r.id = k.range_id JOIN threads t ON t.tid = k.tid
         WHERE k.name IN ('kernel_C', 'kernel_D') ORDER BY 1",
    );
    let expected = [
        "main kernel_C Region2 0",
        "main kernel_D Region1 0",
        "worker kernel_C Region2 1",
        "worker kernel_D Region1 1",
    ];
    assert_eq!(owners, expected);
}

#[test]
#[ignore = "needs ROCm"]
fn the_tour_leaves_its_marks_ranges_and_names() {
    let scratch = Scratch::new();
    scratch.run(example("api_tour")).via(WayIn::Linked).ok();
    let trace = scratch.trace();
    assert_eq!(trace.letters(), "ABCDF");
    assert_eq!(trace.marks(), ["the tour begins", "the tour ends"]);
    assert_eq!(trace.ranges(), ["outer", "inner", "first request", "second request"]);
    for (view, name) in [("threads", "tour guide"), ("gpus", "first GPU"), ("streams", "tour stream")] {
        assert_eq!(trace.count(&format!("{view} WHERE name = '{name}'")), 1, "{view}");
    }
    assert_matches_gpu_log(&scratch);
}

#[test]
#[ignore = "needs ROCm"]
fn a_few_decode_steps_can_be_picked_from_the_server() {
    let scratch = Scratch::new();
    let server = scratch.run(example("prefill_decode")).args(["--steps", "20", "--extra-kernel"]);
    server.traced(&["--no-export", "-r", "step 1..4/decode", "-k", "*attention,copy_*"]).ok();
    let kernels: Vec<(String, usize)> = scratch.trace().rows("SELECT Name, Calls FROM top ORDER BY Name");
    assert_eq!(kernels, [("copy_kv_cache".into(), 3), ("paged_attention".into(), 12)]);
}

mod slow {
    use rtl_testkit::{Scratch, WayIn, library, root};

    #[test]
    #[ignore = "needs ROCm and CMake, and takes a while"]
    fn the_examples_build_with_cmake() {
        let scratch = Scratch::new();
        let library = format!("-DROCTX_RTL_LIBRARY={}", library().display());
        let configure = ["-B", "build", "-DCMAKE_CXX_COMPILER=hipcc", &library, "-S"];
        scratch.run("cmake").args(configure).arg(root().join("examples")).without_simgpu().ok();
        let build = scratch.run("cmake").args(["--build", "build"]).without_simgpu();
        build.timeout(std::time::Duration::from_secs(600)).ok();
        scratch.run(scratch.join("build/api_tour")).via(WayIn::Linked).ok();
        assert_eq!(scratch.trace().letters(), "ABCDF");
    }
}
