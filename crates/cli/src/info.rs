//! `rtl info`.

use std::process::ExitCode;

use anyhow::Result;
use rtl_report::Info;

use crate::input::Input;
use crate::view::View;

/// Show a trace's processes, GPUs, settings and counts
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  rtl info trace.db")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let trace = args.input.load()?;
    args.view.print(&Info::of(&trace)?)
}
