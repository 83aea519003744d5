//! Finds the files that describe a binary: itself, its separate debug file, and that one's supplement.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, iter};

use memmap2::Mmap;
use object::Object;
use rtl_journal::stack::binary_identity;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";
/// More folders like the system's, with `:` between them.
const FOLDERS_VARIABLE: &str = "RTL_SYMBOL_PATH";

pub(crate) struct ElfFile {
    path: PathBuf,
    bytes: Mmap,
}

pub(crate) struct Files {
    /// None if it is gone or has changed.
    pub binary: Option<ElfFile>,
    pub debug: Option<ElfFile>,
    /// What `dwz` moved out of several debug files.
    pub supplement: Option<ElfFile>,
}

impl ElfFile {
    fn open(path: PathBuf) -> Option<Self> {
        // A trace may name anything, such as a pipe.
        let file = path.is_file().then(|| File::open(&path).ok())??;
        // SAFETY: as with any debugger, the file must not be cut short while it is read.
        Some(Self { bytes: unsafe { Mmap::map(&file) }.ok()?, path })
    }

    pub fn parse(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    fn identity(&self) -> Option<String> {
        Some(binary_identity(self.parse()?.build_id().ok().flatten(), &self.path))
    }

    fn has_debug_info(&self) -> bool {
        self.parse().is_some_and(|file| file.has_debug_symbols())
    }

    fn with_identity(paths: impl IntoIterator<Item = PathBuf>, identity: &str) -> Option<Self> {
        paths.into_iter().filter_map(Self::open).find(|file| file.identity().as_deref() == Some(identity))
    }

    /// The file that `.gnu_debuglink` names.
    fn linked(&self) -> Option<Self> {
        let (name, checksum) = self.parse()?.gnu_debuglink().ok()??;
        let folder = self.path.canonicalize().ok()?.parent()?.to_owned();
        let mirrors = folders().map(|root| root.join(folder.strip_prefix("/").unwrap_or(&folder)));
        let places = [folder.clone(), folder.join(".debug")].into_iter().chain(mirrors);
        places.filter_map(|place| Self::open(place.join(OsStr::from_bytes(name)))).find(|file| {
            let mut sum = flate2::Crc::new();
            sum.update(&file.bytes);
            sum.sum() == checksum
        })
    }

    fn supplement(&self) -> Option<Self> {
        let (name, build_id) = self.parse()?.gnu_debugaltlink().ok()??;
        let identity = binary_identity(Some(build_id), &self.path);
        let named = self.path.canonicalize().ok()?.with_file_name(OsStr::from_bytes(name));
        Self::with_identity(iter::once(named).chain(by_build_id(&identity)), &identity)
    }
}

impl Files {
    /// None if nothing describes this very build.
    pub fn find(path: &Path, identity: &str) -> Option<Self> {
        let binary = ElfFile::with_identity([path.into()], identity);
        let separate =
            || ElfFile::with_identity(by_build_id(identity), identity).or_else(|| binary.as_ref()?.linked());
        let debug = (!binary.as_ref().is_some_and(ElfFile::has_debug_info)).then(separate).flatten();
        let supplement = debug.as_ref().or(binary.as_ref())?.supplement();
        Some(Self { binary, debug, supplement })
    }
}

fn folders() -> impl Iterator<Item = PathBuf> {
    let given: Vec<_> = env::var_os(FOLDERS_VARIABLE).iter().flat_map(env::split_paths).collect();
    given.into_iter().chain([SYSTEM_FOLDER.into()])
}

/// The places for the debug file of a build id. The last is where debuginfod's clients keep theirs.
fn by_build_id(identity: &str) -> Vec<PathBuf> {
    let is_build_id = identity.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some((first, rest)) = identity.split_at_checked(2).filter(|_| is_build_id) else { return Vec::new() };
    let under = |variable, rest| env::var_os(variable).map(|folder| Path::new(&folder).join(rest));
    let cache = under("DEBUGINFOD_CACHE_PATH", "")
        .or_else(|| under("XDG_CACHE_HOME", "debuginfod_client"))
        .or_else(|| under("HOME", ".cache/debuginfod_client"));
    let installed = folders().map(|folder| folder.join(format!(".build-id/{first}/{rest}.debug")));
    installed.chain(cache.map(|cache| cache.join(identity).join("debuginfo"))).collect()
}
