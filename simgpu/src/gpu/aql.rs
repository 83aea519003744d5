//! The packet processor of one AQL queue. Packets without the barrier bit overlap, but all end in
//! the order in which they started.

use std::collections::VecDeque;

use super::Place;
use super::log::Log;
use super::packet::{Kernel, PACKET_BYTES, Packet, Slot, Work};
use super::pm4::Profilers;
use super::ring::Ring;
use super::timing::{self, Timing};
use crate::clock::{self, FOREVER, NS_PER_TICK};
use crate::die;
use crate::kfd::Driver;
use crate::knobs::KNOBS;

/// How many packets of one queue can run at once.
const PIPELINE_DEPTH: usize = 64;

/// What all the queues of a process share.
#[derive(Default)]
pub struct Workload {
    pub log: Log,
    timing: Timing,
    profilers: Profilers,
    /// How many kernels of `SIMGPU_PAIRED_GRID` have started.
    paired_kernels: u64,
}

#[derive(Default)]
pub struct PacketProcessor {
    running: VecDeque<Job>,
    /// The end of the newest job.
    busy_until: u64,
    /// The packets below this index were in the ring by `busy_until`.
    backlog: u64,
    kernels_started: u64,
    /// The oldest job goes on until this many paired kernels have started.
    awaited_pairing: Option<u64>,
}

struct Job {
    packet: Packet,
    start: u64,
    end: u64,
}

impl PacketProcessor {
    /// Ends one packet and starts one, as far as possible. Returns whether anything moved.
    pub fn step(&mut self, ring: &mut Ring, place: Place, driver: &Driver, workload: &mut Workload) -> bool {
        if self.awaited_pairing.take_if(|count| *count <= workload.paired_kernels).is_some() {
            self.busy_until = clock::now();
            self.running.iter_mut().for_each(|job| job.end = job.end.min(self.busy_until));
        }
        let ended = self.take_ended().map(|job| job.finish(ring, place, driver, workload));
        self.start_next(ring, place, driver, workload) || ended.is_some()
    }

    /// Notes the packets that wait behind the running ones: they start the moment those end, however
    /// late the host schedules this thread. Returns when the oldest running packet ends.
    pub fn look_ahead(&mut self, ring: &Ring) -> u64 {
        let Some(oldest) = self.running.front() else {
            return FOREVER;
        };
        if clock::now() <= self.busy_until {
            let unseen = self.backlog.max(ring.next())..ring.next() + ring.bytes() / PACKET_BYTES;
            let newest = unseen.take_while(|&index| Slot::submitted(ring, index).is_some()).last();
            if let Some(newest) = newest.filter(|_| clock::now() <= self.busy_until) {
                self.backlog = newest + 1;
            }
        }
        oldest.end
    }

    fn take_ended(&mut self) -> Option<Job> {
        if self.running.front()?.end > clock::now() {
            return None;
        }
        self.running.pop_front()
    }

    fn start_next(
        &mut self,
        ring: &mut Ring,
        place: Place,
        driver: &Driver,
        workload: &mut Workload,
    ) -> bool {
        let index = ring.next();
        let Some(slot) = Slot::submitted(ring, index) else {
            return false;
        };
        let packet = slot.read().unwrap_or_else(|header| {
            die(format_args!("queue {}: packet {index} has the unknown header {header:#010x}", place.serial))
        });
        let room = if packet.waits_its_turn { 1 } else { PIPELINE_DEPTH };
        if self.running.len() >= room || !packet.work.is_ready() {
            return false;
        }

        let back_to_back = packet.waits_its_turn && index < self.backlog && !packet.work.has_dependencies();
        let start = if back_to_back { self.busy_until } else { clock::now() };
        let duration = match &packet.work {
            Work::Kernel(kernel) => {
                self.kernels_started += 1;
                let duration = workload.timing.duration(kernel, place.gpu, self.kernels_started);
                if self.awaits_its_pair(kernel, workload) { FOREVER } else { duration }
            }
            Work::Pm4(command) => {
                workload.profilers.run(place.gpu, *command, driver);
                0
            }
            _ => 0,
        };
        self.busy_until = start.saturating_add(duration.max(NS_PER_TICK)).max(self.busy_until);
        // Older runtimes wait for their PM4 packets by watching the read index.
        let read_step = if matches!(packet.work, Work::Pm4(_)) { 1 } else { KNOBS.read_step };
        self.running.push_back(Job { packet, start, end: self.busy_until });
        slot.free();
        ring.consume_in_steps(1, read_step);
        true
    }

    fn awaits_its_pair(&mut self, kernel: &Kernel, workload: &mut Workload) -> bool {
        if KNOBS.paired_grid != Some(kernel.grid[0]) {
            return false;
        }
        workload.paired_kernels += 1;
        let is_first = workload.paired_kernels % 2 == 1;
        if is_first {
            self.awaited_pairing = Some(workload.paired_kernels + 1);
        }
        is_first
    }
}

impl Job {
    fn finish(self, ring: &Ring, place: Place, driver: &Driver, workload: &mut Workload) {
        let Self { packet, start, end } = self;
        let Workload { log, timing, profilers, .. } = workload;
        let mut fault = None;
        if let Work::Kernel(kernel) = &packet.work {
            log.append(place, kernel, packet.completion.is_some(), start..end);
            fault = timing.fault(kernel);
            profilers.kernel_ended(place.gpu, kernel, end - start);
        }
        let Some(signal) = packet.completion else {
            return;
        };
        // Whatever the program can know to have finished is in the file.
        log.flush();
        if ring.is_profiled() {
            let [start, end] = timing::stamps(place.gpu, start, end, fault);
            signal.stamp(start, end);
        }
        signal.complete(driver);
    }
}
