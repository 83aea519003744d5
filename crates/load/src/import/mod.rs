//! Reads other tools' traces, and gzipped ones. The file that is given is only ever read.
//!
//! Each format has an importer, which gives typed [`events`] to the one [`Builder`].

mod builder;
mod database;
mod events;
pub mod files;
mod formats;
mod input;
mod json;
mod kernel_name;
mod lite;
mod numbers;
mod pytorch;
mod rocprof;
mod rpd;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rtl_store::{Content, Metadata, Trace, Warning, Writer, identify};

use builder::Builder;
use formats::Format;
use input::Progress;

const READABLE: &str =
    "rtl reads its own traces and those of PyTorch's profiler, rocprofv3, RPD and rocm-trace-lite";

/// The tag of the fact that names an imported trace's format.
const IMPORTED_FROM: &str = "imported_from";

/// About how much of an import is spent in reading; the rest is spent in writing.
const READING: f64 = 0.6;

/// Writes a gzipped or foreign trace in our format, and returns what the user should be told.
pub fn import(file: &Path, output: &Path, progress: Progress) -> Result<Vec<String>> {
    let (name, format) = (file.display().to_string(), formats::of(file)?);
    let reading = &|part| progress(part * READING);
    let folder = tempfile::tempdir_in(output.parent().unwrap_or(Path::new(".")))?;
    let (copy, mut database) = (folder.path().join("copy.db"), file);
    if matches!(format, Format::Sqlite) && identify(file)? == Content::Gzip {
        let unzipped = io::copy(&mut input::bytes(file, reading)?, &mut File::create(&copy)?);
        unzipped.with_context(|| format!("cannot unzip {name}"))?;
        if let Content::Trace(_) = identify(&copy)? {
            // The error would name the copy.
            let rename = |error| format!("{error:#}").replace(&*copy.to_string_lossy(), &name);
            Trace::open(&copy).map_err(|error: anyhow::Error| anyhow::Error::msg(rename(error)))?;
            fs::rename(&copy, output)?;
            return Ok(Vec::new());
        }
        database = &copy;
    }

    let (mut builder, mut caveat) = (Builder::new(Writer::create(output)?), None);
    let origin = match format {
        Format::PyTorch => {
            pytorch::import(input::text(file, reading)?, &mut builder).map(|()| pytorch::ORIGIN.into())
        }
        Format::RocprofJson => {
            rocprof::json::import(file, &mut builder, reading).map(|()| rocprof::json::ORIGIN.into())
        }
        Format::RocprofCsv => {
            rocprof::csv::import(file, &mut builder, reading).map(|()| rocprof::csv::ORIGIN.into())
        }
        Format::Sqlite => {
            let connection = &database::open(database, &copy)
                .with_context(|| format!("{name} is truncated or damaged"))?;
            if rocprof::database::is_in(connection) {
                rocprof::database::import(connection, &mut builder).map(|()| rocprof::database::ORIGIN.into())
            } else if rpd::is_in(connection) {
                rpd::import(connection, &mut builder)
            } else if lite::is_in(connection) {
                lite::import(connection, &mut builder).map(|it| caveat = it).map(|()| lite::ORIGIN.into())
            } else if ["A", "OPS", "HIP", "HSA"]
                .iter()
                .any(|table| database::has(connection, table, "BeginNs"))
            {
                bail!("{name} is {}", formats::ROCPROF_V1)
            } else if database::has(connection, "StringIds", "value") {
                bail!("{name} is an export of Nsight Systems, which rtl does not read")
            } else {
                bail!("{name} is an SQLite file, but not a trace: {READABLE}")
            }
        }
    };
    let origin: String = origin.with_context(|| format!("cannot import {name}"))?;
    let notes = builder.finish(&name, &origin, &|part| progress(READING + part * (1.0 - READING)));
    let notes = notes.with_context(|| format!("cannot import {name}"))?;
    Ok(notes.into_iter().chain(caveat.map(|caveat| format!("{name}: {caveat}"))).collect())
}

/// What the importers found amiss. The reports show it among the trace's warnings; other commands must say it.
pub fn warnings(trace: &Trace) -> Result<Vec<String>> {
    let is_imported = trace.all::<Metadata>()?.iter().any(|fact| fact.tag == IMPORTED_FROM);
    let found = trace.all::<Warning>()?.into_iter().filter(|it| is_imported && it.process_id.is_none());
    Ok(found.map(|warning| format!("warning: {}", warning.message)).collect())
}
