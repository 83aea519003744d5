//! A column of names with columns of figures beside it, fitted to the width.

use rtl_store::printable;

use super::shorten::shorten;
use super::{Ink, Style, clip, width};

const GAP: usize = 2;
/// Optional columns are dropped, last first, until names have this much room.
const ROOM_WANTED: usize = 36;
const LEAST_ROOM: usize = 12;

/// What happens to a name that is too long for its column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    /// It gets a line of its own.
    Whole,
    /// It is shortened to what tells it from the others.
    Kernels,
}

pub struct Table {
    names: Names,
    /// The header comes first.
    rows: Vec<Row>,
    optional: usize,
}

#[derive(Clone, Default)]
pub struct Row {
    pub depth: usize,
    pub name: String,
    pub cells: Vec<String>,
    pub ink: Ink,
}

impl Table {
    pub fn new(names: Names, title: &str, columns: &[&str]) -> Self {
        let cells = columns.iter().map(|&title| title.into()).collect();
        Self { names, rows: vec![Row { depth: 0, name: title.into(), cells, ink: Ink::Bold }], optional: 0 }
    }

    /// The last `columns` may be left out where the terminal is narrow.
    pub fn with_optional(self, columns: usize) -> Self {
        Self { optional: columns, ..self }
    }

    pub fn add(&mut self, name: &str, cells: Vec<String>) {
        self.push(Row { name: name.into(), cells, ..Row::default() });
    }

    pub fn push(&mut self, row: Row) {
        let name = if row.name.is_empty() { "\"\"".into() } else { printable(&row.name).into() };
        let cells = row.cells.iter().map(|cell| printable(cell).into()).collect();
        self.rows.push(Row { name, cells, ..row });
    }

    pub fn names(&self) -> Names {
        self.names
    }

    /// The header comes first.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The rows, with kernels' names shortened to `room` columns.
    pub fn with_room_for_kernels(&self, room: usize) -> Vec<Row> {
        let mut rows = self.rows.clone();
        if self.names == Names::Kernels {
            let names: Vec<String> = rows[1..].iter().map(|row| row.name.clone()).collect();
            rows[1..].iter_mut().zip(shorten(&names, room)).for_each(|(row, name)| row.name = name);
        }
        rows
    }

    pub(super) fn render(mut self, style: &Style) -> String {
        let (mut columns, mut gap) = self.columns(style.width);
        if gap < GAP {
            // With no space inside a cell, one between cells is enough.
            let cells = self.rows[1..].iter_mut().flat_map(|row| &mut row.cells);
            cells.for_each(|cell| cell.retain(|character| character != ' '));
            (columns, gap) = self.columns(style.width);
        }
        let figures: usize = columns.iter().map(|column| column + gap).sum();
        let room = style.width.saturating_sub(figures).max(LEAST_ROOM);
        if !style.full_names {
            self.rows = self.with_room_for_kernels(room);
        }
        let name_column = self.widest_name().min(room);
        let mut text = String::new();
        for row in &self.rows {
            let mut line = format!("{}{}", "  ".repeat(row.depth), row.name);
            if width(&line) > name_column {
                let alone = if style.full_names { line } else { clip(&line, style.width) };
                text += &format!("{}\n", style.paint(row.ink, &alone));
                line = String::new();
            }
            line += &" ".repeat(name_column - width(&line));
            for (cell, column) in row.cells.iter().zip(&columns) {
                line += &" ".repeat(gap + column - width(cell));
                line += cell;
            }
            text += &format!("{}\n", style.paint(row.ink, line.trim_end()));
        }
        text
    }

    /// The widths of the columns of figures that there is room for, and the gap between them.
    fn columns(&self, page: usize) -> (Vec<usize>, usize) {
        let widest =
            |at: usize| self.rows.iter().filter_map(|row| row.cells.get(at)).map(|it| width(it)).max();
        let mut columns: Vec<usize> = (0..self.rows[0].cells.len()).filter_map(widest).collect();
        let leaves = |columns: &[usize], gap: usize, room: usize| {
            columns.iter().map(|column| column + gap).sum::<usize>() + room <= page
        };
        let wanted = self.widest_name().min(ROOM_WANTED);
        for _ in 0..self.optional {
            if !leaves(&columns, GAP, wanted) {
                columns.pop();
            }
        }
        let gap = if leaves(&columns, GAP, wanted.min(ROOM_WANTED * 2 / 3)) { GAP } else { 1 };
        while columns.len() > 1 && !leaves(&columns, gap, LEAST_ROOM) {
            columns.pop();
        }
        (columns, gap)
    }

    fn widest_name(&self) -> usize {
        self.rows.iter().map(|row| 2 * row.depth + width(&row.name)).max().unwrap_or(0)
    }
}
