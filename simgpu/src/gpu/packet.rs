//! AQL packets and the signals that they name, as they lie in the runtime's memory.

use std::sync::atomic::{AtomicI64, AtomicU16, AtomicU32, AtomicU64, Ordering};

use super::ring::Ring;
use crate::kfd::Driver;

pub const PACKET_BYTES: u64 = 64;

// The low byte of the header.
const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

// The third byte of a vendor packet.
const PM4: u8 = 1;
const BARRIER_VALUE: u8 = 2;

pub struct Packet {
    /// The barrier bit: the packet starts only when all before it have ended.
    pub waits_its_turn: bool,
    pub work: Work,
    pub completion: Option<Signal>,
}

pub enum Work {
    Kernel(Kernel),
    /// Wait until all of these are zero.
    AllOf([Option<Signal>; 5]),
    /// Wait until one of these is zero.
    AnyOf([Option<Signal>; 5]),
    /// Wait until the masked signal compares with the value as the condition says.
    Compare {
        signal: Signal,
        value: i64,
        mask: i64,
        condition: u8,
    },
    /// One PM4 command.
    Pm4([u32; 4]),
    Nothing,
}

pub struct Kernel {
    pub object: u64,
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
}

/// One place in an AQL ring.
pub struct Slot<'ring> {
    header: &'ring AtomicU16,
}

impl<'ring> Slot<'ring> {
    /// The slot at `index`, if the runtime has filled it and rung the doorbell.
    pub fn submitted(ring: &'ring Ring, index: u64) -> Option<Self> {
        if !ring.is_submitted(index) {
            return None;
        }
        // SAFETY: the address is a slot of the ring, and the runtime writes headers atomically.
        let header = unsafe { AtomicU16::from_ptr(ring.at(index * PACKET_BYTES)) };
        // Acquires the rest of the packet.
        (header.load(Ordering::Acquire) as u8 != INVALID).then_some(Self { header })
    }

    /// Fails with the first four bytes of a packet of an unknown kind.
    pub fn read(&self) -> Result<Packet, u32> {
        // SAFETY: a submitted packet is 64 aligned bytes that belong to the GPU until it frees them.
        let words = unsafe { self.header.as_ptr().cast::<[u64; 8]>().read() };
        let [kind, flags, format, ..] = words[0].to_le_bytes();
        let dependencies = || std::array::from_fn(|index| Signal::named_by(words[index + 1]));
        let work = match (kind, format) {
            (DISPATCH, _) => Work::Kernel(Kernel {
                object: words[4],
                grid: [(words[1] >> 32) as u32, words[2] as u32, (words[2] >> 32) as u32],
                workgroup: [(words[0] >> 32) as u16, (words[0] >> 48) as u16, words[1] as u16],
            }),
            (BARRIER_AND | BARRIER_OR, _) if words[1..6] == [0; 5] => Work::Nothing,
            (BARRIER_AND, _) => Work::AllOf(dependencies()),
            (BARRIER_OR, _) => Work::AnyOf(dependencies()),
            (VENDOR, PM4) => {
                Work::Pm4([words[0] >> 32, words[1], words[1] >> 32, words[2]].map(|it| it as u32))
            }
            (VENDOR, BARRIER_VALUE) => Signal::named_by(words[1]).map_or(Work::Nothing, |signal| {
                let (value, mask, condition) = (words[2] as i64, words[3] as i64, words[4] as u8);
                Work::Compare { signal, value, mask, condition }
            }),
            _ => return Err(words[0] as u32),
        };
        Ok(Packet { waits_its_turn: flags & 1 != 0, work, completion: Signal::named_by(words[7]) })
    }

    pub fn free(self) {
        // Releases the slot: the packet has been read.
        self.header.store(INVALID.into(), Ordering::Release);
    }
}

impl Work {
    pub fn has_dependencies(&self) -> bool {
        !matches!(self, Self::Kernel(_) | Self::Pm4(_) | Self::Nothing)
    }

    pub fn is_ready(&self) -> bool {
        match self {
            Self::Kernel(_) | Self::Pm4(_) | Self::Nothing => true,
            Self::AllOf(signals) => signals.iter().flatten().all(|signal| signal.value() == 0),
            Self::AnyOf(signals) => signals.iter().flatten().any(|signal| signal.value() == 0),
            Self::Compare { signal, value, mask, condition } => {
                let seen = signal.value() & mask;
                match condition & 3 {
                    0 => seen == *value,
                    1 => seen != *value,
                    2 => seen < *value,
                    _ => seen >= *value,
                }
            }
        }
    }
}

/// `amd_signal_t`, which is what a signal's handle points to.
#[repr(C)]
struct AmdSignal {
    kind: AtomicI64,
    value: AtomicI64,
    /// Zero if the signal raises no interrupt.
    mailbox: AtomicU64,
    event_id: AtomicU32,
    start_ticks: AtomicU64,
    end_ticks: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Signal(u64);

impl Signal {
    fn named_by(handle: u64) -> Option<Self> {
        (handle != 0).then_some(Self(handle))
    }

    fn fields(&self) -> &AmdSignal {
        // SAFETY: handles come from packets, whose signals must live until they have completed.
        unsafe { &*(self.0 as *const AmdSignal) }
    }

    fn value(self) -> i64 {
        // Acquires the results of the work that the signal stands for.
        self.fields().value.load(Ordering::Acquire)
    }

    /// The decrement in [`Self::complete`] publishes these.
    pub fn stamp(self, start_ticks: u64, end_ticks: u64) {
        self.fields().start_ticks.store(start_ticks, Ordering::Relaxed);
        self.fields().end_ticks.store(end_ticks, Ordering::Relaxed);
    }

    pub fn complete(self, driver: &Driver) {
        // Read first: once it is decremented, the owner may reuse the signal.
        let mailbox = self.fields().mailbox.load(Ordering::Relaxed);
        let event_id = self.fields().event_id.load(Ordering::Relaxed);
        self.fields().value.fetch_sub(1, Ordering::SeqCst);
        if mailbox != 0 {
            // SAFETY: the runtime's mailbox page outlives its signals.
            let mailbox = unsafe { AtomicU64::from_ptr(mailbox as *mut u64) };
            // Releases the decrement to whoever reads the mailbox.
            mailbox.store(event_id.into(), Ordering::Release);
            // The owner may have destroyed the event by now.
            let _ = driver.events.set(event_id);
        }
    }
}
