//! `rtl profile`.

use std::process::ExitCode;

use anyhow::Result;
use rtl_report::{CallTree, CallTreeOptions};

use crate::input::Input;
use crate::progress;
use crate::view::{Rows, View};

/// Show which lines launched the GPU's work, or where the host was, as a call tree
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rtl trace --stacks ./app && rtl profile trace.db
  rtl trace --sample ./app && rtl profile trace.db --host -r decode")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    frames: Frames,

    #[command(flatten)]
    rows: Rows,

    #[command(flatten)]
    view: View,
}

/// What a call tree is made of.
#[derive(clap::Args, Clone, Copy, Default, PartialEq)]
pub struct Frames {
    /// Go by the samples of `rtl trace --sample`, instead of by GPU time
    #[arg(long)]
    host: bool,

    /// Keep the frames of the GPU runtime and the tracer, and each turn of a recursion
    #[arg(long)]
    all_frames: bool,

    /// Keep `step 1` and `step 2` apart, instead of folding them into `step #`
    #[arg(long)]
    keep_numbers: bool,
}

impl Frames {
    pub fn options(self, rows: Option<usize>) -> CallTreeOptions {
        CallTreeOptions {
            host: self.host,
            all_frames: self.all_frames,
            keep_numbers: self.keep_numbers,
            rows,
        }
    }
}

pub fn run(Args { input, frames, rows, view }: Args) -> Result<ExitCode> {
    let (trace, options) = (input.load()?, frames.options(rows.limit(&view)));
    view.print(&progress::spinner("measuring", || CallTree::of(&trace, options))?)
}
