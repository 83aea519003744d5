//! The packets that go on to the GPU, where one of the program's may have become several.

use crate::inject::hsa::{Packet, Signal};

/// Edits one call's `incoming` packets, from first to last. Without an edit nothing is copied.
#[derive(Default)]
pub struct Outgoing {
    packets: Vec<Packet>,
    /// How many of the incoming packets `packets` stands for.
    consumed: usize,
}

impl Outgoing {
    #[inline]
    pub fn clear(&mut self) {
        self.packets.clear();
        self.consumed = 0;
    }

    /// Puts `added` in front of `incoming[offset]`.
    #[inline]
    pub fn insert(&mut self, incoming: &[Packet], offset: usize, added: &[Packet]) {
        self.packets.extend_from_slice(&incoming[self.consumed..offset]);
        self.packets.extend_from_slice(added);
        self.consumed = offset;
    }

    /// Puts `replacement`, which is not empty, in the place of `incoming[offset]`.
    #[inline]
    pub fn replace(&mut self, incoming: &[Packet], offset: usize, replacement: &[Packet]) {
        self.insert(incoming, offset, replacement);
        self.consumed += 1;
    }

    /// Gives `incoming[offset]` another completion signal.
    #[inline]
    pub fn set_signal(&mut self, incoming: &[Packet], offset: usize, signal: Signal) {
        self.packets.extend(&incoming[self.consumed..offset]);
        self.packets.push(incoming[offset]);
        self.packets.last_mut().into_iter().for_each(|packet| packet.completion_signal = signal);
        self.consumed = offset + 1;
    }

    #[inline]
    pub fn finish<'a>(&'a mut self, incoming: &'a [Packet]) -> &'a [Packet] {
        if self.packets.is_empty() {
            return incoming;
        }
        self.insert(incoming, incoming.len(), &[]);
        &self.packets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packets<const N: usize>(numbers: [u64; N]) -> [Packet; N] {
        numbers.map(|kernel_object| Packet { kernel_object, ..Packet::default() })
    }

    #[test]
    fn a_packet_becomes_several_and_the_others_keep_their_places() {
        let (incoming, mut outgoing) = (packets([1, 2, 3, 4]), Outgoing::default());
        outgoing.insert(&incoming, 0, &packets([9]));
        outgoing.replace(&incoming, 0, &packets([10]));
        outgoing.replace(&incoming, 2, &packets([29, 30, 31]));
        let numbers: Vec<_> = outgoing.finish(&incoming).iter().map(|it| it.kernel_object).collect();
        assert_eq!(numbers, [9, 10, 2, 29, 30, 31, 4]);

        outgoing.clear();
        assert!(std::ptr::eq(outgoing.finish(&incoming), incoming.as_slice()));
    }
}
