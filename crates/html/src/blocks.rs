//! The reports' own sentences and tables, as HTML.

use maud::{Markup, html};
use rtl_report::text::{Block, Ink, Names, Row, Table};

use crate::keys::Keys;
use crate::names::{KERNEL_COLUMNS, long, short};

/// What choosing a region does to a table of regions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Its row is marked, and the levels below it open. The script takes the selector from this table.
    Marks,
    /// The rows outside it are hidden.
    Narrows,
}

pub fn blocks<'b>(blocks: impl IntoIterator<Item = &'b Block>, keys: &Keys, choice: Choice) -> Markup {
    html! {
        @for block in blocks {
            @match block {
                Block::Gap => {}
                Block::Heading(text) => h3 { (long(text)) },
                Block::Line { indent, ink, text } => p.item[*indent > 0].(class(*ink)) { (long(text)) },
                Block::Table(it) => (table(it, keys, choice)),
            }
        }
    }
}

/// The text of each heading and line.
pub fn sentences<'b>(blocks: impl IntoIterator<Item = &'b Block>) -> impl Iterator<Item = (Ink, &'b str)> {
    blocks.into_iter().filter_map(|block| match block {
        Block::Heading(text) => Some((Ink::Bold, &**text)),
        Block::Line { ink, text, .. } => Some((*ink, &**text)),
        Block::Gap | Block::Table(_) => None,
    })
}

/// The text of each indented line, which is an entry of a list.
pub fn items<'b>(blocks: impl IntoIterator<Item = &'b Block>) -> impl Iterator<Item = &'b str> {
    blocks.into_iter().filter_map(|block| match block {
        Block::Line { indent: 2, text, .. } => Some(&**text),
        _ => None,
    })
}

fn class(ink: Ink) -> &'static str {
    match ink {
        Ink::Plain => "",
        Ink::Bold => "strong",
        Ink::Faint => "note",
        Ink::Bad => "bad",
        Ink::Good => "good",
        Ink::Caution => "caution",
    }
}

fn table(table: &Table, keys: &Keys, choice: Choice) -> Markup {
    let rows = table.with_room_for_kernels(KERNEL_COLUMNS);
    let (header, mut path) = (&rows[0], Vec::new());
    let mut locate = |row: &Row| {
        path.truncate(row.depth);
        path.push(row.name.clone());
        if table.names() == Names::Kernels { (None, "") } else { (keys.find(&path), keys.nearest(&path)) }
    };
    let rows: Vec<_> = rows[1..].iter().map(|row| (row, locate(row))).collect();
    let is_tree = choice == Choice::Marks;
    let narrows = choice == Choice::Narrows && rows.iter().any(|(_, (region, _))| region.is_some());
    html! {
        .scroll tabindex="0" {
            table {
                thead { tr { th scope="col" { (header.name) } @for title in &header.cells { th scope="col" { (title) } } } }
                tbody {
                    @for (row, (region, within)) in rows {
                        @let marked = region.filter(|_| is_tree);
                        tr class=(class(row.ink)) data-within=[narrows.then_some(within)]
                            data-depth=[is_tree.then_some(row.depth)] data-under=[is_tree.then_some(within)]
                            data-key=[marked.map(|it| &it.key)] data-flag=[marked.map(|it| &it.flag)] {
                            th.name scope="row" style={ "--depth:" (row.depth.min(16)) } title=(long(&row.name)) {
                                @match region {
                                    Some(region) => button data-choose=(region.key) { (short(&row.name)) },
                                    None => (short(&row.name)),
                                }
                            }
                            @for (at, title) in header.cells.iter().enumerate() {
                                @let cell = row.cells.get(at).map_or("", String::as_str);
                                @if title == "Share" { (share_cell(cell, None)) } @else { td { (short_cell(cell)) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// A percentage, with a bar of that length under it. `value` is what it sorts by.
pub fn share_cell(text: &str, value: Option<i64>) -> Markup {
    let percent = text.strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
    html! { td.share style=[percent.map(|it| format!("--share:{it}%"))] data-value=[value] { (text) } }
}

fn short_cell(cell: &str) -> String {
    if cell.is_empty() { String::new() } else { short(cell) }
}
