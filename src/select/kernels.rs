//! Selects kernels by name.

use std::str::FromStr;

use crate::parse::{self, Dialect, SyntaxError};
use crate::selector::Item;

/// The value of `RTL_KERNELS`. The default admits every kernel.
#[derive(Clone, Debug, Default)]
pub struct KernelFilter {
    items: Vec<Item>,
}

impl KernelFilter {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Whether to record the kernel that has these `spellings`. An item may match any of them.
    pub fn admits(&self, spellings: &[&str]) -> bool {
        let matches =
            |item: &Item| spellings.iter().any(|&it| it == item.text || item.pattern.matches(it.as_bytes()));
        let (excluded, wanted): (Vec<_>, Vec<_>) = self.items.iter().partition(|item| item.excludes);
        (wanted.is_empty() || wanted.into_iter().any(matches)) && !excluded.into_iter().any(matches)
    }
}

impl FromStr for KernelFilter {
    type Err = SyntaxError;

    fn from_str(list: &str) -> Result<Self, SyntaxError> {
        Ok(Self { items: parse::items(list, Dialect::Kernels)? })
    }
}
