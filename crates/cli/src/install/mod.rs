//! `rtl install`.

mod files;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::CommandFactory;

use crate::{Cli, Libraries, say};
use files::{Claim, File, SIGNATURE};

/// Install the library, its headers, CMake and pkg-config files, completions and man pages
///
/// Prints the path of each file that it writes. It never replaces a file of another package.
/// `rtl trace` works without any of this.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  rtl install --prefix ~/.local")]
pub struct Args {
    /// The folder that gets lib/, include/ and share/, such as ~/.local
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    prefix: PathBuf,

    /// Also answer CMake's find_package(rocprofiler-sdk-roctx), so that projects written for AMD's
    /// library build with this one
    #[arg(long)]
    as_rocprofiler_sdk_roctx: bool,
}

pub fn run(args: Args, libraries: &Libraries) -> Result<ExitCode> {
    let mut all = vec![files::library(libraries.tracer()?)];
    all.extend(files::headers());
    all.extend(files::packages());
    if args.as_rocprofiler_sdk_roctx {
        all.extend(files::amd_package());
    }
    all.extend(files::completions(Cli::command()));
    all.extend(files::manual(Cli::command())?);

    let prefix = std::path::absolute(expand_home(args.prefix))?;
    let path = |file: &File| prefix.join(&file.path);
    let (taken, free): (Vec<_>, Vec<_>) =
        all.iter().partition(|file| file.claim != Claim::Ours && is_foreign(&path(file)));
    if let Some(file) = taken.iter().find(|file| file.claim == Claim::MustBeFree) {
        bail!(
            "{} belongs to another package, so nothing was installed. Choose another --prefix, and put it \
             first in CMAKE_PREFIX_PATH",
            path(file).display()
        );
    }

    for file in &free {
        write(&path(file), &file.bytes).with_context(|| format!("cannot write {}", path(file).display()))?;
    }
    for file in taken {
        say(format!("kept {}, which belongs to another package", path(file).display()));
    }
    // Only now, so that a reader that stops early cannot cut the installation short.
    for file in free {
        writeln!(io::stdout(), "{}", rtl_store::printable(&path(file).to_string_lossy()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The shell leaves the tilde in `--prefix=~/.local` alone.
fn expand_home(prefix: PathBuf) -> PathBuf {
    match (prefix.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => prefix,
    }
}

fn is_foreign(path: &Path) -> bool {
    let is_signed = || fs::read_to_string(path).is_ok_and(|text| text.contains(SIGNATURE));
    fs::symlink_metadata(path).is_ok_and(|found| !(found.is_file() && is_signed()))
}

/// Renames a new file into place: writing into the old library would crash the programs that run on it.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mode = if bytes.starts_with(b"\x7fELF") { 0o777 } else { 0o666 }; // less the umask
    let mut draft = rtl_store::temporary::file_in(folder, mode)?;
    draft.write_all(bytes)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}
