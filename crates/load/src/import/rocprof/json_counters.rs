//! The counters in rocprofv3's JSON, which has a value for each instance of a block.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::Id;
use serde::Deserialize;

use super::Handle;
use crate::import::Builder;
use crate::import::builder::counters::seems_derived;

#[derive(Deserialize)]
pub struct Definition {
    id: Handle,
    name: String,
}

/// The values of one dispatch.
#[derive(Deserialize)]
pub struct Collection<D> {
    #[serde(default)]
    pub thread_id: u32,
    pub stream_id: Option<Handle>,
    pub dispatch_data: D,
    #[serde(default)]
    pub records: Vec<Value>,
}

#[derive(Deserialize)]
pub struct Value {
    counter_id: Handle,
    value: f64,
}

struct Counter {
    name_id: Id,
    is_derived: bool,
    /// The GRBM block of every die counts the same cycles.
    is_cycles: bool,
}

/// By handle.
#[derive(Default)]
pub struct Definitions(HashMap<u64, Counter>);

impl Definitions {
    pub fn define(&mut self, Definition { id, name }: Definition, builder: &mut Builder) -> Result<()> {
        let (name_id, is_cycles) = (builder.writer.text(&name)?, name.starts_with("GRBM_"));
        self.0.insert(id.handle, Counter { name_id, is_derived: seems_derived(&name), is_cycles });
        Ok(())
    }

    pub fn add(&self, dispatch: i64, values: &[Value], builder: &mut Builder) {
        let mut reduced = BTreeMap::<u64, (&Counter, f64)>::new();
        for &Value { counter_id: Handle { handle }, value } in values {
            let Some(counter) = self.0.get(&handle) else { continue };
            let (_, so_far) = reduced.entry(handle).or_insert((counter, 0.0));
            *so_far = if counter.is_cycles { so_far.max(value) } else { *so_far + value };
        }
        for (counter, value) in reduced.into_values() {
            builder.counters().add(dispatch, counter.name_id, value, counter.is_derived);
        }
    }
}
