//! The intercept callback, through which the runtime shows a queue's packets.

use std::ffi::c_void;
use std::slice;

use super::with_runtime;
use crate::inject::hsa::Packet;
use crate::inject::hsa::types::PacketWriter;
use crate::inject::queue::Queue;
use crate::inject::runtime::Runtime;

pub unsafe extern "C" fn on_packets(
    packets: *const Packet,
    count: u64,
    index: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: the runtime passes that many packets, and the pointer from `Queues::attach`. The writer
    // copies the packets before it returns.
    let any_recorded = unsafe {
        let (packets, queue) = (slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>());
        queue.forward(packets, index, |outgoing| write(outgoing.as_ptr(), outgoing.len() as u64))
    };
    if any_recorded {
        with_runtime(Runtime::harvest_soon);
    }
}
