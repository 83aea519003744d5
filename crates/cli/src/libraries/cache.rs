//! Where the files that `rtl` carries are unpacked for the loader, or Python, to read.
//!
//! A folder is named after its content and never removed, so a descendant that outlives its run, or
//! an upgrade of `rtl`, still finds it. What is in it gets executed, so only its owner may reach it.

use std::env;
use std::ffi::CString;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tempfile::NamedTempFile;

/// A file to unpack.
#[derive(Clone, Copy)]
pub struct File {
    /// Its path inside the folder.
    pub name: &'static str,
    pub bytes: &'static [u8],
    pub digest: u64,
}

impl File {
    pub fn new(name: &'static str, bytes: &'static [u8]) -> Self {
        let mut digest = DefaultHasher::new();
        digest.write(bytes);
        Self { name, bytes, digest: digest.finish() }
    }
}

/// Returns a folder that holds `files`. Its path can stand in a list such as `LD_PRELOAD`.
pub fn unpack(files: &[File]) -> Result<PathBuf> {
    let mut key = DefaultHasher::new();
    files.iter().for_each(|file| (file.name, file.digest).hash(&mut key));
    let key = format!("{:016x}", key.finish());

    let mut refusals = Vec::new();
    for place in places() {
        let attempt = place.prepare().and_then(|cache| {
            let folder = cache.join(&key);
            files.iter().try_for_each(|file| put(&folder.join(file.name), file.bytes))?;
            Ok(folder)
        });
        match attempt {
            Ok(folder) => return Ok(folder),
            Err(why) => refusals.push(format!("{}: {why:#}", place.parent.display())),
        }
    }
    bail!(
        "found no place to unpack the tracer ({}). Set XDG_CACHE_HOME to a folder of yours from which \
         programs may run",
        refusals.join("; ")
    )
}

/// A folder in which the cache could be made.
struct Place {
    parent: PathBuf,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The user named it for this purpose, and so vouches for the folders on the way to it.
    Chosen,
    Home,
    Temporary,
}

fn places() -> impl Iterator<Item = Place> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let own = [
        (variable("XDG_CACHE_HOME"), Kind::Chosen),
        (variable("HOME").map(|home| home.join(".cache")), Kind::Home),
        (variable("TMPDIR"), Kind::Temporary),
    ];
    let common = ["/tmp", "/var/tmp", "/dev/shm"].map(|path| (Some(path.into()), Kind::Temporary));
    own.into_iter().chain(common).filter_map(|(parent, kind)| Some(Place { parent: parent?, kind }))
}

impl Place {
    /// Makes the cache, or checks the one that is there.
    fn prepare(&self) -> Result<PathBuf> {
        let parent = self.resolve()?;
        let is_special = |byte: &u8| byte.is_ascii_whitespace() || b":$".contains(byte);
        ensure!(
            !parent.as_os_str().as_bytes().iter().any(is_special),
            "LD_PRELOAD cannot hold a path with a space, a colon or a dollar sign"
        );
        ensure!(!is_noexec(&parent)?, "it is mounted noexec");

        let cache = parent.join(format!("roctx-rtl-{}", user()));
        make_private(&cache)?;
        let found = fs::symlink_metadata(&cache)?;
        ensure!(
            found.is_dir() && found.uid() == user() && found.mode() & 0o077 == 0,
            "{} is not a folder that only you can reach",
            cache.display()
        );
        Ok(cache)
    }

    /// The parent's path without links, which somebody could redirect later.
    fn resolve(&self) -> Result<PathBuf> {
        match (self.kind, self.parent.parent()) {
            (Kind::Chosen, _) => DirBuilder::new().recursive(true).mode(0o700).create(&self.parent)?,
            (Kind::Home, Some(home)) if !self.parent.exists() => {
                // Under `sudo`, this keeps a folder of root's out of the user's home.
                ensure_guarded(&home.canonicalize()?)?;
                make_private(&self.parent)?;
            }
            _ => {}
        }
        let parent = self.parent.canonicalize()?;
        if self.kind != Kind::Chosen {
            ensure_guarded(&parent)?;
        }
        Ok(parent)
    }
}

/// Checks that no other user can swap `folder`, or what we put in it, for something else.
fn ensure_guarded(folder: &Path) -> Result<()> {
    /// What root is called inside a user namespace.
    const UNMAPPED: u32 = 65534;
    for step in folder.ancestors() {
        let found = fs::metadata(step)?;
        let shared = found.mode() & 0o022 != 0 && found.mode() & libc::S_ISVTX == 0;
        let trusted = [0, user(), UNMAPPED].contains(&found.uid());
        ensure!(trusted && !shared, "other users can change {}", step.display());
    }
    Ok(())
}

fn make_private(folder: &Path) -> io::Result<()> {
    unless_it_exists(DirBuilder::new().mode(0o700).create(folder))
}

/// Makes `path` hold `bytes`. No reader ever sees half of it.
fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let found = fs::symlink_metadata(path).ok();
    if found.as_ref().is_some_and(|it| it.is_file()) && fs::read(path).is_ok_and(|it| it == bytes) {
        return Ok(());
    }
    if bytes.len() as u64 > largest_file() {
        return Err(io::Error::other(format!("ulimit -f forbids a file of {} bytes", bytes.len())));
    }
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    if found.is_some() {
        return draft.persist(path).map(drop).map_err(|failure| failure.error);
    }
    // Another rank may have got here first. On NFS, replacing its file would break those who map it.
    unless_it_exists(draft.persist_noclobber(path).map(drop).map_err(|failure| failure.error))
}

fn unless_it_exists(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

fn is_noexec(folder: &Path) -> io::Result<bool> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    let mut status = MaybeUninit::uninit();
    // SAFETY: `path` is a C string, and `status` is read only after the call has filled it.
    unsafe {
        if libc::statvfs(path.as_ptr(), status.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(status.assume_init().f_flag & libc::ST_NOEXEC != 0)
    }
}

/// Writing past this would end `rtl` with `SIGXFSZ`.
fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is valid to write.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

fn user() -> u32 {
    // SAFETY: takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}
