//! Remembers what was worked out for a launch, for the next of its shape: the same kernel, sizes and call stack.

use std::hash::{BuildHasher, Hasher};
use std::num::NonZeroU32;

use foldhash::fast::FixedState;
use rtl_graphs::{Fingerprint, Kernel, Signature};
use rtl_journal::Place;
use zerocopy::{FromZeros, transmute};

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
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_u64(key[0] ^ key[2] ^ key[4].rotate_left(13));
        hasher.write_u64(key[1] ^ key[3].rotate_left(7));
        let entry = &mut self.entries[hasher.finish() as usize % ENTRIES];
        // Word by word, so that the key can stay in registers.
        if (0..key.len()).any(|word| entry.key[word] != key[word]) {
            *entry = Entry { key, ..Entry::new_zeroed() };
            self.is_empty = false;
        }
        Shape { packet, entry, symbols: &mut self.symbols }
    }
}

/// The packet up to its kernel. The stack takes the place of the header, of which only the type matters.
#[inline(always)]
fn key(packet: &Packet, stack: u32) -> [u64; 5] {
    let [first, second, grid, sizes, kernel, ..]: [u64; 8] = transmute!(*packet);
    const RESERVED: u64 = 0xFFFF << 16;
    // Never 0, as an entry's is at first.
    let packet_type = (first & 0xFF) + 1;
    [first >> 32 << 32 | u64::from(stack), second & !RESERVED | packet_type << 16, grid, sizes, kernel]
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
    pub fn in_graph(&mut self) -> Kernel {
        self.symbols.in_graph(self.packet.kernel_object)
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

#[cold]
fn fingerprint(packet: &Packet, symbols: &mut SymbolCache) -> Option<Fingerprint> {
    let Kernel::Program(name) = symbols.in_graph(packet.kernel_object) else { return None };
    let Dispatch { grid, workgroup, .. } = packet.dispatch();
    Some(Signature::of_packet(name, workgroup.map(u32::from), grid).fingerprint())
}
