//! A report before it is laid out: for a terminal, as Markdown, or in HTML.

use super::{Ink, Table};

/// Its text is printable.
pub enum Block {
    /// An empty line, unless there is one already.
    Gap,
    Heading(String),
    Line {
        indent: usize,
        ink: Ink,
        text: String,
    },
    Table(Table),
}

/// What a run of blocks is about. `rtl report` picks each section's blocks by it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Whether the trace is whole, and the warnings. Every report starts with it.
    Health,
    Totals,
    Regions,
    Kernels,
    Resources,
    Counters,
    Breakdown,
    IdleGaps,
    Waiting,
    Slow,
}

#[derive(Default)]
pub struct Blocks(pub(super) Vec<(Topic, Block)>);

impl Blocks {
    pub fn all(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().map(|(_, block)| block)
    }

    pub fn of(&self, wanted: Topic) -> impl Iterator<Item = &Block> {
        self.0.iter().filter(move |(topic, _)| *topic == wanted).map(|(_, block)| block)
    }
}

/// Ends `text` with an empty line, unless it is empty.
pub(super) fn add_gap(text: &mut String) {
    if !text.is_empty() && !text.ends_with("\n\n") {
        text.push('\n');
    }
}
