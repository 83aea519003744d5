//! Patterns for one name.

use std::ops::RangeInclusive;

use regex::bytes::Regex;

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Exact(Vec<u8>),
    Wild(Vec<Piece>),
    Regex(Regex),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Byte(u8),
    AnyText,
    Number(RangeInclusive<u64>),
    /// Whatever a report prints as `#`.
    AnyNumber,
}

impl Piece {
    fn byte(&self) -> Option<u8> {
        if let Self::Byte(byte) = self { Some(*byte) } else { None }
    }
}

impl Pattern {
    pub(crate) fn from_pieces(pieces: Vec<Piece>) -> Self {
        match pieces.iter().map(Piece::byte).collect() {
            Some(bytes) => Self::Exact(bytes),
            None => Self::Wild(pieces),
        }
    }

    #[inline]
    pub(crate) fn matches(&self, name: &[u8]) -> bool {
        match self {
            Self::Exact(text) => is_named(name, text),
            Self::Wild(pieces) => wild_match(pieces, without_torch_tail(name)),
            Self::Regex(regex) => regex.is_match(without_torch_tail(name)),
        }
    }

    /// The byte that every match begins with, if there is one.
    pub(crate) fn first_byte(&self) -> Option<u8> {
        match self {
            Self::Exact(text) => text.first().copied(),
            Self::Wild(pieces) => pieces.first()?.byte(),
            Self::Regex(_) => None,
        }
    }
}

/// Whether `name` is `text`, but for PyTorch's tail or Fortran's padding.
#[inline]
pub(crate) fn is_named(name: &[u8], text: &[u8]) -> bool {
    name.strip_prefix(text).is_some_and(|rest| is_padding(rest) || is_tail(rest))
}

fn is_padding(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte == b' ')
}

fn is_tail(text: &[u8]) -> bool {
    const STARTS: [&str; 5] =
        [", seq = ", ", op_id = ", ", sizes = ", ", input_op_ids = ", ", stashed seq = "];
    STARTS.iter().any(|start| text.starts_with(start.as_bytes()))
}

/// A name without what PyTorch's `emit_nvtx` appends: `, seq = 5, op_id = 9, ...`.
pub fn without_torch_tail(name: &[u8]) -> &[u8] {
    memchr::memchr_iter(b',', name).find(|&at| is_tail(&name[at..])).map_or(name, |at| &name[..at])
}

/// Only the last `*` ever needs another try, so the time is at most pieces times bytes.
fn wild_match(pieces: &[Piece], name: &[u8]) -> bool {
    let (mut piece, mut at) = (0, 0);
    let mut retry = None;
    let padding_from = name.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
    loop {
        let end = match pieces.get(piece) {
            None if at >= padding_from => return true,
            None => None,
            Some(Piece::AnyText) if piece + 1 == pieces.len() => return true,
            Some(Piece::AnyText) => {
                retry = Some((piece + 1, at));
                Some(at)
            }
            Some(Piece::Byte(byte)) => (name.get(at) == Some(byte)).then_some(at + 1),
            Some(Piece::Number(span)) => number_end(name, at, span),
            Some(Piece::AnyNumber) if name.get(at) == Some(&b'#') => Some(at + 1),
            Some(Piece::AnyNumber) => folded_number_end(name, at),
        };
        match (end, &mut retry) {
            (Some(end), _) => (piece, at) = (piece + 1, end),
            (None, Some((after_star, from))) if *from < name.len() => {
                *from += 1;
                (piece, at) = (*after_star, *from);
            }
            (None, _) => return false,
        }
    }
}

/// Where the number at `at` ends, if it is a whole run of digits whose value lies in `span`.
fn number_end(name: &[u8], at: usize, span: &RangeInclusive<u64>) -> Option<usize> {
    if name[..at].last().is_some_and(u8::is_ascii_digit) {
        return None;
    }
    let end = at + name[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let value = str::from_utf8(&name[at..end]).ok()?.parse().ok()?;
    span.contains(&value).then_some(end)
}

/// Where the number at `at` ends, if it touches no letter: `12`, `0.25` or `0x7f`.
fn folded_number_end(name: &[u8], at: usize) -> Option<usize> {
    let word_end = |at: usize| {
        let word = name[at..].split(|byte| !byte.is_ascii_alphanumeric()).next()?;
        let is_number = match word.strip_prefix(b"0x") {
            Some(digits) => !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit),
            None => !word.is_empty() && word.iter().all(u8::is_ascii_digit),
        };
        is_number.then_some(at + word.len())
    };
    let fraction_end = |&end: &usize| (name.get(end) == Some(&b'.')).then(|| word_end(end + 1))?;
    std::iter::successors(word_end(at), fraction_end).last()
}
