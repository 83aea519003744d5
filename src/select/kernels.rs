//! Selects kernels by name.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::str::FromStr;

use crate::abbreviation::abbreviate;
use crate::parse::{self, Dialect, ELLIPSIS, SyntaxError};
use crate::pattern::Pattern;
use crate::selector::Item;
use crate::sightings::{MAX_NAMES, nearest};

/// The value of `RTL_KERNELS`. The default admits every kernel.
#[derive(Clone, Debug, Default)]
pub struct KernelFilter {
    items: Vec<Item>,
}

impl KernelFilter {
    /// As if their lists were one.
    pub fn joined(filters: &[Self]) -> Self {
        let mut items = Vec::new();
        for filter in filters {
            let moved = |places: Range<usize>| places.start + items.len()..places.end + items.len();
            let own =
                filter.items.iter().map(|it| Item { alias_of: it.alias_of.clone().map(moved), ..it.clone() });
            items.append(&mut own.collect());
        }
        Self { items }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Whether to record the kernel that has these `spellings`. An item may match any of them.
    pub fn admits(&self, spellings: &[&str]) -> bool {
        let matches = |item| matches(item, spellings);
        let (excluded, wanted): (Vec<_>, Vec<_>) = self.items.iter().partition(|item| item.excludes);
        (wanted.is_empty() || wanted.into_iter().any(matches)) && !excluded.into_iter().any(matches)
    }
}

fn matches(item: &Item, spellings: &[&str]) -> bool {
    let matches = |name: &str| name == item.text || item.pattern.matches(name.as_bytes());
    let is_shortened = item.text.contains(ELLIPSIS);
    // A SYCL kernel's symbol is the name of a type, which other demanglers print like this.
    let is_sycl = spellings.last().is_some_and(|mangled| mangled.starts_with("_ZTS"));
    spellings.iter().any(|&name| matches(name) || (is_shortened && matches(&abbreviate(name))))
        || (is_sycl && matches(&format!("typeinfo name for {}", spellings[0])))
}

impl FromStr for KernelFilter {
    type Err = SyntaxError;

    fn from_str(list: &str) -> Result<Self, SyntaxError> {
        Ok(Self { items: parse::items(list, Dialect::Kernels)? })
    }
}

/// The kernels that a run's filters were asked about.
#[derive(Default)]
pub struct KernelSightings {
    names: BTreeSet<String>,
    /// By its text, each item and whether it matched.
    items: BTreeMap<String, (Item, bool)>,
}

impl KernelSightings {
    /// The first of the `spellings` is the one to suggest.
    pub fn note(&mut self, filter: &KernelFilter, spellings: &[&str]) {
        for (place, item) in filter.items.iter().enumerate() {
            let is_match = matches(item, spellings);
            for written in &filter.items[item.stands_for(place)] {
                self.items.entry(written.to_string()).or_insert_with(|| (written.clone(), false)).1 |=
                    is_match;
            }
        }
        if !filter.is_empty() && self.names.len() < MAX_NAMES {
            self.names.extend(spellings.first().map(|&name| name.into()));
        }
    }

    /// A line for each item that matched nothing.
    pub fn warnings(&self) -> Vec<String> {
        let unmatched = self.items.values().filter(|(_, has_matched)| !has_matched);
        let warning =
            |item| format!("'{item}' of RTL_KERNELS matched no selected kernel: {}", self.explain(item));
        unmatched.map(|(item, _)| warning(item)).collect()
    }

    fn explain(&self, item: &Item) -> String {
        let is_exact = matches!(item.pattern, Pattern::Exact(_));
        if is_exact && self.names.iter().any(|name| name.contains(&item.text)) {
            return format!(
                "for a part of a name, write '{}*{}*'",
                if item.excludes { "!" } else { "" },
                item.text
            );
        }
        nearest(&self.names, &item.text)
    }
}
