//! Blocks as text of a given width.

use super::blocks::add_gap;
use super::{Block, Blocks, Ink, Style, head, width};

pub fn lay_out(blocks: Blocks, style: &Style) -> String {
    let mut all = String::new();
    for (_, block) in blocks.0 {
        match block {
            Block::Gap => add_gap(&mut all),
            Block::Heading(text) => {
                add_gap(&mut all);
                all += &wrapped(0, Ink::Bold, &text, style);
            }
            Block::Line { indent, ink, text } => all += &wrapped(indent, ink, &text, style),
            Block::Table(table) => all += &table.render(style),
        }
    }
    all
}

fn wrapped(indent: usize, ink: Ink, text: &str, style: &Style) -> String {
    let (mut lines, mut rest, mut margin) = (String::new(), text, indent);
    while !rest.is_empty() {
        let room = if style.full_names { usize::MAX } else { style.width.saturating_sub(margin) };
        let part = first_line(rest, room.max(2));
        lines += &format!("{:margin$}{}\n", "", style.paint(ink, part.trim_end()));
        rest = rest[part.len()..].trim_start();
        margin = indent + 2;
    }
    lines
}

/// Breaks after a clause if that fills half the line, else after a word or a comma, else anywhere.
fn first_line(text: &str, room: usize) -> &str {
    let fitting = head(text, room);
    if fitting.len() == text.len() {
        return text;
    }
    let clause = fitting.rfind("; ").map(|at| at + 1).filter(|&at| width(&fitting[..at]) > room / 2);
    let word = if text[fitting.len()..].starts_with(' ') { None } else { fitting.rfind(' ') };
    let item = fitting.rfind(',').map(|at| at + 1);
    let one_character = text.chars().next().map_or(0, char::len_utf8);
    &text[..clause.or(word).or(item).unwrap_or(fitting.len()).max(one_character)]
}
