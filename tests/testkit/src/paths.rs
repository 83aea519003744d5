//! Where the sources are, and what `cargo test` has built from them.

use std::env;
use std::path::{Path, PathBuf};

/// The top of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in tests/")
}

/// The folder that holds `libroctx_rtl.so`. It is the test binary's own, because `cargo test` does
/// not copy libraries up from there.
pub fn library_dir() -> PathBuf {
    env::current_exe().expect("the test binary has a path").with_file_name("")
}

pub fn library() -> PathBuf {
    built(library_dir().join("libroctx_rtl.so"))
}

pub fn simgpu_library() -> PathBuf {
    built(library_dir().join("libsimgpu.so"))
}

pub fn rtl() -> PathBuf {
    built(profile_dir().join("rtl"))
}

/// The interpreter that has the packages of `tests/*/requirements*.txt`.
pub fn python() -> PathBuf {
    let python = target_dir().join("venv/bin/python");
    assert!(python.exists(), "{} is missing; `make venv` creates it", python.display());
    python
}

/// Tests run from its folder `deps`, and the benchmark from the folder itself.
pub(crate) fn profile_dir() -> PathBuf {
    let own = library_dir();
    if own.ends_with("deps") { own.with_file_name("") } else { own }
}

pub(crate) fn target_dir() -> PathBuf {
    profile_dir().parent().expect("tests run from target/PROFILE/deps").into()
}

fn built(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing; run `cargo test` at the top level", path.display());
    path
}
