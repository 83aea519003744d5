//! Sums that cannot overflow.

use super::op::Class;

/// The time from `start` to `end`, and 0 if they are the wrong way round.
pub fn span(start: i64, end: i64) -> i64 {
    end.saturating_sub(start).max(0)
}

pub fn add(sum: &mut i64, more: i64) {
    *sum = sum.saturating_add(more);
}

/// Which of a region's two times is meant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Host,
    Gpu,
}

impl Measure {
    pub fn name(self) -> &'static str {
        if self == Self::Host { "host" } else { "GPU" }
    }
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

    /// The mean without the longest, where there are enough, so that one stall does not lift it.
    pub fn usual_ns(&self) -> i64 {
        if self.timed < 3 { self.mean_ns() } else { span(self.max_ns, self.total_ns) / (self.timed - 1) }
    }

    pub fn mean_ns(&self) -> i64 {
        self.total_ns / self.timed.max(1)
    }
}

/// What some ranges took and launched, with all the ranges inside them.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Totals {
    pub count: i64,
    /// Of `count`, those that a graph replayed. They have no host time.
    #[serde(skip_serializing_if = "is_zero")]
    pub replayed: i64,
    pub host_ns: i64,
    pub gpu_ns: i64,
    pub gpu_idle_ns: i64,
    pub kernels: i64,
    pub copies: i64,
    /// Of `kernels`, those that another thread launched than the range's own.
    pub cross_thread_kernels: i64,
    /// Of `gpu_ns`. The rest is compute.
    #[serde(skip)]
    pub communication_ns: i64,
    #[serde(skip)]
    pub copy_ns: i64,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl Totals {
    pub fn is_only_replayed(&self) -> bool {
        self.replayed > 0 && self.replayed == self.count
    }

    pub fn ops(&self) -> i64 {
        self.kernels + self.copies
    }

    /// One op of this class, which is yet to be counted as a kernel or as a copy.
    #[inline]
    pub fn of_op(class: Class, gpu_ns: i64) -> Self {
        let part = |wanted| if class == wanted { gpu_ns } else { 0 };
        let (communication_ns, copy_ns) = (part(Class::Communication), part(Class::Copy));
        Self { gpu_ns, communication_ns, copy_ns, ..Self::default() }
    }

    pub fn compute_ns(&self) -> i64 {
        span(self.communication_ns.saturating_add(self.copy_ns), self.gpu_ns)
    }

    /// Makes each figure from the function that reads it.
    pub fn from_each(make: impl Fn(fn(&Self) -> i64) -> i64) -> Self {
        Self {
            count: make(|it| it.count),
            replayed: make(|it| it.replayed),
            host_ns: make(|it| it.host_ns),
            gpu_ns: make(|it| it.gpu_ns),
            gpu_idle_ns: make(|it| it.gpu_idle_ns),
            kernels: make(|it| it.kernels),
            copies: make(|it| it.copies),
            cross_thread_kernels: make(|it| it.cross_thread_kernels),
            communication_ns: make(|it| it.communication_ns),
            copy_ns: make(|it| it.copy_ns),
        }
    }

    /// What is left without `inner`, which is a part of it.
    pub fn without(&self, inner: &Self) -> Self {
        Self {
            count: self.count,
            replayed: self.replayed,
            ..Self::from_each(|figure| span(figure(inner), figure(self)))
        }
    }

    #[inline]
    pub fn absorb_work(&mut self, other: &Self) {
        add(&mut self.gpu_ns, other.gpu_ns);
        add(&mut self.communication_ns, other.communication_ns);
        add(&mut self.copy_ns, other.copy_ns);
        self.cross_thread_kernels += other.cross_thread_kernels;
        self.kernels += other.kernels;
        self.copies += other.copies;
    }

    pub fn absorb(&mut self, other: &Self) {
        self.count += other.count;
        self.replayed += other.replayed;
        add(&mut self.host_ns, other.host_ns);
        add(&mut self.gpu_idle_ns, other.gpu_idle_ns);
        self.absorb_work(other);
    }
}
