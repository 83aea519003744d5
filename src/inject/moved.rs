//! Notices when a tool that sees packets after this one takes a signal out of its kernel's packet.
//!
//! rocprofiler-sdk puts such a signal on a barrier behind the kernel, where it gets the barrier's times.
//! It comes after this tool only if the library was loaded too late to get the runtime's tables first.

use foldhash::HashSet;

use super::hsa::{HardwareRing, Packet, PacketKind, Ring, Signal};
use super::lock::Lock;

/// The signals that were moved the last time that a kernel carried them.
#[derive(Default)]
pub struct MovedSignals(Lock<HashSet<Signal>>);

impl MovedSignals {
    /// Calls `write` with the packets, and then looks for each kernel in the hardware's ring. One that
    /// is not there yet cannot be vouched for, and counts as moved.
    pub fn write_and_check(
        &self,
        packets: &[Packet],
        hardware: &HardwareRing,
        write: impl FnOnce(&[Packet]),
    ) {
        // Held across the write, since the kernel may end and be harvested at once.
        let mut moved = self.0.lock();
        let mut next = hardware.get().map_or(0, Ring::write_index);
        write(packets);
        let timed = |it: &&Packet| it.kind() == PacketKind::Kernel && it.completion_signal != Signal::NONE;
        for kernel in packets.iter().filter(timed) {
            let found = hardware.get().and_then(|ring| {
                // SAFETY: only this thread writes to the ring now. The GPU changes nothing but headers.
                (next..ring.write_index()).find(|&index| unsafe { ring.packet(index) }.has_body_of(kernel))
            });
            if let Some(index) = found {
                next = index + 1;
                moved.remove(&kernel.completion_signal);
            } else {
                moved.insert(kernel.completion_signal);
            }
        }
    }

    pub fn contains(&self, signal: Signal) -> bool {
        self.0.lock().contains(&signal)
    }
}
