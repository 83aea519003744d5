//! Users' names on the page. `maud` escapes them; these keep them visible, and the page small.

use rtl_report::text::clip;
use rtl_store::printable;

/// For a label or a tooltip.
pub fn short(name: &str) -> String {
    shown(name, 100)
}

/// For a place where the reader has asked for all of it, and for sentences.
pub fn long(name: &str) -> String {
    shown(name, 1000)
}

fn shown(name: &str, columns: usize) -> String {
    if name.is_empty() { "\"\"".into() } else { clip(&printable(name), columns) }
}

pub fn path(path: &[String]) -> String {
    long(&path.iter().map(|name| short(name)).collect::<Vec<_>>().join(" / "))
}

/// Kernel names are shortened to this, keeping what tells them apart.
pub const KERNEL_COLUMNS: usize = 70;
