//! The parts of the reports' JSON that the page draws. Going through it keeps the two the same.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub fn of<T: DeserializeOwned>(report: &impl Serialize) -> Result<T> {
    Ok(serde_json::from_slice(&serde_json::to_vec(report)?)?)
}

#[derive(Deserialize)]
pub struct Info {
    pub counts: Counts,
    pub processes: Vec<Process>,
}

#[derive(Deserialize)]
pub struct Counts {
    pub kernels: i64,
    pub ranges: i64,
}

#[derive(Deserialize)]
pub struct Process {
    pub command: String,
}

#[derive(Deserialize)]
pub struct Summary {
    pub gpu_ns: i64,
}

#[derive(Deserialize)]
pub struct Regions {
    pub complete: bool,
    pub snapshot: bool,
    pub warnings: Vec<Warning>,
    pub regions: Vec<Region>,
    pub breakdown: Breakdown,
    pub slow: Vec<Slow>,
}

#[derive(Deserialize)]
pub struct Warning {
    pub message: String,
}

#[derive(Deserialize)]
pub struct Totals {
    pub count: i64,
    pub host_ns: i64,
    pub gpu_ns: i64,
    pub gpu_idle_ns: i64,
    pub compute_ns: i64,
    pub communication_ns: i64,
    pub copy_ns: i64,
}

#[derive(Deserialize)]
pub struct Region {
    pub name: String,
    pub path: Vec<String>,
    #[serde(flatten)]
    pub totals: Totals,
    pub cross_thread: bool,
    pub p50_ns: i64,
    #[serde(default)]
    pub series: Vec<Point>,
}

#[derive(Deserialize)]
pub struct Point {
    pub start_ns: i64,
    pub count: i64,
    pub min_ns: i64,
    pub mean_ns: i64,
    pub max_ns: i64,
}

#[derive(Deserialize)]
pub struct Breakdown {
    pub span_ns: i64,
    pub compute_ns: i64,
    pub exposed_communication_ns: i64,
    pub exposed_copy_ns: i64,
    pub unselected_ns: i64,
    pub idle_ns: i64,
}

#[derive(Deserialize)]
pub struct Slow {
    pub path: Vec<String>,
    /// Empty, like the range, for a replay of a graph.
    pub selector: String,
    pub range_id: Option<i64>,
    pub start_ns: i64,
    pub host_ns: i64,
    pub typical: Option<Typical>,
}

#[derive(Deserialize)]
pub struct Typical {
    pub range_id: Option<i64>,
    pub host_ns: i64,
}

#[derive(Deserialize)]
pub struct Ranks {
    pub waiting: Option<Waiting>,
}

#[derive(Deserialize)]
pub struct Waiting {
    pub ranks: Vec<Rank>,
    pub matrix: Matrix,
}

#[derive(Deserialize)]
pub struct Rank {
    pub rank: Option<u32>,
    pub pid: u32,
}

#[derive(Deserialize)]
pub struct Matrix {
    pub steps_per_column: usize,
    pub columns: Vec<String>,
    pub waited_ns: Vec<Vec<i64>>,
}

#[derive(Deserialize)]
pub struct Kernels {
    pub gpu_ns: i64,
    pub gpus: Vec<Peaks>,
    pub kernels: Vec<Kernel>,
    pub kernels_omitted: usize,
}

#[derive(Deserialize)]
pub struct Peaks {
    pub peak_bytes_per_s: Option<f64>,
    pub peak_flops_per_s: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
pub struct Kernel {
    pub name: String,
    pub signature: String,
    pub count: i64,
    pub gpu_ns: i64,
    pub p50_ns: i64,
    pub p99_ns: i64,
    pub flops_per_s: Option<f64>,
    pub flops_per_s_by_type: BTreeMap<String, f64>,
    pub intensity: Option<f64>,
    pub verdict: Option<String>,
    pub regions: Vec<Launches>,
}

#[derive(Deserialize)]
pub struct Launches {
    pub path: Vec<String>,
    pub count: i64,
    pub gpu_ns: i64,
}

#[derive(Deserialize)]
pub struct CallTree {
    pub host: bool,
    pub time_ns: i64,
    pub tree: Vec<CallNode>,
}

#[derive(Deserialize)]
pub struct CallNode {
    pub kind: String,
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub depth: usize,
    pub time_ns: i64,
}
