//! Reads the pattern for one name, including the marks that reports put into names.

use super::numbers::{leading_span, read_span};
use super::split::characters;
use super::{Dialect, Fault};
use crate::pattern::{Pattern, Piece};

/// Stands where a report has left a part of a name out.
pub(crate) const ELLIPSIS: char = '…';
/// A report never cuts a range's name shorter than this, so the `…` of `loading…` is the program's.
const SHORTEST_CUT_BYTES: usize = 24;

/// What a backslash before a letter means. Before anything else it makes that character plain.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backslash {
    /// The letter alone.
    Escapes,
    /// Itself, as in `C:\data`.
    Stays,
    /// The character that a report spells as `\n`, `\u{1b}` or `\xFF`.
    Spells,
}

pub(super) fn read_pattern(text: &str, dialect: Dialect, backslash: Backslash) -> Result<Pattern, Fault<'_>> {
    let text = if dialect == Dialect::Kernels { without_tie_break(text) } else { text };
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
            continue;
        }
        if plain && character.is_ascii_alphabetic() && backslash != Backslash::Escapes {
            if let Some((bytes, length)) = spelled(&text[at..]).filter(|_| backslash == Backslash::Spells) {
                pieces.extend(bytes.into_iter().map(Piece::Byte));
                read_to = at + length;
                continue;
            }
            pieces.push(Piece::Byte(b'\\'));
        }
        match (character, dialect) {
            _ if plain => push_character(&mut pieces, character),
            ('*', _) => pieces.push(Piece::AnyText),
            ('#', Dialect::Regions) if is_wildcard_hash(text, at) => pieces.push(Piece::AnyNumber),
            // It says only that namespaces are missing, as they are from the kernel's abbreviation.
            (ELLIPSIS, Dialect::Kernels) if at == 0 => {}
            (ELLIPSIS, Dialect::Kernels) => pieces.push(Piece::AnyText),
            (ELLIPSIS, _) if at >= SHORTEST_CUT_BYTES && at + ELLIPSIS.len_utf8() == text.len() => {
                pieces.push(Piece::AnyText);
            }
            _ => push_character(&mut pieces, character),
        }
    }
    Ok(Pattern::from_pieces(pieces))
}

fn push_character(pieces: &mut Vec<Piece>, character: char) {
    pieces.extend(character.encode_utf8(&mut [0; 4]).bytes().map(Piece::Byte));
}

/// Whether the `#` at `at` can be a number that a report has folded. That of `ProfilerStep#*` cannot.
pub(crate) fn is_wildcard_hash(text: &str, at: usize) -> bool {
    let touches = |it: char| it.is_alphanumeric() || it == '*';
    !text[..at].ends_with(touches) && !text[at + 1..].starts_with(touches)
}

/// Without the ` (2)` that tells apart two kernels whose shortened names are equal.
fn without_tie_break(text: &str) -> &str {
    let parts = text.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
    let numbered = parts.filter(|(name, number)| name.contains(ELLIPSIS) && number.parse::<u32>().is_ok());
    numbered.map_or(text, |(name, _)| name)
}

/// The bytes that the start of `text` spells, and the length of that spelling.
fn spelled(text: &str) -> Option<(Vec<u8>, usize)> {
    Some(match text.as_bytes().get(1)? {
        b'n' => (vec![b'\n'], 2),
        b'r' => (vec![b'\r'], 2),
        b't' => (vec![b'\t'], 2),
        b'x' => (vec![u8::from_str_radix(text.get(2..4)?, 16).ok()?], 4),
        b'u' => {
            let (digits, _) = text.strip_prefix("\\u{")?.split_once('}')?;
            let character = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
            (character.to_string().into(), digits.len() + "\\u{}".len())
        }
        _ => return None,
    })
}
