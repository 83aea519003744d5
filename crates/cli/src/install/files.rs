//! What goes into a prefix.

use std::any::TypeId;
use std::io;
use std::path::PathBuf;

use clap::{Arg, ValueHint};
use clap_complete::Shell;
use rtl_export::Format;
use rtl_settings::SETTINGS;

/// Stands in every file of ours whose name could also be somebody else's.
pub const SIGNATURE: &str = "Written by `rtl install`, which may replace it.";

pub struct File {
    /// Relative to the prefix.
    pub path: String,
    pub bytes: Vec<u8>,
    pub claim: Claim,
}

/// What to do about a file that is already there.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    /// The name is this project's, so the file is too.
    Ours,
    /// Keep a file that we did not write, and go on without ours.
    IfFree,
    /// Keep it too, but then the installation is not what the user asked for.
    MustBeFree,
}

macro_rules! from_repository {
    ($folder:literal: $($name:literal),+) => {
        [$(($name, include_str!(concat!("../../../../", $folder, "/", $name)))),+]
    };
}

pub fn library(bytes: &[u8]) -> File {
    File { path: "lib/libroctx_rtl.so".into(), bytes: bytes.into(), claim: Claim::Ours }
}

/// The headers have a folder of their own, which CMake and pkg-config name, since AMD's may be in the
/// same prefix. One-line headers under the usual names lead there.
pub fn headers() -> impl Iterator<Item = File> {
    let headers = from_repository!("include":
        "roctx.h",
        "roctx.hpp",
        "roctracer/roctx.h",
        "rocprofiler-sdk-roctx/defines.h",
        "rocprofiler-sdk-roctx/roctx.h",
        "rocprofiler-sdk-roctx/types.h",
        "rocprofiler-sdk-roctx/version.h"
    );
    headers.into_iter().flat_map(|(name, text)| {
        let up = "../".repeat(name.matches('/').count());
        let forward = format!("/* {SIGNATURE} */\n#include \"{up}roctx_rtl/{name}\"\n");
        [
            file(format!("include/roctx_rtl/{name}"), text, Claim::Ours),
            file(format!("include/{name}"), forward, Claim::IfFree),
        ]
    })
}

/// For pkg-config and for CMake.
pub fn packages() -> impl Iterator<Item = File> {
    let packages = from_repository!(
        "packaging": "roctx_rtl.pc", "roctx_rtl-config.cmake", "roctx_rtl-config-version.cmake"
    );
    packages.into_iter().map(|(name, text)| {
        let folder = if name.ends_with(".pc") { "pkgconfig" } else { "cmake/roctx_rtl" };
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        file(format!("lib/{folder}/{name}"), text, Claim::Ours)
    })
}

pub fn amd_package() -> impl Iterator<Item = File> {
    let package = from_repository!(
        "packaging": "rocprofiler-sdk-roctx-config.cmake", "rocprofiler-sdk-roctx-config-version.cmake"
    );
    package.into_iter().map(|(name, text)| {
        let path = format!("lib/cmake/rocprofiler-sdk-roctx/{name}");
        file(path, format!("# {SIGNATURE}\n{text}"), Claim::MustBeFree)
    })
}

pub fn completions(command: clap::Command) -> [File; 3] {
    let mut command = command.mut_subcommands(|subcommand| subcommand.mut_args(with_values));
    let shells = [
        (Shell::Bash, "share/bash-completion/completions/rtl"),
        (Shell::Zsh, "share/zsh/site-functions/_rtl"),
        (Shell::Fish, "share/fish/vendor_completions.d/rtl.fish"),
    ];
    shells.map(|(shell, path)| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "rtl", &mut script);
        script.extend(format!("# {SIGNATURE}\n").bytes());
        file(path.into(), script, Claim::IfFree)
    })
}

/// Tells a shell what follows a flag, or it offers files. Only here: in the real command, clap would then
/// refuse other spellings, and in its own words.
fn with_values(arg: Arg) -> Arg {
    let parsed = arg.get_value_parser().type_id();
    let setting = SETTINGS.iter().find(|setting| arg.get_long() == Some(setting.flag));
    match setting {
        Some(setting) if !setting.choices.is_empty() => arg.value_parser(setting.choices.to_vec()),
        // After a flag that can stand alone comes the program.
        Some(setting) if setting.value_name == "FILE" || setting.bare_value.is_some() => arg,
        _ if parsed == TypeId::of::<Format>() => arg.value_parser(Format::ALL.map(Format::name)),
        _ if parsed == TypeId::of::<PathBuf>() || arg.is_positional() || !arg.get_action().takes_values() => {
            arg
        }
        _ => arg.value_hint(ValueHint::Other),
    }
}

/// `rtl(1)`, and a page for each subcommand.
pub fn manual(command: clap::Command) -> io::Result<Vec<File>> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let page = |command: &clap::Command| {
        let page =
            clap_mangen::Man::new(command.clone()).source(concat!("roctx-rtl ", env!("CARGO_PKG_VERSION")));
        let mut text = format!(".\\\" {SIGNATURE}\n").into_bytes();
        page.render(&mut text)?;
        Ok(file(format!("share/man/man1/{}", page.get_filename()), text, Claim::IfFree))
    };
    [&command].into_iter().chain(command.get_subcommands().filter(|it| !it.is_hide_set())).map(page).collect()
}

fn file(path: String, bytes: impl Into<Vec<u8>>, claim: Claim) -> File {
    File { path, bytes: bytes.into(), claim }
}
