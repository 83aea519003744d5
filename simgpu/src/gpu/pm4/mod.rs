//! Interprets the PM4 commands with which aqlprofile counts events and traces threads on gfx9.

mod counters;
mod events;
mod thread_trace;

use std::collections::BTreeMap;
use std::slice;

use self::counters::Counters;
use self::thread_trace::ThreadTrace;
use super::packet::Kernel;
use crate::kfd::Driver;
use crate::knobs::KNOBS;
use crate::{clock, die};

const NOP: u32 = 0x10;
const PRED_EXEC: u32 = 0x23;
const WAIT_REG_MEM: u32 = 0x3c;
const INDIRECT_BUFFER: u32 = 0x3f;
const COPY_DATA: u32 = 0x40;
const EVENT_WRITE: u32 = 0x46;
const ACQUIRE_MEM: u32 = 0x58;
const PRIME_UTCL2: u32 = 0x5d;
const SET_SH_REG: u32 = 0x76;
const SET_UCONFIG_REG: u32 = 0x79;

const FIRST_UCONFIG_REGISTER: u32 = 0xc000;
const GRBM_GFX_INDEX: u32 = 0xc200;

/// The registers of each GPU that has run a PM4 packet.
#[derive(Default)]
pub struct Profilers(BTreeMap<u32, Vec<Die>>);

/// One XCC. Each runs every command buffer, and has its own registers.
struct Die {
    number: u32,
    target: Target,
    counters: Counters,
    thread_trace: ThreadTrace,
}

/// Which copies of a register are meant. None is all of them.
#[derive(Clone, Copy, Default)]
struct Target {
    engine: Option<u32>,
    instance: Option<u32>,
}

/// A kernel that has run.
#[derive(Clone, Copy)]
struct Dispatch {
    workgroups: u64,
    waves_per_workgroup: u64,
    ns: u64,
}

impl Dispatch {
    /// Workgroups are dealt in turn to `units` units.
    fn waves_on(self, unit: u32, units: u32) -> u64 {
        let (unit, units) = (u64::from(unit), u64::from(units));
        let workgroups = self.workgroups / units + u64::from(unit < self.workgroups % units);
        workgroups.wrapping_mul(self.waves_per_workgroup)
    }
}

impl Profilers {
    /// Runs the one command of an AQL packet, which names a buffer of others.
    pub fn run(&mut self, gpu: u32, command: [u32; 4], driver: &Driver) {
        if opcode(command[0]) != INDIRECT_BUFFER {
            die(format_args!("a PM4 packet holds the command {:#010x}", command[0]));
        }
        let (start, words) = (address(&command[1..], driver), command[3] as usize & 0xf_ffff);
        // SAFETY: a packet's buffer is mapped, and left alone, until the packet has ended.
        let buffer = unsafe { slice::from_raw_parts(start.cast::<u32>(), words) };
        let dies = self.0.entry(gpu).or_insert_with(|| (0..KNOBS.model.xccs).map(Die::new).collect());
        dies.iter_mut().for_each(|die| die.run(buffer, gpu, driver));
    }

    pub fn kernel_ended(&mut self, gpu: u32, kernel: &Kernel, ns: u64) {
        let Some(dies) = self.0.get_mut(&gpu) else { return };
        let workgroup = kernel.workgroup.map(|size| u64::from(size.max(1)));
        let along = |axis: usize| u64::from(kernel.grid[axis]).div_ceil(workgroup[axis]);
        let dispatch = Dispatch {
            workgroups: along(0).saturating_mul(along(1)).saturating_mul(along(2)),
            waves_per_workgroup: workgroup.iter().product::<u64>().div_ceil(64),
            ns,
        };
        for die in dies {
            die.counters.note(dispatch);
            die.thread_trace.note(die.number, dispatch);
        }
    }
}

impl Die {
    fn new(number: u32) -> Self {
        Self {
            number,
            target: Target::default(),
            counters: Counters::default(),
            thread_trace: ThreadTrace::new(),
        }
    }

    fn run(&mut self, mut buffer: &[u32], gpu: u32, driver: &Driver) {
        while let [header, ..] = *buffer {
            let length = (header as usize >> 16 & 0x3fff) + 2;
            let Some(command) = buffer.get(..length).filter(|_| header >> 30 == 3) else {
                die(format_args!("the PM4 header {header:#010x} is malformed"))
            };
            let mut skipped = 0;
            match (opcode(header), &command[1..]) {
                (PRED_EXEC, &[mask]) if mask >> 24 >> self.number & 1 == 0 => {
                    skipped = mask as usize & 0x3fff
                }
                (SET_UCONFIG_REG, &[offset, value]) => self.write(FIRST_UCONFIG_REGISTER + offset, value),
                (COPY_DATA, operands @ [_, _, _, _, _]) => self.copy(operands, gpu, driver),
                (
                    NOP | PRED_EXEC | WAIT_REG_MEM | EVENT_WRITE | ACQUIRE_MEM | PRIME_UTCL2 | SET_SH_REG,
                    _,
                ) => {}
                _ => die(format_args!("the PM4 command {header:#010x} is unknown")),
            }
            buffer = buffer.get(length + skipped..).unwrap_or_default();
        }
    }

    fn copy(&mut self, operands: &[u32], gpu: u32, driver: &Driver) {
        let (control, source, destination) = (operands[0], &operands[1..3], &operands[3..]);
        let bytes = if control >> 16 & 1 == 0 { 4 } else { 8 };
        let mut value = [0; 8];
        match control & 15 {
            0 | 4 => value = u64::from(self.read(source[0])).to_le_bytes(),
            // SAFETY: the command's addresses are mapped for as long as its buffer is.
            1 => unsafe { address(source, driver).copy_to(value.as_mut_ptr(), bytes) },
            5 => value = u64::from(source[0]).to_le_bytes(),
            9 => value = clock::gpu_ticks(gpu, clock::now()).to_le_bytes(),
            other => die(format_args!("COPY_DATA has the unknown source {other}")),
        }
        match control >> 8 & 15 {
            0 | 4 => self.write(destination[0], u64::from_le_bytes(value) as u32),
            // SAFETY: as above.
            5 => unsafe { address(destination, driver).copy_from(value.as_ptr(), bytes) },
            other => die(format_args!("COPY_DATA has the unknown destination {other}")),
        }
    }

    fn write(&mut self, register: u32, value: u32) {
        if register == GRBM_GFX_INDEX {
            let field =
                |broadcast: u32, shift: u32| (value >> broadcast & 1 == 0).then_some(value >> shift & 0xff);
            self.target = Target { engine: field(31, 16), instance: field(30, 0) };
        }
        self.counters.write(self.target, register, value);
        self.thread_trace.write(self.target, register, value);
    }

    fn read(&self, register: u32) -> u32 {
        let value = self.thread_trace.read(self.target, register);
        let value = value.or_else(|| self.counters.read(self.number, self.target, register));
        value.unwrap_or_else(|| die(format_args!("PM4 reads the unknown register {register:#x}")))
    }
}

fn opcode(header: u32) -> u32 {
    header >> 8 & 0xff
}

fn address(words: &[u32], driver: &Driver) -> *mut u8 {
    driver.memory.host_address(u64::from(words[0]) | u64::from(words[1]) << 32) as *mut u8
}
