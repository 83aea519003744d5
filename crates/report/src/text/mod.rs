//! Lays reports out for a terminal, or as Markdown.

mod blocks;
mod markdown;
mod page;
mod shorten;
mod style;
mod table;
mod terminal;
pub mod units;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub use blocks::{Block, Blocks, Topic};
pub use page::Page;
pub use shorten::shorten;
pub use style::{Ink, Style};
pub use table::{Names, Row, Table};

/// How many columns `text` takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// The longest start of `text` that fits in `room` columns.
fn head(text: &str, room: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|&(_, character)| {
        used += character.width().unwrap_or(0);
        used > room
    });
    overflow.map_or(text, |(at, _)| &text[..at])
}

/// `text`, cut to `room` columns.
pub fn clip(text: &str, room: usize) -> String {
    if width(text) <= room { text.into() } else { format!("{}…", head(text, room.saturating_sub(1))) }
}
