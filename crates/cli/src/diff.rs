//! `rtl diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use rtl_report::{Diff, DiffOptions, Verdict};

use crate::input::Filter;
use crate::view::{Rows, View, measure};

const DEFAULT_ROWS: usize = 10;

/// Show what changed from one trace to another, by region and by kernel
#[derive(clap::Args)]
pub struct Args {
    /// The earlier trace
    #[arg(value_name = "A")]
    before: PathBuf,

    /// The later trace
    #[arg(value_name = "B")]
    after: PathBuf,

    /// Exit with status 1 if a count or a GPU time grew by more than this, such as 5%, and with 2 if
    /// the traces cannot tell
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    fail_over: Option<f64>,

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

pub fn run(args: Args) -> Result<ExitCode> {
    let (before, after) = (args.filter.load(&[args.before])?, args.filter.load(&[args.after])?);
    let options = DiffOptions {
        rows: args.rows.limit(&args.view).unwrap_or(DEFAULT_ROWS),
        keep_numbers: args.keep_numbers,
        fail_over_percent: args.fail_over,
    };
    let diff = measure(&[&before, &after], |progress| Diff::of(&before, &after, options, progress))?;
    let printed = args.view.print(&diff);
    // A closed pipe must not turn a failure into a pass.
    match diff.verdict {
        Some(Verdict::Inconclusive) => bail!("cannot apply --fail-over: {}", diff.doubts.join("; ")),
        Some(Verdict::Failed) => Ok(ExitCode::FAILURE),
        Some(Verdict::Passed) | None => printed,
    }
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    number.filter(|it| it.is_finite() && *it >= 0.0).ok_or("expected a percentage of 0 or more, such as 5%")
}
