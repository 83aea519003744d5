//! What the counters say of a kernel or a region, in numbers and in words.

use std::collections::{BTreeMap, BTreeSet};

use rtl_counters::{Limit, Roofline, Work};
use serde::Serialize;

use super::gather::Cell;
use super::gpus::Gpus;
use super::resources::Resources;
use crate::text::units::counted;

/// The counters of some cells. Each cell's counted launches stand for all of its launches.
#[derive(Default)]
pub struct Tally {
    work: Work,
    counted: i64,
    /// By counter, the sum over the launches for which it is known, and their number.
    values: BTreeMap<String, (f64, f64)>,
    lacking: BTreeSet<String>,
    lacking_launches: i64,
}

/// Shares and rates are None where the counters for them are missing. Shares run from 0 to 1.
#[derive(Serialize)]
pub struct Figures {
    /// The launches that have counters.
    pub counted: i64,
    pub flops_per_s: Option<f64>,
    pub flops_per_s_by_type: BTreeMap<String, f64>,
    pub compute_share: Option<f64>,
    pub bytes_per_s: Option<f64>,
    pub read_bytes_per_s: Option<f64>,
    pub written_bytes_per_s: Option<f64>,
    pub memory_share: Option<f64>,
    /// Operations for each byte.
    pub intensity: Option<f64>,
    pub l2_hit_rate: Option<f64>,
    pub achieved_occupancy: Option<f64>,
    pub limit: Option<&'static str>,
    pub verdict: Option<String>,
    /// Each counter that was asked for, as the mean for a launch.
    pub counters: BTreeMap<String, f64>,
    /// The counters that some launches have no value for, since too few were like them; and how many.
    pub lacking: BTreeSet<String>,
    pub lacking_launches: i64,
}

impl Tally {
    pub fn of(cell: &Cell, gpus: &Gpus) -> Self {
        if cell.counted == 0 {
            return Self::default();
        }
        let (launches, mean) = (cell.launches as f64, |name: &str| cell.mean(name));
        let seconds = cell.counted_ns as f64 / 1e9 * launches / cell.counted as f64;
        let work = gpus.meter(cell.gpu_id).map(|meter| meter.measure(launches, seconds, &mean));
        let mut this = Self { work: work.unwrap_or_default(), counted: cell.counted, ..Self::default() };
        let mut note = |name: &str, value: Option<f64>| {
            this.values.extend(value.map(|value| (name.to_owned(), (value * launches, launches))));
        };
        match gpus.metrics(cell.gpu_id) {
            [] => cell.values.keys().for_each(|name| note(name, mean(name))),
            metrics => metrics.iter().for_each(|(name, formula)| note(name, formula.evaluate(&mean))),
        }
        let is_known = |name: &str| cell.values.contains_key(name);
        let incomplete = gpus.metrics(cell.gpu_id).iter().filter(|(_, formula)| !formula.has_all(&is_known));
        this.lacking = incomplete.map(|(name, _)| name.clone()).collect();
        this.lacking_launches = if this.lacking.is_empty() { 0 } else { cell.launches };
        this
    }

    pub fn add(&mut self, other: &Self) {
        self.work.add(&other.work);
        self.counted += other.counted;
        for (name, (sum, count)) in &other.values {
            let ours = self.values.entry(name.clone()).or_default();
            *ours = (ours.0 + sum, ours.1 + count);
        }
        self.lacking.extend(other.lacking.iter().cloned());
        self.lacking_launches += other.lacking_launches;
    }

    /// A kernel's `resources` can explain a low occupancy.
    pub fn figures(self, resources: Option<&Resources>) -> Figures {
        let roofline = self.work.roofline();
        let limit = roofline.limit();
        let shapes = resources.map(|it| it.shapes).filter(|&shapes| shapes > 1);
        let caveat = shapes.map(|shapes| format!(" That is over {shapes} shapes; see --by shape."));
        Figures {
            counted: self.counted,
            flops_per_s: roofline.flops_per_s,
            compute_share: roofline.compute_share,
            bytes_per_s: roofline.bytes_per_s(),
            read_bytes_per_s: roofline.read_bytes_per_s,
            written_bytes_per_s: roofline.written_bytes_per_s,
            memory_share: roofline.memory_share,
            intensity: roofline.intensity(),
            l2_hit_rate: roofline.l2_hit_rate,
            achieved_occupancy: roofline.occupancy,
            limit: limit.map(name),
            verdict: limit.map(|limit| verdict(limit, &roofline, resources) + &caveat.unwrap_or_default()),
            counters: self.values.into_iter().map(|(name, (sum, count))| (name, sum / count)).collect(),
            lacking: self.lacking,
            lacking_launches: self.lacking_launches,
            flops_per_s_by_type: roofline.flops_per_s_by_type,
        }
    }
}

fn name(limit: Limit) -> &'static str {
    match limit {
        Limit::Compute => "compute",
        Limit::Memory => "memory",
        Limit::Occupancy => "occupancy",
    }
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| "-".into(), |share| format!("{:.1}%", 100.0 * share))
}

fn verdict(limit: Limit, roofline: &Roofline, resources: Option<&Resources>) -> String {
    let share = percent(if limit == Limit::Compute { roofline.compute_share } else { roofline.memory_share });
    match limit {
        Limit::Occupancy => {
            let cause = resources.and_then(cause_of_low_occupancy).map(|it| format!(", as {it}"));
            let occupancy = percent(roofline.occupancy);
            format!("Occupancy is the limit: waves fill {occupancy} of the GPU{}.", cause.unwrap_or_default())
        }
        Limit::Compute if roofline.is_near_a_roof() => {
            format!("Compute is the limit, at {share} of the peak.")
        }
        Limit::Memory if roofline.is_near_a_roof() => {
            format!("Memory is the limit, at {share} of the peak bandwidth.")
        }
        _ => format!(
            "The nearest limit is {}, at only {share} of the peak; there are enough waves, so they probably wait \
             on latency, caches or LDS.",
            name(limit)
        ),
    }
}

fn cause_of_low_occupancy(resources: &Resources) -> Option<String> {
    let (workgroups, room) = (resources.workgroups?, resources.room?);
    if workgroups < room.div_ceil(2) {
        return Some(format!(
            "its grid has {} where {room} would fit",
            counted(workgroups as i64, "workgroup")
        ));
    }
    let (waves, most) = (resources.waves_per_simd?, resources.most_waves_per_simd?);
    Some(format!("a SIMD can hold only {waves} of {most}, for its {}", resources.occupancy_limit?))
}
