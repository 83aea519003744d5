//! A copy to the GPU has its size, its direction and its time.

use anyhow::{Result, ensure};

use super::{Check, Runs};
use crate::doctor::gpu::{COPY_BYTES, Gpu, in_range};

const COPIES: usize = 7;

pub const CHECK: Check = Check {
    name: "copy",
    flags: &["--domains", "marker_api,kernel_dispatch,memory_copy"],
    work,
    judge,
    remedy: "leave memory_copy out of --domains, and send us this report",
};

fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let (stream, source) = (gpu.stream()?, gpu.pinned_memory()?);
    stream.copy_to_gpu(&source)?;
    stream.synchronize()?;
    in_range("copies", || stream.time_each(COPIES, || stream.copy_to_gpu(&source)))
}

fn judge(runs: &Runs) -> Result<String> {
    let size = format!("{COPIES} copies of {} MiB", COPY_BYTES >> 20);
    // HIP is free to copy with a kernel.
    if runs.number("SELECT count(*) FROM kernels WHERE range_id IS NOT NULL")? > 0 {
        return Ok(format!(
            "{size} as kernels, {}",
            runs.agree_with_events(&runs.kernels("copies", COPIES)?)?
        ));
    }
    let durations = runs.durations("copies", "copies", COPIES)?;
    let seen: Vec<String> =
        runs.column("SELECT DISTINCT bytes || ' bytes ' || kind FROM copies WHERE range_id IS NOT NULL")?;
    let expected = format!("{COPY_BYTES} bytes HostToDevice");
    ensure!(seen == [&*expected], "the trace says {} for {expected}", seen.join(" and "));
    Ok(format!("{size}, {}", runs.agree_with_events(&durations)?))
}
