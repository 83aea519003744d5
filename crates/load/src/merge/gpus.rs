//! Tells GPUs apart by what they are, since each file numbers them in its own way.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Gpu, Id, Writer};

use super::Part;

/// The host, the UUID and the PCI address.
type Identity = (String, Option<String>, Option<String>);

/// Writes the GPUs of all parts. Returns, for each part, the new id for each old one.
pub fn write(parts: &[Part], writer: &mut Writer) -> Result<Vec<HashMap<Id, Id>>> {
    let mut gpus = Gpus::default();
    let places: Vec<_> = parts.iter().map(|part| gpus.add(&part.gpus)).collect();
    gpus.renumber();
    gpus.all.iter().try_for_each(|gpu| writer.insert(gpu.clone()))?;
    let new_ids = |places: Vec<(Id, usize)>| places.iter().map(|&(id, at)| (id, gpus.all[at].id)).collect();
    Ok(places.into_iter().map(new_ids).collect())
}

#[derive(Default)]
struct Gpus {
    all: Vec<Gpu>,
    /// The partitions of one GPU may have one identity. They are matched in order.
    known: HashMap<Identity, Vec<usize>>,
}

impl Gpus {
    /// Takes in a file's GPUs, and returns each one's id there and its place in `all`.
    fn add(&mut self, gpus: &[Gpu]) -> Vec<(Id, usize)> {
        let mut places = Vec::new();
        let mut seen = HashMap::<Identity, usize>::default();
        for gpu in gpus {
            let identity = (gpu.host.clone(), gpu.uuid.clone(), gpu.pci_address.clone());
            let earlier = *seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
            let alike = self.known.entry(identity).or_default();
            let index = alike.get(earlier).copied().filter(|_| gpu.is_identified()).unwrap_or_else(|| {
                alike.push(self.all.len());
                self.all.push(gpu.clone());
                self.all.len() - 1
            });
            let merged = &mut self.all[index];
            merged.name = merged.name.take().or_else(|| gpu.name.clone());
            places.push((gpu.id, index));
        }
        places
    }

    /// Identified GPUs count from 0. Any other is known only by its number, so it keeps that if it can.
    fn renumber(&mut self) {
        let (identified, mut others): (Vec<_>, Vec<_>) =
            self.all.iter_mut().partition(|it| it.is_identified());
        let mut taken: BTreeSet<Id> = (0..identified.len() as Id).collect();
        identified.into_iter().zip(0..).for_each(|(gpu, id)| gpu.id = id);
        others.retain(|gpu| !taken.insert(gpu.id));
        let free = (0..).filter(|id| !taken.contains(id));
        others.into_iter().zip(free).for_each(|(gpu, id)| gpu.id = id);
    }
}
