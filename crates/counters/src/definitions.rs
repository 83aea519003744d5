//! The counters of one architecture, by name.

use std::collections::BTreeMap;

use crate::{Architecture, Installed, SETS, built_in};

#[derive(Clone, Debug)]
pub struct Definition {
    pub source: Source,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Raw {
        block: String,
        event: u32,
    },
    /// The text of a [`crate::Formula`]. It is parsed only if it is asked for.
    Derived(String),
}

pub struct Definitions {
    pub architecture: Architecture,
    pub by_name: BTreeMap<String, Definition>,
    /// Whether AMD's file is among them.
    pub are_installed: bool,
}

impl Definitions {
    /// Those that need no file: all that the sets use.
    pub fn built_in(architecture: Architecture) -> Self {
        Self { architecture, by_name: built_in::definitions(architecture), are_installed: false }
    }

    /// The installed ones, and the built-in ones that they lack.
    pub fn new(architecture: Architecture, installed: Option<&Installed>) -> Self {
        let mut this = Self { are_installed: installed.is_some(), ..Self::built_in(architecture) };
        let definitions = installed.into_iter().flat_map(|it| it.definitions(architecture));
        this.by_name.extend(definitions.filter(|(name, it)| !halves_the_reads(architecture, name, it)));
        this
    }

    /// The name as it is defined, if `name` differs from just one only in case.
    pub fn spelling(&self, name: &str) -> Option<&str> {
        if let Some((exact, _)) = self.by_name.get_key_value(name) {
            return Some(exact);
        }
        let mut alike = self.by_name.keys().filter(|it| it.eq_ignore_ascii_case(name));
        alike.next().filter(|_| alike.next().is_none()).map(String::as_str)
    }

    /// The complaint about a name that is not here, with the nearest that are.
    pub fn unknown(&self, name: &str) -> String {
        let wanted: String = name.chars().take(80).collect();
        let mut message = format!("{} has no counter '{wanted}'", self.architecture);
        let nearest = self.nearest(&wanted.to_uppercase());
        if !nearest.is_empty() {
            message += &format!("; did you mean {}?", nearest.join(", "));
        } else {
            message += ".";
        }
        if !self.are_installed {
            message += " AMD's definitions were not found, so only the built-in counters are known; set \
                        ROCPROFILER_METRICS_PATH to the folder with counter_defs.yaml or config.yaml.";
        }
        message + " `rtl counters` lists them"
    }

    fn nearest(&self, wanted: &str) -> Vec<&str> {
        const SUGGESTIONS: usize = 3;
        let names = self.by_name.keys().map(String::as_str).chain(SETS.iter().map(|set| set.name));
        let mut near: Vec<_> = names
            .filter_map(|name| {
                let upper = name.to_uppercase();
                let distance = strsim::osa_distance(&upper, wanted);
                let is_near = distance <= wanted.len().div_ceil(3) || upper.contains(wanted);
                is_near.then_some((distance, name))
            })
            .collect();
        near.sort_unstable();
        near.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect()
    }
}

/// AMD's definitions for gfx950 take `TCC_BUBBLE` for the reads of 128 bytes, as on gfx942. On gfx950
/// it stays 0, so those reads pass for 64 bytes.
fn halves_the_reads(architecture: Architecture, name: &str, definition: &Definition) -> bool {
    let uses_bubbles = matches!(&definition.source, Source::Derived(text) if text.contains("TCC_BUBBLE"));
    architecture == Architecture::Gfx950 && uses_bubbles && ["FETCH_SIZE", "BANDWIDTH_EA"].contains(&name)
}
