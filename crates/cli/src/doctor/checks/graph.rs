//! Every kernel of a graph is timed, at each replay.

use anyhow::Result;

use super::runs::{compare_medians, fit_between};
use super::{Check, Runs};
use crate::doctor::gpu::{Gpu, LARGE_FILL, in_range};

const NODES: usize = 3;
const REPLAYS: usize = 7;

pub const CHECK: Check = Check {
    name: "graph",
    flags: &[],
    work,
    judge,
    remedy: "trace with DEBUG_CLR_GRAPH_PACKET_CAPTURE=0, which makes HIP launch a graph's kernels one by one, \
             and send us this report",
};

/// The events of each replay, and then those of as many single fills.
fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    let graph = stream.capture(|| (0..NODES).try_for_each(|_| stream.fill(LARGE_FILL)))?;
    // HIP may prepare a graph at its first launch.
    stream.replay(&graph)?;
    stream.synchronize()?;
    let replays = in_range("replays", || stream.time_each(REPLAYS, || stream.replay(&graph)))?;
    Ok([replays, stream.time_each(REPLAYS, || stream.fill(LARGE_FILL))?].concat())
}

fn judge(runs: &Runs) -> Result<String> {
    let kernels = runs.kernels("replays", NODES * REPLAYS)?;
    let replays: Vec<i64> = kernels.chunks(NODES).map(|replay| replay.iter().sum()).collect();
    fit_between(&replays, &runs.traced)?;
    // A replay's events also hold what HIP does around a graph, which can take longer than its kernels.
    let [traced, untraced] =
        [&runs.traced, &runs.untraced].map(|events| events.get(REPLAYS..).unwrap_or_default());
    Ok(format!("{REPLAYS} replays of {NODES} kernels, {}", compare_medians(&kernels, traced, untraced)?))
}
