//! A report's text. Everything that is put on a page is made printable.

use rtl_store::printable;

use super::shorten::shorten;
use super::{Ink, Style, Table, clip, head, markdown, width};

pub struct Page<'s> {
    style: &'s Style,
    text: String,
}

impl<'s> Page<'s> {
    pub fn new(style: &'s Style) -> Self {
        Self { style, text: String::new() }
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        if self.style.markdown {
            self.text += &markdown::heading(&printable(text));
            return self.gap();
        }
        self.line(0, Ink::Bold, text);
    }

    /// A line that is wrapped to the width, with its later parts indented further.
    pub fn line(&mut self, indent: usize, ink: Ink, text: &str) {
        let text = printable(text);
        if self.style.markdown {
            let is_in_list =
                self.text.lines().next_back().is_some_and(|last| last.trim_start().starts_with("- "));
            if indent < 2 || !is_in_list {
                self.gap();
            }
            return self.text.push_str(&markdown::line(indent, ink, &text));
        }
        let (mut rest, mut margin) = (&*text, indent);
        while !rest.is_empty() {
            let room =
                if self.style.full_names { usize::MAX } else { self.style.width.saturating_sub(margin) };
            let part = first_line(rest, room.max(2));
            self.text += &format!("{:margin$}{}\n", "", self.style.paint(ink, part.trim_end()));
            rest = rest[part.len()..].trim_start();
            margin = indent + 2;
        }
    }

    pub fn table(&mut self, table: Table) {
        if self.style.markdown {
            self.gap();
        }
        self.text += &table.render(self.style);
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
        self.text
    }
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
