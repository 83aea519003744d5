//! Single launches are all there, with the times that HIP's events give.

use anyhow::Result;

use super::{Check, Runs};
use crate::doctor::gpu::{Gpu, LARGE_FILL, in_range};

const KERNELS: usize = 20;

pub const CHECK: Check = Check {
    name: "launches",
    flags: &[],
    work,
    judge,
    remedy: "do not rely on traces from this machine. Try without other profilers and without the variables \
             above, and send us this report",
};

fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    in_range("launches", || stream.time_each(KERNELS, || stream.fill(LARGE_FILL)))
}

fn judge(runs: &Runs) -> Result<String> {
    let times = runs.agree_with_events(&runs.kernels("launches", KERNELS)?)?;
    Ok(format!("{KERNELS} kernels, {times}"))
}
