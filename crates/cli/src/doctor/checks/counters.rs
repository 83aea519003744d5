//! The counters give the waves and the bytes of a fill.

use anyhow::{Result, bail, ensure};

use super::runs::median;
use super::{Check, Runs};
use crate::doctor::gpu::{Gpu, in_range};

const FILLS: usize = 7;
const FILL_KIB: i64 = 64;
/// The L2 cache also writes a little that is not the fill's.
const SLACK_KIB: i64 = FILL_KIB / 4;
/// In the warnings that mean that this machine is not made for profiling, rather than that it fails at it.
const LACKS: [&str; 4] = ["was not found", "is too old", "rtl counts on", "CAP_PERFMON"];

pub const CHECK: Check = Check {
    name: "counters",
    flags: &["--counters", "SQ_WAVES,WRITE_SIZE", "--regions", "fills"],
    work,
    judge,
    remedy: "do not rely on --counters here; see that nothing else uses the GPU, or send us this report",
};

fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    in_range("fills", || {
        (0..FILLS).try_for_each(|_| stream.fill(FILL_KIB as usize * 1024))?;
        stream.synchronize()
    })?;
    Ok(Vec::new())
}

fn judge(runs: &Runs) -> Result<String> {
    let values = |view: &str, name: &str| -> Result<Vec<i64>> {
        runs.column(&format!(
            "SELECT CAST(value AS INTEGER) FROM {view} WHERE name = '{name}' ORDER BY kernel_id"
        ))
    };
    let waves = values("counters", "SQ_WAVES")?;
    if waves.is_empty() {
        return without_results(runs, "counters");
    }
    let expected: Vec<i64> = runs.column(
        "SELECT ((grid_x + workgroup_x - 1) / workgroup_x) * ((workgroup_x + 63) / 64) FROM kernels ORDER BY id",
    )?;
    ensure!(waves == expected, "SQ_WAVES is {waves:?} for grids of {expected:?} waves");
    let written = median(&values("metrics", "WRITE_SIZE")?);
    ensure!((written - FILL_KIB).abs() <= SLACK_KIB, "WRITE_SIZE is {written} KiB for a fill of {FILL_KIB}");
    Ok(format!(
        "{} fills of {FILL_KIB} KiB, each with its {} waves; {written} KiB written",
        waves.len(),
        waves[0]
    ))
}

/// The verdict on a run that gave no `subject`. The trace's warning, which is printed too, has the reason.
pub(super) fn without_results(runs: &Runs, subject: &str) -> Result<String> {
    let warnings: Vec<String> = runs.column("SELECT message FROM warnings")?;
    if warnings.iter().any(|warning| LACKS.iter().any(|words| warning.contains(words))) {
        return Ok(format!("skipped: this machine cannot give {subject}"));
    }
    bail!("the trace has no {subject}")
}
