//! `rtl regions`.

use std::process::ExitCode;

use anyhow::Result;
use rtl_report::{Regions, RegionsOptions};

use crate::input::Input;
use crate::view::{Rows, View, measure};

/// Show the tree of regions with their host and GPU time, and slow instances with their cause
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rtl regions trace.db -r decode
  rtl regions trace.rank*.db --by rank")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// Compare the ranks step by step: the time lost to waiting, and who was last
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    by: Option<By>,

    /// Keep `step 1` and `step 2` apart, instead of folding them into `step #`
    #[arg(long)]
    keep_numbers: bool,

    #[command(flatten)]
    rows: Rows,

    #[command(flatten)]
    view: View,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Rank,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let trace = args.input.load()?;
    let options = RegionsOptions {
        rows: args.rows.limit(&args.view),
        keep_numbers: args.keep_numbers,
        by_rank: args.by == Some(By::Rank),
        ..Default::default()
    };
    args.view.print(&measure(&[&trace], |progress| Regions::of(&trace, options, progress))?)
}
