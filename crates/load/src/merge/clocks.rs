//! Brings the processes' clocks onto one axis.
//!
//! Processes with one boot id share a clock exactly. Different clocks are related through the wall
//! clock that each process read. The axis is the clock that started first, so no time turns negative
//! and the order of the files does not matter.

use std::collections::BTreeMap;

use rtl_store::Process;

use super::Part;

pub struct Clocks {
    /// For each clock, the wall time at which it showed 0.
    zeros_ns: BTreeMap<String, i64>,
    /// The most that the processes of one clock disagree about that.
    disagreement_ns: u64,
    /// Some processes can be placed against others only by their times as they stand.
    has_unanchored: bool,
}

impl Clocks {
    pub fn new(parts: &[Part]) -> Self {
        let processes = || parts.iter().flat_map(|part| part.processes.values());
        let mut readings = BTreeMap::<_, Vec<i64>>::new();
        for process in processes() {
            if let Some(wall_offset_ns) = process.wall_offset_ns {
                let zero_ns = wall_offset_ns.wrapping_add(process.clock_offset_ns);
                readings.entry(clock(process).to_owned()).or_default().push(zero_ns);
            }
        }
        let mut clocks = Self { zeros_ns: BTreeMap::new(), disagreement_ns: 0, has_unanchored: false };
        for (clock, mut zeros_ns) in readings {
            zeros_ns.sort_unstable();
            clocks.disagreement_ns =
                clocks.disagreement_ns.max(zeros_ns[0].abs_diff(zeros_ns[zeros_ns.len() - 1]));
            clocks.zeros_ns.insert(clock, zeros_ns[zeros_ns.len() / 2]);
        }
        let first_boot = processes().next().map(|process| &process.boot_id).filter(|id| !id.is_empty());
        let share_a_clock = processes().all(|process| Some(&process.boot_id) == first_boot);
        let several = parts.iter().filter(|part| !part.processes.is_empty()).count() > 1;
        let lacks_anchor = |process| !clocks.zeros_ns.contains_key(clock(process));
        clocks.has_unanchored = several && !share_a_clock && processes().any(lacks_anchor);
        clocks
    }

    /// What to add to the times that this process has in its file.
    pub fn shift_ns(&self, process: &Process) -> i64 {
        let zeros = self.zeros_ns.get(clock(process)).zip(self.zeros_ns.values().min());
        zeros.map_or(0, |(own, first)| own.wrapping_sub(*first).wrapping_sub(process.clock_offset_ns))
    }

    /// How far the axis can be trusted, if it is not exact.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let mut aligned = format!(
            "times from {} clocks were aligned by wall time: between hosts, they are off by as much as the \
             hosts' wall clocks differ (typically about 1 ms with NTP)",
            self.zeros_ns.len()
        );
        if self.disagreement_ns >= 1_000_000 {
            aligned += &format!("; one host's was set by {} ms meanwhile", self.disagreement_ns / 1_000_000);
        }
        let unanchored = "some of the files hold no wall time, so their times stand as they are; those agree \
                          with the others only if all were recorded on one host, in one boot";
        let notes = [(self.zeros_ns.len() > 1, aligned), (self.has_unanchored, unanchored.to_owned())];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note))
    }
}

/// Where the boot id could not be read, a host is taken to have booted once.
fn clock(process: &Process) -> &str {
    if process.boot_id.is_empty() { &process.host } else { &process.boot_id }
}
