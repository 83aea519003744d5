//! The libraries that `rtl` carries, and how they get into a program.

mod cache;
mod frameworks;

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::{Result, ensure};
use rtl_companions::{DROP_IN, SWITCHES, WRAPPERS};
use rtl_settings::{Domain, Settings};

use cache::File;

const WRAPPED: [Domain; 3] = [Domain::HipRuntimeApi, Domain::HipCompilerApi, Domain::RcclApi];

pub struct Libraries {
    tracer: File,
}

impl Libraries {
    /// Takes the bytes of `libroctx_rtl.so` and their digest.
    pub const fn new((bytes, digest): (&'static [u8], u64)) -> Self {
        Self { tracer: File { name: "libroctx_rtl.so", bytes, digest } }
    }

    /// The bytes of `libroctx_rtl.so`.
    pub(crate) fn tracer(&self) -> Result<&'static [u8]> {
        ensure!(!self.tracer.bytes.is_empty(), "this rtl was built without its library; build it with Cargo");
        Ok(self.tracer.bytes)
    }

    /// Makes `command`, and all that it starts, load the tracer and what `settings` need beside it.
    pub fn inject(&self, settings: &Settings, command: &mut Command) -> Result<()> {
        self.tracer()?;
        let companions = DROP_IN.iter().chain([&WRAPPERS, &SWITCHES]).map(|it| File::new(it.name, it.bytes));
        let files: Vec<File> = [self.tracer].into_iter().chain(companions).collect();
        let folder = cache::unpack(&files)?;

        let wraps = WRAPPED.iter().any(|&domain| settings.domains.contains(domain));
        let preloads = files.iter().filter(|file| match file.name {
            name if name == WRAPPERS.name => wraps,
            name if name == SWITCHES.name => !wraps && settings.policy.start_paused,
            _ => true,
        });
        let paths: Vec<OsString> = preloads.map(|file| folder.join(file.name).into()).collect();
        // Ours come first, so that they also win over an AMD library that the user preloads.
        prepend(command, "LD_PRELOAD", &paths.join(OsStr::new(":")));
        // AddressSanitizer ends a program in which it is not the first library, lest an earlier one
        // take `malloc` from it. Ours do not.
        prepend(command, "ASAN_OPTIONS", OsStr::new("verify_asan_link_order=0"));
        // The tracer sets these too, but another library's constructor may start the GPU before its own runs.
        command.envs(rtl_run::gpu_runtime::variables(&folder.join(self.tracer.name)));
        frameworks::inject(settings, command)
    }
}

/// Puts `first` at the front of the colon-separated list that `command` would find in `variable`.
fn prepend(command: &mut Command, variable: &str, first: &OsStr) {
    let rest = match command.get_envs().find(|(name, _)| *name == variable) {
        Some((_, value)) => value.map(OsStr::to_owned),
        None => env::var_os(variable),
    };
    let mut list = first.to_owned();
    if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    command.env(variable, list);
}
