//! simgpu's ground truth.

use std::fs;
use std::path::Path;

/// A kernel that reached the GPU and finished. The runtimes launch some of their own, so tests tell
/// theirs by grid size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedKernel {
    pub pid: i64,
    pub gpu: i64,
    pub queue: i64,
    pub object: u64,
    /// In work-items.
    pub grid: [i64; 3],
    pub has_signal: bool,
    pub start_ns: i64,
    pub end_ns: i64,
}

pub(crate) fn read(path: &Path) -> Vec<LoggedKernel> {
    let text = fs::read_to_string(path).unwrap_or_default();
    // A process may be writing the last line, or have been killed while it did.
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    lines.map(|line| parse(line).unwrap_or_else(|| panic!("bad line in simgpu's log: {line}"))).collect()
}

fn parse(line: &str) -> Option<LoggedKernel> {
    let fields: Vec<&str> = line.split(' ').collect();
    let [pid, gpu, queue, object, x, y, z, has_signal, start, end] = fields[..] else {
        return None;
    };
    Some(LoggedKernel {
        pid: pid.parse().ok()?,
        gpu: gpu.parse().ok()?,
        queue: queue.parse().ok()?,
        object: u64::from_str_radix(object.strip_prefix("0x")?, 16).ok()?,
        grid: [x.parse().ok()?, y.parse().ok()?, z.parse().ok()?],
        has_signal: has_signal == "1",
        start_ns: start.parse().ok()?,
        end_ns: end.parse().ok()?,
    })
}
