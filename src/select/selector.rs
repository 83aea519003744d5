//! A parsed list of regions to select and to exclude.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use crate::parse::{self, Dialect, ELLIPSIS, SyntaxError, is_wildcard_hash};
use crate::pattern::Pattern;

/// The value of `RTL_SELECTED_REGIONS` or `-r`. The default is empty, and selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    list: String,
    /// The items as written, and then their aliases.
    pub(crate) items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// As written, without its `!`. A range of exactly this name always matches.
    pub text: String,
    pub excludes: bool,
    /// The steps of a path before the last, outermost first.
    pub outer: Vec<Step>,
    pub pattern: Pattern,
    pub occurrence: Option<Occurrence>,
    /// For another reading of some written items, their places in the list.
    pub alias_of: Option<Range<usize>>,
}

impl Item {
    pub fn new(text: &str, pattern: Pattern) -> Self {
        Self {
            text: text.into(),
            excludes: false,
            outer: Vec::new(),
            pattern,
            occurrence: None,
            alias_of: None,
        }
    }

    /// The written items that have matched when this one, at `place` in the list, has.
    pub fn stands_for(&self, place: usize) -> Range<usize> {
        self.alias_of.clone().unwrap_or(place..place + 1)
    }
}

/// `layer[5]` before a slash is both a range of that name and the fifth `layer`.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub pattern: Pattern,
    pub by_occurrence: Option<(Pattern, Occurrence)>,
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
            let is_bracket = |it| matches!(it, '[' | '(' | '{' | '<');
            escape(name, |at, it| it == '/' || is_bracket(it) || (it == '.' && name[..at].ends_with('.')))
        };
        names.split(',').map(str::trim).map(quote).collect::<Vec<_>>().join(",")
    }

    /// One name for people to read and paste, so with few backslashes. An index such as `[5]` may follow.
    pub fn quote_label(name: &str, has_index: bool) -> String {
        escape(name, |at, character| match character {
            ',' => true,
            // Without an index, the whole name matches as it is.
            '/' => has_index,
            '.' => name[..at].ends_with(|it: char| it.is_ascii_digit()) && name[at..].starts_with(".."),
            _ => character.is_whitespace() && (at == 0 || at + character.len_utf8() == name.len()),
        })
    }

    pub(crate) fn written(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.alias_of.is_none())
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// False for a list of exclusions alone, which selects everything else.
    pub fn selects_by_name(&self) -> bool {
        self.items.iter().any(|item| !item.excludes)
    }
}

/// Puts a backslash before what is special in any item, and before what `is_special_too` picks by its place.
fn escape(name: &str, is_special_too: impl Fn(usize, char) -> bool) -> String {
    let mut escaped = String::new();
    for (at, character) in name.char_indices() {
        let is_special = match character {
            '\\' | '*' | ELLIPSIS => true,
            '#' => is_wildcard_hash(name, at),
            '!' => at == 0,
            ':' => &name[..at] == "re",
            _ => is_special_too(at, character),
        };
        escaped.extend(is_special.then_some('\\'));
        escaped.push(character);
    }
    escaped
}

impl FromStr for Selector {
    type Err = SyntaxError;

    fn from_str(list: &str) -> Result<Self, SyntaxError> {
        let items = parse::items(list, Dialect::Regions)?;
        Ok(Self { list: if items.is_empty() { String::new() } else { list.into() }, items })
    }
}

/// Prints text that parses to the same selector.
impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.list)
    }
}
