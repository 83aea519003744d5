//! The counters of each finished kernel, for rocprofv3's formats.

use std::rc::Rc;

use anyhow::Result;
use rtl_store::{CounterValue, Id, Kernel};

use crate::source::Source;

pub struct Counted {
    pub kernel: Kernel,
    pub gpu_id: Id,
    pub name: Rc<str>,
    pub value: f64,
    pub is_derived: bool,
}

pub fn for_each(source: &Source, mut take: impl FnMut(Counted) -> Result<()>) -> Result<()> {
    let mut last: Option<Kernel> = None;
    for row in source.trace.rows::<CounterValue>() {
        let CounterValue { kernel_id, name_id, value, is_derived, .. } = row?;
        let kernel = last.filter(|it| it.id == kernel_id).map_or_else(|| source.trace.row(kernel_id), Ok)?;
        last = Some(kernel);
        if kernel.start_ns.is_some() && kernel.end_ns.is_some() {
            let (gpu_id, name) = (source.queue(kernel.queue_id)?.gpu_id, source.text(name_id)?);
            take(Counted { kernel, gpu_id, name, value, is_derived })?;
        }
    }
    Ok(())
}
