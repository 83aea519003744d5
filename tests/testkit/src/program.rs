//! Compiles a C, C++ or HIP source once, and keeps the result under `target/`.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::paths::{library_dir, profile_dir, root};
use crate::rocm::Rocm;
use crate::scratch::Scratch;

/// A source file and how to build it. The project's `include/` is always searched.
#[derive(Clone)]
#[must_use]
pub struct Program {
    source: PathBuf,
    rocm: Rocm,
    linked: bool,
    hsa: bool,
    library_name: Option<String>,
    flags: Vec<String>,
}

impl Program {
    /// `source` is relative to the top of the repository, and ends in `.c`, `.cpp` or `.hip`.
    pub fn new(source: impl AsRef<Path>) -> Self {
        let source = root().join(source);
        Self {
            source,
            rocm: Rocm::chosen(),
            linked: false,
            hsa: false,
            library_name: None,
            flags: Vec::new(),
        }
    }

    /// Builds against this release, whichever is chosen.
    pub fn on(self, rocm: Rocm) -> Self {
        Self { rocm, ..self }
    }

    /// Links with `-lroctx_rtl`, ahead of ROCm, even if the program calls nothing in it.
    pub fn linked(self) -> Self {
        Self { linked: true, ..self }
    }

    /// Builds against the chosen ROCm's HSA headers and `libhsa-runtime64`.
    pub fn hsa(self) -> Self {
        Self { hsa: true, ..self }
    }

    /// Builds a shared library with this file name instead of a program.
    pub fn shared(self, file_name: &str) -> Self {
        Self { library_name: Some(file_name.into()), ..self }.flags(["-shared", "-fPIC"])
    }

    /// More flags, which follow the source on the command line.
    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Returns the result, alone in its folder. It is built again when the source, the flags, the
    /// chosen ROCm, or a header in `include/`, in `examples/` or beside the source has changed.
    pub fn build(&self) -> PathBuf {
        let command = self.command();
        let stem = self.source.file_stem().expect("the source is a file").to_string_lossy();
        let name = self.library_name.as_deref().unwrap_or(&stem);
        let key = self.fingerprint(&command);
        let folder = profile_dir().join(format!("test-programs/{name}-{key:016x}"));
        let program = folder.join(name);

        let _only_builder = lock(&folder);
        if !program.exists() {
            let unfinished = folder.join("unfinished");
            compile(&command, &unfinished);
            fs::rename(unfinished, &program).expect("the compiler left its output");
        }
        program
    }

    /// Compiles it afresh, and returns what the compiler printed.
    pub fn messages(&self) -> String {
        compile(&self.command(), &Scratch::new().join("program"))
    }

    fn command(&self) -> Vec<String> {
        let rocm = self.rocm;
        let extension = self.source.extension().and_then(|extension| extension.to_str());
        let is_hip = extension == Some("hip");
        let mut command = match extension {
            Some("c") => vec!["cc".into()],
            Some("cpp") => vec!["c++".into()],
            Some("hip") => rocm.hip_compiler(),
            _ => panic!("{} is not C, C++ or HIP", self.source.display()),
        };
        if extension != Some("c") {
            command.push("-std=c++17".into());
        }
        command.extend(["-O1", "-pthread"].map(String::from));
        command.push(format!("-I{}", root().join("include").display()));
        command.push(self.source.display().to_string());
        if self.linked {
            let folder = library_dir().display().to_string();
            command.extend([format!("-L{folder}"), format!("-Wl,-rpath,{folder}")]);
            command.extend(["-Wl,--no-as-needed", "-lroctx_rtl"].map(String::from));
        }
        command.extend(self.flags.iter().cloned());
        if is_hip || self.hsa {
            command.extend(rocm.search_flags());
        }
        command.extend(is_hip.then(|| "-lamdhip64".into()));
        command.extend(self.hsa.then(|| "-lhsa-runtime64".into()));
        command
    }

    fn fingerprint(&self, command: &[String]) -> u64 {
        let mut inputs = vec![self.source.clone()];
        find_headers(&root().join("include"), &mut inputs);
        find_headers(&root().join("examples"), &mut inputs);
        find_headers(&self.source.with_file_name(""), &mut inputs);
        inputs.sort();
        let mut hasher = DefaultHasher::new();
        command.hash(&mut hasher);
        for input in inputs {
            let text = fs::read(&input).unwrap_or_else(|error| panic!("{}: {error}", input.display()));
            text.hash(&mut hasher);
        }
        hasher.finish()
    }
}

fn find_headers(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.is_dir() {
            find_headers(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "h" || extension == "hpp") {
            found.push(path);
        }
    }
}

/// Keeps other threads and processes out of `folder` until the result is dropped.
fn lock(folder: &Path) -> File {
    fs::create_dir_all(folder).expect("target/ is writable");
    let lock = File::open(folder).expect("the folder was just made");
    // SAFETY: the descriptor is open.
    let status = unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX) };
    assert_eq!(status, 0, "cannot lock {}", folder.display());
    lock
}

fn compile(command: &[String], output: &Path) -> String {
    let result = Command::new(&command[0]).args(&command[1..]).arg("-o").arg(output).output();
    let result = result.unwrap_or_else(|error| panic!("cannot run {}: {error}", command[0]));
    let messages = String::from_utf8_lossy(&result.stderr);
    assert!(result.status.success(), "{}\n{messages}", command.join(" "));
    messages.into_owned()
}
