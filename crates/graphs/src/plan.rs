//! Gives each packet of a replay the label of its node.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use crate::candidates::{AnyOrder, Blits, Shared};
use crate::graph::{Fingerprint, Graph, Kernel, Signature};
use crate::label::{CapturedRanges, Label};
use crate::order::Order;
use crate::steps::{self, Step};

/// What the replays of one executable graph should launch. It needs nothing of HIP's to stay alive.
pub struct Plan {
    ranges: Arc<CapturedRanges>,
    steps: Vec<Step>,
    /// No node has a label, so there is nothing to tell apart.
    is_blank: bool,
    /// None if the order is not known.
    expected: Option<Expected>,
    /// A packet was not the expected one. Orders nothing.
    is_refuted: AtomicBool,
    any_order: OnceLock<AnyOrder>,
}

struct Expected {
    kernels: Arc<[(Fingerprint, Label)]>,
    blits: Blits,
}

impl Plan {
    pub fn new(graph: &Graph, ranges: Arc<CapturedRanges>, order: Option<Order>) -> Self {
        let steps = steps::list(graph, order);
        let expected = (order.is_some() || steps::are_a_chain(&steps)).then(|| Expected {
            kernels: steps.iter().filter_map(|step| Some((step.kernel?.fingerprint(), step.label))).collect(),
            blits: Blits::in_order(&steps, &ranges),
        });
        let is_blank = steps.iter().all(|step| step.label == Label::default());
        Self {
            ranges,
            steps,
            is_blank,
            expected,
            is_refuted: AtomicBool::new(false),
            any_order: OnceLock::new(),
        }
    }

    fn any_order(&self) -> &AnyOrder {
        self.any_order.get_or_init(|| AnyOrder::new(&self.steps, &self.ranges))
    }
}

/// Where a kernel stands in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Counts the replay's kernels from 0, HIP's own included.
    pub position: u32,
    pub label: Label,
    pub doubt: Option<Doubt>,
}

/// Why a kernel may lack some of its ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Parallel nodes look alike, and their order is not known.
    UnknownOrder,
    /// The replay is not what the plan says.
    Unexpected,
    /// Memsets or copies of different ranges have no kernel between them.
    NeighbouringBlits,
}

/// The progress of one replay.
pub struct Cursor {
    plan: Arc<Plan>,
    /// The plan's expected kernels, at hand. Empty if their order does not hold.
    expected_kernels: Arc<[(Fingerprint, Label)]>,
    position: u32,
    /// How many of the program's kernels have come.
    kernels: usize,
    /// How many of each signature have come. None for as long as the expected order holds.
    turns: Option<HashMap<Signature, usize>>,
}

impl Cursor {
    pub fn new(plan: Arc<Plan>) -> Self {
        let expected = plan.expected.as_ref().filter(|_| !plan.is_refuted.load(Relaxed));
        let expected_kernels = expected.map(|it| Arc::clone(&it.kernels)).unwrap_or_default();
        let turns = expected.is_none().then(HashMap::default);
        Self { plan, expected_kernels, position: 0, kernels: 0, turns }
    }

    /// A quick [`Self::place`] for a kernel that is the expected one, as nearly all are. None for any other.
    #[inline(always)]
    pub fn place_expected(&mut self, kernel: Fingerprint) -> Option<Placement> {
        let &(_, label) = self.expected_kernels.get(self.kernels).filter(|(next, _)| *next == kernel)?;
        (self.kernels, self.position) = (self.kernels + 1, self.position + 1);
        Some(Placement { position: self.position - 1, label, doubt: None })
    }

    /// Takes the next kernel that the launching thread wrote. Its `grid` is in work-items.
    pub fn place(&mut self, kernel: Kernel, workgroup: [u32; 3], grid: [u32; 3]) -> Placement {
        let (label, doubt) = match kernel {
            _ if self.plan.is_blank => (Label::default(), None),
            Kernel::Program(name) => {
                let found = self.find(Signature::of_packet(name, workgroup, grid));
                self.kernels += 1;
                found
            }
            Kernel::Blit(blit) => {
                let (blits, doubt) = match self.expected() {
                    Some(expected) => (&expected.blits, Doubt::NeighbouringBlits),
                    None => (&self.plan.any_order().blits, Doubt::UnknownOrder),
                };
                // Without a candidate, HIP runs it for itself.
                blits.get(blit, self.kernels).map_or((Label::default(), None), |shared| judge(shared, doubt))
            }
            Kernel::Runtime => (Label::default(), None),
        };
        let position = self.position;
        self.position += 1;
        Placement { position, label, doubt: doubt.filter(|_| self.plan.ranges.count() > 0) }
    }

    #[inline]
    fn expected(&self) -> Option<&Expected> {
        self.plan.expected.as_ref().filter(|_| self.turns.is_none())
    }

    fn find(&mut self, signature: Signature) -> (Label, Option<Doubt>) {
        let Some(expected) = self.expected() else { return self.find_by_signature(signature) };
        match expected.kernels.get(self.kernels) {
            Some(&(next, label)) if next == signature.fingerprint() => (label, None),
            _ => {
                self.give_up_order();
                (self.find_by_signature(signature).0, Some(Doubt::Unexpected))
            }
        }
    }

    #[cold]
    fn give_up_order(&mut self) {
        let mut turns = HashMap::default();
        for signature in self.plan.steps.iter().filter_map(|step| step.kernel).take(self.kernels) {
            *turns.entry(signature).or_default() += 1;
        }
        (self.turns, self.expected_kernels) = (Some(turns), Arc::default());
        self.plan.is_refuted.store(true, Relaxed);
    }

    fn find_by_signature(&mut self, signature: Signature) -> (Label, Option<Doubt>) {
        let turn = self.turns.get_or_insert_default().entry(signature).or_default();
        let shared = self.plan.any_order().kernels.get(&signature).and_then(|turns| turns.get(*turn));
        *turn += 1;
        shared.map_or((Label::default(), Some(Doubt::Unexpected)), |it| judge(it, Doubt::UnknownOrder))
    }
}

fn judge(shared: Shared, doubt: Doubt) -> (Label, Option<Doubt>) {
    (shared.label, (!shared.is_exact).then_some(doubt))
}
