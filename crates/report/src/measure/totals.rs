//! Sums that cannot overflow.

/// The time from `start` to `end`, and 0 if they are the wrong way round.
pub fn span(start: i64, end: i64) -> i64 {
    end.saturating_sub(start).max(0)
}

pub fn add(sum: &mut i64, more: i64) {
    *sum = sum.saturating_add(more);
}

/// The durations of events of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Durations {
    pub count: i64,
    /// How many of them ended.
    pub timed: i64,
    pub total_ns: i64,
    pub max_ns: i64,
}

impl Durations {
    pub fn note(&mut self, duration: Option<i64>) {
        self.count += 1;
        if let Some(ns) = duration {
            self.timed += 1;
            add(&mut self.total_ns, ns);
            self.max_ns = self.max_ns.max(ns);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.count += other.count;
        self.timed += other.timed;
        add(&mut self.total_ns, other.total_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
    }

    pub fn mean_ns(&self) -> i64 {
        self.total_ns / self.timed.max(1)
    }
}

/// What some ranges took and launched, with all the ranges inside them.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Totals {
    pub count: i64,
    pub host_ns: i64,
    pub gpu_ns: i64,
    pub gpu_idle_ns: i64,
    pub kernels: i64,
    pub copies: i64,
}

impl Totals {
    pub fn ops(&self) -> i64 {
        self.kernels + self.copies
    }

    pub fn absorb_work(&mut self, other: &Self) {
        add(&mut self.gpu_ns, other.gpu_ns);
        self.kernels += other.kernels;
        self.copies += other.copies;
    }

    pub fn absorb(&mut self, other: &Self) {
        self.count += other.count;
        add(&mut self.host_ns, other.host_ns);
        add(&mut self.gpu_idle_ns, other.gpu_idle_ns);
        self.absorb_work(other);
    }
}
