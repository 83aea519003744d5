//! Remembers what was worked out for a launch, for the next with the same shape and call stack.

use std::hash::{BuildHasher, Hasher};
use std::num::NonZeroU32;

use foldhash::fast::FixedState;
use rtl_graphs::{Fingerprint, Kernel, Signature};
use rtl_journal::Place;
use zerocopy::{FromZeros, transmute};

use crate::graphs::Described;
use crate::inject::hsa::{Dispatch, Packet};
use crate::inject::symbols::{SymbolCache, Symbols};

/// Far more than a model has. Of two shapes that fall on one entry, the later takes it.
const ENTRIES: usize = 2048;

pub struct Shapes {
    entries: Box<[Entry; ENTRIES]>,
    is_empty: bool,
    symbols: SymbolCache,
}

/// One cache line.
#[derive(FromZeros)]
#[repr(align(64))]
struct Entry {
    key: [u64; 5],
    /// This and the next are None until they are first asked for, and where there is none.
    fingerprint: Option<Fingerprint>,
    /// The id plus one.
    symbol: Option<NonZeroU32>,
    /// The last thread that launched it, and where that launch is in the journal.
    tid: u32,
    record: Place,
}

pub struct Shape<'s> {
    pub packet: &'s Packet,
    entry: &'s mut Entry,
    symbols: &'s mut SymbolCache,
}

impl Shapes {
    pub fn new(symbols: &'static Symbols) -> Self {
        // Zeroed memory costs nothing until it is touched.
        let entries = FromZeros::new_box_zeroed().expect("the runtime has just allocated a ring");
        Self { entries, is_empty: true, symbols: SymbolCache::new(symbols) }
    }

    /// Makes it good for the packets that have been written so far.
    #[inline(always)]
    pub fn refresh(&mut self) {
        if self.symbols.refresh() && !self.is_empty {
            self.entries.zero();
            self.is_empty = true;
        }
    }

    /// `packet` is a kernel's.
    #[inline(always)]
    pub fn of<'s>(&'s mut self, packet: &'s Packet, stack: u32) -> Shape<'s> {
        let key = key(packet, stack);
        let [first, second, grid, sizes, kernel] = key;
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_u64(first ^ grid ^ kernel);
        hasher.write_u64(second.wrapping_add(sizes));
        let entry = &mut self.entries[hasher.finish() as usize % ENTRIES];
        // Word by word, so that the key can stay in registers.
        if (0..key.len()).any(|word| entry.key[word] != key[word]) {
            entry.begin(packet, stack);
            self.is_empty = false;
        }
        Shape { packet, entry, symbols: &mut self.symbols }
    }
}

impl Entry {
    #[cold]
    #[inline(never)]
    fn begin(&mut self, packet: &Packet, stack: u32) {
        *self = Self { key: key(packet, stack), ..Self::new_zeroed() };
    }
}

/// The packet up to its kernel, with the stack in the place of the header. Of that only the type matters, which
/// goes in the top of the kernel's address.
#[inline(always)]
fn key(packet: &Packet, stack: u32) -> [u64; 5] {
    let [first, second, grid, sizes, kernel, ..]: [u64; 8] = transmute!(*packet);
    [first >> 32 << 32 | u64::from(stack), second, grid, sizes, kernel ^ first << 56]
}

impl Shape<'_> {
    /// The id of its symbol, or None if `RTL_KERNELS` leaves the kernel out.
    #[inline(always)]
    pub fn selected_id(&mut self) -> Option<u32> {
        if self.entry.symbol.is_none() {
            let id = self.symbols.selected_id(self.packet.kernel_object);
            self.entry.symbol = id.map(|id| NonZeroU32::MIN.saturating_add(id));
        }
        self.entry.symbol.map(|id| id.get() - 1)
    }

    /// None for a kernel of HIP's own.
    #[inline(always)]
    pub fn fingerprint(&mut self) -> Option<Fingerprint> {
        if self.entry.fingerprint.is_none() {
            self.entry.fingerprint = fingerprint(self.packet, self.symbols);
        }
        self.entry.fingerprint
    }

    #[inline(always)]
    pub fn describe(&mut self) -> Described {
        describe(self.packet, self.symbols)
    }

    /// Where the journal has a launch of this shape by this thread.
    #[inline(always)]
    pub fn record(&mut self, tid: u32) -> &mut Place {
        if self.entry.tid != tid {
            (self.entry.tid, self.entry.record) = (tid, Place::NOWHERE);
        }
        &mut self.entry.record
    }
}

#[inline(never)]
pub fn describe(packet: &Packet, symbols: &mut SymbolCache) -> Described {
    let Dispatch { workgroup, grid, .. } = packet.dispatch();
    (symbols.in_graph(packet.kernel_object), workgroup.map(u32::from), grid)
}

#[cold]
#[inline(never)]
fn fingerprint(packet: &Packet, symbols: &mut SymbolCache) -> Option<Fingerprint> {
    let (Kernel::Program(name), workgroup, grid) = describe(packet, symbols) else { return None };
    Some(Signature::of_packet(name, workgroup, grid).fingerprint())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inject::hsa::packet::{TYPE_DISPATCH, TYPE_VENDOR};

    #[test]
    fn launches_share_a_key_exactly_if_their_records_would_be_equal() {
        let first =
            Packet { header: TYPE_DISPATCH.into(), kernel_object: 0x7F00_0000_1000, ..Packet::default() };
        let mut others = vec![
            Packet { header: TYPE_VENDOR.into(), ..first },
            Packet { private_bytes: 1, ..first },
            Packet { group_bytes: 1, ..first },
            Packet { kernel_object: 0x7F00_0000_1040, ..first },
        ];
        for axis in 0..3 {
            let one = [0, 1, 2].map(|it| u16::from(it == axis));
            others.extend([Packet { workgroup: one, ..first }, Packet { grid: one.map(u32::from), ..first }]);
        }
        let keys = others.iter().map(|packet| key(packet, 0)).chain([key(&first, 0), key(&first, 1)]);
        assert_eq!(foldhash::HashSet::from_iter(keys).len(), others.len() + 2);
        assert_eq!(key(&Packet { kernarg_address: 64, ..first }.after_all_before(), 0), key(&first, 0));
    }
}
