//! Other readings of a list, which make a pasted name match although it has a special character.
//!
//! An alias is matched like any item, and a match counts for the written items that it stands for.

use std::ops::Range;

use super::name::Backslash;
use super::split::{characters, has_prefix, is_spaced, join, offset, split_at_commas, trim};
use super::{Dialect, read_name};
use crate::pattern::Pattern;
use crate::selector::Item;

/// `texts` are the parts of `list` that `items` were read from.
pub(super) fn of_items(list: &str, texts: &[&str], items: &[Item], dialect: Dialect) -> Vec<Item> {
    let mut aliases = Vec::new();
    let mut add = |written: Range<usize>, found: Vec<Item>| {
        let excludes = items[written.start].excludes;
        let stands_for = |alias| Item { excludes, alias_of: Some(written.clone()), ..alias };
        aliases.extend(found.into_iter().map(stands_for));
    };
    for (at, item) in items.iter().enumerate().filter(|(_, it)| !matches!(it.pattern, Pattern::Regex(_))) {
        add(at..at + 1, as_one_name(&item.text, !item.outer.is_empty(), dialect));
        add(at..at + 1, parts_as_names(&item.text, dialect));
        if item.text == "\"\"" {
            add(at..at + 1, vec![Item::new(&item.text, Pattern::Exact(Vec::new()))]);
        }
    }
    // A name with commas outside brackets: among other items if a space follows each, or else alone.
    let mut first = 0;
    for run in
        texts.chunk_by(|&before, &next| !has_prefix(before) && !has_prefix(next) && is_spaced(list, next))
    {
        if (2..texts.len()).contains(&run.len()) {
            add(first..first + run.len(), as_one_name(join(list, run), true, dialect));
        }
        first += run.len();
    }
    if let [first, ..] = texts
        && !texts.iter().any(|text| has_prefix(text))
    {
        let whole = trim(list);
        let indented = &list[..offset(list, whole) + whole.len()];
        if indented != *first {
            add(0..texts.len(), as_one_name(indented, true, dialect));
        }
    }
    aliases
}

/// `text` as one name, with each meaning that its backslashes may have.
fn as_one_name(text: &str, was_split: bool, dialect: Dialect) -> Vec<Item> {
    let has_backslash =
        characters(text).any(|(_, character, plain)| plain && character.is_ascii_alphabetic());
    let meanings: &[_] = match (has_backslash, was_split) {
        (true, _) => &[Backslash::Stays, Backslash::Spells],
        (false, true) => &[Backslash::Escapes],
        (false, false) => &[],
    };
    meanings.iter().filter_map(|&backslash| read_name(text, dialect, backslash).ok()).collect()
}

/// What looks like commas inside brackets may be a list of names such as `[begin` and `end]`. The
/// parts in between count too, unless they are spaced like the arguments of a template.
fn parts_as_names(text: &str, dialect: Dialect) -> Vec<Item> {
    let mut parts = split_at_commas(text);
    match parts[..] {
        [] | [_] => return Vec::new(),
        [first, second, .., last] if is_spaced(text, second) => parts = vec![first, last],
        _ => {}
    }
    let names = parts.into_iter().filter_map(|part| read_name(part, dialect, Backslash::Escapes).ok());
    names.filter(|name| matches!(name.pattern, Pattern::Exact(_))).collect()
}
