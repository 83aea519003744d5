//! Tells GPUs apart by what they are, since each file numbers them in its own way.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Gpu, Id, Trace, Writer};

/// The host, the UUID and the PCI address.
type Identity = (String, Option<String>, Option<String>);

#[derive(Default)]
pub struct Gpus {
    /// By new id.
    all: Vec<Gpu>,
    /// The partitions of one GPU may have one identity. They are matched in order.
    known: HashMap<Identity, Vec<usize>>,
}

impl Gpus {
    /// Takes in a file's GPUs, and returns the new id for each old one.
    pub fn add(&mut self, trace: &Trace) -> Result<HashMap<Id, Id>> {
        let mut new_ids = HashMap::default();
        let mut seen = HashMap::<Identity, usize>::default();
        for gpu in trace.all::<Gpu>()? {
            let identity = (gpu.host.clone(), gpu.uuid.clone(), gpu.pci_address.clone());
            let earlier = *seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
            let alike = self.known.entry(identity).or_default();
            let is_identified = gpu.uuid.is_some() || gpu.pci_address.is_some();
            let index = alike.get(earlier).copied().filter(|_| is_identified).unwrap_or_else(|| {
                alike.push(self.all.len());
                self.all.push(Gpu { id: self.all.len() as Id, ..gpu.clone() });
                self.all.len() - 1
            });
            let merged = &mut self.all[index];
            merged.name = merged.name.take().or(gpu.name);
            new_ids.insert(gpu.id, merged.id);
        }
        Ok(new_ids)
    }

    pub fn write(self, writer: &mut Writer) -> Result<()> {
        self.all.into_iter().try_for_each(|gpu| writer.insert(gpu))
    }
}
