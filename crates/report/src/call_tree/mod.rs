//! `rtl profile`: the call tree under the regions, by GPU time or by host samples.

mod build;
mod origin;
mod print;
mod sites;
mod stall;
mod weigh;

use anyhow::{Result, bail};
use rtl_store::{Frame, Process, Trace};
use serde::Serialize;

pub use self::sites::{Site, Stacks};
pub(crate) use self::stall::{Culprit, Stall, stalls};
use crate::health::Health;

#[derive(Clone, Copy, Default)]
pub struct CallTreeOptions {
    /// By the host's samples, instead of by GPU time.
    pub host: bool,
    /// Keep the runtime's and the tracer's frames.
    pub all_frames: bool,
    pub keep_numbers: bool,
    /// Limits each list. None keeps what suits a screen.
    pub rows: Option<usize>,
}

#[derive(Serialize)]
pub struct CallTree {
    #[serde(flatten)]
    health: Health,
    pub host: bool,
    #[serde(flatten)]
    pub total: Weight,
    /// The heaviest first.
    lines: Vec<Line>,
    lines_omitted: usize,
    /// Each node comes before its children, and they come heaviest first.
    pub tree: Vec<CallNode>,
    tree_omitted: usize,
    /// No frame may be hidden to save room.
    #[serde(skip)]
    shows_all: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Weight {
    /// GPU time, or the intervals of the samples.
    pub time_ns: i64,
    /// Launches and copies, or samples.
    pub count: i64,
    /// The part of the samples' time in which the thread was blocked.
    pub waiting_ns: i64,
}

/// What one line of the program launched, or the samples that are its doing.
#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    site: Site,
    #[serde(flatten)]
    weight: Weight,
    /// The kernels and copies, the heaviest first; or the function that it called for most of its time.
    targets: Vec<String>,
}

#[derive(Serialize)]
pub struct CallNode {
    pub kind: NodeKind,
    pub name: String,
    #[serde(flatten)]
    pub site: Site,
    /// 0 for an outermost node.
    pub depth: usize,
    /// With all below it.
    #[serde(flatten)]
    pub weight: Weight,
    /// What ends here.
    #[serde(rename = "self")]
    pub own: Weight,
    #[serde(skip)]
    is_framework: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    Region,
    Frame,
    Kernel,
    Copy,
}

impl CallTree {
    /// A trace that has only samples is shown by them. Without stacks, the error says how to get some.
    pub fn of(trace: &Trace, options: CallTreeOptions) -> Result<Self> {
        for host in [options.host, true] {
            if let Some(tree) = Self::if_recorded(trace, CallTreeOptions { host, ..options })? {
                return Ok(tree);
            }
        }
        let is_cut_away = |whole| Self::if_recorded(whole, options).is_ok_and(|tree| tree.is_some());
        bail!(match options.host {
            _ if trace.unfiltered().is_some_and(is_cut_away) =>
                "nothing with a call stack is inside the selection",
            true => "the trace has no samples; record them with `rtl trace --sample`",
            false =>
                "no launch has a call stack; record them with `rtl trace --stacks`, or PyTorch's with_stack=True",
        })
    }

    /// None if the trace has no stacks of that kind.
    pub fn if_recorded(trace: &Trace, options: CallTreeOptions) -> Result<Option<Self>> {
        if trace.last_id::<Frame>()? == 0 {
            return Ok(None);
        }
        let weights = weigh::Weights::of(trace, options)?;
        let health = Health::of(trace, &trace.all::<Process>()?)?;
        weights.has_stacks().then(|| build::build(trace, &weights, options, health)).transpose()
    }
}

impl Weight {
    fn add(&mut self, other: Self) {
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.count += other.count;
        self.waiting_ns = self.waiting_ns.saturating_add(other.waiting_ns);
    }
}
