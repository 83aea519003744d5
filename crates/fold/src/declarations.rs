//! Folds what events refer to: GPUs, queues, kernel symbols, functions, threads and streams.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_journal::Reader;
use rtl_journal::record::{Event, NONE, Replayed};
use rtl_select::{KernelFilter, Sighting};
use rtl_store::{Gpu, Id, KernelName, Queue, Stream, Thread, VisibleGpu, Warning, Writer, text_from_bytes};

use crate::calls::Role;
use crate::findings::Findings;
use crate::graphs::Graphs;
use crate::profiling::{Profiling, set_capacity};
use crate::retention;
use crate::stacks::Stacks;

/// The run's GPUs. Processes number them as they see them; here each is known by its identity.
#[derive(Default)]
pub(crate) struct Gpus(Vec<(u32, Gpu)>);

impl Gpus {
    /// `index` tells GPUs apart only where the runtime gave no identity.
    fn id_of(&mut self, gpu: Gpu, index: u32, taken: impl Fn(Id) -> bool) -> Id {
        let is_same = |(known_index, known): &&(u32, Gpu)| {
            (&known.host, &known.pci_address, &known.uuid) == (&gpu.host, &gpu.pci_address, &gpu.uuid)
                && (gpu.is_identified() || *known_index == index)
                // Partitions of one card may share its identity, but one process sees them as two.
                && !taken(known.id)
        };
        if let Some((_, known)) = self.0.iter().find(is_same) {
            return known.id;
        }
        let id = self.0.len() as Id;
        self.0.push((index, Gpu { id, ..gpu }));
        id
    }

    pub fn write(self, writer: &mut Writer) -> Result<()> {
        self.0.into_iter().try_for_each(|(_, gpu)| writer.insert(gpu))
    }
}

pub(crate) struct Function {
    pub domain_id: Id,
    pub name_id: Id,
    pub template: String,
    pub role: Role,
}

/// One process's numbers, translated to the trace's ids.
#[derive(Default)]
pub(crate) struct Declared {
    process_id: Id,
    gpus: BTreeMap<u32, Id>,
    gpu_keys: HashMap<GpuKey, Id>,
    queues: HashMap<u32, Id>,
    gpus_of_queues: HashMap<u32, Id>,
    symbols: HashMap<u32, Id>,
    pub functions: HashMap<u32, Function>,
    threads: HashMap<u32, Id>,
    streams: HashMap<u64, Id>,
    graphs: Graphs,
    pub stacks: Stacks,
    pub profiling: Profiling,
}

