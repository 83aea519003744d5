//! Spans of numbers, and the occurrence at the end of a name.

use std::ops::RangeInclusive;

use super::Fault;
use super::split::characters;
use crate::selector::Occurrence;

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && leading_digits(text) == text.len()
}

/// The `100..110` that `text` begins with.
pub(super) fn leading_span(text: &str) -> Option<&str> {
    let first = leading_digits(text);
    let last = leading_digits(text[first..].strip_prefix("..")?);
    (first > 0 && last > 0).then(|| &text[..first + 2 + last])
}

fn read_number(digits: &str) -> Result<u64, Fault<'_>> {
    digits.parse().map_err(|_| Fault(digits, "the number is too large".into()))
}

/// Reads `5`, `5..` or `5..9`.
pub(super) fn read_span(text: &str) -> Result<RangeInclusive<u64>, Fault<'_>> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let span = read_number(first)?..=if last.is_empty() { u64::MAX } else { read_number(last)? };
    if span.is_empty() {
        return Err(Fault(text, format!("the span runs backwards; write {last}..{first}")));
    }
    Ok(span)
}

pub(super) fn split_occurrence(text: &str) -> Result<(&str, Option<Occurrence>), Fault<'_>> {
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
