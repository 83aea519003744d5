//! The function tables that the runtime hands to `OnLoad`.
//!
//! ```text
//! table := major u32 | size in bytes u32 | step u32 | reserved u32 | pointer ...
//! ```
//! The root table's pointers lead to the others, and theirs to functions.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Core,
    AmdExt,
    Tools,
}

impl Table {
    pub const fn slot_in_root(self) -> usize {
        match self {
            Self::Core => 0,
            Self::AmdExt => 1,
            Self::Tools => 4,
        }
    }

    /// AMD raises a table's major version when its slots move.
    const fn newest_known_major(self) -> u32 {
        match self {
            Self::Core | Self::AmdExt => 2,
            Self::Tools => 1,
        }
    }
}

const NEWEST_KNOWN_ROOT_MAJOR: u32 = 3;

/// Where a function of type `F` is, in the tables of ROCm 5.6 and later.
pub struct Slot<F> {
    pub table: Table,
    pub index: usize,
    pub name: &'static str,
    function: PhantomData<fn() -> F>,
}

impl<F> Clone for Slot<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Slot<F> {}

impl<F> Slot<F> {
    /// # Safety
    /// `F` is the `extern "C"` function pointer type of that slot.
    pub const unsafe fn new(table: Table, index: usize, name: &'static str) -> Self {
        assert!(index < SLOTS_PER_TABLE && size_of::<F>() == size_of::<*mut c_void>());
        Self { table, index, name, function: PhantomData }
    }
}

#[repr(C)]
pub struct Header {
    pub major: u32,
    pub bytes: u32,
    step: u32,
    reserved: u32,
}

#[derive(Clone, Copy)]
struct RawTable(NonNull<Header>);

impl RawTable {
    fn header(&self) -> &Header {
        // SAFETY: `Tables::new` was promised live tables, and each starts with a header.
        unsafe { self.0.as_ref() }
    }

    fn len(self) -> usize {
        (self.header().bytes as usize).saturating_sub(size_of::<Header>()) / size_of::<*mut c_void>()
    }

    fn cell(self, index: usize) -> Option<&'static AtomicPtr<c_void>> {
        // SAFETY: the pointers follow the header, and `index` is within the size that it states.
        (index < self.len()).then(|| unsafe { self.0.add(1).cast().add(index).as_ref() })
    }
}

/// The runtime's own tables. Writing a slot redirects every later call of that function.
pub struct Tables {
    root: RawTable,
}

impl Tables {
    /// # Safety
    /// `root` is null, or an `HsaApiTable` that outlives the result.
    pub unsafe fn new(root: *mut c_void) -> Result<Self, String> {
        let tables = Self { root: RawTable(NonNull::new(root.cast()).ok_or("it passed no API table")?) };
        match tables.root.header().major {
            ..=NEWEST_KNOWN_ROOT_MAJOR => Ok(tables),
            major => Err(format!("its API table has the unknown version {major}")),
        }
    }

    pub fn address(&self) -> usize {
        self.root.0.addr().get()
    }

    pub fn is_rocm_5(&self) -> bool {
        self.root.header().major == 1
    }

    fn table(&self, table: Table) -> Option<RawTable> {
        let found = RawTable(NonNull::new(self.root.cell(table.slot_in_root())?.load(Relaxed).cast())?);
        (found.header().major <= table.newest_known_major()).then_some(found)
    }

    fn cell(&self, table: Table, index: usize) -> Option<&AtomicPtr<c_void>> {
        let found = self.table(table)?;
        // ROCm 5.6 put two copy functions in the middle of this table, and kept its version.
        let is_before_5_6 = table == Table::AmdExt && found.header().major == 1 && found.len() < 53;
        match index {
            16 | 17 | 49.. if is_before_5_6 => None,
            18.. if is_before_5_6 => found.cell(index - 2),
            _ => found.cell(index),
        }
    }

    fn function(&self, table: Table, index: usize) -> *mut c_void {
        self.cell(table, index).map_or(ptr::null_mut(), |cell| cell.load(Relaxed))
    }

    pub fn address_of<F>(&self, slot: Slot<F>) -> *const c_void {
        self.function(slot.table, slot.index)
    }

    /// Whether an earlier tool has replaced the function: it lies in another file than the tables.
    pub fn is_hooked<F>(&self, slot: Slot<F>) -> bool {
        let file_of = |address: *const c_void| {
            // SAFETY: zeroes are a valid `Dl_info`, and `dladdr` takes any address.
            unsafe {
                let mut info: libc::Dl_info = mem::zeroed();
                libc::dladdr(address, &mut info);
                info.dli_fbase
            }
        };
        file_of(self.address_of(slot)) != file_of(self.root.0.as_ptr().cast())
    }

    /// Puts `hook` in front of the function, if this runtime has it.
    pub fn hook<F>(&self, slot: Slot<F>, hook: F) {
        if !self.function(slot.table, slot.index).is_null() {
            self.set(slot, hook);
        }
    }

    pub fn hook_each<F, const N: usize>(&self, slots: [Slot<F>; N], hooks: [F; N]) {
        slots.into_iter().zip(hooks).for_each(|(slot, hook)| self.hook(slot, hook));
    }

    /// Fills the slot, even an empty one. False if the table does not reach that far.
    pub fn set<F>(&self, slot: Slot<F>, function: F) -> bool {
        // SAFETY: a slot's type is a function pointer.
        let address = unsafe { mem::transmute_copy(&function) };
        self.cell(slot.table, slot.index).inspect(|cell| cell.store(address, Relaxed)).is_some()
    }
}

const SLOTS_PER_TABLE: usize = 128;

/// What the tables held before a set of hooks went in: the functions that those hooks call.
/// The atomics order nothing; they are written during `hsa_init`, before any hook can run.
pub struct Layer([[AtomicPtr<c_void>; SLOTS_PER_TABLE]; 3]);

/// The runtime, as seen through the tools that were loaded before this one.
pub static NEXT: Layer = Layer::new();

impl Layer {
    pub const fn new() -> Self {
        Self([const { [const { AtomicPtr::new(ptr::null_mut()) }; SLOTS_PER_TABLE] }; 3])
    }

    pub fn capture(&self, tables: &Tables) {
        for table in [Table::Core, Table::AmdExt, Table::Tools] {
            for (index, saved) in self.0[table as usize].iter().enumerate() {
                saved.store(tables.function(table, index), Relaxed);
            }
        }
    }

    #[inline]
    pub fn find<F>(&self, slot: Slot<F>) -> Option<F> {
        let address = NonNull::new(self.0[slot.table as usize][slot.index].load(Relaxed))?;
        // SAFETY: the address came from this slot, whose type is `F`.
        Some(unsafe { mem::transmute_copy(&address) })
    }

    /// No table has a release's number, so this goes by a function that came with it.
    pub fn is_rocm_6_4_or_later(&self) -> bool {
        self.find(super::slots::hsa_amd_signal_wait_all).is_some()
    }

    /// For a hook's own slot, which exists because it was hooked, and those that `OnLoad` requires.
    #[inline]
    pub fn get<F>(&self, slot: Slot<F>) -> F {
        self.find(slot).expect("the slot was checked when the tool was loaded")
    }
}
