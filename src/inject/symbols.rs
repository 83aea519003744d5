//! From the address in a packet to the kernel's name and registers, and to whether `RTL_KERNELS` wants it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use rtl_journal::record;
use rtl_store::KernelName;

use super::hsa::loader::Loader;
use super::hsa::{Executable, Symbol};
use super::ids::SYMBOL_IDS;
use super::lock::Lock;
use crate::recorder::Session;

/// The id of a declared symbol, or None if `RTL_KERNELS` leaves the kernel out.
type SelectedId = Option<u32>;

#[derive(Default)]
struct Kernel {
    /// None for code that was not loaded through HSA.
    source: Option<(Executable, Symbol)>,
    /// Libraries load thousands of kernels and launch a few, so a name is read at its first launch.
    selected_id: Option<SelectedId>,
}

pub struct Symbols {
    session: &'static Session,
    kernels: Lock<HashMap<u64, Kernel>>,
    /// Rises when an address may have changed its meaning. It orders nothing: the program itself
    /// orders a load before the launch.
    generation: AtomicU64,
}

impl Symbols {
    pub fn new(session: &'static Session) -> Self {
        Self { session, kernels: Lock::default(), generation: AtomicU64::new(0) }
    }

    /// # Safety
    /// The executable is frozen, and [`Self::remove`] is called before it is destroyed.
    pub unsafe fn add(&self, executable: Executable) {
        // SAFETY: promised by the caller.
        let found = unsafe { executable.kernels() };
        let kernel =
            |(object, symbol)| (object, Kernel { source: Some((executable, symbol)), selected_id: None });
        self.kernels.lock().extend(found.into_iter().map(kernel));
        self.generation.fetch_add(1, Relaxed);
    }

    pub fn remove(&self, executable: Executable) {
        self.kernels.lock().retain(|_, kernel| kernel.source.is_none_or(|(it, _)| it != executable));
        self.generation.fetch_add(1, Relaxed);
    }

    #[cold]
    pub fn name(&self, object: u64) -> Option<String> {
        let kernels = self.kernels.lock();
        // SAFETY: the executable exists until `remove`, which needs the lock that is held here.
        kernels.get(&object).and_then(|kernel| unsafe { kernel.source?.1.name() })
    }

    #[cold]
    fn in_graph(&self, object: u64) -> rtl_graphs::Kernel {
        rtl_graphs::Kernel::from_symbol(self.name(object).unwrap_or_default().as_bytes())
    }

    #[cold]
    fn selected_id(&self, object: u64) -> SelectedId {
        let mut kernels = self.kernels.lock();
        let Kernel { source, selected_id } = kernels.entry(object).or_default();
        *selected_id.get_or_insert_with(|| {
            // SAFETY: the executable exists until `remove`, which needs the lock that is held here.
            let name = source.and_then(|(_, symbol)| unsafe { symbol.name() });
            let id =
                declare(&name.unwrap_or_else(|| format!("unknown kernel at {object:#x}")), self.session)?;
            // SAFETY: likewise.
            if let Some(words) = source.and_then(|_| unsafe { Loader::get()?.kernel_descriptor(object) }) {
                let (resources_3, resources_1, properties) = (words[11], words[12], words[14]);
                let registers = record::Registers { symbol: id, resources_1, resources_3, properties };
                self.session.journal.declare(0, &registers, &[]);
            }
            Some(id)
        })
    }
}

fn declare(symbol: &str, session: &Session) -> SelectedId {
    let filter = &session.settings.kernels;
    if !filter.is_empty() && !filter.admits(&KernelName::from_symbol(symbol).spellings()) {
        session.journal.declare(0, &record::SymbolLeftOut {}, symbol.as_bytes());
        return None;
    }
    let id = SYMBOL_IDS.next();
    session.journal.declare(0, &record::Symbol { id, reserved: 0 }, symbol.as_bytes());
    Some(id)
}

/// One queue's copy of the answers, so that a launch takes no shared lock. [`Self::refresh`] comes first.
pub struct SymbolCache {
    symbols: &'static Symbols,
    ids: HashMap<u64, SelectedId>,
    in_graphs: HashMap<u64, rtl_graphs::Kernel>,
    generation: u64,
}

impl SymbolCache {
    pub fn new(symbols: &'static Symbols) -> Self {
        Self { symbols, ids: HashMap::default(), in_graphs: HashMap::default(), generation: 0 }
    }

    #[inline(never)]
    pub fn selected_id(&mut self, object: u64) -> SelectedId {
        *self.ids.entry(object).or_insert_with(|| self.symbols.selected_id(object))
    }

    /// What a graph's plan needs to know of the kernel.
    #[inline(never)]
    pub fn in_graph(&mut self, object: u64) -> rtl_graphs::Kernel {
        *self.in_graphs.entry(object).or_insert_with(|| self.symbols.in_graph(object))
    }

    /// Makes it good for the packets that have been written so far. True if it had to forget its answers.
    #[inline(always)]
    pub fn refresh(&mut self) -> bool {
        let generation = self.symbols.generation.load(Relaxed);
        let is_stale = generation != self.generation;
        if is_stale {
            self.ids.clear();
            self.in_graphs.clear();
            self.generation = generation;
        }
        is_stale
    }
}
