//! `rtl kernels`.

use std::process::ExitCode;

use anyhow::Result;
use rtl_report::{Kernels, KernelsOptions};

use crate::input::Input;
use crate::view::{Rows, View, measure};

/// Show each kernel's times, registers and occupancy, and what its counters say limits it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rtl kernels trace.db\n  rtl kernels trace.db -r decode -k 'gemm*' --by shape"
)]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// Give each grid of a kernel its own row
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    by: Option<By>,

    #[command(flatten)]
    rows: Rows,

    #[command(flatten)]
    view: View,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Shape,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let trace = args.input.load()?;
    let options = KernelsOptions {
        rows: args.rows.limit(&args.view),
        by_shape: args.by == Some(By::Shape),
        ..Default::default()
    };
    args.view.print(&measure(&[&trace], |progress| Kernels::of(&trace, options, progress))?)
}
