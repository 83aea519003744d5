//! Reads selector lists.

use std::fmt;
use std::ops::RangeInclusive;

use regex::bytes::RegexBuilder;

use crate::pattern::{Pattern, Piece};
use crate::selector::{Item, Occurrence};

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

pub(crate) fn items(list: &str, dialect: Dialect) -> Result<Vec<Item>, SyntaxError> {
    read_items(list, dialect).map_err(|Fault(part, problem)| {
        let before = &list[..part.as_ptr().addr() - list.as_ptr().addr()];
        SyntaxError { column: before.chars().count() + 1, excerpt: part.chars().take(40).collect(), problem }
    })
}

fn read_items(list: &str, dialect: Dialect) -> Result<Vec<Item>, Fault<'_>> {
    if let Some((at, _)) = list.char_indices().find(|&(at, _)| at >= MAX_BYTES) {
        return Err(Fault(&list[at..], format!("a selector may have at most {MAX_BYTES} bytes")));
    }
    let (mut items, mut outer_steps) = (Vec::new(), 0);
    for text in split(list, ',').into_iter().map(trim).filter(|text| !text.is_empty()) {
        let item = read_item(text, dialect)?;
        outer_steps += item.outer.len();
        if outer_steps > MAX_OUTER_STEPS {
            return Err(Fault(text, format!("a selector may have at most {MAX_OUTER_STEPS} slashes in all")));
        }
        items.push(item);
    }
    Ok(items)
}

fn read_item(whole: &str, dialect: Dialect) -> Result<Item, Fault<'_>> {
    let (excludes, text) = whole.strip_prefix('!').map_or((false, whole), |rest| (true, rest.trim_start()));
    if text.is_empty() {
        return Err(Fault(whole, "a name must follow '!'".into()));
    }
    let (outer, pattern, occurrence) = if let Some(expression) = text.strip_prefix("re:") {
        (Vec::new(), read_regex(expression).map_err(|problem| Fault(text, problem))?, None)
    } else if dialect == Dialect::Kernels {
        (Vec::new(), read_pattern(text)?, None)
    } else {
        let (path, occurrence) = split_occurrence(text)?;
        let mut steps = split(path, '/').into_iter().map(read_pattern).collect::<Result<Vec<_>, _>>()?;
        let last = steps.pop().expect("a split has at least one part");
        (steps, last, occurrence)
    };
    Ok(Item { text: text.into(), excludes, outer, pattern, occurrence })
}

/// Each character with its place, and whether a backslash made it plain. A last backslash is itself.
fn characters(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut rest = text.char_indices();
    std::iter::from_fn(move || match rest.next()? {
        (at, '\\') => Some((at, rest.next().map_or('\\', |(_, next)| next), true)),
        (at, character) => Some((at, character, false)),
    })
}

fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, ..) in characters(text).filter(|&(_, character, plain)| character == separator && !plain) {
        parts.push(&text[start..at]);
        start = at + 1;
    }
    parts.push(&text[start..]);
    parts
}

/// Drops the space around an item, but not one that a backslash made plain.
fn trim(text: &str) -> &str {
    let text = text.trim_start();
    let mut space_from = None;
    for (at, character, plain) in characters(text) {
        space_from = (character.is_whitespace() && !plain).then(|| space_from.unwrap_or(at));
    }
    &text[..space_from.unwrap_or(text.len())]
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

fn read_pattern(text: &str) -> Result<Pattern, Fault<'_>> {
    let (mut pieces, mut read_to) = (Vec::new(), 0);
    let mut after_digit = false;
    for (at, character, plain) in characters(text) {
        let begins_number = character.is_ascii_digit() && !plain && !after_digit;
        after_digit = character.is_ascii_digit();
        if at < read_to {
            continue;
        }
        if let Some(span) = begins_number.then(|| leading_span(&text[at..])).flatten() {
            pieces.push(Piece::Number(read_span(span)?));
            read_to = at + span.len();
        } else if character == '*' && !plain {
            pieces.push(Piece::AnyText);
        } else {
            pieces.extend(character.encode_utf8(&mut [0; 4]).bytes().map(Piece::Byte));
        }
    }
    Ok(Pattern::from_pieces(pieces))
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && leading_digits(text) == text.len()
}

/// The `100..110` that `text` begins with.
fn leading_span(text: &str) -> Option<&str> {
    let first = leading_digits(text);
    let last = leading_digits(text[first..].strip_prefix("..")?);
    (first > 0 && last > 0).then(|| &text[..first + 2 + last])
}

fn read_number(digits: &str) -> Result<u64, Fault<'_>> {
    digits.parse().map_err(|_| Fault(digits, "the number is too large".into()))
}

/// Reads `5`, `5..` or `5..9`.
fn read_span(text: &str) -> Result<RangeInclusive<u64>, Fault<'_>> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let span = read_number(first)?..=if last.is_empty() { u64::MAX } else { read_number(last)? };
    if span.is_empty() {
        return Err(Fault(text, format!("the span runs backwards; write {last}..{first}")));
    }
    Ok(span)
}

fn split_occurrence(text: &str) -> Result<(&str, Option<Occurrence>), Fault<'_>> {
    let bracket = characters(text).filter(|&(_, character, plain)| character == '[' && !plain).last();
    let Some((at @ 1.., ..)) = bracket else { return Ok((text, None)) };
    let Some(inside) = text[at + 1..].strip_suffix(']') else { return Ok((text, None)) };
    let from_zero =
        || Fault(&text[at..], "occurrences count from 1; for a bracket in a name, write '\\['".into());

    let occurrence = if let Some(stride) = inside.strip_prefix("every ").filter(|it| is_number(it)) {
        Occurrence::Every(read_number(stride)?.try_into().map_err(|_| from_zero())?)
    } else if is_number(inside.strip_suffix("..").unwrap_or(inside)) || leading_span(inside) == Some(inside) {
        match read_span(inside)? {
            // No occurrence, and a likely name: `layer[0]`.
            _ if inside == "0" => return Ok((text, None)),
            span if *span.start() == 0 => return Err(from_zero()),
            span => Occurrence::Span(span),
        }
    } else {
        return Ok((text, None));
    };
    Ok((&text[..at], Some(occurrence)))
}
