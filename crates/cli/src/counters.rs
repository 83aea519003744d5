//! `rtl counters`.

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use rtl_counters::{Architecture, Installed};
use rtl_report::CounterList;

use crate::say;
use crate::trace::counters::local_architectures;
use crate::view::View;

/// List what `rtl trace --counters` can count, or explain some counters
///
/// The definitions are those of the installed ROCm, or in the folder ROCPROFILER_METRICS_PATH.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rtl counters --gpu gfx942\n  rtl counters FETCH_SIZE roofline 'TCC_EA*'"
)]
pub struct Args {
    /// Counters or sets to explain, with the passes that they take together. `*` stands for any text
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// gfx90a, gfx942 or gfx950 [default: this machine's]
    #[arg(long, value_name = "ARCHITECTURE")]
    gpu: Option<Architecture>,

    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let architecture = match (args.gpu, local_architectures().as_slice()) {
        (Some(given), _) | (None, &[given]) => given,
        (None, &[first, ..]) => {
            say(format!(
                "this machine has several kinds of GPU; these are {first}'s, and --gpu names another"
            ));
            first
        }
        (None, []) => {
            bail!("this machine has no GPU on which rtl counts; add --gpu gfx90a, gfx942 or gfx950")
        }
    };
    let installed = Installed::find().map_err(|problem| anyhow!(problem))?;
    let names: Vec<_> =
        args.names.iter().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty()).collect();
    args.view.print(&CounterList::of(architecture, installed.as_ref(), &names)?)
}
