//! The simulated driver itself, with no tracer: the other tests take its log for the truth.

mod knobs;

use std::path::PathBuf;

use rtl_testkit::{Program, Rocm, Scratch};

const WORKLOAD_GRID: i64 = 7;

fn workload() -> PathBuf {
    Program::new("tests/simgpu/programs/workload.hip").build()
}

/// The GPU and the duration of each of the workload's kernels.
fn kernels(scratch: &Scratch) -> Vec<(i64, i64)> {
    let log = scratch.gpu_log().into_iter().filter(|kernel| kernel.grid[0] == WORKLOAD_GRID);
    log.map(|kernel| (kernel.gpu, kernel.end_ns - kernel.start_ns)).collect()
}

#[test]
#[ignore = "needs ROCm"]
fn hip_runs_on_every_gpu_and_the_log_lists_its_kernels() {
    let scratch = Scratch::new();
    let knobs = [("SIMGPU_GPUS", "2"), ("SIMGPU_KERNEL_NS", "7000"), ("SIMGPU_READ_STEP", "8")];
    let output = scratch.run(workload()).envs(knobs).ok();
    // HIP 7.2 copies back with a kernel, and simulated kernels compute nothing.
    if Rocm::chosen() < Rocm::V7_2 {
        assert_eq!(output.stdout.matches("intact").count(), 2, "{output:?}");
    }
    assert_eq!(kernels(&scratch), [[(0, 7000); 3], [(1, 7000); 3]].concat());
}

#[test]
#[ignore = "needs ROCm"]
fn the_chosen_kernel_stalls_and_hip_measures_it() {
    let scratch = Scratch::new();
    let knobs = [("SIMGPU_STALL_GRID", "7"), ("SIMGPU_STALL_KERNEL", "2"), ("SIMGPU_STALL_MS", "30")];
    let output = scratch.run(workload()).envs(knobs).ok();
    assert_eq!(kernels(&scratch), [(0, 5000), (0, 30_000_000), (0, 5000)]);
    let elapsed_ms: f64 = output.stdout.split_whitespace().last().unwrap().parse().unwrap();
    assert!(elapsed_ms >= 30.0, "{output:?}");
}

#[test]
#[ignore = "needs ROCm"]
fn a_soft_limit_on_file_sizes_does_not_apply_to_device_memory() {
    let scratch = Scratch::new();
    scratch.run(workload()).under(["sh", "-c", "ulimit -S -f 100000 && exec \"$0\""]).ok();
    assert_eq!(kernels(&scratch).len(), 3);
}

#[test]
fn a_bad_knob_ends_a_process_that_looks_for_a_gpu_and_no_other() {
    let scratch = Scratch::new();
    let cat = |file| scratch.run("cat").arg(file).env("SIMGPU_GPUS", "9").output();
    cat("/dev/null").ok();
    let output = cat("/dev/kfd");
    assert_eq!(output.code(), 70);
    assert_eq!(output.stderr, "simgpu: SIMGPU_GPUS=9 is not a number from 1 to 8\n");
}

#[test]
fn the_topology_can_be_listed_and_examined_under_sys_class() {
    let script = "nodes=/sys/class/kfd/kfd/topology/nodes
        test -d $nodes/2 && test -f $nodes/2/name && ! test -e $nodes/3 || exit 1
        echo $nodes/0/io_links/* && grep -w domain <$nodes/1/properties";
    let output = Scratch::new().run("bash").args(["-c", script]).env("SIMGPU_GPUS", "2").ok();
    let links = "/sys/class/kfd/kfd/topology/nodes/0/io_links";
    assert_eq!(output.stdout, format!("{links}/0 {links}/1\ndomain 0\n"));
}
