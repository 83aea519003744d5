//! A selector and a pause keep just the kernels that they should.

use anyhow::{Result, ensure};

use super::{Check, Runs};
use crate::doctor::gpu::{Gpu, SMALL_FILL, in_range, paused};

/// Each is a different power of two, so a wrong total tells which went astray.
const OUTSIDE: usize = 1;
const BEFORE: usize = 2;
const PAUSED: usize = 4;
const AFTER: usize = 8;

pub const CHECK: Check = Check {
    name: "pause",
    flags: &["-r", "selected"],
    work,
    judge,
    remedy: "unset AMD_DIRECT_DISPATCH if it is 0. Otherwise trace without -r and pauses, and send us this report",
};

fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    let launch = |count| (0..count).try_for_each(|_| stream.fill(SMALL_FILL));
    launch(OUTSIDE)?;
    in_range("selected", || {
        launch(BEFORE)?;
        paused(|| launch(PAUSED))?;
        launch(AFTER)?;
        stream.synchronize()
    })?;
    Ok(Vec::new())
}

fn judge(runs: &Runs) -> Result<String> {
    let kept = runs.kernels("selected", BEFORE + AFTER)?.len();
    let strays = runs.number("SELECT count(*) FROM kernels WHERE range_id IS NULL")?;
    ensure!(strays == 0, "the trace has {strays} kernels from outside the selected range");
    Ok(format!("{kept} kernels kept; {PAUSED} in the pause and {OUTSIDE} outside the range left out"))
}
