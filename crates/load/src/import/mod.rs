//! Reads other tools' traces, and gzipped ones. The file that is given is only ever read.

mod builder;
mod kernel_name;
mod source;

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;
use rtl_store::{Content, SQLITE_MAGIC, Trace, Writer, identify};
use rusqlite::Connection;

use builder::Builder;
use source::Source;

const READABLE: &str = "rtl reads its own traces, rocm-trace-lite's and RPD's";

/// Writes a gzipped or foreign trace in our format, and returns what the user should be told.
pub fn import(file: &Path, output: &Path) -> Result<Vec<String>> {
    let name = file.display();
    let damaged = || format!("{name} is truncated or damaged");
    let folder = tempfile::tempdir_in(output.parent().unwrap_or(Path::new(".")))?;
    let copy = folder.path().join("copy.db");
    let connection = if identify(file)? == Content::Gzip {
        unzip(file, &copy)?;
        if let Content::Trace(_) = identify(&copy)? {
            // The error would name the copy.
            let rename = |error| format!("{error:#}").replace(&*copy.to_string_lossy(), &name.to_string());
            Trace::open(&copy).map_err(|error: anyhow::Error| anyhow::Error::msg(rename(error)))?;
            fs::rename(&copy, output)?;
            return Ok(Vec::new());
        }
        Trace::connect(&copy)
    } else if fs::metadata(log_of(file)).is_ok_and(|log| log.is_file() && log.len() > 0) {
        with_log(file, &copy)
    } else {
        Trace::connect(file)
    };
    let connection = connection.with_context(damaged)?;
    let Some(source) = Source::of(&connection).with_context(|| format!("cannot read {name}"))? else {
        bail!("{name} is an SQLite file, but not a trace: {READABLE}");
    };
    let mut builder = Builder::new(&source, Writer::create(output)?);
    source.for_each(|row| builder.take(&row)).with_context(|| format!("cannot import {name}"))?;
    builder.finish()?;
    Ok(source.caveat().map(|caveat| format!("{name}: {caveat}")).into_iter().collect())
}

fn unzip(file: &Path, copy: &Path) -> Result<()> {
    let failed = || format!("cannot unzip {}", file.display());
    let mut content = MultiGzDecoder::new(BufReader::new(File::open(file).with_context(failed)?));
    let mut start = Vec::new();
    content.by_ref().take(SQLITE_MAGIC.len() as u64).read_to_end(&mut start).with_context(failed)?;
    if start != SQLITE_MAGIC {
        bail!("{} is gzipped, but holds no trace database: {READABLE}", file.display());
    }
    io::copy(&mut SQLITE_MAGIC.chain(content), &mut File::create(copy)?).with_context(failed).map(drop)
}

fn log_of(file: &Path) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

/// A run that was killed leaves its rows in a write-ahead log, which SQLite reads only by changing it.
fn with_log(file: &Path, copy: &Path) -> Result<Connection> {
    for (from, to) in [(file.to_owned(), copy.to_owned()), (log_of(file), log_of(copy))] {
        io::copy(&mut File::open(from)?, &mut File::create(to)?)?;
    }
    Connection::open(copy)?.pragma_update(None, "journal_mode", "delete")?;
    Trace::connect(copy)
}
