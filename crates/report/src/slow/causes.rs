//! What a slow instance did differently from a typical one.

use anyhow::Result;
use rtl_store::{Kernel, Trace};
use serde::Serialize;

use super::contents::{Contents, Sum, Sums};
use crate::call_tree::Culprit;
use crate::measure::{Catalog, Instance, Outlier, range_path, span};
use crate::paths::brief_path;
use crate::text::Page;
use crate::text::units::{bytes, count, duration};

const MAX_MORE_KERNELS: usize = 2;

#[derive(Serialize)]
pub struct Cause {
    kind: Kind,
    name: String,
    duration_ns: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<i64>,
    /// How many things make it up, if not one; for `MoreKernels` always.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<i64>,
    /// For a range that is not directly inside the instance, the names from there down to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    path: Vec<String>,
    /// For a function of the host's: its file, and what it had called.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inside: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Range,
    Call,
    Function,
    Copy,
    Kernel,
    MoreKernels,
    Unfinished,
}

/// The things of one name in the slow instance and in the typical one.
#[derive(Clone, Copy)]
struct Growth<'c> {
    name: &'c str,
    slow: Sum,
    typical: Sum,
}

pub fn causes(trace: &Trace, outlier: &Outlier, slow: &Contents, typical: &Contents) -> Result<Vec<Cause>> {
    let enough_ns = outlier.excess_ns() / 2;
    let is_enough = |it: &Growth| it.ns() > enough_ns;
    let mut causes = Vec::new();

    let ranges = growths(&slow.ranges, &typical.ranges).filter(is_enough);
    if let Some(innermost) = ranges.max_by_key(|it| (it.slow.longest.depth, it.ns())) {
        let mut cause = innermost.cause(Kind::Range, enough_ns);
        let mut path = range_path(trace, Some(innermost.slow.longest.id))?;
        path.drain(..path.len().saturating_sub(innermost.slow.longest.depth as usize));
        match path.last_mut() {
            Some(name) if cause.count.is_none() => cause.name.clone_from(name),
            Some(name) => name.clone_from(&cause.name),
            None => {}
        }
        causes.push(Cause { path: if path.len() > 1 { path } else { Vec::new() }, ..cause });
    }
    let call = growths(&slow.calls, &typical.calls).filter(is_enough).max_by_key(Growth::ns);
    causes.extend(call.map(|it| it.cause(Kind::Call, enough_ns)));

    // The host stages pageable memory between the parts of a split copy, so their own time may be the lesser.
    let is_staged = |it: &Growth| it.count() > 1 && it.ns() > enough_ns / 5;
    let copies = growths(&slow.copies, &typical.copies).filter(|it| is_enough(it) || is_staged(it));
    causes.extend(copies.max_by_key(Growth::ns).map(|it| it.copy(enough_ns)));

    // Without a typical instance, every kernel would seem to be one more.
    let is_known = !outlier.was_kept() || !typical.is_empty();
    let kernels = || growths(&slow.kernels, &typical.kernels);
    let longer =
        kernels().filter(|it| is_enough(it) && (it.count() <= 0 || it.is_one_thing(enough_ns) || !is_known));
    let longer = longer.max_by_key(Growth::ns);
    causes.extend(longer.map(|it| it.cause(Kind::Kernel, enough_ns)));
    let is_more =
        |it: &Growth| is_known && it.count() > 0 && (2 * it.count() >= it.typical.count || is_enough(it));
    let is_named = |it: &Growth| it.count() == 1 && longer.is_some_and(|longer| longer.name == it.name);
    let mut more: Vec<_> = kernels().filter(|it| is_more(it) && !is_named(it)).collect();
    more.sort_by_key(|it| std::cmp::Reverse((it.ns(), it.count())));
    let more_kernels =
        |it: &Growth| Cause { count: Some(it.count()), ..Cause::new(Kind::MoreKernels, it.name, it.ns()) };
    causes.extend(more.iter().take(MAX_MORE_KERNELS).map(more_kernels));
    Ok(causes)
}

