//! Outputs under temporary names. They get their own names only when all of them are whole.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;
use rtl_store::{Content, SQLITE_MAGIC, identify, temporary};
use tempfile::TempPath;

use crate::{Output, database};

pub struct Staging {
    /// The one path that may lead elsewhere, through a link or a pipe, because the user typed it.
    explicit: Option<PathBuf>,
    files: Vec<(TempPath, PathBuf)>,
    /// Parents first.
    new_folders: Vec<PathBuf>,
}

impl Staging {
    pub fn new(output: Output) -> Self {
        let explicit = output.is_explicit.then(|| output.path.to_owned());
        Self { explicit, files: Vec::new(), new_folders: Vec::new() }
    }

    pub fn is_explicit(&self, path: &Path) -> bool {
        self.explicit.as_deref() == Some(path)
    }

    /// Makes a folder, unless it is there. Several processes may make the same one at once.
    pub fn folder(&mut self, path: &Path) -> Result<()> {
        match temporary::create_output_folder(path) {
            Ok(()) => self.new_folders.push(path.to_owned()),
            Err(_) if path.is_dir() => {}
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                bail!("{} is a file, and this format needs a folder", path.display())
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Starts the file that will become `path`, and gives its temporary name too.
    pub fn file(&mut self, path: &Path) -> Result<(File, PathBuf)> {
        let target = self.is_explicit(path).then(|| fs::canonicalize(path).ok()).flatten();
        let path = target.map_or_else(|| std::path::absolute(path), Ok)?;
        check_replaceable(&path)?;
        let folder = fs::canonicalize(path.parent().context("it is a folder")?)?;
        let (file, temporary) = temporary::file_in(&folder, 0o666)?.into_parts();
        let name = temporary.to_path_buf();
        self.files.push((temporary, path));
        Ok((file, name))
    }

    pub fn publish(mut self) -> Result<()> {
        for (temporary, path) in self.files.drain(..) {
            temporary.persist(path).map_err(|failure| failure.error)?;
        }
        self.new_folders.clear();
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.files.clear();
        for folder in self.new_folders.iter().rev() {
            // This fails, rightly, if somebody else has put a file there.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// An export can be made again and a recording cannot, so no database is replaced but an export, and
/// no trace of PyTorch's, which is named as our timelines are.
fn check_replaceable(path: &Path) -> Result<()> {
    let Some(found) = fs::symlink_metadata(path).ok().filter(|found| !found.is_symlink()) else {
        return Ok(());
    };
    if found.is_dir() {
        bail!("it is a folder, and this format needs a file");
    }
    if !found.is_file() {
        bail!("it is a pipe or a device, and this format needs a file");
    }
    let is_precious = match identify(path)? {
        Content::Trace(_) | Content::OtherSqlite => !database::is_export(path),
        // No database is exported gzipped.
        Content::Gzip => unzips_to_database(File::open(path)?),
        Content::Empty | Content::Other => false,
    };
    if is_precious {
        bail!("it is a database that rtl convert did not write; remove it, or choose another name with -o");
    }
    if is_pytorch_trace(path)? {
        bail!("it is a trace of PyTorch's profiler; remove it, or choose another name with -o");
    }
    Ok(())
}

fn unzips_to_database(file: File) -> bool {
    let mut start = [0; SQLITE_MAGIC.len()];
    MultiGzDecoder::new(file).read_exact(&mut start).is_ok() && start == *SQLITE_MAGIC
}

fn is_pytorch_trace(path: &Path) -> Result<bool> {
    let (file, mut start) = (File::open(path)?, [0; 64]);
    let read = match identify(path)? {
        Content::Gzip => MultiGzDecoder::new(file).read_exact(&mut start),
        _ => (&file).read_exact(&mut start),
    };
    let first_key = start.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    Ok(read.is_ok() && first_key.starts_with(b"\"schemaVersion\""))
}
