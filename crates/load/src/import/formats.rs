//! Tells formats apart by their first bytes, and names those that we know and do not read.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rtl_store::SQLITE_MAGIC;

use super::{READABLE, input, rocprof};

const START_BYTES: u64 = 8 << 10;
pub const ROCPROF_V1: &str =
    "the output of rocprof v1 or v2, which rtl does not read; trace with rocprofv3 or `rtl trace`";

pub enum Format {
    Sqlite,
    PyTorch,
    RocprofJson,
    RocprofCsv,
}

/// The beginning of the content, as text.
pub fn start_of(path: &Path) -> Result<String> {
    let mut start = Vec::new();
    match input::text(path, &|_| {})?.take(START_BYTES).read_to_end(&mut start) {
        Err(error) if !input::is_cut_off(&error) || start.is_empty() => {
            Err(error).with_context(|| format!("cannot unzip or read {}", path.display()))
        }
        _ => Ok(String::from_utf8_lossy(&start).into()),
    }
}

pub fn of(path: &Path) -> Result<Format> {
    let (start, name) = (start_of(path)?, path.display());
    if let Some(what) = unreadable(&start) {
        bail!("{name} is {what}");
    }
    Ok(match start.trim_start().as_bytes() {
        _ if start.as_bytes().starts_with(SQLITE_MAGIC) => Format::Sqlite,
        [b'{', ..] if start.contains(&format!("\"{}\"", rocprof::json::TOP_KEY)) => Format::RocprofJson,
        [b'{' | b'[', ..] => Format::PyTorch,
        _ if rocprof::csv::header_line(&start).is_some() => Format::RocprofCsv,
        [] => bail!("{name} is empty"),
        _ => bail!("{name} is not a trace: {READABLE}"),
    })
}

/// What the file is, and what to do about it.
fn unreadable(start: &str) -> Option<&'static str> {
    let has = |text| start.contains(text);
    let is_json = start.trim_start().starts_with(['{', '[']);
    let first_line = start.lines().next().unwrap_or_default();
    Some(match start.as_bytes() {
        bytes if bytes.starts_with(SQLITE_MAGIC) => return None,
        _ if start.starts_with("version https://git-lfs") => {
            "a Git LFS pointer, not the trace itself; run `git lfs pull`"
        }
        _ if is_json && has(r#""otherData":{"time_origin_ns""#) => {
            "a timeline that rtl exported for Perfetto; give it the trace that this was made from"
        }
        _ if is_json && has("\"BeginNs\"")
            || first_line.contains("KernelName") && first_line.contains(',') =>
        {
            ROCPROF_V1
        }
        _ if first_line.starts_with("Dispatch_ID,GPU_ID") => ROCPROF_V1,
        _ if is_json && has("\"CPU functions\"") => {
            "a trace of torch.autograd.profiler without Kineto, which holds no kernels; use torch.profiler"
        }
        _ if is_json && has("\"nodes\"") && has("\"schema\"") => {
            "a PyTorch execution trace, which holds no times; give it the profiler's"
        }
        [b'P', b'K', 3, 4, ..] => "a zip archive or a spreadsheet's own file; unpack it, or save it as CSV",
        [b'P', b'A', b'R', b'1', ..] => "a Parquet file, which rtl writes but does not read",
        [b'B', b'Z', b'h', ..] => "compressed with bzip2; unpack it, or use gzip",
        _ if start.starts_with("(\u{fffd}/\u{fffd}") => "compressed with zstd; unpack it, or use gzip",
        _ if start.starts_with("\u{fffd}7zXZ") => "compressed with xz; unpack it, or use gzip",
        _ if start.get(257..262) == Some("ustar") => "a tar archive; unpack it",
        _ if start.starts_with("NVIDIA Tegra Profiler Report") => {
            "a report of Nsight Systems, which rtl does not read"
        }
        // The first field of a protobuf trace is a packet, whose tag is a line feed.
        [b'\n', rest @ ..] if rest.iter().take(64).any(|&byte| byte < b'\t') => {
            "a trace in Perfetto's protobuf format, which rtl writes but does not read; give it the database or JSON of that run"
        }
        _ => return None,
    })
}
