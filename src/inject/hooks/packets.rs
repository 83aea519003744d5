//! The intercept callback, through which the runtime shows a queue's packets.

use std::ffi::c_void;
use std::slice;

use super::with_runtime;
use crate::inject::hsa::Packet;
use crate::inject::hsa::types::PacketWriter;
use crate::inject::queue::{Queue, Shortcut};
use crate::inject::runtime::Runtime;

pub unsafe extern "C" fn on_packets(
    packets: *const Packet,
    count: u64,
    index: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: the runtime passes that many packets, and the pointer from `Queues::attach`.
    unsafe {
        let (packets, queue) = (slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>());
        match (queue.shortcut(packets, index), packets) {
            (Some(Shortcut::Done), _) => writing(write)(packets),
            (Some(Shortcut::Undecided), [packet]) => forward_own(queue, packet, index, write),
            _ => forward(queue, packets, index, write),
        }
    }
}

/// This and the next are apart, so that each way pays only for its own frame.
///
/// # Safety
/// The arguments are those of the running callback.
#[inline(never)]
unsafe fn forward_own(queue: &Queue, packet: &Packet, index: u64, write: PacketWriter) {
    // SAFETY: promised by the caller.
    unsafe {
        match queue.forward_own(packet, index, writing(write)) {
            Some(is_recorded) => harvest_soon_if(is_recorded),
            None => forward(queue, slice::from_ref(packet), index, write),
        }
    }
}

/// # Safety
/// The arguments are those of the running callback.
#[inline(never)]
unsafe fn forward(queue: &Queue, packets: &[Packet], index: u64, write: PacketWriter) {
    // SAFETY: promised by the caller.
    harvest_soon_if(unsafe { queue.forward(packets, index, writing(write)) });
}

/// # Safety
/// The result is used within the callback that got `write`.
#[inline(always)]
unsafe fn writing(write: PacketWriter) -> impl FnOnce(&[Packet]) {
    // SAFETY: it copies the packets before it returns.
    move |packets| unsafe { write(packets.as_ptr(), packets.len() as u64) }
}

#[inline(always)]
fn harvest_soon_if(any_recorded: bool) {
    if any_recorded {
        with_runtime(Runtime::harvest_soon);
    }
}
