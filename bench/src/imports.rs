//! The cost of reading a large PyTorch trace.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::Result;

use crate::measure::Bench;
use crate::table::{figure, heading, ratio};
use crate::variant::Variant;

const BYTES: u64 = 1_000_000_000;
const LAUNCHES_PER_STEP: u64 = 400;
const LAUNCH_NS: u64 = 50_007;
const FIRST_NS: u64 = 7_350_835_644_431_496;
const LOAD: &str =
    "import sys; from hta.trace_analysis import TraceAnalysis; TraceAnalysis(trace_dir=sys.argv[1])";

pub fn run(bench: &Bench) -> Result<()> {
    let scratch = bench.scratch()?;
    let [large, small] = ["large", "small"].map(|name| scratch.path().join(name));
    for (folder, bytes) in [(&large, BYTES), (&small, BYTES / 10)] {
        fs::create_dir(folder)?;
        write_trace(&folder.join("rank0.json"), bytes)?;
    }
    let summary = |folder: &Path| {
        let command = Variant::new(bench.built("rtl")).args(["summary"]).args([folder.join("rank0.json")]);
        Some(command.env("TMPDIR", scratch.path()))
    };
    let peer =
        bench.peer_python.as_ref().map(|python| Variant::new(python).args(["-c", LOAD]).args([&large]));
    let samples = bench.compare(bench.rounds.min(3), [summary(&large), summary(&small), peer])?;
    let [seconds, tenth, peer_seconds] = samples.each_ref().map(|it| it.as_ref().map(|it| it.seconds));
    let [peak, _, peer_peak] = samples.each_ref().map(|it| it.as_ref().map(|it| it.peak_mb));

    heading("A PyTorch trace of 1 GB");
    ratio("`summary`", seconds, ("a tenth", tenth), "s");
    ratio("", seconds, ("HolisticTraceAnalysis loading it", peer_seconds), "s");
    figure("Peak memory", peak, "MB");
    ratio("", peak, ("HolisticTraceAnalysis", peer_peak), "MB");
    Ok(())
}

/// As the profiler does, it writes all operators first, and then the launches.
fn write_trace(path: &Path, bytes: u64) -> Result<()> {
    let mut one_step = io::Cursor::new(Vec::new());
    write_events(&mut one_step, 1)?;
    let mut file = BufWriter::new(File::create(path)?);
    let devices =
        r#"[{"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132}]"#;
    write!(
        file,
        r#"{{"schemaVersion": 1, "deviceProperties": {devices}, "distributedInfo": {{"rank": 0}}, "traceEvents": ["#
    )?;
    write_events(&mut file, bytes.div_ceil(one_step.stream_position()?))?;
    write!(
        file,
        r#"{{"name": "process_name", "ph": "M", "ts": 0, "pid": 9, "tid": 0, "args": {{"name": "python3"}}}}]}}"#
    )?;
    Ok(file.flush()?)
}

fn write_events(out: &mut impl Write, steps: u64) -> io::Result<()> {
    let launches = || (0..steps * LAUNCHES_PER_STEP).map(|launch| (launch, FIRST_NS + launch * LAUNCH_NS));
    for (launch, at) in launches() {
        let id = 4 * launch + 1;
        if launch.is_multiple_of(LAUNCHES_PER_STEP) {
            let name = format!("ProfilerStep#{}", launch / LAUNCHES_PER_STEP);
            let span = [at, LAUNCHES_PER_STEP * LAUNCH_NS - 100];
            event(out, ["user_annotation", &name], [9, 9], span, &format!(r#""External id": {id}"#))?;
        }
        for (name, depth) in ["aten::linear", "aten::matmul", "aten::mm"].into_iter().zip(1..) {
            let (id, rows) = (id + depth, 64 * (1 + launch % 7));
            let args = format!(
                r#""External id": {id},"Record function id": 0, "Sequence number": {launch}, "Fwd thread id": 0, "Input type": ["c10::BFloat16", "c10::BFloat16"], "Input Dims": [[{rows}, 4096], [4096, 4096]], "Ev Idx": {id}"#
            );
            event(out, ["cpu_op", name], [9, 9], [at + 1000 * depth, 45_000 - 2000 * depth], &args)?;
        }
    }
    for (launch, at) in launches() {
        let ids = format!(r#""External id": {}, "correlation": {}"#, 4 * launch + 4, launch + 1);
        let name = format!(
            "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{}<c10::BFloat16>, std::array<char*, 3ul> >(int, std::array<char*, 3ul>)",
            launch % 50
        );
        let args = format!(
            r#"{ids}, "queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, "shared memory": 0, "blocks per SM": 31.030304, "warps per SM": 124.121216, "grid": [{}, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 100"#,
            64 * (1 + launch % 7)
        );
        event(out, ["kernel", &name], [0, 7], [at + 30_000, 20_000 + launch % 999], &args)?;
        event(
            out,
            ["cuda_runtime", "cudaLaunchKernel"],
            [9, 9],
            [at + 10_000, 8000],
            &format!(r#"{ids}, "cbid": 211"#),
        )?;
        for (phase, pid, tid, at) in [('f', 0, 7, at + 30_000), ('s', 9, 9, at + 10_000)] {
            let (id, ts) = (launch + 1, microseconds(at));
            write!(
                out,
                "\n  {{\n    \"ph\": \"{phase}\", \"id\": {id}, \"pid\": {pid}, \"tid\": {tid}, \"ts\": {ts},"
            )?;
            write!(out, "\n    \"cat\": \"ac2g\", \"name\": \"ac2g\"\n  }},")?;
        }
    }
    Ok(())
}

fn event(
    out: &mut impl Write,
    [category, name]: [&str; 2],
    [pid, tid]: [u32; 2],
    span: [u64; 2],
    args: &str,
) -> io::Result<()> {
    let [ts, dur] = span.map(microseconds);
    write!(
        out,
        "\n  {{\n    \"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", \"pid\": {pid}, \"tid\": {tid},"
    )?;
    write!(out, "\n    \"ts\": {ts}, \"dur\": {dur},\n    \"args\": {{\n      {args}\n    }}\n  }},")
}

fn microseconds(ns: u64) -> String {
    format!("{}.{:03}", ns / 1000, ns % 1000)
}