/// `stuck` is its process's oldest kernel that never finished.
pub fn unfinished(trace: &Trace, outlier: &Outlier, stuck: &Kernel) -> Result<Option<Cause>> {
    let Instance { range, end_ns, .. } = outlier.instance;
    let stuck_ns = span(stuck.launch_ns.max(range.start_ns), end_ns);
    // A kernel that is meant to run for ever does not explain the ranges that come and go meanwhile.
    if !(range.unclosed || stuck.launch_ns >= range.start_ns) || stuck_ns <= outlier.excess_ns() / 2 {
        return Ok(None);
    }
    // With a selector, the kernel may be none of those that were measured.
    let (whole, mut catalog) = (trace.unfiltered().unwrap_or(trace), Catalog::default());
    let function = catalog.launch(whole, stuck.shape_id)?.function;
    Ok(Some(Cause::new(Kind::Unfinished, catalog.label(function), stuck_ns)))
}

fn growths<'c>(slow: &'c Sums, typical: &Sums) -> impl Iterator<Item = Growth<'c>> {
    slow.iter().map(|(name, &slow)| Growth {
        name,
        slow,
        typical: typical.get(name).copied().unwrap_or_default(),
    })
}

impl Growth<'_> {
    fn ns(&self) -> i64 {
        span(self.typical.total_ns, self.slow.total_ns)
    }

    fn count(&self) -> i64 {
        self.slow.count.saturating_sub(self.typical.count)
    }

    fn is_one_thing(&self, enough_ns: i64) -> bool {
        self.slow.count == 1 || span(self.typical.longest.ns, self.slow.longest.ns) > enough_ns
    }

    /// The longest of them if that alone is enough, and else all.
    fn cause(&self, kind: Kind, enough_ns: i64) -> Cause {
        if self.is_one_thing(enough_ns) {
            return Cause::new(kind, self.name, self.slow.longest.ns);
        }
        Cause { count: Some(self.slow.count), ..Cause::new(kind, self.name, self.slow.total_ns) }
    }

    /// Further copies of one kind are one cause, since HIP splits a large one into several.
    fn copy(&self, enough_ns: i64) -> Cause {
        if self.count() > 1 {
            let bytes = Some(span(self.typical.bytes, self.slow.bytes));
            return Cause {
                bytes,
                count: Some(self.count()),
                ..Cause::new(Kind::Copy, self.name, self.ns())
            };
        }
        let cause = self.cause(Kind::Copy, enough_ns);
        Cause {
            bytes: Some(if cause.count.is_some() { self.slow.bytes } else { self.slow.longest.bytes }),
            ..cause
        }
    }
}

impl Cause {
    fn new(kind: Kind, name: &str, duration_ns: i64) -> Self {
        Self {
            kind,
            name: name.into(),
            duration_ns,
            bytes: None,
            count: None,
            path: Vec::new(),
            file: None,
            inside: None,
        }
    }

    pub fn function(Culprit { function, inside, time_ns }: Culprit) -> Self {
        Self { file: function.file.clone(), inside, ..Self::new(Kind::Function, &function.name(), time_ns) }
    }

    pub fn kernel_name(&self) -> Option<&str> {
        matches!(self.kind, Kind::Kernel | Kind::MoreKernels | Kind::Unfinished).then_some(&self.name)
    }

    /// `kernel` is its kernel's name as it should print, if it has one.
    pub fn text(&self, page: &Page, kernel: Option<String>) -> String {
        let name = kernel.unwrap_or_else(|| page.name(&self.name));
        let (time, number) = (duration(self.duration_ns), self.count.map(count));
        let several = |noun| number.as_ref().map_or(String::new(), |number| format!(" in {number} {noun}"));
        match self.kind {
            Kind::Range if self.path.is_empty() => format!("host in {name} {time}{}", several("ranges")),
            Kind::Range => format!("host in {} {time}{}", brief_path(page, &self.path), several("ranges")),
            Kind::Call => format!("call {name} {time}{}", several("calls")),
            Kind::Function => {
                let inside =
                    self.inside.as_ref().map_or(String::new(), |it| format!(", in {}", page.name(it)));
                format!("host function {name} {time}{inside}")
            }
            Kind::Copy => {
                format!("copy {name} of {} {time}{}", bytes(self.bytes.unwrap_or(0)), several("parts"))
            }
            Kind::Kernel => format!("kernel {name} {time}{}", several("launches")),
            Kind::MoreKernels if self.count == Some(1) => format!("1 more {name} kernel {time}"),
            Kind::MoreKernels => format!("{} more {name} kernels {time}", number.unwrap_or_default()),
            Kind::Unfinished => format!("unfinished kernel {name} {time}"),
        }
    }
}
