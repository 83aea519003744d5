//! `rtl merge`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use rtl_store::{Process, Trace};

use crate::convert::refuse_input;
use crate::input::Input;
use crate::{progress, say};

/// Join traces into one file, on one time axis
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// The trace to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(Args { input, output }: Args) -> Result<ExitCode> {
    refuse_input(&output, &input.files)?;
    let name = output.display();
    ensure!(
        fs::metadata(&output).map_or(true, |found| found.is_file()),
        "cannot write {name}: it is a folder, a pipe or a device; give -o the name of a file"
    );
    ensure!(
        !is_of_a_series(&output, &input.files),
        "{name} exists and is named like the inputs, as if -o had taken the first of them; \
         choose another name, or remove it"
    );
    // A link stays a link, and its target is replaced.
    let target = if output.is_symlink() { fs::canonicalize(&output).ok() } else { None };
    let merge = || {
        rtl_load::load_into(
            &input.files,
            input.filter.selection().as_ref(),
            target.as_ref().unwrap_or(&output),
        )
    };
    progress::spinner(&format!("writing {name}"), merge)?.iter().for_each(say);

    let merged = Trace::open(&output)?;
    let (processes, events) = (merged.count::<Process>()?, rtl_export::count_events(&merged)?);
    let (es, s) = (if processes == 1 { "" } else { "es" }, if events == 1 { "" } else { "s" });
    say(format!("wrote {name}: {processes} process{es}, {events} event{s}"));
    Ok(ExitCode::SUCCESS)
}

/// True for `rtl merge -o trace.rank*.db`, which would destroy rank 0.
fn is_of_a_series(output: &Path, inputs: &[PathBuf]) -> bool {
    let pattern = |path: &Path| path.to_string_lossy().replace(|letter: char| letter.is_ascii_digit(), "");
    output.exists() && inputs.iter().any(|input| pattern(input) == pattern(output))
}
