//! How the page's script knows which region a part of the page belongs to.

use std::collections::HashMap;

use rtl_select::Selector;
use rtl_store::printable;

use crate::values::Region;

/// A region's key is its parent's key, its own number and a dot. So it starts with the key of each region around it.
#[derive(Default)]
pub struct Keys {
    /// By the path as the reports print it.
    known: HashMap<String, Known>,
}

pub struct Known {
    pub key: String,
    /// What selects it, as typed in a shell.
    pub flag: String,
    /// Where in its path its own thread's ranges begin. A selector's path follows one thread.
    thread_begins: usize,
}

impl Keys {
    pub fn new(regions: &[Region], keep_numbers: bool) -> Self {
        let mut keys = Self::default();
        for (number, Region { path, cross_thread, .. }) in regions.iter().enumerate() {
            let around = &path[..path.len().saturating_sub(1)];
            let key = format!("{}{number}.", keys.nearest(around));
            let inherited = keys.find(around).map_or(0, |it| it.thread_begins);
            let thread_begins = if *cross_thread { around.len() } else { inherited.min(around.len()) };
            let flag = flag(&selector(&path[thread_begins..], keep_numbers));
            keys.known.entry(printed(path)).or_insert(Known { key, flag, thread_begins });
        }
        keys
    }

    pub fn find(&self, path: &[String]) -> Option<&Known> {
        self.known.get(&printed(path))
    }

    /// The key of the region, or else of the innermost one around it that is on the page.
    pub fn nearest(&self, path: &[String]) -> &str {
        (1..=path.len()).rev().find_map(|length| self.find(&path[..length])).map_or("", |known| &known.key)
    }
}

/// The key of the whole run, and of each region from there down to `key`.
pub fn lineage(key: &str) -> impl Iterator<Item = &str> {
    [""].into_iter().chain(key.match_indices('.').map(|(at, _)| &key[..=at]))
}

fn selector(path: &[String], keep_numbers: bool) -> String {
    let step = |name: &String| {
        let quoted =
            if name.is_empty() { "\"\"".into() } else { Selector::quote_label(name, path.len() > 1) };
        let quoted = if path.len() > 1 { quoted.replace('[', r"\[") } else { quoted };
        // A folded number stands for any number.
        if keep_numbers { quoted } else { quoted.replace(r"\#", "#") }
    };
    path.iter().map(step).collect::<Vec<_>>().join("/")
}

pub fn flag(selector: &str) -> String {
    let quoted = format!("'{}'", printable(selector).replace('\'', r"'\''"));
    if selector.starts_with('-') { format!("--regions={quoted}") } else { format!("-r {quoted}") }
}

fn printed(path: &[String]) -> String {
    path.iter()
        .map(|name| if name.is_empty() { "\"\"".into() } else { printable(name) })
        .collect::<Vec<_>>()
        .join("/")
}
