//! Lets a binary carry the shared library of its own package.
//!
//! `cargo install` copies binaries only, and stable Cargo has no way to ask for a `cdylib`'s path.
//! But it does tell the compiler where the `rlib` is, and one run of the compiler writes both.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro::TokenStream;

/// `shared_library!(name)` is the bytes of that `["cdylib", "rlib"]` crate's shared library and
/// their digest, as `(&'static [u8], u64)`. It is empty where nothing is linked, as in `cargo check`.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    let code = match rlib_of(&name.to_string()) {
        Some(rlib) => {
            let path = rlib.with_extension("so");
            embed(&path).unwrap_or_else(|error| {
                format!("compile_error!({:?})", format!("cannot embed {}: {error}", path.display()))
            })
        }
        None => "(&[], 0)".to_owned(),
    };
    code.parse().expect("the generated code is Rust")
}

fn embed(path: &Path) -> std::io::Result<String> {
    let path = std::path::absolute(path)?;
    let mut digest = DefaultHasher::new();
    digest.write(&fs::read(&path)?);
    Ok(format!("(include_bytes!({:?}), {}u64)", path.to_string_lossy(), digest.finish()))
}

/// Finds `--extern NAME=PATH.rlib` among the arguments of the compiler that runs this macro.
fn rlib_of(name: &str) -> Option<PathBuf> {
    let prefix = format!("{name}=");
    let arguments = env::args_os().flat_map(|argument| expand(&argument.to_string_lossy()));
    arguments
        .filter_map(|argument| argument.strip_prefix(&prefix).map(PathBuf::from))
        .find(|path| path.extension().is_some_and(|extension| extension == "rlib"))
}

/// Cargo passes a command line that is too long as `@FILE`, one argument a line.
fn expand(argument: &str) -> Vec<String> {
    match argument.strip_prefix('@').map(fs::read_to_string) {
        Some(Ok(lines)) => lines.lines().map(str::to_owned).collect(),
        _ => vec![argument.to_owned()],
    }
}
