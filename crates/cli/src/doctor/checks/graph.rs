//! Every kernel of a graph is timed, at each replay.

use anyhow::Result;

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

fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    let graph = stream.capture(|| (0..NODES).try_for_each(|_| stream.fill(LARGE_FILL)))?;
    // HIP may prepare a graph at its first launch.
    stream.replay(&graph)?;
    stream.synchronize()?;
    in_range("replays", || stream.time_each(REPLAYS, || stream.replay(&graph)))
}

fn judge(runs: &Runs) -> Result<String> {
    let kernels = runs.kernels("replays", NODES * REPLAYS)?;
    let replays: Vec<i64> = kernels.chunks(NODES).map(|replay| replay.iter().sum()).collect();
    Ok(format!("{REPLAYS} replays of {NODES} kernels, {}", runs.agree_with_events(&replays)?))
}
