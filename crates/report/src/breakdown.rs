//! Where the GPUs' time went: compute, communication, copies or nothing.

use rtl_store::Id;
use serde::Serialize;

use crate::measure::{Breakdown, Profile, Totals};
use crate::text::units::{duration, share};
use crate::text::{Names, Page, Table};

#[derive(Serialize)]
pub struct RunBreakdown {
    /// The sum over the GPUs.
    #[serde(flatten)]
    all: Breakdown,
    gpus: Vec<GpuBreakdown>,
    /// Some dispatches are missing, so the GPU may have been busy when it seems idle.
    #[serde(skip)]
    is_partial: bool,
}

#[derive(Serialize)]
struct GpuBreakdown {
    gpu: Id,
    #[serde(flatten)]
    breakdown: Breakdown,
}

/// A region's GPU time, by what it launched.
#[derive(Clone, Copy, Default, Serialize)]
pub struct GpuSplit {
    pub compute_ns: i64,
    pub communication_ns: i64,
    pub exposed_communication_ns: i64,
    pub copy_ns: i64,
}

impl GpuSplit {
    pub fn of(totals: &Totals, exposed_communication_ns: i64) -> Self {
        let Totals { communication_ns, copy_ns, .. } = *totals;
        Self { compute_ns: totals.compute_ns(), communication_ns, exposed_communication_ns, copy_ns }
    }
}

impl RunBreakdown {
    pub fn of(profile: &Profile, is_partial: bool) -> Self {
        let mut all = Breakdown::default();
        profile.gpus.iter().for_each(|gpu| all.absorb(&gpu.breakdown));
        let gpus =
            profile.gpus.iter().map(|it| GpuBreakdown { gpu: it.gpu, breakdown: it.breakdown }).collect();
        Self { all, gpus, is_partial }
    }

    pub fn print(&self, page: &mut Page) {
        let all = &self.all;
        let title = match self.gpus.len() {
            0 => return,
            1 => "Where the time went".into(),
            gpus => format!("Where the time of {gpus} GPUs went"),
        };
        let has_hidden =
            all.communication_ns > all.exposed_communication_ns || all.copy_ns > all.exposed_copy_ns;
        let mut table =
            Table::new(Names::Whole, &title, &["Time", "Share", "Hidden"][..2 + usize::from(has_hidden)]);
        let idle = if self.is_partial { "Idle, or not recorded" } else { "Idle" };
        let rows = [
            ("Compute", all.compute_ns, None),
            ("Exposed communication", all.exposed_communication_ns, Some(all.communication_ns)),
            ("Exposed copies", all.exposed_copy_ns, Some(all.copy_ns)),
            ("Work not selected", all.unselected_ns, Some(all.unselected_ns)),
            (idle, all.idle_ns, None),
            ("First op to last", all.span_ns, None),
        ];
        for (name, ns, with_hidden_ns) in rows.into_iter().filter(|row| row.2 != Some(0)) {
            let hidden = with_hidden_ns.filter(|&it| it > ns).map_or(String::new(), |it| duration(it - ns));
            table.add(
                name,
                [duration(ns), share(ns, all.span_ns), hidden][..2 + usize::from(has_hidden)].into(),
            );
        }
        page.gap();
        page.table(table);
    }
}
