//! From counts to rates, to shares of the GPU's peaks, and to what limits a kernel.

use std::collections::BTreeMap;

use crate::{Architecture, Arithmetic, Definitions, Formula, Topology};

/// A roof is the limit once a kernel reaches this share of it. Real kernels seldom pass 80%.
const NEAR_THE_ROOF: f64 = 0.6;
/// With fewer waves than this, a kernel that is far from both roofs has too few to hide its waits.
const LOW_OCCUPANCY: f64 = 0.4;

/// What a GPU says of itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capacity {
    pub compute_units: Option<u32>,
    pub clock_mhz: Option<u32>,
    pub memory_bytes_per_s: Option<f64>,
}

/// Turns the counts of one GPU into [`Work`].
pub struct Meter {
    architecture: Architecture,
    capacity: Capacity,
    formulas: BTreeMap<String, Formula>,
}

/// A sum over launches, with the sum that it is to be divided by.
#[derive(Clone, Copy, Debug, Default)]
struct Ratio {
    part: f64,
    whole: f64,
}

impl Ratio {
    fn of(part: Option<f64>, whole: f64) -> Self {
        part.map_or_else(Self::default, |part| Self { part, whole })
    }

    fn add(&mut self, other: Self) {
        self.part += other.part;
        self.whole += other.whole;
    }

    fn value(self) -> Option<f64> {
        (self.whole > 0.0).then(|| self.part / self.whole)
    }
}

/// What some launches did. Each quantity has the time of just those launches for which it is known.
#[derive(Clone, Debug, Default)]
pub struct Work {
    arithmetic: BTreeMap<String, Operations>,
    read: Ratio,
    written: Ratio,
    /// The same bytes, over those that the memory could have moved meanwhile.
    memory_shares: [Ratio; 2],
    l2_hits: Ratio,
    occupancy: Ratio,
}

#[derive(Clone, Copy, Debug, Default)]
struct Operations {
    is_matrix: bool,
    rate: Ratio,
    share: Ratio,
}

impl Meter {
    pub fn new(architecture: Architecture, capacity: Capacity) -> Self {
        let topology = Topology { compute_units: capacity.compute_units.unwrap_or(0), ..Topology::default() };
        let definitions = Definitions::built_in(architecture);
        let metrics = definitions.by_name.keys().filter_map(|name| definitions.metric(name, topology).ok());
        Self { architecture, capacity, formulas: metrics.map(|it| (it.name, it.formula)).collect() }
    }

    pub fn peak_flops_per_s(&self, kind: &Arithmetic) -> Option<f64> {
        let cycles_per_s =
            f64::from(self.capacity.compute_units?) * f64::from(self.capacity.clock_mhz?) * 1e6;
        Some(cycles_per_s * f64::from(kind.peak(self.architecture)))
    }

