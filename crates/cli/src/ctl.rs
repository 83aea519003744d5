//! `rtl ctl`: steers a running trace through the files of its journal.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rtl_journal::format::Word;
use rtl_journal::{ControlFile, Liveness};
use rtl_run::{Found, Survey, Written, shown};
use rtl_select::Selector;

use crate::{progress, say};

/// A process that polls does so many times in this while, unless it is stopped.
const PATIENCE: Duration = Duration::from_secs(5);

/// Steer the processes that are writing a trace on this host
#[derive(clap::Args)]
#[command(
    subcommand_value_name = "ORDER",
    subcommand_help_heading = "Orders",
    disable_help_subcommand = true
)]
#[command(after_help = "\
Examples:
  rtl ctl trace.db select decode/attention
  rtl ctl trace.db snapshot now.db")]
pub struct Args {
    /// The trace that is being written
    file: PathBuf,

    #[command(subcommand)]
    order: Order,
}

#[derive(clap::Subcommand)]
enum Order {
    /// Record nothing until `resume`
    Pause,
    /// Undo `pause` and RTL_START_PAUSED, but no pause that the program made
    Resume,
    /// Use another selector for the ranges that open from now on; '' selects everything
    Select { selector: Selector },
    /// Write what has been recorded so far as a trace; the run goes on
    Snapshot { out: PathBuf },
}

pub fn run(Args { file, order }: Args) -> Result<ExitCode> {
    let file = rtl_run::trace_name(&file);
    let nobody = || format!("no process on this host is writing {}", file.display());
    let survey = Survey::of(&file)?.with_context(nobody)?;
    ensure!(survey.folder.is_ours(), "{} is being written by another user", file.display());
    let run = survey.live_run().with_context(nobody)?;
    let journals = survey.journals_of(&run);
    let control = ControlFile::open(&survey.folder, &run).with_context(nobody)?;

    let (given, done) = match &order {
        Order::Pause => (control.pause(), "paused"),
        Order::Resume => (control.resume(), "resumed"),
        Order::Select { selector } => {
            let times_instances = journals.iter().any(|found| found.about().slower_than_ns.is_some());
            ensure!(
                selector.selects_by_name() || !times_instances,
                "this run keeps only slow instances, so its selector must name a region"
            );
            (control.select(&selector.to_string()), "reselected")
        }
        Order::Snapshot { out } => return snapshot(&survey, journals, out),
    };
    given.with_context(|| format!("cannot write to {}", shown(survey.folder.path())))?;
    let processes = await_obedience(&file, &run, &control)?;
    say(format!("{done} {}: {processes} running, and any that start later", shown(&file)));
    Ok(ExitCode::SUCCESS)
}

/// A process that maps the control file obeys from its next decision on. Only one that cannot map it
/// has to be waited for. Returns the number of processes, in words.
fn await_obedience(file: &Path, run: &str, control: &ControlFile) -> Result<String> {
    let asked = Instant::now();
    loop {
        let survey = Survey::of(file)?;
        let journals = survey.as_ref().map_or(&[][..], |survey| survey.journals_of(run));
        let alive: Vec<_> = journals.iter().filter(|found| found.liveness == Liveness::Alive).collect();
        let orders = control.read()?;
        match alive.iter().find(|found| !orders.was_read(found.head.word(Word::Polled))) {
            None if alive.len() == 1 => return Ok("1 process".into()),
            None => return Ok(format!("{} processes", alive.len())),
            Some(late) if asked.elapsed() > PATIENCE => {
                bail!("process {} does not answer; it will obey when it runs again", late.about().process.pid)
            }
            Some(_) => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}

fn snapshot(survey: &Survey, journals: &[Found], out: &Path) -> Result<ExitCode> {
    let place = |path: &Path| {
        Some((Path::new(".").join(path.parent()?).canonicalize().ok()?, path.file_name()?.to_owned()))
    };
    ensure!(
        place(out) != place(&survey.output),
        "the run will write {} itself; choose another name",
        shown(out)
    );
    ensure!(!journals.is_empty(), "no process of the run has called roctx or started the GPU runtime yet");
    rtl_run::check_output(out)?;
    let outcome = progress::spinner("writing the snapshot", || rtl_run::snapshot(survey, journals, out))?;
    say(Written { path: out.into(), instead_of: None, outcome });
    Ok(ExitCode::SUCCESS)
}
