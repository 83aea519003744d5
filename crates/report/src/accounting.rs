//! What became of each dispatch that the tracer saw.

use std::fmt;

use rtl_store::Process;
use serde::Serialize;

use crate::measure::add;
use crate::text::units::{count, counted};
use crate::text::{Ink, Page};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Accounting {
    pub dispatches: i64,
    pub recorded: i64,
    pub unfinished: i64,
    pub not_selected: i64,
    pub skipped: i64,
    pub discarded: i64,
    pub lost: i64,
    /// Events other than kernels; no part of `dispatches`.
    pub lost_events: i64,
}

impl Accounting {
    pub fn of<'p>(processes: impl IntoIterator<Item = &'p Process>) -> Self {
        let mut sum = Self::default();
        for process in processes {
            add(&mut sum.recorded, process.recorded);
            add(&mut sum.unfinished, process.unfinished);
            add(&mut sum.not_selected, process.not_selected);
            add(&mut sum.skipped, process.skipped);
            add(&mut sum.discarded, process.discarded);
            add(&mut sum.lost, process.lost);
            add(&mut sum.lost_events, process.lost_events);
        }
        sum.dispatches = sum.parts().iter().fold(0, |all, part| all.saturating_add(part.0));
        sum
    }

    pub fn absorb(&mut self, other: &Self) {
        add(&mut self.dispatches, other.dispatches);
        add(&mut self.recorded, other.recorded);
        add(&mut self.unfinished, other.unfinished);
        add(&mut self.not_selected, other.not_selected);
        add(&mut self.skipped, other.skipped);
        add(&mut self.discarded, other.discarded);
        add(&mut self.lost, other.lost);
        add(&mut self.lost_events, other.lost_events);
    }

    /// Some dispatches are missing, so the GPU may have been busy when it seems idle.
    pub fn is_partial(&self) -> bool {
        self.dispatches > self.recorded.saturating_add(self.unfinished)
    }

    fn parts(&self) -> [(i64, &str); 6] {
        [
            (self.recorded, "recorded"),
            (self.unfinished, "unfinished"),
            (self.not_selected, "not selected"),
            (self.skipped, "skipped"),
            (self.discarded, "discarded"),
            (self.lost, "lost"),
        ]
    }

    /// Says how to get what is missing.
    pub fn print_advice(&self, page: &mut Page) {
        if self.skipped > 0 {
            let skipped = counted(self.skipped, "selected dispatch");
            let advice =
                format!("The mode skipped {skipped}; to record all, use --mode full (RTL_MODE=full).");
            page.line(0, Ink::Caution, &advice);
        }
        if self.discarded > 0 {
            let discarded = counted(self.discarded, "kernel");
            page.line(0, Ink::Faint, &format!("--slower-than or --keep-last discarded {discarded}."));
        }
    }
}

impl fmt::Display for Accounting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.parts().into_iter().enumerate().filter(|&(at, (number, _))| at == 0 || number != 0);
        let parts: Vec<_> = parts.map(|(_, (number, fate))| format!("{} {fate}", count(number))).collect();
        write!(out, "{}: {}", counted(self.dispatches, "kernel dispatch"), parts.join(", "))
    }
}
