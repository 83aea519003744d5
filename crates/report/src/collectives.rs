//! The table of collectives, with their sizes and bandwidths.

use std::cmp::Reverse;

use serde::Serialize;

use crate::kernels::print_omitted;
use crate::measure::{Collective, Durations, Profile};
use crate::text::units::{bytes, count, duration};
use crate::text::{Ink, Names, Page, Table};

#[derive(Serialize)]
pub struct TopCollectives {
    collectives: Vec<CollectiveRow>,
    collectives_omitted: usize,
}

#[derive(Serialize)]
struct CollectiveRow {
    name: String,
    count: i64,
    gpu_ns: i64,
    /// Of each.
    bytes: Option<i64>,
    ranks: Option<i64>,
    /// On average, which includes the wait for other ranks, and of the fastest.
    bytes_per_s: Option<i64>,
    best_bytes_per_s: Option<i64>,
    /// What the fastest sent over each link, as the RCCL tests count it.
    best_bus_bytes_per_s: Option<i64>,
}

impl TopCollectives {
    pub fn of(profile: &Profile, limit: usize) -> Self {
        let kinds = profile.collectives.kinds.iter();
        let mut collectives: Vec<_> =
            kinds.map(|(kind, (all, shortest))| row(kind, all, *shortest)).collect();
        collectives.sort_by_key(|row| Reverse(row.gpu_ns));
        let collectives_omitted = collectives.drain(limit.min(collectives.len())..).count();
        Self { collectives, collectives_omitted }
    }

    pub fn print(&self, page: &mut Page) {
        if self.collectives.is_empty() {
            return;
        }
        let columns = ["Count", "GPU time", "Size", "Bandwidth", "Best", "Best on bus"];
        let has_bus = self.collectives.iter().any(|row| row.best_bus_bytes_per_s.is_some());
        let columns = &columns[..5 + usize::from(has_bus)];
        let mut table = Table::new(Names::Kernels, "Collective", columns).with_optional(2);
        for row in &self.collectives {
            let rates = [row.bytes_per_s, row.best_bytes_per_s, row.best_bus_bytes_per_s];
            let rates = rates.map(|rate| rate.map_or("-".into(), |rate| bytes(rate) + "/s"));
            let cells = [count(row.count), duration(row.gpu_ns), row.bytes.map_or("-".into(), bytes)];
            table.add(&row.name, cells.into_iter().chain(rates).take(columns.len()).collect());
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.collectives_omitted, "collective");
        if self.collectives.iter().all(|row| row.bytes.is_none()) {
            page.line(0, Ink::Faint, "Sizes come from RCCL's calls, which the domain rccl_api records.");
        }
    }
}

fn row(
    &Collective { ref name, bytes, ranks }: &Collective,
    all: &Durations,
    shortest: Option<i64>,
) -> CollectiveRow {
    let rate =
        |bytes: Option<f64>, ns: Option<i64>| Some((bytes? * 1e9 / ns.filter(|&ns| ns > 0)? as f64) as i64);
    let size = bytes.map(|bytes| bytes as f64);
    let on_bus = size.and_then(|size| Some(size * bus_factor(name, ranks)?));
    CollectiveRow {
        name: name.to_string(),
        count: all.count,
        gpu_ns: all.total_ns,
        bytes,
        ranks,
        bytes_per_s: rate(size, Some(all.mean_ns())),
        best_bytes_per_s: rate(size, shortest),
        best_bus_bytes_per_s: rate(on_bus, shortest),
    }
}

/// How many times its `count` each rank must send.
fn bus_factor(function: &str, ranks: Option<i64>) -> Option<f64> {
    let ranks = ranks? as f64;
    match function.to_ascii_lowercase().strip_prefix("nccl")? {
        "allreduce" | "allreducewithbias" => Some(2.0 * (ranks - 1.0) / ranks),
        "allgather" | "reducescatter" | "alltoall" | "gather" | "scatter" => Some(ranks - 1.0),
        "broadcast" | "bcast" | "reduce" | "send" | "recv" => Some(1.0),
        _ => None,
    }
}
