//! Gives each packet of a replay the label of its node.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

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

/// The progress of one replay. Its callers must take turns, since a replay's kernels come in one order. So the
/// atomics order nothing: they only let it be shared without a lock.
pub struct Cursor {
    plan: Arc<Plan>,
    /// The plan's expected kernels, at hand.
    expected_kernels: Arc<[(Fingerprint, Label)]>,
    is_in_order: AtomicBool,
    position: AtomicU32,
    /// How many of the program's kernels have come.
    kernels: AtomicUsize,
    /// How many of each signature have come. Empty for as long as the expected order holds.
    turns: Mutex<HashMap<Signature, usize>>,
}

impl Cursor {
    pub fn new(plan: Arc<Plan>) -> Self {
        let expected = plan.expected.as_ref().filter(|_| !plan.is_refuted.load(Relaxed));
        Self {
            expected_kernels: expected.map(|it| Arc::clone(&it.kernels)).unwrap_or_default(),
            is_in_order: expected.is_some().into(),
            position: 0.into(),
            kernels: 0.into(),
            turns: Mutex::default(),
            plan,
        }
    }

    /// Whether an order is expected, and has held so far.
    #[inline(always)]
    pub fn is_in_order(&self) -> bool {
        self.is_in_order.load(Relaxed)
    }

    /// A quick [`Self::place`] for a kernel that is the expected one, as nearly all are. None for any other.
    #[inline(always)]
    pub fn place_expected(&self, kernel: Fingerprint) -> Option<Placement> {
        let kernels = self.kernels.load(Relaxed);
        let &(next, label) = self.expected_kernels.get(kernels)?;
        (next == kernel && self.is_in_order()).then(|| {
            self.kernels.store(kernels + 1, Relaxed);
            Placement { position: self.take_position(), label, doubt: None }
        })
    }

    /// Takes the next kernel that the launching thread wrote. Its `grid` is in work-items.
    pub fn place(&self, kernel: Kernel, workgroup: [u32; 3], grid: [u32; 3]) -> Placement {
        let kernels = self.kernels.load(Relaxed);
        let (label, doubt) = match kernel {
            _ if self.plan.is_blank => (Label::default(), None),
            Kernel::Program(name) => {
                let found = self.find(Signature::of_packet(name, workgroup, grid), kernels);
                self.kernels.store(kernels + 1, Relaxed);
                found
            }
            Kernel::Blit(blit) => {
                let (blits, doubt) = match self.expected() {
                    Some(expected) => (&expected.blits, Doubt::NeighbouringBlits),
                    None => (&self.plan.any_order().blits, Doubt::UnknownOrder),
                };
                // Without a candidate, HIP runs it for itself.
                blits.get(blit, kernels).map_or((Label::default(), None), |shared| judge(shared, doubt))
            }
            Kernel::Runtime => (Label::default(), None),
        };
        Placement {
            position: self.take_position(),
            label,
            doubt: doubt.filter(|_| self.plan.ranges.count() > 0),
        }
    }

    #[inline(always)]
    fn take_position(&self) -> u32 {
        let position = self.position.load(Relaxed);
        self.position.store(position + 1, Relaxed);
        position
    }

    fn expected(&self) -> Option<&Expected> {
        self.plan.expected.as_ref().filter(|_| self.is_in_order())
    }

    /// For the kernel that comes after that many `kernels` of the program's.
    fn find(&self, signature: Signature, kernels: usize) -> (Label, Option<Doubt>) {
        let Some(expected) = self.expected() else { return self.find_by_signature(signature) };
        match expected.kernels.get(kernels) {
            Some(&(next, label)) if next == signature.fingerprint() => (label, None),
            _ => {
                self.give_up_order(kernels);
                (self.find_by_signature(signature).0, Some(Doubt::Unexpected))
            }
        }
    }

    #[cold]
    fn give_up_order(&self, kernels: usize) {
        for signature in self.plan.steps.iter().filter_map(|step| step.kernel).take(kernels) {
            self.take_turn(signature);
        }
        self.is_in_order.store(false, Relaxed);
        self.plan.is_refuted.store(true, Relaxed);
    }

    /// Counts a kernel, and returns how many of its signature came before it.
    fn take_turn(&self, signature: Signature) -> usize {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = turns.entry(signature).or_default();
        std::mem::replace(turn, *turn + 1)
    }

    fn find_by_signature(&self, signature: Signature) -> (Label, Option<Doubt>) {
        let turn = self.take_turn(signature);
        let shared = self.plan.any_order().kernels.get(&signature).and_then(|turns| turns.get(turn));
        shared.map_or((Label::default(), Some(Doubt::Unexpected)), |it| judge(it, Doubt::UnknownOrder))
    }
}

fn judge(shared: Shared, doubt: Doubt) -> (Label, Option<Doubt>) {
    (shared.label, (!shared.is_exact).then_some(doubt))
}
