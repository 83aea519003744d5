//! `rtl summary`.

use std::process::ExitCode;

use anyhow::Result;
use rtl_report::Summary;

use crate::input::Input;
use crate::view::{Rows, View, measure};

/// Show what was recorded, the top regions and kernels, and how busy each GPU was
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    rows: Rows,

    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let trace = args.input.load()?;
    let rows = args.rows.limit(&args.view).unwrap_or(Summary::DEFAULT_ROWS);
    args.view.print(&measure(&[&trace], |progress| Summary::of(&trace, rows, progress))?)
}
