//! `rtl status`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use anyhow::{Result, ensure};
use rtl_journal::Liveness;
use rtl_report::Status;
use rtl_run::Survey;
use rtl_store::{Process, temporary};

use crate::view::View;
use crate::{progress, say};

/// Show where a live, hung or dead run stands: open ranges and unfinished kernels
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  rtl status trace.db")]
pub struct Args {
    /// Traces, whether or not they have been written yet
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    view: View,
}

pub fn run(Args { files, view }: Args) -> Result<ExitCode> {
    let (mut alive, mut stragglers) = (Vec::new(), Vec::new());
    for survey in files.iter().filter_map(|file| Survey::of(&rtl_run::trace_name(file)).transpose()) {
        let survey = survey?;
        // A trace under this name would be an earlier run's.
        let is_starting = survey
            .live_run()
            .is_some_and(|run| survey.journals_of(&run).is_empty() && !survey.is_folded(&run));
        ensure!(
            !is_starting,
            "{} is being written, but no process has called roctx or started the GPU runtime yet",
            survey.output.display()
        );
        for straggler in survey.live_stragglers().filter(|_| survey.folder.is_ours()) {
            let folder = temporary::folder()?;
            let path = folder.path().join("straggler.db");
            match rtl_run::snapshot(&survey, slice::from_ref(straggler), &path) {
                Err(_) if survey.is_gone(straggler) => continue,
                written => written?,
            };
            stragglers.push((path, folder));
        }
        alive.extend(
            survey.journals.into_iter().filter(|it| it.liveness == Liveness::Alive).map(|it| it.name),
        );
    }
    let files = Vec::from_iter(files.iter().chain(stragglers.iter().map(|(path, _)| path)).cloned());
    let trace = progress::spinner("reading", || rtl_load::load(&files, None))?;
    trace.notes.iter().for_each(say);
    // A live process's trace ends at the moment when its journal was read.
    let now_ns = |process: &Process| alive.contains(&process.journal).then_some(process.end_ns);
    view.print(&Status::of(&trace, &now_ns)?)
}
