//! Cuts a list into its items. Every part that is returned is a slice of the list.

use super::name::ELLIPSIS;

/// Each character with its place, and whether a backslash made it plain. A last backslash is itself.
pub(super) fn characters(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut rest = text.char_indices();
    std::iter::from_fn(move || match rest.next()? {
        (at, '\\') => Some((at, rest.next().map_or('\\', |(_, next)| next), true)),
        (at, character) => Some((at, character, false)),
    })
}

pub(super) fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, ..) in characters(text).filter(|&(_, character, plain)| character == separator && !plain) {
        parts.push(&text[start..at]);
        start = at + 1;
    }
    parts.push(&text[start..]);
    parts
}

/// Drops the space around an item, but not one that a backslash made plain.
pub(super) fn trim(text: &str) -> &str {
    let text = text.trim_start();
    let mut space_from = None;
    for (at, character, plain) in characters(text) {
        space_from = (character.is_whitespace() && !plain).then(|| space_from.unwrap_or(at));
    }
    &text[..space_from.unwrap_or(text.len())]
}

pub(super) fn offset(list: &str, part: &str) -> usize {
    part.as_ptr().addr() - list.as_ptr().addr()
}

/// The text from the first of `parts` to the last.
pub(super) fn join<'l>(list: &'l str, parts: &[&str]) -> &'l str {
    let last = parts[parts.len() - 1];
    &list[offset(list, parts[0])..offset(list, last) + last.len()]
}

/// Whether `next` follows a comma and one space, as inside a name that a compiler or a person wrote.
pub(super) fn is_spaced(list: &str, next: &str) -> bool {
    list[..offset(list, next)].ends_with(", ")
}

/// Whether `part` can only be the start of an item.
pub(super) fn has_prefix(part: &str) -> bool {
    part.starts_with('!') || part.starts_with("re:")
}

pub(super) fn split_at_commas(list: &str) -> Vec<&str> {
    split(list, ',').into_iter().map(trim).filter(|text| !text.is_empty()).collect()
}

/// Splits at the commas that are not inside brackets.
pub(super) fn split_items(list: &str) -> Vec<&str> {
    let (parts, mut items) = (split_at_commas(list), Vec::new());
    let brackets: Vec<_> = parts.iter().map(|part| Brackets::of(part)).collect();
    let mut first = 0;
    while first < parts.len() {
        let length = item_length(list, &parts[first..], &brackets[first..]);
        items.push(join(list, &parts[first..first + length]));
        first += length;
    }
    items
}

/// How many of `parts` make up the item that begins with the first.
fn item_length(list: &str, parts: &[&str], brackets: &[Brackets]) -> usize {
    if parts[0].trim_start_matches(['!', ' ']).starts_with("re:") {
        return 1;
    }
    let later = || parts[1..].iter().take(MAX_PARTS).take_while(|part| !has_prefix(part));
    let spaced = 1 + later().take_while(|part| is_spaced(list, part)).count();
    // Where a report has left words out, brackets have gone with them.
    let is_shortened = parts[..spaced].iter().any(|part| part.contains(ELLIPSIS));
    if is_shortened && !Brackets::are_balanced(&brackets[..spaced]) {
        return spaced;
    }
    if brackets[0].opens.is_empty() {
        return 1;
    }
    let Some(length) = Brackets::closing(&brackets[..1 + later().count()]) else {
        return 1;
    };
    // `gemm<*,*float>` is a list of two patterns, each of which can match a whole name.
    let is_list = spaced == 1 && parts[0].contains('*') && parts[length - 1].contains('*');
    if is_list { 1 } else { length }
}

/// An item has no more commas than this inside brackets, which bounds the search for their end.
const MAX_PARTS: usize = 2000;

/// The brackets of one part that have no partner in it. Those that close come first.
#[derive(Default)]
struct Brackets {
    /// Each as the bracket that it would close.
    closes: Vec<char>,
    opens: Vec<char>,
}

impl Brackets {
    fn of(part: &str) -> Self {
        let mut found = Self::default();
        for (at, character, _) in characters(part).filter(|&(.., plain)| !plain) {
            let (before, after) = (&part[..at], &part[at + character.len_utf8()..]);
            let opener = match character {
                '(' | '[' | '{' | '<' => {
                    found.opens.push(character);
                    continue;
                }
                ')' => '(',
                ']' => '[',
                '}' => '{',
                // Not an arrow, and not a comparison such as `y>2`.
                '>' if !before.ends_with('-')
                    && !after.starts_with(|it: char| it.is_alphanumeric() || it == '=') =>
                {
                    '<'
                }
                _ => continue,
            };
            if !close(&mut found.opens, opener) {
                found.closes.push(opener);
            }
        }
        found
    }

    fn are_balanced(parts: &[Self]) -> bool {
        let mut open = Vec::new();
        let all_close = parts.iter().all(|part| {
            let closes = part.closes.iter().all(|&opener| close(&mut open, opener));
            open.extend(&part.opens);
            closes
        });
        all_close && open.is_empty()
    }

    /// The number of parts after which all that the first one opens is closed.
    fn closing(parts: &[Self]) -> Option<usize> {
        let mut open = parts[0].opens.clone();
        for (at, part) in parts.iter().enumerate().skip(1) {
            if open.is_empty() {
                return Some(at);
            }
            part.closes.iter().for_each(|&opener| _ = close(&mut open, opener));
            open.extend(&part.opens);
        }
        open.is_empty().then_some(parts.len())
    }
}

/// Closes the innermost `opener`. A `<` that is left open inside another kind was a comparison.
fn close(open: &mut Vec<char>, opener: char) -> bool {
    let innermost = open.iter().rposition(|&it| it == opener || it != '<');
    innermost.filter(|&at| open[at] == opener).map(|at| open.truncate(at)).is_some()
}
