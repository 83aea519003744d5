//! `rtl report`.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rtl_html::{Options, PASSES};
use rtl_report::{Diff, DiffOptions, rows_to_read};

use crate::convert::refuse_input;
use crate::input::Input;
use crate::view::replace;
use crate::{diff, progress, say};

const DIFF_ROWS: usize = 40;

/// Write one HTML page with the findings, regions, slow instances, kernels and ranks
#[derive(clap::Args)]
#[command(after_help = "\
The page works offline, and loads nothing.

Examples:
  rtl report trace.db
  rtl report before.db --to after.db -o change.html")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// The runs after, to compare with; each FILE is then a run too. The page describes the first run after
    #[arg(long, value_name = "FILE", num_args = 1..)]
    to: Vec<PathBuf>,

    /// Keep `step 1` and `step 2` apart, instead of folding them into `step #`
    #[arg(long)]
    keep_numbers: bool,

    /// The page to write; `-` is stdout
    #[arg(short, long, value_name = "OUT", default_value = "report.html")]
    output: PathBuf,
}

pub fn run(Args { input, to, keep_numbers, output }: Args) -> Result<ExitCode> {
    let to_stdout = output == Path::new("-");
    if !to_stdout {
        refuse_input(&output, &[&input.files[..], &to].concat())?;
        check_replaceable(&output)?;
    }
    let mut notes = Vec::new();
    let (mut title, mut described, mut change) = (names(&input.files), &input.files[..], None);
    if !to.is_empty() {
        let [before, after] = diff::read_runs([&input.files, &to], &input.filter, keep_numbers)?;
        change = Some(Diff::of(&before, &after, DiffOptions { rows: DIFF_ROWS, gate: None }));
        (title, described) = (format!("{title} → {}", names(&to)), &to[..1]);
        notes.push(format!("All but the difference describes {}.", names(described)));
    }
    let trace = input.filter.load(described)?;
    notes.extend(trace.unfiltered().map(|_| "Only what -r or -k selected is shown.".into()));
    notes.extend(trace.notes.iter().cloned());
    let options = Options { title: &title, notes: &notes, keep_numbers, diff: change.as_ref() };
    let rows = rows_to_read(&trace).saturating_mul(PASSES);
    let page = progress::bar("measuring", rows, |progress| rtl_html::page(&trace, options, progress))?;
    if to_stdout {
        io::stdout().write_all(page.as_bytes())?;
    } else {
        replace(&output, &page).with_context(|| format!("cannot write {}", output.display()))?;
        say(format!("wrote {}; open it in a browser", output.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// Without their folders, which say nothing to whoever the page is sent to.
fn names(files: &[PathBuf]) -> String {
    let first = files[0].file_name().unwrap_or(files[0].as_os_str()).to_string_lossy();
    if files.len() == 1 { first.into() } else { format!("{first} and {} more", files.len() - 1) }
}

/// `rtl report -o *.db` must not cost a recording.
fn check_replaceable(output: &Path) -> Result<()> {
    let Ok(found) = fs::metadata(output) else { return Ok(()) };
    let name = output.display();
    ensure!(
        found.is_file(),
        "cannot write {name}: it is a folder, a pipe or a device; for stdout, give -o -"
    );
    let mut start = Vec::new();
    fs::File::open(output)
        .and_then(|file| file.take(1).read_to_end(&mut start))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        matches!(start[..], [] | [b'<']),
        "{name} exists and is not a page; remove it, or choose another name with -o"
    );
    Ok(())
}
