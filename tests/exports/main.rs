//! `rtl convert`, judged by readers that others wrote.

mod files;
mod formats;
mod open;
mod readers;
mod round_trip;
mod sample;
mod timeline;

use rtl_store::Gpu;
use rtl_testkit::Scratch;
use sample::Sample;

const FORMATS: [&str; 7] = ["perfetto", "pftrace", "csv", "rocprofv3", "rpd", "rocpd", "parquet"];

/// Starts `trace.db`.
fn start_trace(scratch: &Scratch) -> Sample {
    let gpu = Gpu { name: Some("trainer".into()), ..sample::gpu("a", "0000:03:00.0") };
    Sample::new(&scratch.join("trace.db"), sample::process("a", 3), gpu)
}

/// Converts `trace.db` to a file or folder with the format's name, and returns the messages.
fn convert(scratch: &Scratch, format: &str) -> String {
    scratch.rtl(["convert", "trace.db", "-f", format, "-o", format]).ok().stderr
}
