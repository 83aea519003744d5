//! `rtl doctor`: runs known work on this machine's GPU, untraced and traced, and compares.
//!
//! This process never loads HIP. Each run is `rtl doctor --work NAME` in a process of its own, so a
//! crash or a hang ends only that one. To add a check, see `checks/mod.rs`.

mod checks;
mod decoder;
mod gpu;
mod hip;
mod machine;
mod runner;
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use rtl_store::{printable, temporary};

use self::checks::{CHECKS, Check, Runs};
use self::runner::Runner;

/// Check that tracing works on this machine's GPU
///
/// Loads the machine's HIP, runs known work with and without the tracer, and compares the trace with
/// HIP's own events. It needs no compiler, and about 300 MB of the GPU's memory. The status is 0 if
/// every check holds, and 1 if not.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rtl doctor
  rtl doctor --gpu 3 --check graph
  rtl doctor --hip venv/lib/python3.12/site-packages/torch/lib/libamdhip64.so")]
pub struct Args {
    /// HIP's library [default: that of ROCM_PATH, of the loader, or of /opt/rocm]
    #[arg(long, value_name = "FILE")]
    hip: Option<PathBuf>,

    /// The GPU, as HIP counts them
    #[arg(long, value_name = "N", default_value_t = 0)]
    gpu: u16,

    /// Run only these checks
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.name)))]
    check: Vec<String>,

    /// After this long a run counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,

    /// Do the GPU's work for one check, and print what was measured
    #[arg(long, hide = true)]
    work: Option<String>,

    /// A command that starts each run on this host, such as numactl or another ROCm's loader
    #[arg(value_name = "LAUNCHER", last = true)]
    launcher: Vec<OsString>,
}

/// Why a check does not hold, and what the user can do.
struct Failure {
    cause: String,
    remedy: String,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(work) = &args.work {
        return worker::run(work, args.hip.as_deref(), args.gpu);
    }
    let mut folder = temporary::folder().context("cannot make a temporary folder; set TMPDIR")?;
    let runner = Runner::new(&args, folder.path(), Duration::from_secs(args.timeout.into()))?;
    machine::describe_host().iter().try_for_each(|(label, text)| line(label, text))?;
    match machine::find_gpu(&runner, args.gpu) {
        Ok(facts) => facts.iter().try_for_each(|(label, text)| line(label, text))?,
        Err(failure) => {
            print_failure("GPU", &failure)?;
            return Ok(ExitCode::FAILURE);
        }
    }

    writeln!(io::stdout())?;
    let is_wanted = |check: &&&Check| args.check.is_empty() || args.check.iter().any(|it| it == check.name);
    let (mut run, mut skipped, mut failed) = (0, 0, 0);
    for check in CHECKS.iter().filter(is_wanted) {
        let mut warnings = Vec::new();
        match examine(check, &runner, &mut warnings) {
            Ok(finding) if finding.starts_with("skipped: ") => {
                line(check.name, &finding)?;
                skipped += 1;
            }
            Ok(finding) => line(check.name, &format!("ok: {finding}"))?,
            Err(failure) => {
                print_failure(check.name, &failure)?;
                failed += 1;
            }
        }
        warnings.iter().try_for_each(|warning| line("", &format!("warning: {warning}")))?;
        run += 1;
    }
    writeln!(io::stdout())?;
    if failed == 0 {
        let rest = if skipped > 0 { format!("; {skipped} skipped") } else { String::new() };
        line("result", &format!("{} of {run} checks hold{rest}", run - skipped))?;
        return Ok(ExitCode::SUCCESS);
    }
    folder.disable_cleanup(true);
    let kept = folder.path().display();
    line("result", &format!("{failed} of {run} checks FAILED; their traces and output are in {kept}"))?;
    Ok(ExitCode::FAILURE)
}

/// Returns what was found, in a few words. The trace's own warnings are added to `warnings`.
fn examine(check: &Check, runner: &Runner, warnings: &mut Vec<String>) -> Result<String, Failure> {
    let untraced = runner.untraced(check.name).map_err(|error| Failure {
        cause: format!("without the tracer, {error:#}"),
        remedy: "the fault lies in ROCm or the GPU: see that the GPU is free and that rocminfo works".into(),
    })?;
    let failure = |cause| Failure { cause, remedy: check.remedy.into() };
    let (traced, trace) = runner
        .traced(check.name, check.flags)
        .map_err(|error| failure(format!("only when traced, {error:#}")))?;
    let judged = Runs::new(&untraced, &traced, trace).and_then(|runs| {
        *warnings = runs.column("SELECT DISTINCT message FROM warnings WHERE process_id IS NOT NULL OR message NOT LIKE '%serialised%'")?;
        (check.judge)(&runs)
    });
    judged.map_err(|error| failure(format!("{error:#}")))
}

fn print_failure(label: &str, Failure { cause, remedy }: &Failure) -> io::Result<()> {
    line(label, &format!("FAILED: {cause}"))?;
    line("", &format!("remedy: {remedy}"))
}

fn line(label: &str, text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{label:<10}{}", printable(text))
}
