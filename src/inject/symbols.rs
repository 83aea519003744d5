//! From the address in a packet to the kernel's name, and to whether `RTL_KERNELS` wants it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use rtl_journal::record;
use rtl_store::KernelName;

use super::hsa::{Executable, Symbol};
use super::lock;
use super::runtime::SYMBOL_IDS;
use crate::recorder::Session;

/// The id of a declared symbol, or None if `RTL_KERNELS` leaves the kernel out.
type Verdict = Option<u32>;

#[derive(Default)]
struct Kernel {
    /// None for code that was not loaded through HSA.
    source: Option<(Executable, Symbol)>,
    /// Libraries load thousands of kernels and launch a few, so a name is read at its first launch.
    verdict: Option<Verdict>,
}

#[derive(Default)]
pub struct Symbols {
    kernels: Mutex<HashMap<u64, Kernel>>,
    /// Rises when an address may have changed its meaning. It orders nothing: the program itself
    /// orders a load before the launch.
    edition: AtomicU64,
}

impl Symbols {
    /// # Safety
    /// The executable is frozen, and [`Self::remove`] is called before it is destroyed.
    pub unsafe fn add(&self, executable: Executable) {
        // SAFETY: promised by the caller.
        let found = unsafe { executable.kernels() };
        let kernel =
            |(object, symbol)| (object, Kernel { source: Some((executable, symbol)), verdict: None });
        lock(&self.kernels).extend(found.into_iter().map(kernel));
        self.edition.fetch_add(1, Relaxed);
    }

    pub fn remove(&self, executable: Executable) {
        lock(&self.kernels).retain(|_, kernel| kernel.source.is_none_or(|(it, _)| it != executable));
        self.edition.fetch_add(1, Relaxed);
    }

    #[cold]
    fn verdict(&self, object: u64, session: &Session) -> Verdict {
        let mut kernels = lock(&self.kernels);
        let Kernel { source, verdict } = kernels.entry(object).or_default();
        *verdict.get_or_insert_with(|| {
            // SAFETY: the executable exists until `remove`, which needs the lock that is held here.
            let name = source.and_then(|(_, symbol)| unsafe { symbol.name() });
            declare(&name.unwrap_or_else(|| format!("unknown kernel at {object:#x}")), session)
        })
    }
}

fn declare(symbol: &str, session: &Session) -> Verdict {
    let filter = &session.settings.kernels;
    if !filter.is_empty() && !filter.admits(&KernelName::from_symbol(symbol).spellings()) {
        session.journal.declare(0, &record::SymbolLeftOut {}, symbol.as_bytes());
        return None;
    }
    let id = SYMBOL_IDS.next();
    session.journal.declare(0, &record::Symbol { id, reserved: 0 }, symbol.as_bytes());
    Some(id)
}

/// One queue's copy of the verdicts, so that a launch takes no shared lock.
#[derive(Default)]
pub struct SymbolCache {
    verdicts: HashMap<u64, Verdict>,
    edition: u64,
}

impl SymbolCache {
    #[inline]
    pub fn verdict(&mut self, object: u64, symbols: &Symbols, session: &Session) -> Verdict {
        let edition = symbols.edition.load(Relaxed);
        if edition != self.edition {
            self.verdicts.clear();
            self.edition = edition;
        }
        *self.verdicts.entry(object).or_insert_with(|| symbols.verdict(object, session))
    }
}
