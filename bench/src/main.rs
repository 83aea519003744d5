//! `make bench`: measures what tracing costs, as ratios within one run, and prints Markdown.

mod files;
mod graphs;
mod imports;
mod launches;
mod lttng;
mod markers;
mod measure;
mod stacks;
mod table;
mod variant;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::measure::Bench;

/// Measure what tracing costs, beside the floors and any peers
#[derive(Parser)]
struct Options {
    /// What to measure
    #[arg(value_enum, default_values = ["markers", "launches", "graphs", "stacks", "files"])]
    parts: Vec<Part>,

    /// How many times each variant runs, in turn with the others. The median counts
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// Another roctx library. Like ours, it is given RTL_OUTPUT
    #[arg(long, value_name = "PATH")]
    peer_roctx: Option<PathBuf>,

    /// Another HSA tool, which is preloaded and named in HSA_TOOLS_LIB
    #[arg(long, value_name = "PATH")]
    peer_tool: Option<PathBuf>,

    /// That tool's command, which takes `summary FILE` and `convert FILE -o OUT`
    #[arg(long, value_name = "PATH", requires = "peer_tool")]
    peer_command: Option<PathBuf>,

    /// AMD's rocprofv3, in the `bin` folder of its ROCm
    #[arg(long, value_name = "PATH")]
    peer_rocprofv3: Option<PathBuf>,

    /// Another commit's target/release, after `make bench` there
    #[arg(long, value_name = "FOLDER")]
    earlier: Option<PathBuf>,

    /// A Python that has HolisticTraceAnalysis
    #[arg(long, value_name = "PATH")]
    peer_python: Option<PathBuf>,

    /// A step that runs in a process of its own, so that its memory can be measured
    #[arg(long, hide = true, num_args = 2)]
    step: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Markers,
    Launches,
    Graphs,
    /// The first half of `graphs`, which needs many rounds
    Captures,
    /// `--stacks` and `--sample`
    Stacks,
    /// Folding, export and reports on a million kernels
    Files,
    /// The same on 10 million kernels
    ManyKernels,
    /// The same on 100 million markers; it needs 20 GB of disk
    ManyMarkers,
    /// Reading a PyTorch trace of 1 GB
    Imports,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let [step, argument] = &options.step[..] {
        return files::step(step, argument);
    }
    let bench = Bench::new(&options)?;
    for part in &options.parts {
        match part {
            Part::Markers => markers::run(&bench),
            Part::Launches => launches::run(&bench),
            Part::Graphs => graphs::run(&bench),
            Part::Captures => graphs::captures(&bench),
            Part::Stacks => stacks::run(&bench),
            Part::Files => files::run(&bench),
            Part::Imports => imports::run(&bench),
            Part::ManyKernels => files::run_on_many_kernels(&bench),
            Part::ManyMarkers => files::run_on_many_markers(&bench),
        }?;
    }
    Ok(())
}
