//! Many ranks and many hosts: launching them, merging their traces, and querying them as Parquet.

mod memory;
mod merge;
mod parquet;
mod ranks;
#[path = "../exports/sample.rs"]
mod sample;

use rtl_store::Process;
use rtl_testkit::Scratch;
use sample::Sample;

/// Starts the trace of a process that uses the first GPU of its host.
fn start_trace(scratch: &Scratch, file: &str, process: Process) -> Sample {
    let gpu = sample::gpu(&process.host, "0000:03:00.0");
    Sample::new(&scratch.join(file), process, gpu)
}
