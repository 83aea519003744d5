//! Finds which of the program's packets each packet of a callback came from.
//!
//! A tool that sees packets before this one, such as rocprofiler-sdk, adds packets and changes signals.
//! The program's own are still in the proxy ring during the callback, so the two lists are compared.

use crate::inject::hsa::{Packet, PacketKind, Ring, Signal};

#[derive(Clone, Copy)]
pub struct Origin {
    /// In the proxy ring. A packet that a tool added has the index of its predecessor.
    pub index: u64,
    /// Whether the program gave it a completion signal.
    pub has_signal: bool,
}

#[derive(Default)]
pub struct Origins {
    first_index: u64,
    /// Empty if the packets are the ring's own.
    found: Vec<Origin>,
    /// The first index that no packet has come from. A tool may pass one batch on in several calls.
    next_index: u64,
    is_batch: bool,
}

impl Origins {
    #[inline]
    pub fn find(&mut self, proxy: Ring, packets: &[Packet], first_index: u64) {
        self.found.clear();
        (self.first_index, self.is_batch) = (first_index, packets.len() > 1);
        if packets.as_ptr() != proxy.slot(first_index) {
            self.compare(proxy, packets);
        }
    }

    /// Of the packet at `offset` in the last call of [`Self::find`].
    #[inline]
    pub fn of(&self, offset: usize, packet: &Packet) -> Origin {
        self.found.get(offset).copied().unwrap_or_else(|| self.in_the_ring(offset, packet))
    }

    /// Like [`Self::of`], if [`Self::are_in_the_ring`].
    #[inline(always)]
    pub fn in_the_ring(&self, offset: usize, packet: &Packet) -> Origin {
        Origin {
            index: self.first_index + offset as u64,
            has_signal: packet.completion_signal != Signal::NONE,
        }
    }

    #[inline]
    pub fn index(&self, offset: usize) -> u64 {
        self.found.get(offset).map_or(self.first_index + offset as u64, |origin| origin.index)
    }

    /// How many of the call's `packets` have an index below this one.
    #[inline]
    pub fn count_below(&self, index: u64, packets: usize) -> usize {
        if self.are_in_the_ring() {
            (index - self.first_index).min(packets as u64) as usize
        } else {
            self.found.partition_point(|origin| origin.index < index)
        }
    }

    /// Whether no other tool came first, so that the packets have the indices from the first on.
    #[inline]
    pub fn are_in_the_ring(&self) -> bool {
        self.found.is_empty()
    }

    pub fn first_index(&self) -> u64 {
        self.first_index
    }

    /// Whether the runtime took several of the program's packets at once.
    #[inline]
    pub fn is_batch(&self) -> bool {
        self.is_batch
    }

    fn compare(&mut self, proxy: Ring, packets: &[Packet]) {
        let end = proxy.write_index().min(self.first_index + proxy.size());
        self.next_index = self.next_index.max(self.first_index);
        for packet in packets {
            // SAFETY: the runtime frees no slot during the callback, and the program changes no written packet.
            let mut originals = (self.next_index..end)
                .take_while(|&index| proxy.is_written(index))
                .map(|index| (index, unsafe { proxy.packet(index) }));
            let original = if packet.kind() == PacketKind::Kernel {
                let next_kernel = originals.find(|(_, it)| it.kind() == PacketKind::Kernel);
                next_kernel
                    .filter(|(_, it)| (it.grid, it.kernarg_address) == (packet.grid, packet.kernarg_address))
            } else {
                originals.next().filter(|(_, it)| it == packet)
            };
            self.next_index = original.map_or(self.next_index, |(index, _)| index + 1);
            self.found.push(Origin {
                index: self.next_index.saturating_sub(1).max(self.first_index),
                has_signal: original.map_or(*packet, |(_, it)| it).completion_signal != Signal::NONE,
            });
        }
        self.is_batch = self.next_index > self.first_index + 1;
    }
}
