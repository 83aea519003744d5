//! The performance counters of one die: which event each slot has selected, and for which kernels.

use std::collections::HashMap;

use super::events::{self, Block};
use super::{Dispatch, Target};
use crate::knobs::KNOBS;

const CP_PERFMON_CNTL: u32 = 0xd808;
const RESET: u32 = 0;
const COUNT: u32 = 1;
const SAMPLE: u32 = 1 << 10;

/// For each slot of a block, the register that selects its event and the low word of its count.
const REGISTERS: [(Block, &[(u32, u32)]); 10] = [
    (Block::Grbm, &[(0xd840, 0xd040), (0xd841, 0xd043)]),
    (Block::Sq, &SQ_SLOTS),
    (Block::Tcc, &[(0xdb80, 0xd380), (0xdb82, 0xd382), (0xdb84, 0xd384), (0xdb85, 0xd386)]),
    (Block::Tcp, &[(0xdb40, 0xd340), (0xdb42, 0xd342), (0xdb44, 0xd344), (0xdb45, 0xd346)]),
    (Block::Ta, &[(0xdac0, 0xd2c0), (0xdac2, 0xd2c2)]),
    (Block::Td, &[(0xdb00, 0xd300), (0xdb02, 0xd302)]),
    (Block::Tca, &[(0xdb90, 0xd390), (0xdb92, 0xd392), (0xdb94, 0xd394), (0xdb95, 0xd396)]),
    (Block::Spi, &SPI_SLOTS),
    (Block::Cpc, &[(0xd809, 0xd006), (0xd803, 0xd004)]),
    (Block::Cpf, &[(0xd807, 0xd00a), (0xd805, 0xd008)]),
];
#[rustfmt::skip]
const SQ_SLOTS: [(u32, u32); 8] = [
    (0xd9c0, 0xd1c0), (0xd9c1, 0xd1c2), (0xd9c2, 0xd1c4), (0xd9c3, 0xd1c6),
    (0xd9c4, 0xd1c8), (0xd9c5, 0xd1ca), (0xd9c6, 0xd1cc), (0xd9c7, 0xd1ce),
];
#[rustfmt::skip]
const SPI_SLOTS: [(u32, u32); 6] = [
    (0xd980, 0xd181), (0xd981, 0xd183), (0xd982, 0xd185), (0xd983, 0xd187), (0xd988, 0xd189), (0xd989, 0xd18b),
];

#[derive(Default)]
pub struct Counters {
    /// By select register and instance. aqlprofile gives all engines the same event.
    selected: HashMap<(u32, u32), u32>,
    is_counting: bool,
    /// The kernels that have ended since the last reset, while it counted.
    live: Vec<Dispatch>,
    /// Those of them that the registers show.
    sampled: Vec<Dispatch>,
}

impl Counters {
    pub fn note(&mut self, dispatch: Dispatch) {
        self.live.extend(self.is_counting.then_some(dispatch));
    }

    pub fn write(&mut self, target: Target, register: u32, value: u32) {
        if register == CP_PERFMON_CNTL {
            if value & SAMPLE != 0 {
                self.sampled.clone_from(&self.live);
            }
            if value & 15 == RESET {
                self.live.clear();
            }
            self.is_counting = value & 15 == COUNT;
        } else if let Some((block, ..)) = find_slot(|select, _| select == register) {
            for instance in target.instance.map_or(0..block.instances(), |one| one..one + 1) {
                self.selected.insert((register, instance), value & block.event_mask());
            }
        }
    }

    /// None if the register is not a counter's.
    pub fn read(&self, die: u32, target: Target, register: u32) -> Option<u32> {
        // SPI alone has its high word first.
        let high = |low: u32| if SPI_SLOTS.iter().any(|it| it.1 == low) { low - 1 } else { low + 1 };
        let (block, select, low) = find_slot(|_, low| register == low || register == high(low))?;
        let (engine, instance) = (target.engine.unwrap_or(0), target.instance.unwrap_or(0));
        let event = self.selected.get(&(select, instance));
        let Some(&event) = event.filter(|_| engine < block.engines() && instance < block.instances()) else {
            return Some(0);
        };
        let dies = KNOBS.model.xccs;
        let unit = (instance * block.engines() + engine) * dies + die;
        let units = block.instances() * block.engines() * dies;
        let counts = self.sampled.iter().map(|&dispatch| events::count(block, event, dispatch, unit, units));
        let count = counts.fold(0, u64::wrapping_add);
        Some(if register == low { count } else { count >> 32 } as u32)
    }
}

fn find_slot(is_it: impl Fn(u32, u32) -> bool) -> Option<(Block, u32, u32)> {
    let mut slots = REGISTERS.iter().flat_map(|(block, slots)| slots.iter().map(|it| (*block, it.0, it.1)));
    slots.find(|&(_, select, low)| is_it(select, low))
}
