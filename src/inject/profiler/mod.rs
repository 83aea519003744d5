//! Hardware counters and thread trace, through AMD's aqlprofile. None of it exists unless one is asked for.
//!
//! ```text
//! gate                      puts packets around a kernel, and serves them from a thread
//! schedule, instrument      when a kernel may start; what is read when it has ended
//! counters, thread_trace    the two instruments
//! aqlprofile, abi, buffers, driver
//! ```

mod abi;
mod aqlprofile;
mod buffers;
mod counters;
mod driver;
mod gate;
mod instrument;
mod schedule;
mod thread_trace;

use std::fmt::Display;

use rtl_store::KernelName;

use self::aqlprofile::Aqlprofile;
pub use self::gate::{Gate, MOST_PACKETS};
use self::thread_trace::Captures;
use super::context::Context;
use super::hsa::{Agent, Packet};
use super::symbols::Symbols;
use crate::recorder::Stamp;

pub struct Profiler {
    /// In the order of the GPUs.
    gates: Vec<Gate>,
    pub captures: &'static Captures,
}

/// One queue's way to the gate of its GPU.
pub struct Entrance {
    pub gate: &'static Gate,
    queue: u32,
    selected: Option<Selected>,
}

/// A launch that is recorded.
#[derive(Clone, Copy)]
pub struct Selected {
    pub stamp: Stamp,
    pub sequence: u64,
    pub symbol: u32,
    /// Equal for launches from the same region.
    pub region: u32,
}

/// One GPU, with all that measuring on it needs.
pub struct Device {
    context: &'static Context,
    symbols: &'static Symbols,
    library: &'static Aqlprofile,
    captures: &'static Captures,
    agent: Agent,
    index: u32,
}

impl Profiler {
    /// None if nothing is to be measured, or if aqlprofile cannot be had, which the user is then told.
    pub fn start(
        context: &'static Context,
        symbols: &'static Symbols,
        gpus: &[Agent],
        runtime_address: usize,
    ) -> Option<&'static Self> {
        let settings = &context.session.settings;
        let wanted = settings.thread_trace();
        if settings.counters.is_empty() && wanted.is_none() {
            return None;
        }
        let library = Aqlprofile::load(runtime_address).and_then(|library| {
            wanted.map_or(Ok(()), |_| library.check_unversioned_name())?;
            Ok(&*Box::leak(Box::new(library)))
        });
        let library =
            library.map_err(|reason| warn(context, format_args!("in this process: {reason}"))).ok()?;
        let captures = &*Box::leak(Box::new(Captures::new(wanted.map(|it| it.kernels))));
        let gate = |(index, &agent)| Gate::new(Device { context, symbols, library, captures, agent, index });
        Some(Box::leak(Box::new(Self { gates: (0..).zip(gpus).map(gate).collect(), captures })))
    }

    pub fn entrance(&'static self, agent: Agent, queue: u32) -> Option<Entrance> {
        let gate = self.gates.iter().find(|gate| gate.device.agent == agent)?;
        Some(Entrance { gate, queue, selected: None })
    }

    /// The runtime shuts down.
    pub fn abandon(&self) {
        self.gates.iter().for_each(Gate::open);
    }
}

impl Entrance {
    /// The kernel that passes next is recorded.
    pub fn select(&mut self, selected: Selected) {
        self.selected = Some(selected);
    }

    /// The packets that take the place of `kernel`. None leaves it as it is.
    #[cold]
    pub fn pass(&mut self, kernel: Packet) -> Option<Vec<Packet>> {
        self.gate.pass(self.queue, kernel, self.selected.take())
    }
}

impl Drop for Entrance {
    /// The runtime has destroyed the queue.
    fn drop(&mut self) {
        self.gate.forget(self.queue);
    }
}

impl Device {
    fn wants_more(&self) -> bool {
        !self.context.session.settings.counters.is_empty() || self.captures.are_wanted()
    }

    fn kernel_name(&self, object: u64) -> String {
        const SHOWN: usize = 100;
        let symbol = self.symbols.name(object).unwrap_or_else(|| format!("the kernel at {object:#x}"));
        KernelName::from_symbol(&symbol).name.chars().take(SHOWN).collect()
    }

    fn warn(&self, rest: impl Display) {
        warn(self.context, rest);
    }
}

/// Says "no counters" or "no thread trace", and then `rest`.
fn warn(context: &Context, rest: impl Display) {
    let subject = if context.session.settings.counters.is_empty() { "thread trace" } else { "counters" };
    context.warn_once(format_args!("no {subject} {rest}"));
}
