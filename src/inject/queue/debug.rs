//! The lines that `RTL_DEBUG` prints about packets.

use crate::inject::hsa::{Packet, Signal};
use crate::recorder;

#[cold]
pub fn print_call(queue: u32, packets: &[Packet], index: u64) {
    recorder::say(format_args!("debug: intercept: queue={queue} index={index} count={}", packets.len()));
}

/// `outcome` says what became of a kernel, and is None for any other packet.
#[cold]
pub fn print_packet(queue: u32, packet: &Packet, index: u64, outcome: Option<&str>) {
    let Packet { header, kernel_object, completion_signal: Signal(signal), .. } = *packet;
    let what = outcome.map_or("no kernel".into(), |outcome| {
        let [x, y, z] = packet.dispatch().grid;
        format!("kernel={kernel_object:#x} grid={x},{y},{z}: {outcome}")
    });
    recorder::say(format_args!(
        "debug: packet: queue={queue} index={index} header={header:#06x} signal={signal:#x} {what}"
    ));
}
