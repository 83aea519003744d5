//! Puts the Python package, and through it the hooks for `--frameworks`, within Python's reach.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rtl_settings::Settings;

use super::cache::{self, File};
use super::prepend;

const NATIVE: (&[u8], u64) = rtl_embed::shared_library!(rtl_python);

macro_rules! sources {
    ($($name:literal),* $(,)?) => {
        [$(File::new($name, include_bytes!(concat!("../../../../python/", $name)))),*]
    };
}

pub fn inject(settings: &Settings, command: &mut Command) -> Result<()> {
    // Unasked, nothing else gets a PYTHONPATH: a shell script may act on whether there is one.
    let name = Path::new(command.get_program()).file_name().unwrap_or_default();
    let is_python = name.as_encoded_bytes().starts_with(b"python");
    if !(is_python || settings.frameworks.torch || settings.frameworks.triton) {
        return Ok(());
    }
    let sources = sources![
        "site/sitecustomize.py",
        "roctx/__init__.py",
        "roctx/_dataframes.py",
        "roctx/_library.py",
        "roctx/_messages.py",
        "roctx/_wrapping.py",
        "roctx/context_decorators.py",
        "roctx/_frameworks/__init__.py",
        "roctx/_frameworks/observer.py",
        "roctx/_frameworks/paths.py",
        "roctx/_frameworks/pytorch.py",
        "roctx/_frameworks/triton_launches.py",
        "roctx/_frameworks/wrappers.py",
    ];
    let native = File { name: "roctx/librtl_python.so", bytes: NATIVE.0, digest: NATIVE.1 };
    let folder = cache::unpack(&[&sources[..], &[native]].concat())?;
    prepend(command, "PYTHONPATH", folder.join("site").as_os_str());
    Ok(())
}
