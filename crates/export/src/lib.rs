//! Writes a trace in other tools' formats, in bounded memory and under a temporary name.

#![forbid(unsafe_code)]

mod counters;
mod csv;
mod database;
mod format;
mod json;
mod parquet;
mod perfetto_json;
mod pftrace;
mod rocprof;
mod rocprof_json;
mod source;
mod stacks;
mod staging;
mod stream;
mod timeline;

use std::path::Path;

use anyhow::{Context, Result};
use rtl_report::{CallTree, CallTreeOptions};
use rtl_store::{Call, Kernel, Mark, MemoryCopy, Range, Trace};

pub use format::Format;
pub use stream::{STDOUT, is_gzipped};

use source::Source;
use staging::Staging;

/// Where an export goes.
#[derive(Clone, Copy)]
pub struct Output<'a> {
    pub path: &'a Path,
    /// The user gave this very name, so a link is followed and a pipe is written to. Under a name
    /// that we chose, anybody may have planted those: a link is replaced and a pipe refused.
    pub is_explicit: bool,
}

/// The number of kernels, copies, ranges, marks and calls.
pub fn count_events(trace: &Trace) -> Result<u64> {
    let on_gpu = trace.count::<Kernel>()? + trace.count::<MemoryCopy>()?;
    let on_host = trace.count::<Range>()? + trace.count::<Mark>()? + trace.count::<Call>()?;
    Ok((on_gpu + on_host).unsigned_abs())
}

/// Writes `trace` to `output`, and returns what the user should be told, a line each.
///
/// `advance` hears of progress, in steps that add up to about [`count_events`].
pub fn export(trace: &Trace, format: Format, output: Output, advance: &dyn Fn(u64)) -> Result<Vec<String>> {
    let source = Source::new(trace, advance)?;
    let mut staging = Staging::new(output);
    let write = match format {
        Format::Perfetto => perfetto_json::write,
        Format::Pftrace => pftrace::write,
        Format::Csv => csv::write,
        Format::Rocprofv3 => rocprof_json::write,
        Format::Rpd => database::rpd::write,
        Format::Rocpd => database::rocpd::write,
        Format::Parquet => parquet::write,
        Format::Folded | Format::Pprof => {
            return export_call_tree(trace, CallTreeOptions::default(), format, output).map(|()| Vec::new());
        }
    };
    write(&source, &mut staging, output.path)
        .and_then(|()| staging.publish())
        .and_then(|()| if format == Format::Parquet { parquet::settle(output.path) } else { Ok(()) })
        .with_context(|| format!("cannot write {}", output.path.display()))?;

    let left_out = if format.holds_unfinished_work() { 0 } else { trace.unfinished_work()? };
    let note = || format!("left out {left_out} unfinished kernels or copies: {format} needs an end time");
    let strangers = (format == Format::Parquet).then(|| parquet::strangers(&source, output.path)).flatten();
    Ok((left_out > 0).then(note).into_iter().chain(strangers).collect())
}

/// Writes the whole tree that `rtl profile` shows with these options, as pprof or else as folded stacks.
pub fn export_call_tree(
    trace: &Trace,
    options: CallTreeOptions,
    format: Format,
    output: Output,
) -> Result<()> {
    let tree = CallTree::of(trace, CallTreeOptions { rows: Some(usize::MAX), ..options })?;
    let write = if format == Format::Pprof { stacks::write_pprof } else { stacks::write_folded };
    let mut staging = Staging::new(output);
    write(&tree, &mut staging, output.path)
        .and_then(|()| staging.publish())
        .with_context(|| format!("cannot write {}", output.path.display()))
}
