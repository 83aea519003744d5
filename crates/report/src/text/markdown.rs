//! Lines and tables as GitHub's Markdown, in which a user's name stays text.

use super::{Ink, Row};

/// Invisible. After `@`, `#` or `:` it keeps GitHub from notifying a person, linking an issue or drawing an
/// emoji, none of which a backslash prevents.
const WORD_JOINER: &str = "&#8288;";

/// A paragraph, or a list item if it is indented.
pub fn line(indent: usize, ink: Ink, text: &str) -> String {
    let text = emphasised(ink, &escape(text));
    match (indent / 2).checked_sub(1) {
        None => format!("{text}\n"),
        // Any deeper, and an item without a parent would be taken for code.
        Some(depth) => format!("{}- {text}\n", "  ".repeat(depth.min(1))),
    }
}

pub fn heading(text: &str) -> String {
    format!("### {}\n", escape(text))
}

/// The first row is the header.
pub fn table(rows: &[Row]) -> String {
    let columns = rows[0].cells.len();
    let mut text = String::new();
    for (at, row) in rows.iter().enumerate() {
        let ink = if at == 0 { Ink::Plain } else { row.ink };
        text += &format!("| {}{} |", "&emsp;".repeat(row.depth), emphasised(ink, &escape(&row.name)));
        for column in 0..columns {
            let cell = row.cells.get(column).map_or("", String::as_str);
            text += &format!(" {} |", emphasised(ink, &escape(cell)));
        }
        text.push('\n');
        if at == 0 {
            text += &format!("|:--|{}\n", "--:|".repeat(columns));
        }
    }
    text
}

fn emphasised(ink: Ink, text: &str) -> String {
    match ink {
        _ if text.is_empty() => String::new(),
        Ink::Bold | Ink::Bad => format!("**{text}**"),
        Ink::Faint => format!("_{text}_"),
        Ink::Plain | Ink::Good | Ink::Caution => text.into(),
    }
}

fn escape(text: &str) -> String {
    let text = text.trim();
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_markup = match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '#' | '$' => true,
            // These begin a list or a rule.
            '-' | '+' => at == 0 && !after.starts_with(|next: char| next.is_ascii_digit()),
            '.' | ')' if before.bytes().all(|it| it.is_ascii_digit()) => {
                after.is_empty() || after.starts_with(' ')
            }
            // These would make a link of an address.
            '.' => before.ends_with("www"),
            ':' => after.starts_with("//"),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(character);
        let is_reference = match character {
            '@' => true,
            '#' => after.starts_with(|next: char| next.is_ascii_digit()),
            ':' => {
                !before.ends_with(':') && after.split_once(':').is_some_and(|(word, _)| is_emoji_name(word))
            }
            _ => false,
        };
        escaped.extend(is_reference.then_some(WORD_JOINER));
    }
    escaped
}

fn is_emoji_name(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric() || b"_+-".contains(&it))
}
