//! What tracing adds to a launch on this machine. It fails only if kernels go missing at that pace.

use std::time::Instant;

use anyhow::Result;

use super::runs::micros;
use super::{Check, Runs};
use crate::doctor::gpu::{Gpu, SMALL_FILL, in_range};

const ROUNDS: usize = 10;
const KERNELS: usize = 500;

pub const CHECK: Check = Check {
    name: "cost",
    flags: &[],
    work,
    judge,
    remedy: "see that TMPDIR has room. Otherwise select less with -r or -k, and send us this report",
};

/// For each round, the nanoseconds that the host spent on one launch.
fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    let round = |_| {
        let start = Instant::now();
        (0..KERNELS).try_for_each(|_| stream.fill(SMALL_FILL))?;
        let each = start.elapsed().as_nanos() / KERNELS as u128;
        stream.synchronize()?;
        Ok(each as i64)
    };
    in_range("rounds", || (0..ROUNDS).map(round).collect())
}

fn judge(runs: &Runs) -> Result<String> {
    runs.kernels("rounds", ROUNDS * KERNELS)?;
    let [untraced, traced] =
        [&runs.untraced, &runs.traced].map(|rounds| rounds.iter().min().copied().unwrap_or(0));
    let (untraced, traced) = (micros(untraced), micros(traced));
    Ok(format!(
        "a launch takes the host {untraced} untraced and {traced} traced, in the best of {ROUNDS} rounds"
    ))
}
