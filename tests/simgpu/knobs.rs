//! Durations, timestamps and the read index, as a program on HSA sees them.

use rtl_testkit::{Program, Scratch};

/// The first GPU's clock at the time 0 of the log.
const EPOCH_TICKS: i64 = 1 << 40;

struct Kernel {
    /// From the log, in ticks.
    truth: [i64; 2],
    stamps: [i64; 2],
    read_index: i64,
}

fn run(knobs: &[(&str, &str)]) -> Vec<Kernel> {
    let scratch = Scratch::new();
    let program = Program::new("tests/simgpu/programs/stamps.c").hsa().build();
    let output = scratch.run(program).envs(knobs.iter().copied()).ok();
    let logged = scratch.gpu_log().into_iter().filter(|kernel| kernel.grid[0] == 7);
    let kernels = logged.zip(output.stdout.lines()).map(|(logged, line)| {
        let seen: Vec<i64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let truth = [logged.start_ns, logged.end_ns].map(|ns| ns / 10 + EPOCH_TICKS);
        Kernel { truth, stamps: [seen[0], seen[1]], read_index: seen[2] }
    });
    let kernels: Vec<_> = kernels.collect();
    assert_eq!(kernels.len(), 12);
    kernels
}

fn durations(knobs: &[(&str, &str)]) -> Vec<i64> {
    run(knobs).iter().map(|kernel| (kernel.truth[1] - kernel.truth[0]) * 10).collect()
}

#[test]
#[ignore = "needs ROCm"]
fn a_grid_size_has_its_own_duration_and_a_seed_repeats_its_jitter() {
    assert_eq!(durations(&[("SIMGPU_DURATIONS", "8=100,7=90000")]), [90_000; 12]);
    let jittered = |seed| durations(&[("SIMGPU_JITTER", "20"), ("SIMGPU_SEED", seed)]);
    let first = jittered("1");
    assert!(first.iter().all(|ns| (4000..=6000).contains(ns)), "{first:?}");
    assert!(first.iter().any(|&ns| ns < 5000) && first.iter().any(|&ns| ns > 5000), "{first:?}");
    assert_eq!(jittered("1"), first);
    assert_ne!(jittered("2"), first);
}

#[test]
#[ignore = "needs ROCm"]
fn the_chosen_kernels_get_false_timestamps_and_the_log_stays_true() {
    for fault in ["swapped", "early", "future", "wrong", "zero"] {
        let knobs = [("SIMGPU_STAMPS", fault), ("SIMGPU_STAMPS_EVERY", "3"), ("SIMGPU_STAMPS_GRID", "7")];
        for (index, Kernel { truth: [start, end], stamps, .. }) in run(&knobs).into_iter().enumerate() {
            let expected = match fault {
                _ if index % 3 != 2 => [start, end],
                "swapped" => [end, start],
                "early" => [start - 20_000, end - 20_000],
                "future" => [start + 250_000, end + 250_000],
                "wrong" => [end - 1, end],
                _ => [0, 0],
            };
            assert_eq!((end - start, stamps), (500, expected), "{fault}, kernel {index}");
        }
    }
}

#[test]
#[ignore = "needs ROCm"]
fn the_read_index_can_move_in_eights() {
    let seen: Vec<_> = run(&[("SIMGPU_READ_STEP", "8")]).iter().map(|kernel| kernel.read_index).collect();
    assert_eq!(seen, [0, 0, 0, 0, 0, 0, 0, 8, 8, 8, 8, 8]);
}
