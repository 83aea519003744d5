//! Temporary files and folders. Each is removed when it is dropped, or by [`remove_all`] when a signal
//! leaves no time for that.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use tempfile::{Builder, NamedTempFile, TempDir};

enum Made {
    File(PathBuf),
    Tree(PathBuf),
    /// Goes only if it is empty.
    Folder(PathBuf),
}

/// Unset in a traced program, whose forked child must find no lock held.
static MADE: OnceLock<Mutex<Vec<Made>>> = OnceLock::new();

/// A hidden file in `folder`, with `mode` less the umask.
pub fn file_in(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let mut builder = Builder::new();
    builder.prefix(".rtl-").suffix(".tmp").permissions(Permissions::from_mode(mode));
    // The error would name the temporary file, which means nothing to the user.
    let make = || builder.tempfile_in(folder).map_err(|error| error.kind().into());
    noted(make, |file| Made::File(file.path().into()))
}

/// A private folder in `TMPDIR`.
pub fn folder() -> io::Result<TempDir> {
    let make = || Builder::new().prefix("rtl-").permissions(Permissions::from_mode(0o700)).tempdir();
    noted(make, |folder| Made::Tree(folder.path().into()))
}

/// Makes a folder that is worth keeping only if something comes to stay in it.
pub fn create_output_folder(path: &Path) -> io::Result<()> {
    noted(|| fs::create_dir(path), |()| Made::Folder(path.into()))
}

fn noted<T>(make: impl FnOnce() -> io::Result<T>, describe: impl FnOnce(&T) -> Made) -> io::Result<T> {
    let Some(all) = MADE.get() else { return make() };
    let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
    make().inspect(|made| all.push(describe(made)))
}

/// From now on, remembers what [`remove_all`] must remove.
pub fn keep_track() {
    MADE.get_or_init(Mutex::default);
}

/// For a process that is about to end: a thread that makes another temporary file waits for ever.
pub fn remove_all() {
    let Some(all) = MADE.get() else { return };
    let all = all.lock().unwrap_or_else(PoisonError::into_inner);
    for made in all.iter().rev() {
        // What is not found has been removed, or has got its real name.
        let _ = match made {
            Made::File(path) => fs::remove_file(path),
            Made::Tree(path) => fs::remove_dir_all(path),
            Made::Folder(path) => fs::remove_dir(path),
        };
    }
    std::mem::forget(all);
}
