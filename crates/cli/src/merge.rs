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
#[command(after_help = "\
Examples:
  rtl merge trace.rank*.db -o job.db
  rtl merge trace.db -r decode -o decode.db")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// The trace to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(Args { input, output }: Args) -> Result<ExitCode> {
    refuse_input(&output, &input.files)?;
    check_replaceable(&output, &input.files)?;
    let name = output.display();
    // A link stays a link, and its target is replaced.
    let target = if output.is_symlink() { fs::canonicalize(&output).ok() } else { None };
    let merge = |progress: rtl_load::Progress| {
        rtl_load::load_into(
            &input.files,
            input.filter.selection().as_ref(),
            target.as_ref().unwrap_or(&output),
            progress,
        )
    };
    progress::loading(&format!("writing {name}"), merge)?.iter().for_each(say);

    let merged = Trace::open(&output)?;
    rtl_load::import_warnings(&merged)?.iter().for_each(say);
    let (processes, events) = (merged.count::<Process>()?, rtl_export::count_events(&merged)?);
    let (es, s) = (if processes == 1 { "" } else { "es" }, if events == 1 { "" } else { "s" });
    say(format!("wrote {name}: {processes} process{es}, {events} event{s}"));
    Ok(ExitCode::SUCCESS)
}

/// A merge can be made again, and nothing else can: `rtl merge -o *.db` must not cost the first file.
fn check_replaceable(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Ok(found) = fs::metadata(output) else { return Ok(()) };
    let name = output.display();
    ensure!(
        found.is_file(),
        "cannot write {name}: it is a folder, a pipe or a device; give -o the name of a file"
    );
    if found.len() == 0 {
        return Ok(());
    }
    ensure!(
        rtl_load::is_merged(output),
        "{name} exists, and rtl merge did not write it; remove it, or choose another name with -o"
    );
    // The inputs may be merges too, such as one for each host.
    let pattern = |path: &Path| path.to_string_lossy().replace(|letter: char| letter.is_ascii_digit(), "");
    ensure!(
        inputs.iter().all(|input| pattern(input) != pattern(output)),
        "{name} exists and is named like the inputs, as if -o had taken the first of them; \
         choose another name, or remove it"
    );
    Ok(())
}
