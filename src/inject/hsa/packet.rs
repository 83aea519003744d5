//! AQL packets.

use std::arch::x86_64::{__m128i, _mm_cvtsi64_si128, _mm_unpacklo_epi64};
use std::mem;

use zerocopy::IntoBytes;

use super::signal::Signal;
use super::types::RawQueue;

/// Any packet, with the fields of `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, IntoBytes)]
pub struct Packet {
    pub header: u16,
    /// In a vendor's packet, the low byte is its format.
    pub setup: u16,
    pub workgroup: [u16; 3],
    pub reserved0: u16,
    /// In an extended dispatch: u32, u16 and u16 clusters, then 3 x u8 workgroups in a cluster.
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    pub reserved2: u64,
    pub completion_signal: Signal,
}

pub const TYPE_VENDOR: u8 = 0;
pub const TYPE_INVALID: u8 = 1;
pub const TYPE_DISPATCH: u8 = 2;
pub const TYPE_BARRIER_AND: u8 = 3;
pub const FORMAT_PM4: u8 = 1;
pub const FORMAT_BARRIER_VALUE: u8 = 2;
pub const FORMAT_EXTENDED_DISPATCH: u8 = 3;
pub const FORMAT_INTERCEPT_MARKER: u8 = 0xFE;

/// In a header: start only when all earlier packets have ended.
const BARRIER_BIT: u16 = 1 << 8;
/// Acquire and release, for the whole system.
const SYSTEM_FENCES: u16 = 2 << 9 | 2 << 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketKind {
    Kernel,
    /// A barrier, or another packet that is known to run no kernel.
    Other,
    UnknownFormat(u8),
}

/// The launch configuration in a kernel's packet.
pub struct Dispatch {
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
}

/// `amd_aql_intercept_marker_t`. The runtime calls it instead of passing it to the GPU.
#[repr(C)]
pub struct Marker {
    header: u16,
    pub format: u8,
    reserved: [u8; 5],
    pub callback: MarkerCallback,
    pub user_data: [u64; 6],
}

pub type MarkerCallback = unsafe extern "C" fn(*const Marker, hardware: *mut RawQueue, index: u64);

impl Packet {
    /// A copy with this completion signal. The runtime reads it at once, 16 bytes at a time, and would stall on any
    /// that were written in parts.
    #[inline(always)]
    pub fn with_signal(&self, signal: Signal) -> Self {
        // SAFETY: both types are 64 bytes that may have any value, and every x86-64 processor has SSE2.
        unsafe {
            let [first, second, third, last]: [__m128i; 4] = mem::transmute(*self);
            mem::transmute([
                first,
                second,
                third,
                _mm_unpacklo_epi64(last, _mm_cvtsi64_si128(signal.0 as i64)),
            ])
        }
    }

    /// For the queues of GPUs only: other agents give other meanings to the vendor formats.
    #[inline]
    pub fn kind(&self) -> PacketKind {
        match (self.header as u8, self.setup as u8) {
            (TYPE_DISPATCH, _) | (TYPE_VENDOR, FORMAT_EXTENDED_DISPATCH) => PacketKind::Kernel,
            (TYPE_VENDOR, FORMAT_PM4 | FORMAT_BARRIER_VALUE | FORMAT_INTERCEPT_MARKER) => PacketKind::Other,
            (TYPE_VENDOR, format) => PacketKind::UnknownFormat(format),
            _ => PacketKind::Other,
        }
    }

    /// Whether the two are equal but for their first word, which a GPU overwrites when it takes a packet.
    pub fn has_body_of(self, other: &Self) -> bool {
        Self { header: other.header, setup: other.setup, ..self } == *other
    }

    /// Meaningful if the packet is a kernel.
    #[inline]
    pub fn dispatch(&self) -> Dispatch {
        let Self { workgroup, private_bytes, group_bytes, .. } = *self;
        let grid = if self.header as u8 == TYPE_DISPATCH { self.grid } else { self.clustered_grid() };
        Dispatch { grid, workgroup, private_bytes, group_bytes }
    }

    fn clustered_grid(&self) -> [u32; 3] {
        let clusters = [self.grid[0], self.grid[1] & 0xFFFF, self.grid[1] >> 16];
        let cluster = self.grid[2].to_le_bytes();
        [0, 1, 2].map(|axis| {
            clusters[axis].saturating_mul(u32::from(cluster[axis]) * u32::from(self.workgroup[axis]))
        })
    }

    /// Waits for all before it, and until `dependency` is 0. Either signal may be [`Signal::NONE`].
    pub fn barrier(dependency: Signal, completion_signal: Signal) -> Self {
        let header = u64::from(u16::from(TYPE_BARRIER_AND) | BARRIER_BIT | SYSTEM_FENCES);
        // SAFETY: this is `hsa_barrier_and_packet_t`, and a `Packet` may hold any bits.
        unsafe { std::mem::transmute([header, dependency.0, 0, 0, 0, 0, 0, completion_signal.0]) }
    }

    pub fn after_all_before(self) -> Self {
        Self { header: self.header | BARRIER_BIT, ..self }
    }

    /// Gives a packet of aqlprofile's the header that it lacks.
    pub fn into_pm4(self) -> Self {
        Self { header: TYPE_VENDOR.into(), completion_signal: Signal::NONE, ..self }.after_all_before()
    }

    pub(super) fn marker(callback: MarkerCallback, data: u64) -> Self {
        let (header, format) = (TYPE_VENDOR.into(), FORMAT_INTERCEPT_MARKER);
        let marker = Marker { header, format, reserved: [0; 5], callback, user_data: [data, 0, 0, 0, 0, 0] };
        // SAFETY: neither type has padding, and a `Packet` may hold any bits.
        unsafe { std::mem::transmute::<Marker, Self>(marker) }
    }
}
