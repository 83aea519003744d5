//! The table of kernels by GPU time.

use std::cmp::Reverse;

use serde::Serialize;

use crate::measure::Profile;
use crate::text::units::{count, counted, duration, share};
use crate::text::{Ink, Names, Page, Table};

#[derive(Serialize)]
pub struct KernelRow {
    name: String,
    signature: String,
    count: i64,
    gpu_ns: i64,
    mean_ns: i64,
    max_ns: i64,
    #[serde(skip)]
    label: String,
}

#[derive(Default, Serialize)]
pub struct TopKernels {
    kernels: Vec<KernelRow>,
    kernels_omitted: usize,
    #[serde(skip)]
    all_ns: i64,
}

impl TopKernels {
    pub fn of(profile: &Profile, limit: usize) -> Self {
        let functions = &profile.kernels.functions;
        let mut order: Vec<usize> = (0..functions.len()).collect();
        order.sort_by_key(|&at| Reverse(functions[at].durations.total_ns));
        let row = |at: usize| KernelRow {
            name: functions[at].name.clone(),
            signature: functions[at].signature.clone(),
            count: functions[at].durations.count,
            gpu_ns: functions[at].durations.total_ns,
            mean_ns: functions[at].durations.mean_ns(),
            max_ns: functions[at].durations.max_ns,
            label: profile.kernels.label(at).into(),
        };
        Self {
            kernels: order.into_iter().take(limit).map(row).collect(),
            kernels_omitted: functions.len().saturating_sub(limit),
            all_ns: profile.all.gpu_ns,
        }
    }

    pub fn print(&self, page: &mut Page) {
        if self.kernels.is_empty() {
            return;
        }
        let columns = ["Count", "GPU time", "Share", "Mean", "Max"];
        let mut table = Table::new(Names::Kernels, "Kernel", &columns).with_optional(2);
        for row in &self.kernels {
            let [total, mean, max] = [row.gpu_ns, row.mean_ns, row.max_ns].map(duration);
            table.add(&row.label, vec![count(row.count), total, share(row.gpu_ns, self.all_ns), mean, max]);
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.kernels_omitted, "kernel");
    }
}

pub fn print_omitted(page: &mut Page, omitted: usize, noun: &str) {
    if omitted > 0 {
        let more = counted(omitted as i64, &format!("more {noun}"));
        page.line(0, Ink::Faint, &format!("({more}; see --all)"));
    }
}
