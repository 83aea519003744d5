//! The texts of the trace that is being cut, cached in bounded memory.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Id, Trace, Writer};

const MAX_BYTES: usize = 8 << 20;
const ENTRY_OVERHEAD: usize = 64;

pub struct Texts<'t> {
    trace: &'t Trace,
    cached: HashMap<Id, String>,
    bytes: usize,
}

impl<'t> Texts<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, cached: HashMap::default(), bytes: 0 }
    }

    pub fn read(&mut self, id: Id) -> Result<&str> {
        if !self.cached.contains_key(&id) {
            let text = self.trace.text(id)?;
            self.bytes += text.len() + ENTRY_OVERHEAD;
            if self.bytes > MAX_BYTES {
                self.cached.clear();
                self.bytes = 0;
            }
            self.cached.insert(id, text);
        }
        Ok(&self.cached[&id])
    }

    /// The id that the text has in the new trace.
    pub fn copy(&mut self, id: Id, writer: &mut Writer) -> Result<Id> {
        writer.text(self.read(id)?)
    }

    pub fn copy_all(&mut self, [a, b, c]: [Id; 3], writer: &mut Writer) -> Result<[Id; 3]> {
        Ok([self.copy(a, writer)?, self.copy(b, writer)?, self.copy(c, writer)?])
    }
}
