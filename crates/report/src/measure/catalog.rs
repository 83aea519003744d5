//! The kernel functions of a trace, and what each took.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Id, Shape, Symbol, Trace};

use super::{Durations, text};

pub const UNKNOWN: &str = "(unknown)";
const MAX_CACHED_SHAPES: usize = 1 << 17;

pub struct Function {
    pub name: String,
    pub signature: String,
    pub durations: Durations,
}

/// What a kernel's shape says about it.
#[derive(Clone, Copy)]
pub struct Launch {
    /// Its place in the catalog.
    pub function: usize,
    pub work_items: f64,
}

#[derive(Default)]
pub struct Catalog {
    pub functions: Vec<Function>,
    by_signature: HashMap<String, usize>,
    by_symbol: HashMap<Id, usize>,
    by_shape: HashMap<Id, Launch>,
    functions_named: HashMap<String, usize>,
}

impl Catalog {
    pub fn launch(&mut self, trace: &Trace, shape_id: Id) -> Result<Launch> {
        if let Some(&launch) = self.by_shape.get(&shape_id) {
            return Ok(launch);
        }
        let shape = trace.get::<Shape>(shape_id)?.unwrap_or_default();
        let launch = Launch {
            function: self.function(trace, shape.symbol_id)?,
            work_items: [shape.grid_x, shape.grid_y, shape.grid_z].map(f64::from).iter().product(),
        };
        if self.by_shape.len() == MAX_CACHED_SHAPES {
            self.by_shape.clear();
        }
        self.by_shape.insert(shape_id, launch);
        Ok(launch)
    }

    /// The function's name, with its arguments if another has the same name.
    pub fn label(&self, function: usize) -> &str {
        let Function { name, signature, .. } = &self.functions[function];
        if self.functions_named[name] > 1 { signature } else { name }
    }

    fn function(&mut self, trace: &Trace, symbol_id: Id) -> Result<usize> {
        if let Some(&function) = self.by_symbol.get(&symbol_id) {
            return Ok(function);
        }
        let (name, signature) = match trace.get::<Symbol>(symbol_id)? {
            Some(symbol) => (text(trace, symbol.name_id)?, text(trace, symbol.signature_id)?),
            None => (UNKNOWN.into(), UNKNOWN.into()),
        };
        let function = *self.by_signature.entry(signature.clone()).or_insert_with(|| {
            *self.functions_named.entry(name.clone()).or_default() += 1;
            self.functions.push(Function { name, signature, durations: Durations::default() });
            self.functions.len() - 1
        });
        self.by_symbol.insert(symbol_id, function);
        Ok(function)
    }
}
