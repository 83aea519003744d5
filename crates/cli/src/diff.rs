//! `rtl diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use rtl_report::{Diff, DiffOptions, FailOn, Gate, Run, Verdict};

use crate::input::Filter;
use crate::view::{Rows, View, measure};

const DEFAULT_ROWS: usize = 10;
const DEFAULT_PERCENT: f64 = 5.0;

/// Show what changed from one trace to another, by region and by kernel
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rtl diff before.db after.db --fail-over 5%
  rtl diff before-*.db --to after-*.db --fail-over 3% --fail-on gpu-time,host-time")]
pub struct Args {
    /// The trace before and the trace after; or, with --to, the runs before, a file each
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The runs after, a file each. Several runs a side give each change an interval
    #[arg(long, value_name = "FILE", num_args = 1..)]
    to: Vec<PathBuf>,

    /// Exit with status 1 if an instance of a region, or the whole run, grew by more than this, such as
    /// 5%, and with 2 if the traces cannot tell
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    fail_over: Option<f64>,

    /// What may not grow; host-time takes three runs a side. By itself it implies --fail-over 5%
    /// [default: gpu-time,launches]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = figure)]
    fail_on: Vec<Figure>,

    #[command(flatten)]
    filter: Filter,

    /// Keep `step 1` and `step 2` apart, instead of folding them into `step #`
    #[arg(long)]
    keep_numbers: bool,

    #[command(flatten)]
    rows: Rows,

    #[command(flatten)]
    view: View,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Figure {
    GpuTime,
    Launches,
    HostTime,
}

impl Args {
    fn sides(&self) -> Result<[&[PathBuf]; 2]> {
        Ok(match (&self.files[..], &self.to[..]) {
            ([_, _], []) => [&self.files[..1], &self.files[1..]],
            (files, []) => bail!(
                "expected two traces, and got {}; give several runs a side as rtl diff BEFORE... --to AFTER...",
                files.len()
            ),
            (before, after) => [before, after],
        })
    }

    fn gate(&self) -> Option<Gate> {
        let percent = self.fail_over.or((!self.fail_on.is_empty()).then_some(DEFAULT_PERCENT))?;
        let figures =
            if self.fail_on.is_empty() { &[Figure::GpuTime, Figure::Launches] } else { &self.fail_on[..] };
        let [gpu_time, launches, host_time] =
            [Figure::GpuTime, Figure::Launches, Figure::HostTime].map(|it| figures.contains(&it));
        Some(Gate { percent, on: FailOn { gpu_time, launches, host_time } })
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let [before, after] = read_runs(args.sides()?, &args.filter, args.keep_numbers)?;
    let options =
        DiffOptions { rows: args.rows.limit(&args.view).unwrap_or(DEFAULT_ROWS), gate: args.gate() };
    let diff = Diff::of(&before, &after, options);
    let printed = args.view.print(&diff);
    // A closed pipe must not turn a failure into a pass.
    match diff.verdict {
        Some(Verdict::Inconclusive) => bail!("cannot apply --fail-over: {}", diff.doubts.join("; ")),
        Some(Verdict::Failed) => Ok(ExitCode::FAILURE),
        Some(Verdict::Passed) | None => printed,
    }
}

/// Each file is a run.
pub fn read_runs(sides: [&[PathBuf]; 2], filter: &Filter, keep_numbers: bool) -> Result<[Vec<Run>; 2]> {
    for side in sides {
        let files: Vec<_> =
            side.iter().map(|file| file.canonicalize().unwrap_or_else(|_| file.clone())).collect();
        if let Some(at) = (1..files.len()).find(|&at| files[..at].contains(&files[at])) {
            bail!(
                "{} is given twice on one side, which would hide the noise; give each run once",
                side[at].display()
            );
        }
    }
    let read = |file: &PathBuf| {
        let trace = filter.load(std::slice::from_ref(file))?;
        measure(&[&trace], |progress| Run::of(&trace, keep_numbers, progress))
    };
    let runs = |files: &[PathBuf]| files.iter().map(read).collect::<Result<Vec<_>>>();
    Ok([runs(sides[0])?, runs(sides[1])?])
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    number.filter(|it| it.is_finite() && *it >= 0.0).ok_or("expected a percentage of 0 or more, such as 5%")
}

fn figure(text: &str) -> Result<Figure, &'static str> {
    match text.trim().to_ascii_lowercase().replace('_', "-").as_str() {
        "gpu-time" => Ok(Figure::GpuTime),
        "launches" => Ok(Figure::Launches),
        "host-time" => Ok(Figure::HostTime),
        _ => Err("expected gpu-time, launches or host-time, with commas between them"),
    }
}
