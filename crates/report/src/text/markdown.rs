//! Blocks as GitHub's Markdown, in which a user's name stays text.

use super::blocks::add_gap;
use super::{Block, Blocks, Ink, Row, Style};

/// Invisible. After `@`, `#` or `:` it keeps GitHub from notifying a person, linking an issue or drawing an
/// emoji, none of which a backslash prevents.
const WORD_JOINER: &str = "&#8288;";

pub fn lay_out(blocks: Blocks, style: &Style) -> String {
    let (mut all, mut was_item) = (String::new(), false);
    for (_, block) in blocks.0 {
        let is_item = matches!(block, Block::Line { indent: 2.., .. });
        if !(is_item && was_item) {
            add_gap(&mut all);
        }
        was_item = is_item;
        match block {
            Block::Gap => {}
            Block::Heading(text) => all += &format!("### {}\n", escape(&text)),
            Block::Line { indent, ink, text } => all += &line(indent, ink, &text),
            Block::Table(it) if style.full_names => all += &table(it.rows()),
            Block::Table(it) => all += &table(&it.with_room_for_kernels(style.width / 2)),
        }
    }
    all
}

/// A paragraph, or a list item if it is indented.
fn line(indent: usize, ink: Ink, text: &str) -> String {
    let text = emphasised(ink, &escape(text));
    match (indent / 2).checked_sub(1) {
        None => format!("{text}\n"),
        // Any deeper, and an item without a parent would be taken for code.
        Some(depth) => format!("{}- {text}\n", "  ".repeat(depth.min(1))),
    }
}

/// The first row is the header.
fn table(rows: &[Row]) -> String {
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
