//! The one table of settings behind the `RTL_` variables and the flags of `rtl trace`.

#![forbid(unsafe_code)]

mod domain;
mod domains;
mod output;
mod profiling;
mod rank;
mod table;
mod values;

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use rtl_select::{KernelFilter, Period, Policy, Selector};

pub use domain::Domain;
pub use domains::Domains;
pub use output::OutputName;
pub use profiling::ThreadTrace;
pub use rank::rank;
pub use table::{SETTINGS, Setting};
pub use values::{Frameworks, Mode};

/// Looks up a variable. [`environment`] is the real one.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

pub fn environment(variable: &str) -> Option<OsString> {
    std::env::var_os(variable)
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub output: OutputName,
    pub selector: Selector,
    pub policy: Policy,
    pub mode: Mode,
    pub debug: u8,
    pub kernels: KernelFilter,
    pub period: Option<Period>,
    pub slower_than: Option<Duration>,
    /// In bytes.
    pub keep_last: Option<u64>,
    pub flush_interval: Option<Duration>,
    /// Includes the HIP domain in mode `hip`.
    pub domains: Domains,
    pub frameworks: Frameworks,
    pub stacks: bool,
    /// The interval between samples of the host's threads.
    pub sample: Option<Duration>,
    /// Names of counters and sets, as they were given.
    pub counters: Vec<String>,
    thread_trace: ThreadTrace,
    /// The variables that were set, with their values.
    pub given: Vec<(&'static str, String)>,
    /// What was understood but cannot be done, a line each.
    pub warnings: Vec<String>,
}

/// A value that is not allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadSetting {
    pub variable: &'static str,
    pub value: String,
    pub problem: String,
}

impl BadSetting {
    /// The message, with the setting called `name`.
    pub fn describe(&self, name: &str) -> String {
        const SHOWN: usize = 120;
        let value: String = self.value.chars().take(SHOWN).collect();
        let cut = if value.len() < self.value.len() { "..." } else { "" };
        format!("bad value '{value}{cut}' for {name}: {}", self.problem)
    }
}

impl fmt::Display for BadSetting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.describe(self.variable))
    }
}

impl std::error::Error for BadSetting {}

impl Settings {
    /// Whether any variable asks for a trace. If none does, the library is idle.
    pub fn are_requested(lookup: Lookup) -> bool {
        let is_set = |setting: &Setting| lookup(setting.variable).is_some_and(|value| !value.is_empty());
        SETTINGS.iter().any(|setting| setting.variable != "RTL_DEBUG" && is_set(setting))
    }

    pub fn read(lookup: Lookup) -> Result<Self, BadSetting> {
        let mut settings = Self::default();
        for setting in SETTINGS {
            settings.take(setting, lookup)?;
        }
        if settings.mode == Mode::Hip {
            settings.domains.insert(Domain::HipRuntimeApi);
        }
        if settings.slower_than.is_some() && !settings.selector.selects_by_name() {
            let variable = "RTL_SLOWER_THAN";
            return Err(BadSetting {
                variable,
                value: settings.value_of(variable).unwrap_or_default().into(),
                problem: "it needs regions to time; name them with -r or RTL_SELECTED_REGIONS".into(),
            });
        }
        settings.check_profiling()?;
        Ok(settings)
    }

    pub fn value_of(&self, variable: &str) -> Option<&str> {
        self.given.iter().find(|(name, _)| *name == variable).map(|(_, value)| value.as_str())
    }

    fn take(&mut self, setting: &Setting, lookup: Lookup) -> Result<(), BadSetting> {
        let read =
            |variable| lookup(variable).filter(|value| !value.is_empty()).map(|value| (variable, value));
        let own = read(setting.variable);
        let stand_in = setting.stand_in.as_ref().filter(|_| own.is_none());
        let Some((variable, raw)) = own.or_else(|| read(stand_in?.variable)) else { return Ok(()) };

        let bad = |problem| BadSetting { variable, value: raw.to_string_lossy().into_owned(), problem };
        let text = raw.to_str().ok_or_else(|| bad("expected UTF-8 text".into()))?;
        let text = match stand_in {
            Some(stand_in) => (stand_in.translate)(text, &mut self.warnings),
            None => text.to_owned(),
        };
        if !text.trim().is_empty() {
            (setting.apply)(self, &text).map_err(bad)?;
            self.given.push((setting.variable, text));
        }
        Ok(())
    }
}
