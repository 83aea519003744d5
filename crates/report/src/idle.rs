//! The longest idle gaps, with what the host was doing.

use anyhow::Result;
use rtl_store::{Id, Process, Trace};
use serde::Serialize;

use crate::measure::{Catalog, Gap, Profile, range_path, span, text};
use crate::paths::brief_path;
use crate::process::Identity;
use crate::text::units::duration;
use crate::text::{Ink, Page};

const DEFAULT_GAPS: usize = 3;
const MAX_GAPS: usize = 100;

#[derive(Serialize)]
pub struct IdleGaps {
    idle_gaps: Vec<IdleGap>,
    #[serde(skip)]
    names_processes: bool,
}

#[derive(Serialize)]
struct IdleGap {
    #[serde(flatten)]
    process: Identity,
    start_ns: i64,
    duration_ns: i64,
    /// The innermost range that the host was in for most of it, with the names down to it.
    range_id: Option<Id>,
    path: Vec<String>,
    call: Option<String>,
    /// The kernel that ended it; None for a copy.
    next_kernel: Option<String>,
    /// That had been launched before half of it was over, so that it waited for something else than the host.
    was_queued: bool,
    #[serde(skip)]
    after_start_ns: i64,
}

impl IdleGaps {
    /// How many to measure for a report that limits its lists to `rows`.
    pub fn wanted(rows: Option<usize>) -> usize {
        rows.unwrap_or(DEFAULT_GAPS).min(MAX_GAPS)
    }

    pub fn of(trace: &Trace, profile: &Profile, processes: &[Process]) -> Result<Self> {
        let (whole, mut catalog) = (trace.unfiltered().unwrap_or(trace), Catalog::default());
        let origin_ns = processes.iter().map(|process| process.start_ns).min().unwrap_or(0);
        let describe = |&Gap { process_id, start_ns, end_ns, next, range, call }| -> Result<IdleGap> {
            let launch = (next.shape_id != 0).then(|| catalog.launch(whole, next.shape_id)).transpose()?;
            let duration_ns = span(start_ns, end_ns);
            Ok(IdleGap {
                process: Identity::among(process_id, processes),
                start_ns,
                duration_ns,
                range_id: range.map(|it| it.id),
                path: range_path(trace, range.map(|it| it.id))?,
                call: call.map(|it| text(trace, it.name_id)).transpose()?,
                next_kernel: launch.map(|it| catalog.label(it.function).into()),
                was_queued: span(next.launch, end_ns) > duration_ns / 2,
                after_start_ns: span(origin_ns, start_ns),
            })
        };
        let idle_gaps = profile.gaps.iter().map(describe).collect::<Result<_>>()?;
        Ok(Self { idle_gaps, names_processes: processes.len() > 1 })
    }

    pub fn print(&self, page: &mut Page) {
        if self.idle_gaps.is_empty() {
            return;
        }
        page.heading("Longest idle gaps");
        let names = self.idle_gaps.iter().filter_map(|gap| gap.next_kernel.as_deref());
        let mut kernels = page.kernel_names(names).into_iter();
        for gap in &self.idle_gaps {
            let whose =
                if self.names_processes { format!(" in {}", gap.process.brief()) } else { String::new() };
            let place = (!gap.path.is_empty()).then(|| brief_path(page, &gap.path));
            let host = match (place, gap.call.as_deref().map(|name| page.name(name))) {
                (Some(place), Some(call)) => format!("host in {place}; call {call}"),
                (Some(place), None) => format!("host in {place}"),
                (None, Some(call)) => format!("call {call}"),
                (None, None) => "no range or recorded call covers it".into(),
            };
            let next =
                gap.next_kernel.as_ref().and_then(|_| kernels.next()).unwrap_or_else(|| "a copy".into());
            let next = match gap.was_queued {
                true => format!("; {next} was queued, and did not start"),
                false if gap.path.is_empty() => format!("; until {next}"),
                false => String::new(),
            };
            let [length, time] = [gap.duration_ns, gap.after_start_ns].map(duration);
            page.line(2, Ink::Plain, &format!("{length} at {time}{whose}: {host}{next}"));
        }
    }
}
