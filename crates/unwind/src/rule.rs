//! How to get from a frame to its caller's on x86-64, as the `.eh_frame` tables say.
//!
//! A row of those tables is boiled down to a [`Rule`] over three registers, which is quick to cache
//! and to apply. The CFA, DWARF's canonical frame address, is the caller's stack pointer.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, LittleEndian, Reader,
    Register, RegisterRule, UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection,
    UnwindTableRow, X86_64,
};

use crate::Elf;

type Bytes = EndianSlice<'static, LittleEndian>;

#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    /// The kernel does not tell it for a thread that waits.
    pub bp: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Cfa,
    Sp,
    Bp,
}

/// An address: a base and an offset from it.
#[derive(Clone, Copy)]
struct Place(Base, i32);

#[derive(Clone, Copy)]
pub(crate) struct Rule {
    cfa: Place,
    /// The CFA is stored at that place, as in a function that aligns its stack.
    cfa_is_stored: bool,
    /// None in the thread's outermost frame.
    return_address: Option<Place>,
    /// None if the function leaves the register alone.
    bp: Option<Place>,
    /// The caller was interrupted by a signal, so its address is no return address.
    pub is_signal: bool,
}

/// The kind of rule that nearly all code has, small enough to keep many in the processor's cache.
#[derive(Clone, Copy, Default)]
pub(crate) struct PlainRule {
    cfa_offset: i32,
    /// From the CFA; 0 if the function leaves the register alone.
    bp_offset: i16,
    is_from_bp: bool,
}

impl PlainRule {
    /// As [`Rule::apply`].
    #[inline(always)]
    pub fn apply(self, from: Registers, mut read: impl FnMut(u64) -> Option<u64>) -> Option<Registers> {
        let cfa =
            if self.is_from_bp { from.bp? } else { from.sp }.wrapping_add_signed(self.cfa_offset.into());
        let (ip, bp_at) = (read(cfa.wrapping_sub(8))?, cfa.wrapping_add_signed(self.bp_offset.into()));
        let bp = if self.bp_offset != 0 && bp_at >= from.sp { read(bp_at) } else { from.bp };
        (cfa > from.sp).then_some(Registers { ip, sp: cfa, bp })
    }
}

/// gimli's default has room for 192 registers, which is too much for a thread with a small stack.
pub(crate) struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 24];
    type Stack = Box<[UnwindTableRow<usize, Self>; 4]>;
}

pub(crate) type Scratch = UnwindContext<usize, Storage>;

impl Rule {
    /// A guess for code without tables, such as a JIT's.
    pub const FRAME_POINTER: Self = Self {
        cfa: Place(Base::Bp, 16),
        cfa_is_stored: false,
        return_address: Some(Place(Base::Cfa, -8)),
        bp: Some(Place(Base::Cfa, -16)),
        is_signal: false,
    };

