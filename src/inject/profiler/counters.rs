//! The counters of one GPU: the packets of each pass, whose turn it is, and the values.

use std::ffi::c_void;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use rtl_counters::{Architecture, Installed, Pass, Plan, Topology};
use rtl_journal::record;

use super::abi::{CounterPackets, Event, Profile};
use super::aqlprofile::Aqlprofile;
use super::buffers::{self, Buffers};
use super::{Device, Selected, driver};
use crate::inject::hsa::Packet;
use crate::inject::hsa::types::{SUCCESS, Status};
use crate::inject::ids::PASS_IDS;

/// Beyond this many kinds of launch, the turns start afresh.
const MAX_KINDS: usize = 1 << 18;

pub struct Counters {
    library: &'static Aqlprofile,
    passes: Vec<PreparedPass>,
    /// `--rerun` gives each run one pass.
    only_pass: Option<usize>,
    /// For a hash of a kind of launch, how many there have been.
    turns: HashMap<u64, usize>,
}

/// One set of packets serves all queues, since its results are read before it runs again.
struct PreparedPass {
    pass: Pass,
    id: u32,
    handle: u64,
    packets: CounterPackets,
    /// The library's names for the pass's events, in its order.
    events: Vec<Event>,
}

impl Counters {
    pub fn prepare(device: &Device, architecture: Architecture) -> Result<Self, String> {
        let Device { library, agent, index, context, .. } = *device;
        let (settings, size) = (&context.session.settings, agent.capacity());
        let topology = Topology {
            compute_units: size.compute_units,
            shader_engines: size.shader_engines,
            xccs: size.xccs,
        };
        let find = || rtl_sys::apart(Installed::find).map_err(|error| error.to_string())?;
        let installed = if Plan::needs_definitions(&settings.counters) { find()? } else { None };
        let plan = Plan::new(&settings.counters, architecture, installed.as_ref(), topology)?;
        let handle =
            library.register(architecture.name(), agent).ok_or("aqlprofile does not know this GPU")?;
        let buffers = Buffers::new(agent)?;
        let prepare = |pass| PreparedPass::new(pass, library, handle, buffers);
        let passes = plan.passes.into_iter().map(prepare).collect::<Result<Vec<_>, _>>()?;
        driver::lock_counters(agent)?;

        let journal = &context.session.journal;
        for PreparedPass { pass, id, .. } in &passes {
            let names: Vec<&str> = pass.readings.iter().map(|it| it.name.as_str()).collect();
            journal.declare(0, &record::CounterPass { id: *id, gpu: index }, names.join("\0").as_bytes());
        }
        for metric in plan.metrics {
            let text = format!("{}\0{}", metric.name, metric.formula);
            journal.declare(0, &record::Metric { gpu: index, passes: passes.len() as u32 }, text.as_bytes());
        }
        let only_pass = std::env::var(rtl_counters::PASS_VARIABLE).ok().and_then(|it| it.parse().ok());
        Ok(Self { library, passes, only_pass, turns: HashMap::default() })
    }

    /// Launches of one kernel and shape in one region go through the passes in turn. Each new kind starts
    /// one pass later than the kernel's last, so that kinds which occur once cover the passes together.
    pub fn choose_pass(&mut self, kernel: &Packet, selected: &Selected) -> usize {
        if self.turns.len() >= MAX_KINDS {
            self.turns.clear();
        }
        let launch = kernel.dispatch();
        let kind = (selected.symbol, selected.region, launch.grid, launch.workgroup, launch.group_bytes);
        let is_new = !self.turns.contains_key(&self.turns.hasher().hash_one(kind));
        let first = if is_new { self.take_turn(selected.symbol, 0) } else { 0 };
        let turn = self.take_turn(kind, first);
        self.only_pass.unwrap_or(turn) % self.passes.len()
    }

    fn take_turn(&mut self, key: impl Hash, first: usize) -> usize {
        let next = self.turns.entry(self.turns.hasher().hash_one(key)).or_insert(first);
        *next += 1;
        *next - 1
    }

    pub fn packets(&self, pass: usize) -> &CounterPackets {
        &self.passes[pass].packets
    }

    /// The pass's id, and the value of each of its readings: NaN for an instance that does not exist.
    pub fn read(&self, pass: usize, device: &Device) -> Result<(u32, Vec<f64>), String> {
        type Counts<'e> = (&'e [Event], Vec<Vec<u64>>);
        unsafe extern "C" fn take(event: Event, _: u64, count: u64, data: *mut c_void) -> Status {
            // SAFETY: `data` is the pair below.
            let (events, counts) = unsafe { &mut *data.cast::<Counts>() };
            let place = events.iter().position(|it| *it == Event { instance: 0, ..event });
            place.into_iter().for_each(|place| counts[place].push(count));
            SUCCESS
        }
        let PreparedPass { pass, id, handle, events, .. } = &self.passes[pass];
        let mut counts: Counts = (events, vec![Vec::new(); events.len()]);
        // SAFETY: `take` is called before this returns.
        let status = unsafe { (self.library.pmc_iterate_data)(*handle, take, (&raw mut counts).cast()) };
        if status != SUCCESS {
            return Err(format!("aqlprofile cannot read them (status {status:#x})"));
        }
        let values = pass.readings.iter().map(|reading| {
            let instances =
                pass.events.iter().position(|it| *it == reading.event).map_or(&[][..], |at| &counts.1[at]);
            reading.reduce(instances).unwrap_or_else(|| {
                let (name, count) = (&reading.name, instances.len());
                device
                    .context
                    .warn_once(format_args!("{name} has no value: that counter has {count} instances"));
                f64::NAN
            })
        });
        Ok((*id, values.collect()))
    }
}

impl PreparedPass {
    fn new(pass: Pass, library: &Aqlprofile, agent: u64, buffers: &'static Buffers) -> Result<Self, String> {
        let (mut events, mut in_each_instance) = (Vec::new(), Vec::new());
        for wanted in &pass.events {
            let unknown = || format!("aqlprofile does not know the block {}", wanted.block);
            let (block, instances) = library.block(agent, &wanted.block).ok_or_else(unknown)?;
            let event = Event { instance: 0, id: wanted.id, accumulation: wanted.accumulation as u32, block };
            events.push(event);
            in_each_instance.extend((0..instances).map(|instance| Event { instance, ..event }));
        }
        let profile =
            Profile { agent, events: in_each_instance.as_ptr(), count: in_each_instance.len() as u32 };
        let (mut handle, mut packets) = (0, CounterPackets::default());
        let (allocate, keep, copy) = (buffers::allocate, buffers::keep, buffers::copy);
        // SAFETY: the library copies the events, and the buffers are never freed.
        let status = unsafe {
            (library.pmc_create_packets)(
                &mut handle,
                &mut packets,
                profile,
                allocate,
                keep,
                copy,
                buffers.as_data(),
            )
        };
        if status != SUCCESS {
            return Err(format!("aqlprofile cannot make their packets (status {status:#x})"));
        }
        Ok(Self { pass, id: PASS_IDS.next(), handle, packets, events })
    }
}
