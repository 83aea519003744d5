//! Prints the lines and the tree.

use super::{CallNode, CallTree, NodeKind, Site, Weight};
use crate::kernels::print_omitted;
use crate::process::print_warnings;
use crate::text::units::{count, counted, duration, share};
use crate::text::{Ink, Names, Page, Row, Table, clip, width};
use crate::{Report, Style};

const MAX_WARNINGS: usize = 3;
/// What the columns of figures take.
const FIGURES_WIDTH: usize = 32;
const LEAST_NAME_WIDTH: usize = 16;
/// Marks a row that has all the time of the row above it, and so is not indented further.
const ONWARD: &str = "> ";

impl Report for CallTree {
    fn write(&self, page: &mut Page) {
        let Weight { time_ns, count, waiting_ns } = self.total;
        let heading = match self.host {
            true => format!(
                "{} of threads' time in {}, {} of it waiting",
                duration(time_ns),
                counted(count, "sample"),
                share(waiting_ns, time_ns)
            ),
            false => format!("{} of GPU time in {}", duration(time_ns), counted(count, "launch")),
        };
        page.line(0, Ink::Bold, &heading);
        print_warnings(page, &self.health.warnings, MAX_WARNINGS);
        page.gap();
        page.table(self.table_of_lines(page.style()));
        print_omitted(page, self.lines_omitted, "line");
        page.gap();
        page.table(self.table_of_calls(page.style()));
        print_omitted(page, self.tree_omitted, "row");
    }
}

impl CallTree {
    fn table(&self, title: &str) -> Table {
        let columns =
            if self.host { ["Time", "Share", "Waiting"] } else { ["GPU time", "Share", "Launches"] };
        Table::new(Names::Whole, title, &columns).with_optional(1)
    }

    fn cells(&self, weight: Weight) -> Vec<String> {
        let last = if self.host { duration(weight.waiting_ns) } else { count(weight.count) };
        vec![duration(weight.time_ns), share(weight.time_ns, self.total.time_ns), last]
    }

    fn table_of_lines(&self, style: &Style) -> Table {
        let mut table = self.table("Line");
        for line in &self.lines {
            let mut name =
                if line.site == Site::default() { "(no stack)".into() } else { fitted(&line.site, style, 0) };
            if let Some(target) = line.targets.first() {
                let more = if line.targets.len() > 1 {
                    format!(" +{}", line.targets.len() - 1)
                } else {
                    String::new()
                };
                let room = room(style, width(&name) + 2 + more.len());
                name += &format!(": {}{more}", clip(target, room));
            }
            table.add(&name, self.cells(line.weight));
        }
        table
    }

    fn table_of_calls(&self, style: &Style) -> Table {
        let mut table = self.table("Call tree");
        let is_same = |a: &CallNode, b: &CallNode| b.depth == a.depth + 1 && b.weight.count == a.weight.count;
        // The indent of the latest node at each depth.
        let mut indents: Vec<usize> = Vec::new();
        for chain in self.tree.chunk_by(is_same) {
            indents.truncate(chain[0].depth);
            let indent = indents.last().map_or(0, |parent| parent + 1);
            indents.resize(chain[0].depth + chain.len(), indent);
            let mut rows = self.rows_of_chain(chain, style, 2 * indent + ONWARD.len()).into_iter();
            // The figures hold for the whole chain.
            let first = rows.next().map(|(name, ink)| Row {
                depth: indent,
                name,
                ink,
                cells: self.cells(chain[0].weight),
            });
            let rest = rows.map(|(name, ink)| Row {
                depth: indent,
                name: format!("{ONWARD}{name}"),
                ink,
                cells: Vec::new(),
            });
            first.into_iter().chain(rest).for_each(|row| table.push(row));
        }
        table
    }

    /// A framework's frames that only pass a call on are counted, not listed.
    fn rows_of_chain(&self, chain: &[CallNode], style: &Style, indent: usize) -> Vec<(String, Ink)> {
        let row = |node: &CallNode| match node.kind {
            NodeKind::Region => (format!("[{}]", clip(&node.name, room(style, indent + 2))), Ink::Bold),
            NodeKind::Frame => (fitted(&node.site, style, indent), Ink::Plain),
            NodeKind::Kernel => (format!("kernel {}", clip(&node.name, room(style, indent + 7))), Ink::Plain),
            NodeKind::Copy => (format!("copy {}", node.name), Ink::Plain),
        };
        let mut rows = Vec::new();
        for run in chain.chunk_by(|a, b| a.is_framework && b.is_framework && !self.shows_all) {
            match run {
                [first, _, _, ..] => {
                    let more = format!(" and {}", counted(run.len() as i64 - 1, "more frame"));
                    rows.push((fitted(&first.site, style, indent + more.len()) + &more, Ink::Faint));
                }
                _ => rows.extend(run.iter().map(row)),
            }
        }
        rows
    }
}

/// Cuts the function's name, and never the line.
fn fitted(site: &Site, style: &Style, taken: usize) -> String {
    let source = site.source().map_or(String::new(), |source| format!(" ({source})"));
    clip(&site.name(), room(style, taken + width(&source))) + &source
}

fn room(style: &Style, taken: usize) -> usize {
    if style.full_names {
        usize::MAX
    } else {
        style.width.saturating_sub(FIGURES_WIDTH + taken).max(LEAST_NAME_WIDTH)
    }
}
