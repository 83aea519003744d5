//! A range that a graph captured selects and owns its kernel at each replay.

use anyhow::{Result, ensure};
use rtl_graphs::Order;

use super::{Check, Runs};
use crate::doctor::gpu::{Gpu, SMALL_FILL, in_range};

const REPLAYS: i64 = 5;

pub const CHECK: Check = Check {
    name: "captured",
    flags: &["-r", "replay[2..]/layer/fill"],
    work,
    judge,
    remedy: "select the range around hipGraphLaunch instead of those inside the graph, and send us this report",
};

/// Returns HIP's version.
fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    let layer = || {
        in_range("copy", || stream.copy_within_gpu())?;
        in_range("fill", || stream.fill(SMALL_FILL))
    };
    let graph = stream.capture(|| in_range("layer", layer))?;
    for _ in 0..REPLAYS {
        in_range("replay", || stream.replay(&graph))?;
    }
    stream.synchronize()?;
    Ok(vec![gpu.hip_version()?.into()])
}

fn judge(runs: &Runs) -> Result<String> {
    let found: Vec<String> = runs.column(
        "SELECT printf('%s of replay %d in %s/%s', iif(k.name LIKE '%fill%', 'fill', k.name), replay, p.name, r.name)
         FROM kernels k LEFT JOIN captured_ranges r ON r.id = k.captured_range_id
         LEFT JOIN captured_ranges p ON p.id = r.parent_id ORDER BY k.id",
    )?;
    let wanted: Vec<_> =
        (2..=REPLAYS).map(|replay| format!("fill of replay {replay} in layer/fill")).collect();
    ensure!(found == wanted, "the selector kept {found:?}, where it should keep {wanted:?}");
    let order = runs.traced.first().and_then(|&version| Order::of_release(version.try_into().ok()?));
    let parallel = if order.is_some() { "by this HIP's order" } else { "only by name and size, on this HIP" };
    Ok(format!("selected in {} of {REPLAYS} replays; parallel nodes are told apart {parallel}", wanted.len()))
}
