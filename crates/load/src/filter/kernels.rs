//! Which kernels a reader's `-k` keeps.

use anyhow::Result;
use foldhash::HashMap;
use rtl_select::{KernelFilter, KernelSightings};
use rtl_store::{Id, Symbol, Trace};

pub struct KernelNames<'t> {
    trace: &'t Trace,
    filter: &'t KernelFilter,
    /// By symbol.
    verdicts: HashMap<Id, bool>,
    sightings: KernelSightings,
}

impl<'t> KernelNames<'t> {
    pub fn new(trace: &'t Trace, filter: &'t KernelFilter) -> Self {
        Self { trace, filter, verdicts: HashMap::default(), sightings: KernelSightings::default() }
    }

    pub fn admit(&mut self, shape_id: Id) -> Result<bool> {
        if self.filter.is_empty() {
            return Ok(true);
        }
        let Some(launch) = self.trace.launch(shape_id)? else { return Ok(self.filter.admits(&[])) };
        if let Some(&verdict) = self.verdicts.get(&launch.shape.symbol_id) {
            return Ok(verdict);
        }
        let symbol = self.trace.get::<Symbol>(launch.shape.symbol_id)?.unwrap_or_default();
        let mangled = self.trace.find_text(symbol.mangled_id)?.unwrap_or_default();
        let spellings = [&*launch.name, &launch.signature, &mangled];
        self.sightings.note(self.filter, &spellings);
        Ok(*self.verdicts.entry(launch.shape.symbol_id).or_insert(self.filter.admits(&spellings)))
    }

    pub fn warnings(&self) -> Vec<String> {
        self.sightings.warnings().iter().map(|it| it.replacen("of RTL_KERNELS", "of -k", 1)).collect()
    }
}
