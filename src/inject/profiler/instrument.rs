//! What is measured on one GPU, counters or a thread trace, from the first selected kernel to the journal.

use rtl_counters::Architecture;
use rtl_journal::EventWriter;
use rtl_journal::format::Counter;
use rtl_journal::record::{Body, Counted, ThreadTraced};

use super::counters::Counters;
use super::thread_trace::{Capture, Saved, ThreadTrace};
use super::{Device, Selected, driver};
use crate::inject::hsa::Packet;

pub enum Instrument {
    Counters(Counters),
    ThreadTrace(ThreadTrace),
}

/// What is to be read when a kernel has ended.
pub struct Measurement {
    pub queue: u32,
    pub kernel: Selected,
    pub kernel_object: u64,
    what: What,
}

enum What {
    Pass(usize),
    Capture(Capture),
}

/// The packets that go around a measured kernel.
#[derive(Default)]
pub struct Wrapping {
    pub before: Vec<Packet>,
    pub after: Vec<Packet>,
}

impl Instrument {
    pub fn prepare(device: &Device) -> Result<Self, String> {
        let architecture: Architecture = device.agent.architecture().parse()?;
        driver::check_firmware(device.agent, architecture)?;
        match device.context.session.settings.thread_trace() {
            Some(wanted) => ThreadTrace::prepare(device, architecture, wanted).map(Self::ThreadTrace),
            None => Counters::prepare(device, architecture).map(Self::Counters),
        }
    }

    /// None if no more kernels are wanted.
    pub fn measure(
        &mut self,
        device: &Device,
        queue: u32,
        packet: &Packet,
        kernel: Selected,
    ) -> Option<(Measurement, Wrapping)> {
        let (what, before, after) = match self {
            Self::Counters(counters) => {
                let pass = counters.choose_pass(packet, &kernel);
                let packets = counters.packets(pass);
                (What::Pass(pass), vec![packets.start], vec![packets.read, packets.stop])
            }
            Self::ThreadTrace(trace) => {
                let capture = device.captures.take(packet.kernel_object)?;
                let before = [trace.start].into_iter().chain(trace.marker(&capture, device)).collect();
                (What::Capture(capture), before, vec![trace.stop])
            }
        };
        Some((
            Measurement { queue, kernel, kernel_object: packet.kernel_object, what },
            Wrapping { before, after },
        ))
    }

    /// Reads the results of a measurement that has just ended into the journal.
    pub fn record(
        &self,
        device: &Device,
        taken: &Measurement,
        records: &mut EventWriter,
    ) -> Result<(), String> {
        let (queue, sequence) = (taken.queue, taken.kernel.sequence);
        match (self, &taken.what) {
            (Self::Counters(counters), What::Pass(pass)) => {
                let (pass, values) = counters.read(*pass, device)?;
                let bytes: Vec<u8> = values.into_iter().flat_map(f64::to_le_bytes).collect();
                append(device, records, taken, &Counted { sequence, queue, pass }, &bytes);
            }
            (Self::ThreadTrace(trace), What::Capture(capture)) => {
                let Saved { folder, files, bytes, is_truncated } = trace.save(capture, device)?;
                if is_truncated {
                    let name = device.kernel_name(taken.kernel_object);
                    device.context.warn_once(format_args!(
                        "the thread trace of {name} filled its buffer, and lacks its end; raise --thread-trace-buffer"
                    ));
                }
                let body = ThreadTraced { sequence, queue, is_truncated: is_truncated.into(), bytes };
                append(
                    device,
                    records,
                    taken,
                    &body,
                    format!("{}\0{}", folder.display(), files.join(" ")).as_bytes(),
                );
            }
            _ => {}
        }
        Ok(())
    }
}

fn append(device: &Device, records: &mut EventWriter, taken: &Measurement, body: &impl Body, text: &[u8]) {
    let stamp = taken.kernel.stamp;
    if !records.append(stamp.tid, stamp.time_ns, body, text) {
        device.context.session.journal.count(Counter::LostEvents, 0, 1);
    }
}
