//! A queue's ring of packets. An intercepted queue has two: the program writes to a proxy, and the
//! runtime moves each packet from there, through the tools, to the hardware's.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicU64};

use super::packet::{Marker, Packet, TYPE_INVALID};
use super::types::RawQueue;
use super::{LiveSignal, NEXT, Signal, slots};

/// `amd_queue_t`, as far as it is the same in all releases. Acquiring an index orders the packets
/// below it.
#[repr(C)]
pub struct AmdQueue {
    queue: RawQueue,
    before_write: [u32; 4],
    pub write_index: AtomicU64,
    before_read: [u32; 16],
    pub read_index: AtomicU64,
}

/// The size of `amd_queue_t` in ROCm 5.
pub const ROCM_5_QUEUE_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub struct Ring(NonNull<AmdQueue>);

// SAFETY: HSA's queues are made for use by many threads, and only the atomic fields change.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

impl Ring {
    /// # Safety
    /// `queue` is null, or the queue of a GPU that is not destroyed while the result is used.
    pub unsafe fn new(queue: *mut RawQueue) -> Option<Self> {
        NonNull::new(queue.cast()).map(Self)
    }

    fn raw(&self) -> &AmdQueue {
        // SAFETY: promised to `new`.
        unsafe { self.0.as_ref() }
    }

    pub fn handle(self) -> *mut RawQueue {
        self.0.as_ptr().cast()
    }

    pub fn base_address(self) -> u64 {
        self.raw().queue.base_address.addr() as u64
    }

    /// In packets; a power of two.
    pub fn size(self) -> u64 {
        self.raw().queue.size.into()
    }

    pub fn write_index(self) -> u64 {
        self.raw().write_index.load(Acquire)
    }

    pub fn read_index(self) -> u64 {
        self.raw().read_index.load(Acquire)
    }

    pub fn doorbell(self) -> Signal {
        self.raw().queue.doorbell
    }

    /// The event through which a GPU rings a proxy's doorbell.
    pub fn doorbell_event(self) -> u32 {
        // SAFETY: the doorbell lives as long as its queue.
        unsafe { LiveSignal::new(self.doorbell()) }.event_id()
    }

    #[inline]
    pub fn slot(self, index: u64) -> *const Packet {
        self.raw().queue.base_address.wrapping_add((index & (self.size() - 1)) as usize)
    }

    /// Whether the slot holds a packet that has not been taken yet. That orders the rest of the packet.
    pub fn is_written(self, index: u64) -> bool {
        // SAFETY: the slot is in the ring, and everybody writes its header atomically.
        unsafe { AtomicU16::from_ptr(self.slot(index).cast_mut().cast()) }.load(Acquire) as u8 != TYPE_INVALID
    }

    /// # Safety
    /// The packet has been written, and its slot is not freed meanwhile.
    pub unsafe fn packet(self, index: u64) -> Packet {
        // SAFETY: the ring holds `size` packets; the rest is the caller's promise.
        unsafe { self.slot(index).read() }
    }

    /// Has the runtime move on the packets that are complete. A proxy ignores the doorbell's value.
    pub fn flush_proxy(self) {
        let value = self.read_index() as i64;
        // SAFETY: the doorbell lives as long as its queue.
        unsafe { NEXT.get(slots::hsa_signal_store_screlease)(self.doorbell(), value) };
    }

    /// Finds the hardware's ring behind a proxy of ROCm 5, which has no call that tells it.
    ///
    /// There an `amd_queue_t` is followed by the address of its C++ object, and from ROCm 4.5 to the
    /// last 5.7 that object starts: vtable, checksum, its `amd_queue_t` twice, the handle that the
    /// program knows, and in a proxy the object that it wraps. Each step is checked before the next.
    ///
    /// # Safety
    /// `self` is an intercepted queue of ROCm 5.
    pub unsafe fn hardware_in_rocm_5(self) -> Option<Self> {
        type Object = [*mut RawQueue; 6];
        // SAFETY: see above; a pointer is followed only after its neighbours were as expected.
        unsafe {
            let proxy = self.0.byte_add(ROCM_5_QUEUE_BYTES).cast::<*const Object>().read().as_ref()?;
            if proxy[2..5] != [self.handle(); 3] {
                return None;
            }
            let wrapped = proxy[5].cast::<Object>().as_ref()?;
            let hardware = Self::new(wrapped[2]).filter(|_| wrapped[2] == wrapped[3])?;
            (wrapped[4] == self.handle() && hardware.raw().queue.id == self.raw().queue.id)
                .then_some(hardware)
        }
    }
}

/// The hardware's ring behind a proxy, once it is known. The atomic orders nothing but itself.
#[derive(Default)]
pub struct HardwareRing(AtomicPtr<AmdQueue>);

impl HardwareRing {
    pub fn get(&self) -> Option<Ring> {
        NonNull::new(self.0.load(Acquire)).map(Ring)
    }

    pub fn set(&self, ring: Ring) {
        self.0.store(ring.0.as_ptr(), Release);
    }

    /// A packet that makes ROCm 6 and later tell the ring. It must precede an ordinary packet.
    ///
    /// # Safety
    /// The packet goes only to a proxy that is destroyed before `self` is moved or dropped.
    pub unsafe fn discovery_packet(&self) -> Packet {
        unsafe extern "C" fn answer(marker: *const Marker, hardware: *mut RawQueue, _: u64) {
            // SAFETY: the runtime passes the packet that was made below, and its own queue.
            unsafe {
                let asker = &*ptr::with_exposed_provenance::<HardwareRing>((*marker).user_data[0] as usize);
                asker.0.store(hardware.cast(), Release);
            }
        }
        Packet::marker(answer, ptr::from_ref(self).expose_provenance() as u64)
    }
}
