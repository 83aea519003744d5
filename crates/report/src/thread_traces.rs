//! Which kernel each thread trace is of, and how to open it.

use std::iter;

use anyhow::Result;
use rtl_store::{Kernel, Range, ThreadTrace, Trace};
use serde::Serialize;

use crate::kernels::print_omitted;
use crate::measure::text;
use crate::text::units::bytes;
use crate::text::{Ink, Page};

const MAX_DEPTH: usize = 64;

#[derive(Default, Serialize)]
pub struct ThreadTraces {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    thread_traces: Vec<Capture>,
    #[serde(skip)]
    omitted: usize,
}

#[derive(Serialize)]
struct Capture {
    kernel_id: i64,
    kernel: String,
    /// The ranges around its launch, outermost first.
    path: Vec<String>,
    /// Relative to the folder in which the trace was written.
    folder: String,
    files: Vec<String>,
    bytes: i64,
    truncated: bool,
}

impl ThreadTraces {
    pub fn of(trace: &Trace, limit: usize) -> Result<Self> {
        let all = trace.all::<ThreadTrace>()?;
        let omitted = all.len().saturating_sub(limit);
        let thread_traces = all.into_iter().take(limit).map(|row| Capture::of(trace, row));
        Ok(Self { thread_traces: thread_traces.collect::<Result<_>>()?, omitted })
    }

    pub fn print(&self, page: &mut Page) {
        if self.thread_traces.is_empty() {
            return;
        }
        page.heading("Thread traces");
        let names = page.kernel_names(self.thread_traces.iter().map(|it| it.kernel.as_str()));
        for (name, Capture { path, folder, files, bytes: size, truncated, .. }) in
            iter::zip(names, &self.thread_traces)
        {
            let place = if path.is_empty() { "no range".into() } else { page.name(&path.join("/")) };
            let cut = if *truncated { ", cut short" } else { "" };
            page.line(2, Ink::Plain, &format!("{name}, in {place}: {}{cut}", bytes(*size)));
            let is_one_engine = files.iter().filter(|it| it.ends_with(".att")).count() == 1;
            let first = files.first().map_or("", String::as_str);
            page.line(
                4,
                Ink::Faint,
                &format!("{folder}/{first}{}", if is_one_engine { "" } else { ", ..." }),
            );
        }
        print_omitted(page, self.omitted, "thread trace");
        page.line(2, Ink::Plain, "Open the folder in ROCprof Compute Viewer, built with AMD's decoder.");
    }
}

impl Capture {
    fn of(trace: &Trace, row: ThreadTrace) -> Result<Self> {
        let kernel = trace.get::<Kernel>(row.kernel_id)?.unwrap_or_default();
        let (mut path, mut next) = (Vec::new(), kernel.range_id);
        while let Some(range) = next.map(|id| trace.get::<Range>(id)).transpose()?.flatten() {
            path.insert(0, text(trace, range.name_id)?);
            next = range.parent_id.filter(|_| path.len() < MAX_DEPTH);
        }
        Ok(Self {
            kernel_id: row.kernel_id,
            kernel: trace
                .launch(kernel.shape_id)?
                .map_or_else(|| "(unknown)".into(), |it| it.label.to_string()),
            path,
            folder: row.folder,
            files: row.files.split(' ').map(String::from).collect(),
            bytes: row.bytes,
            truncated: row.truncated,
        })
    }
}
