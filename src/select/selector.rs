//! A parsed list of regions to select and to exclude.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::parse::{self, Dialect, SyntaxError};
use crate::pattern::Pattern;

/// The value of `RTL_SELECTED_REGIONS` or `-r`. The default is empty, and selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    pub(crate) items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// As written, without its `!`. A range of exactly this name always matches.
    pub text: String,
    pub excludes: bool,
    /// The steps of a path before the last, outermost first.
    pub outer: Vec<Pattern>,
    pub pattern: Pattern,
    pub occurrence: Option<Occurrence>,
}

#[derive(Clone, Debug)]
pub(crate) enum Occurrence {
    Span(RangeInclusive<u64>),
    Every(NonZeroU64),
}

impl Occurrence {
    pub fn includes(&self, nth: u64) -> bool {
        match self {
            Self::Span(span) => span.contains(&nth),
            Self::Every(stride) => nth % *stride == 0,
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.excludes { "!" } else { "" }, self.text)
    }
}

impl Selector {
    /// The selector for a comma-separated list of names in which no character is special.
    pub fn quote_names(names: &str) -> String {
        let quote = |name: &str| {
            let mut quoted = String::new();
            for (at, character) in name.char_indices() {
                let is_special = match character {
                    '!' => at == 0,
                    ':' => &name[..at] == "re",
                    '.' => name[..at].ends_with('.'),
                    other => matches!(other, '\\' | '*' | '/' | '['),
                };
                quoted.extend(is_special.then_some('\\'));
                quoted.push(character);
            }
            quoted
        };
        names.split(',').map(str::trim).map(quote).collect::<Vec<_>>().join(",")
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// False for a list of exclusions alone, which selects everything else.
    pub fn selects_by_name(&self) -> bool {
        self.items.iter().any(|item| !item.excludes)
    }
}

impl FromStr for Selector {
    type Err = SyntaxError;

    fn from_str(list: &str) -> Result<Self, SyntaxError> {
        Ok(Self { items: parse::items(list, Dialect::Regions)? })
    }
}

/// Prints text that parses to the same selector.
impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.items.iter().map(Item::to_string).collect::<Vec<_>>().join(","))
    }
}