    /// The work of `launches` like launches that took `seconds` together. `mean` is a counter's value
    /// for one of them.
    pub fn measure(&self, launches: f64, seconds: f64, mean: &dyn Fn(&str) -> Option<f64>) -> Work {
        // Other tools' files often have only the sums, or only the derived values.
        let raw = |name: &str| mean(name).or_else(|| mean(&format!("{name}_sum")));
        let metric = |name: &str| {
            let is_suspect = self.architecture == Architecture::Gfx950 && name == "FETCH_SIZE";
            self.formulas.get(name)?.evaluate(&raw).or_else(|| mean(name).filter(|_| !is_suspect))
        };
        let total = |name: &str| metric(name).map(|value| value * launches);
        let share = |amount, peak: Option<f64>| Ratio::of(peak.and(amount), seconds * peak.unwrap_or(0.0));
        let operations = |kind: &Arithmetic| {
            let count = total(&kind.metric());
            let (rate, share) = (Ratio::of(count, seconds), share(count, self.peak_flops_per_s(kind)));
            (kind.name(), Operations { is_matrix: kind.is_matrix, rate, share })
        };
        let bytes = ["FETCH_SIZE", "WRITE_SIZE"].map(|name| total(name).map(|kib| kib * 1024.0));
        let percent = |name, weight: f64| Ratio::of(metric(name).map(|it| it / 100.0 * weight), weight);
        let requests = raw("TCC_HIT").zip(raw("TCC_MISS")).map_or(1.0, |(hits, misses)| hits + misses);
        Work {
            arithmetic: self.architecture.arithmetic().map(operations).collect(),
            read: Ratio::of(bytes[0], seconds),
            written: Ratio::of(bytes[1], seconds),
            memory_shares: bytes.map(|bytes| share(bytes, self.capacity.memory_bytes_per_s)),
            l2_hits: percent("L2CacheHit", requests * launches),
            occupancy: percent("OccupancyPercent", seconds),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Compute,
    Memory,
    Occupancy,
}

/// Shares run from 0 to 1. What was not counted is None.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roofline {
    /// By the name of the [`Arithmetic`].
    pub flops_per_s_by_type: BTreeMap<String, f64>,
    /// Known only if every type is.
    pub flops_per_s: Option<f64>,
    /// Of the vector units' peak or the matrix cores', whichever are busier.
    pub compute_share: Option<f64>,
    pub read_bytes_per_s: Option<f64>,
    pub written_bytes_per_s: Option<f64>,
    pub memory_share: Option<f64>,
    pub l2_hit_rate: Option<f64>,
    pub occupancy: Option<f64>,
}

impl Work {
    pub fn add(&mut self, other: &Self) {
        for (name, theirs) in &other.arithmetic {
            let ours = self.arithmetic.entry(name.clone()).or_default();
            ours.is_matrix = theirs.is_matrix;
            ours.rate.add(theirs.rate);
            ours.share.add(theirs.share);
        }
        self.read.add(other.read);
        self.written.add(other.written);
        self.memory_shares.iter_mut().zip(other.memory_shares).for_each(|(ours, theirs)| ours.add(theirs));
        self.l2_hits.add(other.l2_hits);
        self.occupancy.add(other.occupancy);
    }

    pub fn roofline(&self) -> Roofline {
        let kinds = || self.arithmetic.values();
        let busy = |is_matrix| -> Option<f64> {
            kinds().filter(|it| it.is_matrix == is_matrix).map(|it| it.share.value()).sum()
        };
        let has_arithmetic = !self.arithmetic.is_empty();
        let rates = self.arithmetic.iter().filter_map(|(name, it)| Some((name.clone(), it.rate.value()?)));
        Roofline {
            flops_per_s_by_type: rates.collect(),
            flops_per_s: kinds().map(|it| it.rate.value()).sum::<Option<f64>>().filter(|_| has_arithmetic),
            compute_share: busy(false).zip(busy(true)).map(|(a, b)| a.max(b)).filter(|_| has_arithmetic),
            read_bytes_per_s: self.read.value(),
            written_bytes_per_s: self.written.value(),
            memory_share: self.memory_shares.iter().map(|it| it.value()).sum(),
            l2_hit_rate: self.l2_hits.value(),
            occupancy: self.occupancy.value(),
        }
    }
}

impl Roofline {
    pub fn bytes_per_s(&self) -> Option<f64> {
        Some(self.read_bytes_per_s? + self.written_bytes_per_s?)
    }

    /// Operations for each byte to or from memory.
    pub fn intensity(&self) -> Option<f64> {
        Some(self.flops_per_s? / self.bytes_per_s().filter(|&bytes| bytes > 0.0)?)
    }

    /// Whether it comes so near a roof that nothing else can be the limit.
    pub fn is_near_a_roof(&self) -> bool {
        [self.compute_share, self.memory_share].into_iter().flatten().any(|share| share >= NEAR_THE_ROOF)
    }

    /// None if too little was counted to tell.
    pub fn limit(&self) -> Option<Limit> {
        let nearer = if self.compute_share > self.memory_share { Limit::Compute } else { Limit::Memory };
        if self.is_near_a_roof() {
            return Some(nearer);
        }
        self.compute_share.and(self.memory_share)?;
        Some(if self.occupancy? < LOW_OCCUPANCY { Limit::Occupancy } else { nearer })
    }
}
