//! The `rtl` command. Each subcommand is a module with its `Args` and a `run`.

mod convert;
mod counters;
mod ctl;
mod diff;
mod doctor;
mod info;
mod input;
mod install;
mod interrupt;
mod kernels;
mod libraries;
mod merge;
mod open;
mod profile;
mod progress;
mod regions;
mod report;
mod sigset;
mod status;
mod summary;
mod trace;
mod view;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

pub use libraries::Libraries;

/// The status for a mistake on the command line.
const USAGE: u8 = 2;

/// Trace the AMD GPU kernels inside the roctx regions that you select.
#[derive(Parser)]
#[command(name = "rtl", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  rtl trace -r decode -- ./server && rtl regions trace.db
  rtl report pytorch_trace.json.gz")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Trace(trace::Args),
    Summary(summary::Args),
    Regions(regions::Args),
    Profile(profile::Args),
    Kernels(kernels::Args),
    Diff(diff::Args),
    Info(info::Args),
    Report(report::Args),
    Open(open::Args),
    Convert(convert::Args),
    Merge(merge::Args),
    Status(status::Args),
    Ctl(ctl::Args),
    Doctor(doctor::Args),
    Counters(counters::Args),
    Install(install::Args),
}

pub fn main(libraries: &Libraries) -> ExitCode {
    let command = match Cli::try_parse_from(trace::join_optional_values(std::env::args_os().collect())) {
        Ok(cli) => cli.command,
        Err(error) => return usage_error(&error),
    };
    if !matches!(command, Command::Trace(_)) {
        // SAFETY: ignoring needs no handler. A limit on file size is then an error, with a message.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        interrupt::clean_up_on(&[libc::SIGINT, libc::SIGTERM, libc::SIGHUP]);
    }
    // As with diff(1), status 1 is kept for a difference.
    let on_error =
        if matches!(command, Command::Diff(_)) { ExitCode::from(USAGE) } else { ExitCode::FAILURE };
    let outcome = match command {
        Command::Trace(args) => trace::run(args, libraries),
        Command::Status(args) => status::run(args),
        Command::Ctl(args) => ctl::run(args),
        Command::Summary(args) => summary::run(args),
        Command::Regions(args) => regions::run(args),
        Command::Profile(args) => profile::run(args),
        Command::Kernels(args) => kernels::run(args),
        Command::Counters(args) => counters::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Info(args) => info::run(args),
        Command::Report(args) => report::run(args),
        Command::Open(args) => open::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Merge(args) => merge::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Install(args) => install::run(args, libraries),
    };
    outcome.unwrap_or_else(|error| {
        // If the cause is that an interrupt took the files away, this waits for the signal to end `rtl`.
        rtl_store::temporary::remove_all();
        let io_error = error.root_cause().downcast_ref::<io::Error>();
        if io_error.is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS; // `rtl summary | head`
        }
        say(format!("{error:#}"));
        on_error
    })
}

/// Prints one line to stderr. Whatever a terminal would obey in it is spelled out.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "rtl: {}", rtl_store::printable(&message.to_string()));
}

/// Prints the help that was asked for, or else clap's complaint as one line.
fn usage_error(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let paragraphs =
        text.split("\n\n").filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
    let one_line = |part: &str| part.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    let complaint = paragraphs.map(one_line).collect::<Vec<_>>().join("; ");
    say(format!("{} (see --help)", complaint.trim_start_matches("error: ")));
    ExitCode::from(USAGE)
}
