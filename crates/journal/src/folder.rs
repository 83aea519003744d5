//! The folder `OUT.journal/`, which is private to its owner.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rtl_sys::Descriptor;

/// An open folder of journals. Files are reached through its descriptor and never through a symlink,
/// so nothing that another user plants beside it is followed.
pub struct Folder {
    path: PathBuf,
    handle: File,
}

impl Folder {
    /// Where the journals of the trace `output` live.
    pub fn path_for(output: &Path) -> PathBuf {
        let mut path = output.as_os_str().to_owned();
        path.push(".journal");
        path.into()
    }

    /// Opens the folder for writing, and makes it if need be.
    pub fn create(output: &Path) -> io::Result<Self> {
        let path = Self::path_for(output);
        match DirBuilder::new().mode(0o700).create(&path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        let not_ours =
            || io::Error::other(format!("{} is in the way: it is no folder of yours", path.display()));
        match Self::open(output) {
            Ok(folder) if folder.is_ours() => Ok(folder),
            Err(error) if !matches!(error.raw_os_error(), Some(libc::ENOTDIR | libc::ELOOP)) => Err(error),
            _ => Err(not_ours()),
        }
    }

    pub fn open(output: &Path) -> io::Result<Self> {
        let path = Self::path_for(output);
        let handle =
            OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(&path)?;
        Ok(Self { path, handle })
    }

    /// Whether this user owns it. Where the file system changes owners, as NFS does for root, that is
    /// whoever owns a file that this user has just made.
    pub fn is_ours(&self) -> bool {
        let Ok(owner) = self.handle.metadata().map(|it| it.uid()) else { return false };
        let owner_of_new_file = || {
            let name = format!("probe-{}", crate::clock::now_ns());
            let owner = self.create_file(&name).ok()?.metadata().map(|it| it.uid());
            self.remove(&name);
            owner.ok()
        };
        // SAFETY: `geteuid` has no preconditions.
        owner == unsafe { libc::geteuid() } || Some(owner) == owner_of_new_file()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The names of its files, sorted.
    pub fn list(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        let listing =
            Descriptor::open(None, &CString::new(self.path.as_os_str().as_bytes())?, libc::O_DIRECTORY)?;
        listing.for_each_name(|name| names.extend(name.to_str().map(String::from)))?;
        names.sort();
        Ok(names)
    }

    pub fn read_only(&self, name: &str) -> io::Result<File> {
        self.open_file(name, libc::O_RDONLY)
    }

    pub fn read_write(&self, name: &str) -> io::Result<File> {
        self.open_file(name, libc::O_RDWR)
    }

    /// Fails if the file exists.
    pub fn create_file(&self, name: &str) -> io::Result<File> {
        self.open_file(name, libc::O_RDWR | libc::O_CREAT | libc::O_EXCL)
    }

    /// Puts a small file in place whole, or not at all.
    pub fn replace(&self, name: &str, content: &[u8]) -> io::Result<()> {
        check_size_limit(content.len() as u64)?;
        let temporary = format!("{name}.{}.tmp", crate::clock::now_ns());
        let written = self.create_file(&temporary)?.write_all_at(content, 0).and_then(|()| {
            let (from, to, folder) =
                (CString::new(&*temporary)?, CString::new(name)?, self.handle.as_raw_fd());
            // SAFETY: both names are C strings, and the descriptor is open.
            check(unsafe { libc::renameat(folder, from.as_ptr(), folder, to.as_ptr()) }).map(drop)
        });
        written.inspect_err(|_| self.remove(&temporary))
    }

    /// Removes a file, if it can.
    pub fn remove(&self, name: &str) {
        if let Ok(name) = CString::new(name) {
            // SAFETY: the name is a C string, and the descriptor is open.
            unsafe { libc::unlinkat(self.handle.as_raw_fd(), name.as_ptr(), 0) };
        }
    }

    pub fn remove_if_empty(&self) {
        let _ = fs::remove_dir(&self.path);
    }

    pub(crate) fn open_file(&self, name: &str, flags: libc::c_int) -> io::Result<File> {
        // Without O_NONBLOCK, opening a pipe would wait.
        let (name, flags) =
            (CString::new(name)?, flags | libc::O_NOFOLLOW | libc::O_CLOEXEC | libc::O_NONBLOCK);
        // SAFETY: the name is a C string, and the descriptor is open.
        let descriptor =
            check(unsafe { libc::openat(self.handle.as_raw_fd(), name.as_ptr(), flags, 0o600) })?;
        // SAFETY: the descriptor is new, and nobody else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        // A program that closed its standard streams may still write to their numbers.
        if descriptor <= libc::STDERR_FILENO { file.try_clone() } else { Ok(file) }
    }
}

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Fails where a file of this size would earn the program a `SIGXFSZ`.
pub(crate) fn check_size_limit(bytes: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid to write.
    unsafe { rtl_sys::syscall(libc::SYS_getrlimit, [libc::RLIMIT_FSIZE as usize, &raw mut limit as usize]) }?;
    if bytes > limit.rlim_cur { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}
