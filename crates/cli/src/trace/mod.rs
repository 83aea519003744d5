//! `rtl trace`: runs a program under the tracer, and folds its journals when it ends.

pub mod counters;
mod flags;
mod present;
mod preset;
mod sampling;
mod signals;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, bail};
use rtl_journal::{ControlFile, clock};
use rtl_run::{Leader, RUN_VARIABLE, Run, shown};
use rtl_sampler::Sampler;
use rtl_settings::Settings;

use self::flags::Flags;
pub use self::flags::join_optional_values;
pub use self::signals::name as signal_name;
use self::signals::{Ended, Signals};
use crate::{Libraries, USAGE, interrupt, progress, say};

/// Run a program and record it
///
/// Leaves trace.db, trace_summary.txt and trace.json.gz, prints only to stderr, and ends with the
/// program's status. Each flag overrides the variable that is shown with it.
#[derive(clap::Args)]
#[command(override_usage = "rtl trace [OPTIONS] [--] <CMD>...")]
#[command(after_help = "\
Examples:
  rtl trace -r 'decode[100..110]' -- ./server
  rtl trace --frameworks torch -r model.layers.3 --stacks -- python3 train.py")]
pub struct Args {
    #[command(flatten)]
    flags: Flags,

    /// Run the program once for each pass of counters, instead of letting like launches take turns
    #[arg(long)]
    rerun: bool,

    /// Leave only the trace file, without the summary and the timeline
    #[arg(long)]
    no_export: bool,

    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args, libraries: &Libraries) -> Result<ExitCode> {
    // Before anything is written, so that a limit on file size is an error and not a signal.
    let signals = Signals::hold();
    let checked = args
        .flags
        .resolve()
        .and_then(|(variables, settings)| Ok((counters::runs(&settings, args.rerun)?, variables, settings)));
    let (runs, variables, settings) = match checked {
        Ok(resolved) => resolved,
        Err(error) => {
            say(format!("{error:#}"));
            return Ok(ExitCode::from(USAGE));
        }
    };
    settings.warnings.iter().for_each(say);
    let run = Run::begin(&settings, &|name| variables.lookup(name));
    let mut commands = Vec::new();
    for pass in 0..runs {
        let mut command = Command::new(&args.command[0]);
        command.args(&args.command[1..]).envs(variables.overrides()).env(RUN_VARIABLE, run.encode());
        command.envs(args.rerun.then(|| (rtl_counters::PASS_VARIABLE, pass.to_string())));
        libraries.inject(&settings, &mut command)?;
        commands.push(command);
    }
    let announce = |(at, command)| {
        args.rerun.then(|| say(format!("pass {} of {runs}", at + 1)));
        command
    };
    prepare(&run, &settings)?;

    let sampler = sampling::start(&run, &settings);
    let (ended, died_ns) = (signals.run(commands.into_iter().enumerate().map(announce)), clock::now_ns());
    sampler.into_iter().for_each(Sampler::stop);
    let Ended { pid, status, was_interrupted, .. } = match ended {
        Ok(ended) => ended,
        Err(error) => {
            run.abandon();
            return Ok(cannot_run(&args.command[0], &error));
        }
    };
    if let Some(signal) = status.signal() {
        say(format!("the program was killed by signal {signal} ({})", signals::name(signal)));
    }
    let finished = progress::spinner("writing the trace", || run.finish(Leader::Launcher { pid, died_ns }));
    finished.notes.iter().chain(&finished.failures).for_each(say);
    present::present(&finished.traces, !args.no_export);
    run.fold_latecomers().iter().for_each(say);
    if was_interrupted {
        interrupt::die_of(libc::SIGINT);
    }
    Ok(as_a_shell_would(status))
}

/// Finds out now, and not after the run, whether the trace can be written.
fn prepare(run: &Run, settings: &Settings) -> Result<()> {
    rtl_run::check_output(&run.output)?;
    if let Some(folder) =
        run.output.parent().filter(|it| !it.exists() && !settings.output.has_key_in_folder())
    {
        bail!(
            "cannot write {}: the folder {} does not exist; make it first",
            shown(&run.output),
            shown(folder)
        );
    }
    rtl_run::set_aside(&run.output, &run.id).iter().for_each(say);
    let folder = run.enlist(&run.output, settings);
    // With this file there, `rtl ctl` works before the program's first event.
    let created = folder.and_then(|folder| ControlFile::create(&folder, &run.id, &run.leader).map(drop));
    created.inspect_err(|_| run.abandon()).with_context(|| format!("cannot write {}", shown(&run.output)))
}

fn cannot_run(program: &OsString, error: &io::Error) -> ExitCode {
    let program = Path::new(program).display();
    if error.kind() == io::ErrorKind::NotFound {
        say(format!("cannot run {program}: command not found"));
        return ExitCode::from(127);
    }
    say(format!("cannot run {program}: {error}"));
    ExitCode::from(126)
}

fn as_a_shell_would(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
