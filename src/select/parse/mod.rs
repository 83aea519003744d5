//! Reads selector lists.

mod aliases;
mod name;
mod numbers;
mod split;

use std::fmt;

use regex::bytes::RegexBuilder;

use self::name::{Backslash, read_pattern};
pub(crate) use self::name::{ELLIPSIS, is_wildcard_hash};
use self::numbers::split_occurrence;
use self::split::{split, split_items};
use crate::pattern::Pattern;
use crate::selector::{Item, Step};

const MAX_BYTES: usize = 64 << 10;
/// Each range notes in one word which of the steps before a `/` it matched.
pub(crate) const MAX_OUTER_STEPS: usize = 64;

/// A selector that cannot be read, and the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// Counts characters, from 1.
    pub column: usize,
    /// The text that begins there.
    excerpt: String,
    problem: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "at column {} ('{}'): {}", self.column, self.excerpt, self.problem)
    }
}

impl std::error::Error for SyntaxError {}

/// A problem, and the part of the list that has it.
struct Fault<'a>(&'a str, String);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Regions,
    /// No paths and no occurrences: in a kernel's name, `/` and `[..]` are text.
    Kernels,
}

/// The items as written, and then their aliases.
pub(crate) fn items(list: &str, dialect: Dialect) -> Result<Vec<Item>, SyntaxError> {
    read_items(list, dialect).map_err(|Fault(part, problem)| {
        let before = &list[..split::offset(list, part)];
        SyntaxError { column: before.chars().count() + 1, excerpt: part.chars().take(40).collect(), problem }
    })
}

fn read_items(list: &str, dialect: Dialect) -> Result<Vec<Item>, Fault<'_>> {
    if let Some((at, _)) = list.char_indices().find(|&(at, _)| at >= MAX_BYTES) {
        return Err(Fault(&list[at..], format!("a selector may have at most {MAX_BYTES} bytes")));
    }
    let (mut items, mut outer_steps) = (Vec::new(), 0);
    let texts = split_items(list);
    for &text in &texts {
        let item = read_item(text, dialect)?;
        outer_steps += item.outer.len();
        if outer_steps > MAX_OUTER_STEPS {
            return Err(Fault(text, format!("a selector may have at most {MAX_OUTER_STEPS} slashes in all")));
        }
        items.push(item);
    }
    let aliases = aliases::of_items(list, &texts, &items, dialect);
    items.extend(aliases);
    Ok(items)
}

fn read_item(whole: &str, dialect: Dialect) -> Result<Item, Fault<'_>> {
    let (excludes, text) = whole.strip_prefix('!').map_or((false, whole), |rest| (true, rest.trim_start()));
    if text.is_empty() {
        return Err(Fault(whole, "a name must follow '!'".into()));
    }
    let item = if let Some(expression) = text.strip_prefix("re:") {
        Item::new(text, read_regex(expression).map_err(|problem| Fault(text, problem))?)
    } else if dialect == Dialect::Kernels {
        read_name(text, dialect, Backslash::Escapes)?
    } else {
        let (path, occurrence) = split_occurrence(text)?;
        let mut steps = split(path, '/');
        let last = steps.pop().expect("a split has at least one part");
        let outer = steps.into_iter().map(read_step).collect::<Result<_, _>>()?;
        Item { outer, occurrence, ..Item::new(text, read_pattern(last, dialect, Backslash::Escapes)?) }
    };
    Ok(Item { excludes, ..item })
}

/// Reads `text` as one name, in which a slash is no step of a path.
fn read_name(text: &str, dialect: Dialect, backslash: Backslash) -> Result<Item, Fault<'_>> {
    let (name, occurrence) = if dialect == Dialect::Regions { split_occurrence(text)? } else { (text, None) };
    Ok(Item { occurrence, ..Item::new(text, read_pattern(name, dialect, backslash)?) })
}

fn read_step(text: &str) -> Result<Step, Fault<'_>> {
    let read = |text| read_pattern(text, Dialect::Regions, Backslash::Escapes);
    // Brackets that are no valid occurrence, as in `layer[0..3]/mlp`, are part of the name.
    let by_occurrence = match split_occurrence(text) {
        Ok((name, Some(occurrence))) => Some((read(name)?, occurrence)),
        _ => None,
    };
    Ok(Step { pattern: read(text)?, by_occurrence })
}

fn read_regex(expression: &str) -> Result<Pattern, String> {
    if expression.is_empty() {
        return Err("a regular expression must follow 're:'".into());
    }
    // Every comma in an item has a backslash of its own before it.
    let built = RegexBuilder::new(&expression.replace("\\,", ",")).size_limit(1 << 20).build();
    built.map(Pattern::Regex).map_err(|error| {
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let hint = if cause.starts_with("unclosed") { "; a comma inside it is written '\\,'" } else { "" };
        format!("bad regular expression: {cause}{hint}")
    })
}
