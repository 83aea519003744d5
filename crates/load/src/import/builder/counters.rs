//! The counters of imported kernels. They wait in memory until their kernels are written.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{CounterValue, Gpu, Id, Writer};

/// By the number that the file has for a dispatch.
#[derive(Default)]
pub struct Counters(HashMap<i64, Vec<CounterValue>>);

impl Counters {
    /// Returns whether it is the dispatch's first.
    pub fn add(&mut self, dispatch: i64, name_id: Id, value: f64, is_derived: bool) -> bool {
        let values = self.0.entry(dispatch).or_default();
        values.push(CounterValue { name_id, value, is_derived, ..CounterValue::default() });
        values.len() == 1
    }

    pub(super) fn write(&mut self, dispatch: Option<i64>, kernel_id: Id, writer: &mut Writer) -> Result<()> {
        let values = dispatch.and_then(|it| self.0.remove(&it)).into_iter().flatten();
        let mut values = values.filter(|it| !it.value.is_nan());
        values.try_for_each(|value| writer.add(|id| CounterValue { id, kernel_id, ..value }).map(drop))
    }
}

/// rocprofv3's CSV file sums even the GRBM block's cycles over the dies, where we keep those of one.
pub fn for_one_die(name: &str, value: f64, gpu: Option<&Gpu>) -> f64 {
    let dies = gpu.and_then(|gpu| gpu.xccs).filter(|&dies| dies > 0 && name.starts_with("GRBM_"));
    value / f64::from(dies.unwrap_or(1))
}

/// For a file that does not say. A raw counter has its block's name in front, and capitals only.
pub fn seems_derived(name: &str) -> bool {
    const BLOCKS: [&str; 13] =
        ["SQ", "SQC", "SPI", "TCC", "TCP", "TCA", "TA", "TD", "GRBM", "CPC", "CPF", "GL2C", "GL1C"];
    name.contains(char::is_lowercase)
        || !name.split_once('_').is_some_and(|(block, _)| BLOCKS.contains(&block))
}
