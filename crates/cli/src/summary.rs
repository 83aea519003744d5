//! `rtl summary`.

use std::process::ExitCode;

use anyhow::Result;
use rtl_journal::Liveness;
use rtl_report::{Summary, SummaryOptions};
use rtl_run::Survey;
use rtl_store::Process;

use crate::input::Input;
use crate::view::{Rows, View, measure};

/// Show what was recorded, the top regions and kernels, and how busy each GPU was
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rtl summary trace.db
  rtl summary trace.db -r 'step 100..110' --json")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// Keep `step 1` and `step 2` apart, instead of folding them into `step #`
    #[arg(long)]
    keep_numbers: bool,

    #[command(flatten)]
    rows: Rows,

    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let surveys = args.input.files.iter().filter_map(|file| Survey::of(file).ok().flatten());
    let journals = surveys.flat_map(|survey| survey.journals);
    let alive: Vec<_> = journals.filter(|it| it.liveness == Liveness::Alive).map(|it| it.name).collect();
    let now_ns = |process: &Process| alive.contains(&process.journal).then_some(process.end_ns);
    let trace = args.input.load()?;
    let options = SummaryOptions { rows: args.rows.limit(&args.view), keep_numbers: args.keep_numbers };
    args.view.print(&measure(&[&trace], |progress| Summary::of(&trace, options, &now_ns, progress))?)
}