    /// None if the tables lack the address, or need other registers than ours.
    #[cold]
    pub fn find(elf: &Elf, address: u64, scratch: &mut Scratch) -> Option<Self> {
        let (section, bases, function) = entry_of(elf, address)?;
        let row = function.unwind_info_for_address(&section, &bases, scratch, address).ok()?;
        let (cfa, cfa_is_stored) = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => (Place::new(*register, *offset)?, false),
            CfaRule::Expression(expression) => Place::of_expression(expression, &section)?,
        };
        let saved_at = |register| match row.register(register)? {
            RegisterRule::Offset(offset) => Some(Place(Base::Cfa, offset.try_into().ok()?)),
            RegisterRule::Expression(expression) => Some(Place::of_expression(&expression, &section)?.0),
            _ => None,
        };
        let (return_address, bp) = (saved_at(X86_64::RA), saved_at(X86_64::RBP));
        Some(Self { cfa, cfa_is_stored, return_address, bp, is_signal: function.is_signal_trampoline() })
    }

    pub fn plain(&self) -> Option<PlainRule> {
        let bp_offset = match self.bp {
            None => 0,
            Some(Place(Base::Cfa, offset)) if offset != 0 => offset.try_into().ok()?,
            Some(_) => return None,
        };
        let is_plain = matches!(self.return_address, Some(Place(Base::Cfa, -8)))
            && !self.cfa_is_stored
            && !self.is_signal;
        is_plain.then_some(PlainRule { cfa_offset: self.cfa.1, bp_offset, is_from_bp: self.needs_bp() })
    }

    pub fn is_outermost(&self) -> bool {
        self.return_address.is_none()
    }

    pub fn needs_bp(&self) -> bool {
        self.cfa.0 == Base::Bp
    }

    /// The caller's registers. None if they cannot be read, or are not further up the stack.
    #[inline]
    pub fn apply(&self, from: Registers, mut read: impl FnMut(u64) -> Option<u64>) -> Option<Registers> {
        let cfa = self.cfa.address(&from, 0)?;
        let cfa = if self.cfa_is_stored { read(cfa)? } else { cfa };
        let ip = read(self.return_address?.address(&from, cfa)?)?;
        let bp = match self.bp.and_then(|place| place.address(&from, cfa)) {
            // In an epilogue the tables may still name a slot that has been popped.
            Some(address) if address >= from.sp => read(address),
            _ => from.bp,
        };
        // A signal handler may have had a stack of its own.
        (cfa > from.sp || self.is_signal).then_some(Registers { ip, sp: cfa, bp })
    }
}

impl Place {
    fn new(register: Register, offset: i64) -> Option<Self> {
        let base = [(X86_64::RSP, Base::Sp), (X86_64::RBP, Base::Bp)].into_iter().find(|it| it.0 == register);
        Some(Self(base?.1, offset.try_into().ok()?))
    }

    /// Reads the two forms that compilers write: a register plus an offset, and (true) the word there.
    /// A linker's stub has a longer one, whose beginning holds until the stub pushes.
    fn of_expression(expression: &UnwindExpression<usize>, section: &EhFrame<Bytes>) -> Option<(Self, bool)> {
        let mut bytes = expression.get(section).ok()?.0;
        let register = bytes.read_u8().ok()?.checked_sub(gimli::DW_OP_breg0.0)?;
        let place = Self::new(Register(register.into()), bytes.read_sleb128().ok()?)?;
        Some((place, bytes.read_u8() == Ok(gimli::DW_OP_deref.0)))
    }

    #[inline]
    fn address(self, registers: &Registers, cfa: u64) -> Option<u64> {
        let base = match self.0 {
            Base::Cfa => cfa,
            Base::Sp => registers.sp,
            Base::Bp => registers.bp?,
        };
        Some(base.wrapping_add_signed(self.1.into()))
    }
}

/// What the prologue of the function at `address` subtracts from the stack pointer, or else 0.
pub(crate) fn bytes_of_locals(elf: &Elf, address: u64) -> u64 {
    const LONGEST_PROLOGUE: u64 = 64;
    let prologue = entry_of(elf, address).and_then(|(.., function)| {
        let start = function.initial_address();
        elf.bytes_from(start)?.get(..(address - start + 1).min(LONGEST_PROLOGUE) as usize)
    });
    let subtracted = prologue.unwrap_or_default().windows(7).find_map(|code| match *code {
        [0x48, 0x83, 0xec, bytes @ ..0x80, ..] => Some(bytes.into()),
        [0x48, 0x81, 0xec, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        _ => None,
    });
    subtracted.unwrap_or(0)
}

fn entry_of(
    elf: &Elf,
    address: u64,
) -> Option<(EhFrame<Bytes>, BaseAddresses, FrameDescriptionEntry<Bytes>)> {
    let (index_address, index) = elf.unwind_index()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index_address);
    let index = EhFrameHdr::new(index, LittleEndian).parse(&bases, 8).ok()?;
    let section_address = index.eh_frame_ptr().direct().ok()?;
    let section = EhFrame::new(elf.bytes_from(section_address)?, LittleEndian);
    let bases = bases.set_eh_frame(section_address);
    let entry = index.table()?.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset).ok()?;
    Some((section, bases, entry))
}
