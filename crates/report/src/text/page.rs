//! What a report writes on. Everything that is put on a page is made printable.

use rtl_store::printable;

use super::{Block, Blocks, Ink, Style, Table, Topic, clip, markdown, shorten, terminal};

pub struct Page<'s> {
    style: &'s Style,
    topic: Topic,
    blocks: Blocks,
}

impl<'s> Page<'s> {
    pub fn new(style: &'s Style) -> Self {
        Self { style, topic: Topic::Health, blocks: Blocks::default() }
    }

    pub fn style(&self) -> &'s Style {
        self.style
    }

    /// What follows is about this.
    pub fn topic(&mut self, topic: Topic) {
        self.topic = topic;
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) {
        self.add(Block::Gap);
    }

    pub fn heading(&mut self, text: &str) {
        self.add(Block::Heading(printable(text).into()));
    }

    /// A line that is wrapped to the width, with its later parts indented further.
    pub fn line(&mut self, indent: usize, ink: Ink, text: &str) {
        self.add(Block::Line { indent, ink, text: printable(text).into() });
    }

    pub fn table(&mut self, table: Table) {
        self.add(Block::Table(table));
    }

    fn add(&mut self, block: Block) {
        self.blocks.0.push((self.topic, block));
    }

    /// A name, cut to what suits a sentence.
    pub fn name(&self, name: &str) -> String {
        let name = printable(name);
        if self.style.full_names { name.into() } else { clip(&name, self.style.width - self.style.width / 4) }
    }

    /// Kernel names, shortened to what suits a sentence.
    pub fn kernel_names<'n>(&self, names: impl Iterator<Item = &'n str>) -> Vec<String> {
        let names: Vec<String> = names.map(|name| printable(name).into()).collect();
        if self.style.full_names { names } else { shorten(&names, self.style.width * 2 / 3) }
    }

    pub fn finish(self) -> String {
        let lay_out = if self.style.markdown { markdown::lay_out } else { terminal::lay_out };
        lay_out(self.blocks, self.style)
    }

    pub fn into_blocks(self) -> Blocks {
        self.blocks
    }
}
