//! What users read: each report is a plain value, made from a trace, that prints as text or as JSON.

#![forbid(unsafe_code)]

mod accounting;
mod breakdown;
mod call_tree;
mod collectives;
mod counter_list;
mod diff;
mod health;
mod idle;
mod info;
mod kernel_report;
mod kernels;
mod measure;
mod occurrences;
mod paths;
mod process;
mod ranks;
mod regions;
mod slow;
mod status;
mod summary;
pub mod text;
mod thread_traces;

use std::fmt::Write;

use anyhow::Result;
use rtl_store::printable;

pub use call_tree::{CallNode, CallTree, CallTreeOptions, NodeKind, Site, Stacks, Weight};
pub use counter_list::CounterList;
pub use diff::{Diff, DiffOptions, FailOn, Gate, Run, Verdict};
pub use info::Info;
pub use kernel_report::{Kernels, KernelsOptions};
pub use measure::{Progress, rows_to_read};
pub use regions::{Regions, RegionsOptions};
pub use status::Status;
pub use summary::{Summary, SummaryOptions};
pub use text::Style;
use text::{Blocks, Page};

pub trait Report: serde::Serialize {
    fn write(&self, page: &mut Page);

    fn text(&self, style: &Style) -> String {
        let mut page = Page::new(style);
        self.write(&mut page);
        page.finish()
    }

    /// Its sentences and tables, for a layout of the caller's own.
    fn blocks(&self) -> Blocks {
        let style = Style::plain();
        let mut page = Page::new(&style);
        self.write(&mut page);
        page.into_blocks()
    }

    fn json(&self) -> Result<String> {
        let mut json = String::new();
        // JSON lets through some of the characters that a terminal obeys.
        for character in serde_json::to_string_pretty(self)?.chars() {
            if character >= '\x7f' && printable(character.encode_utf8(&mut [0; 4])).starts_with('\\') {
                write!(json, "\\u{:04x}", u32::from(character))?;
            } else {
                json.push(character);
            }
        }
        Ok(json + "\n")
    }
}
