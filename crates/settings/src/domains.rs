//! The kinds of event that can be recorded, under AMD's names.

use std::fmt;
use std::str::FromStr;

use crate::domain::Domain;
use crate::values::{keyword, words};

const NAMES: [(&str, Domain); 9] = [
    ("marker_api", Domain::MarkerApi),
    ("kernel_dispatch", Domain::KernelDispatch),
    ("memory_copy", Domain::MemoryCopy),
    ("hip_runtime_api", Domain::HipRuntimeApi),
    ("hip_compiler_api", Domain::HipCompilerApi),
    ("hsa_core_api", Domain::HsaCoreApi),
    ("hsa_api", Domain::HsaApi),
    ("rccl_api", Domain::RcclApi),
    ("scratch_memory", Domain::ScratchMemory),
];

impl Domain {
    /// The inverse of `as u32`.
    pub fn from_number(number: u32) -> Option<Self> {
        NAMES.get(number as usize).map(|&(_, domain)| domain)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domains(u16);

impl Default for Domains {
    fn default() -> Self {
        Self::of(&[Domain::MarkerApi, Domain::KernelDispatch])
    }
}

impl Domains {
    pub const ALL: Self = Self((1 << NAMES.len()) - 1);

    fn of(domains: &[Domain]) -> Self {
        Self(domains.iter().fold(0, |bits, &domain| bits | 1 << domain as u16))
    }

    /// The domains that one of AMD's names stands for.
    fn named(word: &str) -> Result<Self, String> {
        use Domain::*;
        Ok(match word.to_ascii_lowercase().as_str() {
            "hip_api" => Self::of(&[HipRuntimeApi, HipCompilerApi]),
            "hsa_api" => Self::of(&[HsaCoreApi, HsaApi]),
            "hsa_amd_ext_api" => Self::of(&[HsaApi]),
            "marker_core_api" | "roctx" => Self::of(&[MarkerApi]),
            _ => Self::of(&[keyword(word, &NAMES)?]),
        })
    }

    #[inline]
    pub fn contains(self, domain: Domain) -> bool {
        self.0 & 1 << domain as u16 != 0
    }

    /// A bit for each domain, by its number.
    pub fn bits(self) -> u32 {
        self.0.into()
    }

    pub(crate) fn insert(&mut self, domain: Domain) {
        self.0 |= 1 << domain as u16;
    }

    /// A list written for AMD's tools, without the domains that we lack. Each of those gets a warning.
    pub fn keep_known(list: &str, warnings: &mut Vec<String>) -> String {
        let (known, unknown): (Vec<_>, Vec<_>) = words(list).partition(|word| Self::named(word).is_ok());
        warnings.extend(
            unknown.iter().map(|word| format!("the domain '{word}' is not supported, and is left out")),
        );
        known.join(",")
    }
}

impl FromStr for Domains {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut bits = 0;
        for word in words(list) {
            bits |= Self::named(word).map_err(|expected| format!("'{word}' is no domain; {expected}"))?.0;
        }
        if bits == 0 { Err("expected at least one domain".into()) } else { Ok(Self(bits)) }
    }
}

impl fmt::Display for Domains {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<_> =
            NAMES.iter().filter(|(_, domain)| self.contains(*domain)).map(|(name, _)| *name).collect();
        out.write_str(&names.join(","))
    }
}
