//! The packets that go on to the GPU, where one of the program's may have become several.

use crate::inject::hsa::{Packet, Signal};

/// Edits one call's `incoming` packets, from first to last. Without an edit nothing is copied.
#[derive(Default)]
pub struct Outgoing {
    packets: Vec<Packet>,
}

impl Outgoing {
    #[inline]
    pub fn clear(&mut self) {
        self.packets.clear();
    }

    /// Puts `added` in front of `incoming[offset]`.
    pub fn insert(&mut self, incoming: &[Packet], offset: usize, added: &[Packet]) {
        let at = self.find(incoming, offset);
        self.packets.splice(at..at, added.iter().copied());
    }

    /// Puts `replacement`, which is not empty, in the place of `incoming[offset]`.
    pub fn replace(&mut self, incoming: &[Packet], offset: usize, replacement: &[Packet]) {
        let at = self.find(incoming, offset);
        self.packets.splice(at..=at, replacement.iter().copied());
    }

    /// Gives `incoming[offset]` another completion signal.
    #[inline(always)]
    pub fn set_signal(&mut self, incoming: &[Packet], offset: usize, signal: Signal) {
        let at = self.find(incoming, offset);
        self.packets[at].completion_signal = signal;
    }

    /// Where the copy of `incoming[offset]` is. No edit has come after it, so it is as far from the end.
    #[inline(always)]
    fn find(&mut self, incoming: &[Packet], offset: usize) -> usize {
        match incoming {
            _ if !self.packets.is_empty() => {}
            // This spares most launches a call of `memcpy`.
            [packet] => self.packets.push(*packet),
            _ => self.packets.extend_from_slice(incoming),
        }
        self.packets.len() - (incoming.len() - offset)
    }

    #[inline]
    pub fn finish<'a>(&'a self, incoming: &'a [Packet]) -> &'a [Packet] {
        if self.packets.is_empty() { incoming } else { &self.packets }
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
