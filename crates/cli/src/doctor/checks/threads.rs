//! The kernels of two threads that launch at once belong to each one's own range.

use std::thread;

use anyhow::{Result, anyhow, ensure};

use super::{Check, Runs};
use crate::doctor::gpu::{Gpu, SMALL_FILL, in_range};

/// Each thread's range and number of kernels.
const THREADS: [(&str, usize); 2] = [("first", 300), ("second", 200)];

pub const CHECK: Check = Check {
    name: "threads",
    flags: &["--region-scope", "thread"],
    work,
    judge,
    remedy: "unset AMD_DIRECT_DISPATCH if it is 0. Otherwise do not rely on the ranges of kernels, and send us \
             this report",
};

fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let streams = [gpu.stream()?, gpu.stream()?];
    thread::scope(|scope| {
        let threads = [0, 1].map(|at| {
            let (stream, (range, kernels)) = (&streams[at], THREADS[at]);
            let launch = move || (0..kernels).try_for_each(|_| stream.fill(SMALL_FILL));
            scope.spawn(move || {
                gpu.select()?;
                in_range(range, || launch().and_then(|()| stream.synchronize()))
            })
        });
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
    })?;
    Ok(Vec::new())
}

fn judge(runs: &Runs) -> Result<String> {
    THREADS.iter().try_for_each(|&(range, kernels)| runs.kernels(range, kernels).map(drop))?;
    let misplaced =
        runs.number("SELECT count(*) FROM kernels k JOIN ranges r ON r.id = k.range_id AND r.tid != k.tid")?;
    ensure!(misplaced == 0, "{misplaced} kernels belong to the other thread's range");
    Ok(format!("{} and {} kernels, each in its own thread's range", THREADS[0].1, THREADS[1].1))
}