/// Names may be given before what they name is declared, and the last one holds.
#[derive(Default)]
struct Names {
    threads: BTreeMap<u32, String>,
    streams: BTreeMap<u64, String>,
    gpus: Vec<(GpuKey, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GpuKey {
    Agent(u64),
    HipDevice(i64),
}

impl Declared {
    pub fn read(
        journal: &Reader,
        process_id: Id,
        writer: &mut Writer,
        gpus: &mut Gpus,
        findings: &mut Findings,
    ) -> Result<Self> {
        let (mut this, mut names) = (Self { process_id, ..Self::default() }, Names::default());
        let host = &journal.head().description.process.host;
        let filter = journal.head().description.setting("RTL_KERNELS").and_then(|text| text.parse().ok());
        let filter: KernelFilter = filter.unwrap_or_default();
        journal.declarations().try_for_each(|record, event, bytes| {
            let text = text_from_bytes(bytes).into_owned();
            this.profiling.declare(
                event,
                &text,
                process_id,
                |index| this.gpus.get(&index).copied(),
                writer,
            )?;
            match event {
                Event::Gpu(gpu) => {
                    let id = this.add_gpu(gpu.index, described_gpu(host, &text), gpus, writer)?;
                    this.gpu_keys.insert(GpuKey::Agent(gpu.agent), id);
                    this.gpu_keys.extend(
                        (gpu.hip_device != NONE).then(|| (GpuKey::HipDevice(gpu.hip_device.into()), id)),
                    );
                }
                Event::GpuCapacity(capacity) => {
                    this.gpu(capacity.index)
                        .inspect(|&id| set_capacity(&mut gpus.0[id as usize].1, capacity));
                }
                Event::Queue(queue) => _ = this.add_queue(queue.id, queue.gpu, queue.address, writer)?,
                Event::Symbol(symbol) => {
                    let name = KernelName::from_symbol(&text);
                    findings.kernels.note(&filter, &name.spellings());
                    this.symbols.insert(symbol.id, writer.symbol(&name)?);
                }
                Event::SymbolLeftOut(_) => {
                    findings.kernels.note(&filter, &KernelName::from_symbol(&text).spellings())
                }
                Event::Function(function) => {
                    _ = this.functions.insert(function.id, described_function(&text, writer)?)
                }
                Event::CapturedRange(range) => this.graphs.add_range(process_id, range, &text, writer)?,
                Event::ThreadName(_) => _ = names.threads.insert(record.tid, text),
                Event::StreamName(name) => _ = names.streams.insert(name.stream, text),
                Event::AgentName(name) => names.gpus.push((GpuKey::Agent(name.agent), text)),
                Event::DeviceName(name) => names.gpus.push((GpuKey::HipDevice(name.hip_device), text)),
                Event::Warning(_) => {
                    _ = writer.add(|id| Warning { id, process_id: Some(process_id), message: text })?
                }
                Event::Reselected(_) => _ = findings.selectors.insert(text),
                Event::NameSeen(_) => findings.sightings.note(Sighting::Name(bytes)),
                Event::ItemPassed(_) => findings.sightings.note(Sighting::Passed(&text)),
                Event::ItemMatched(_) => findings.sightings.note(Sighting::Matched(&text)),
                _ => this.stacks.declare(event, bytes),
            }
            Ok(())
        })?;
        if journal.head().description.keep_last_bytes.is_some() {
            names.threads.extend(retention::thread_names(journal)?);
        }
        this.apply(names, gpus, writer)?;
        Ok(this)
    }

    fn apply(&mut self, names: Names, gpus: &mut Gpus, writer: &mut Writer) -> Result<()> {
        for (tid, name) in names.threads {
            self.add_thread(tid, Some(name), writer)?;
        }
        for (handle, name) in names.streams {
            self.add_stream(handle, Some(name), writer)?;
        }
        for (key, name) in names.gpus {
            if let Some(&id) = self.gpu_keys.get(&key) {
                gpus.0[id as usize].1.name = Some(name);
            }
        }
        Ok(())
    }

    pub fn hip_device(&self, device: i64) -> Option<Id> {
        self.gpu_keys.get(&GpuKey::HipDevice(device)).copied()
    }

    pub fn gpu_of_queue(&self, number: u32) -> Option<Id> {
        self.gpus_of_queues.get(&number).copied()
    }

    pub fn gpu(&self, index: u32) -> Option<Id> {
        self.gpus.get(&index).copied()
    }

    pub fn node(&mut self, kernel: &Replayed, writer: &mut Writer) -> Result<Id> {
        self.graphs.node(self.process_id, kernel, writer)
    }

    pub fn thread(&mut self, tid: u32, writer: &mut Writer) -> Result<Id> {
        self.threads.get(&tid).copied().map_or_else(|| self.add_thread(tid, None, writer), Ok)
    }

    /// None until the thread has done anything.
    pub fn known_thread(&self, tid: u32) -> Option<Id> {
        self.threads.get(&tid).copied()
    }

    pub fn stream(&mut self, handle: u64, writer: &mut Writer) -> Result<Id> {
        self.streams.get(&handle).copied().map_or_else(|| self.add_stream(handle, None, writer), Ok)
    }

    /// A full disk may have kept the declaration out, here and in [`Self::symbol`]. The kernel stays.
    pub fn queue(&mut self, number: u32, writer: &mut Writer) -> Result<Id> {
        self.queues.get(&number).copied().map_or_else(|| self.add_queue(number, 0, 0, writer), Ok)
    }

    pub fn symbol(&self, number: u32, writer: &mut Writer) -> Result<Id> {
        self.symbols
            .get(&number)
            .copied()
            .map_or_else(|| writer.symbol(&KernelName::from_symbol("(unknown kernel)")), Ok)
    }

    fn add_gpu(&mut self, index: u32, gpu: Gpu, gpus: &mut Gpus, writer: &mut Writer) -> Result<Id> {
        // A runtime that starts again declares its GPUs again.
        let gpu_id =
            gpus.id_of(gpu, index, |id| self.gpus.iter().any(|(&other, &its)| other != index && its == id));
        if self.gpus.insert(index, gpu_id) != Some(gpu_id) {
            writer.add(|id| VisibleGpu { id, process_id: self.process_id, gpu_id })?;
        }
        Ok(gpu_id)
    }

    fn add_queue(&mut self, number: u32, gpu: u32, address: u64, writer: &mut Writer) -> Result<Id> {
        let (process_id, gpu_id) = (self.process_id, self.gpu(gpu).unwrap_or(0));
        let id = writer.add(|id| Queue {
            id,
            process_id,
            gpu_id,
            number,
            address: address.cast_signed(),
            stream_id: None,
        })?;
        self.queues.insert(number, id);
        self.gpus_of_queues.insert(number, gpu_id);
        Ok(id)
    }

    fn add_thread(&mut self, tid: u32, name: Option<String>, writer: &mut Writer) -> Result<Id> {
        let id = writer.add(|id| Thread { id, process_id: self.process_id, tid, name })?;
        self.threads.insert(tid, id);
        Ok(id)
    }

    fn add_stream(&mut self, handle: u64, name: Option<String>, writer: &mut Writer) -> Result<Id> {
        let id = writer.add(|id| Stream {
            id,
            process_id: self.process_id,
            handle: handle.cast_signed(),
            name,
        })?;
        self.streams.insert(handle, id);
        Ok(id)
    }
}

fn described_gpu(host: &str, text: &str) -> Gpu {
    let field = |index| text.split('\0').nth(index).filter(|it| !it.is_empty()).map(String::from);
    Gpu {
        host: host.into(),
        model: field(0),
        architecture: field(1),
        pci_address: field(2),
        uuid: field(3),
        ..Gpu::default()
    }
}

fn described_function(text: &str, writer: &mut Writer) -> Result<Function> {
    let field = |index| text.split('\0').nth(index).unwrap_or_default();
    Ok(Function {
        domain_id: writer.text(field(0))?,
        name_id: writer.text(field(1))?,
        template: field(2).into(),
        role: Role::of(field(0), field(1)),
    })
}
