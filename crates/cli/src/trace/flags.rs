//! The flags of `rtl trace`, made from the table of settings. Each becomes its variable.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use rtl_settings::{Domains, SETTINGS, Setting, Settings, environment};

use super::counters::InputFile;
use super::preset::{self, Preset};
use crate::say;

const DOMAINS: &str = "RTL_DOMAINS";
const COUNTERS: &str = "RTL_COUNTERS";
const KERNELS: &str = "RTL_KERNELS";
const SAMPLE: &str = "RTL_SAMPLE";
const OUTPUT: &str = "RTL_OUTPUT";

pub struct Flags {
    values: BTreeMap<&'static str, String>,
    preset: Option<PathBuf>,
    counter_file: Option<PathBuf>,
}

/// The environment as the program will find it.
pub struct Variables(BTreeMap<&'static str, String>);

impl Variables {
    pub fn lookup(&self, variable: &str) -> Option<OsString> {
        self.0.get(variable).map(OsString::from).or_else(|| environment(variable))
    }

    pub fn overrides(&self) -> impl Iterator<Item = (&&'static str, &String)> {
        self.0.iter()
    }
}

impl Flags {
    pub fn resolve(self) -> Result<(Variables, Settings)> {
        let mut variables = Variables(self.values);
        if let Some(path) = &self.preset {
            let Preset { domains, sample, warnings } = preset::read(path)?;
            warnings.iter().for_each(say);
            variables.0.insert(DOMAINS, domains);
            if let Some(interval) = sample {
                variables.0.entry(SAMPLE).or_insert(interval);
            }
        }
        if let Some(path) = &self.counter_file {
            let InputFile { mut counters, kernels, warnings } = InputFile::read(path)?;
            warnings.iter().for_each(say);
            counters.extend(variables.0.remove(COUNTERS));
            variables.0.insert(COUNTERS, counters.join(","));
            if !kernels.is_empty() && variables.lookup(KERNELS).is_none_or(|it| it.is_empty()) {
                variables.0.insert(KERNELS, kernels.join(","));
            }
        }
        // With no variable set at all, the library would be idle.
        if variables.lookup(OUTPUT).is_none_or(|output| output.is_empty()) {
            variables.0.insert(OUTPUT, "trace.db".into());
        }
        let settings = Settings::read(&|name| variables.lookup(name)).map_err(|bad| {
            let by_flag = |setting: &&Setting| {
                setting.variable == bad.variable && variables.0.contains_key(bad.variable)
            };
            let flag = SETTINGS.iter().find(by_flag).map(|setting| format!("--{}", setting.flag));
            anyhow!(bad.describe(flag.as_deref().unwrap_or(bad.variable)))
        })?;
        Ok((variables, settings))
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let sys_trace =
            Arg::new("sys-trace").long("sys-trace").action(ArgAction::SetTrue).conflicts_with(DOMAINS);
        let preset =
            Arg::new("preset").long("preset").value_name("FILE").value_parser(value_parser!(PathBuf));
        let counter_file = Arg::new("input")
            .short('i')
            .long("input")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf));
        command
            .args(SETTINGS.iter().map(flag))
            .arg(counter_file.help("Take the counters from the `pmc:` lines of an input file of rocprof"))
            .arg(
                sys_trace.help("Record every domain: HIP, HSA and RCCL calls, copies and scratch memory too"),
            )
            .arg(
                preset
                    .conflicts_with_all([DOMAINS, "sys-trace"])
                    .help("Take the domains and the sampling from a JSON preset of rocprofiler-systems"),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn flag(setting: &Setting) -> Arg {
    let flag =
        Arg::new(setting.variable).long(setting.flag).short(setting.short).value_name(setting.value_name);
    let flag = flag.help(format!("{} [env: {}]", setting.help, setting.variable));
    match setting.bare_value {
        Some(value) => flag.num_args(0..=1).require_equals(true).default_missing_value(value),
        None if setting.is_list => flag.action(ArgAction::Append),
        None => flag,
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |setting: &Setting| {
            let values: Vec<_> = matches.get_many::<String>(setting.variable)?.map(String::as_str).collect();
            Some((setting.variable, values.join(",")))
        };
        let mut values: BTreeMap<_, _> = SETTINGS.iter().filter_map(given).collect();
        values.extend(matches.get_flag("sys-trace").then(|| (DOMAINS, Domains::ALL.to_string())));
        let [preset, counter_file] = ["preset", "input"].map(|name| matches.get_one(name).cloned());
        Ok(Self { values, preset, counter_file })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// Lets `rtl trace --debug 2 ./app` mean `--debug=2`, and so for `--sample 2ms`, while `--debug ./app` still runs the program.
pub fn join_optional_values(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_none_or(|command| command != "trace") {
        return words;
    }
    let mut at = 2;
    while let Some(word) =
        words.get(at).and_then(|word| word.to_str()).filter(|it| it.starts_with('-') && *it != "--")
    {
        let is_this = |it: &&Setting| {
            word == format!("--{}", it.flag) || it.short.is_some_and(|short| word == format!("-{short}"))
        };
        let is_number = |next: &&OsString| {
            let number = |text: &str| {
                ["us", "ms", "s"].iter().find_map(|it| text.strip_suffix(it)).unwrap_or(text).parse::<f32>()
            };
            next.to_str()
                .is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()) && number(it).is_ok())
        };
        match (SETTINGS.iter().find(is_this), words.get(at + 1).filter(is_number)) {
            (Some(Setting { bare_value: Some(_), .. }), Some(number)) => {
                words[at] = format!("{word}={}", number.display()).into();
                words.remove(at + 1);
            }
            (Some(Setting { bare_value: None, .. }), _) => at += 1,
            _ => at += usize::from(["--preset", "-i", "--input"].contains(&word)),
        }
        at += 1;
    }
    words
}
