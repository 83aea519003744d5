//! Shorter ways for a callback that has a single kernel.
//!
//! Before ROCm 7 that is how each kernel of a graph comes. HIP spends little on one, so every step of ours shows.

use std::ptr;

use rtl_journal::format::Counter;
use rtl_journal::stack::NO_STACK;

use super::Dispatcher;
use crate::inject::hsa::{Packet, PacketKind};
use crate::inject::queue::launches::{Kernel, Outcome};
use crate::inject::queue::{Queue, replays};

pub enum Shortcut {
    /// The kernel is not selected. It has been counted, and only needs to be written.
    Done,
    /// It may be one for [`Dispatcher::take_own`].
    Undecided,
}

impl Dispatcher {
    /// For the packet at `index`, which is the only one of its callback.
    #[inline(always)]
    pub fn shortcut(&self, queue: &Queue, packet: &Packet, index: u64) -> Option<Shortcut> {
        let is_selected = queue.decisions.is_selected(index);
        let is_possible = is_selected != Some(true)
            && queue.has_shortcuts
            && !self.must_ask_for_ring
            && ptr::eq(packet, queue.ring.slot(index))
            && packet.kind() == PacketKind::Kernel;
        is_possible.then(|| match is_selected {
            None => Shortcut::Undecided,
            Some(_) => {
                self.counts.add(Counter::NotSelected, 1);
                Shortcut::Done
            }
        })
    }

    /// Takes a kernel that the calling thread is replaying. None if it is another, or not the one that its graph has next.
    #[inline(always)]
    pub fn take_own(&mut self, queue: &Queue, packet: &Packet, index: u64) -> Option<Outcome> {
        self.shapes.refresh();
        let mut shape = self.shapes.of(packet, NO_STACK);
        let (placed, earlier) = replays::place_own(queue.ring, index, shape.fingerprint()?)?;
        let mut outcome = Outcome::NotSelected;
        if placed.is_selected {
            let decision = replays::renew(earlier, queue.ring, index).placed(&placed);
            let mut shape =
                if placed.stack == NO_STACK { shape } else { self.shapes.of(packet, placed.stack) };
            if let Some(symbol) = shape.selected_id() {
                outcome =
                    self.launches.add(queue, Kernel { shape, symbol, decision, placed: Some(placed) }, None);
            }
        }
        self.counts.add(outcome.counter(), 1);
        Some(outcome)
    }
}
