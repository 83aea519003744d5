//! What each event counts for a kernel. No code runs, so these are rules that a test can repeat;
//! `README.md` lists them.

use super::Dispatch;
use crate::knobs::{CLOCK_MHZ, Gfx, KNOBS};

const WAVES_PER_CU: u64 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    Grbm,
    Sq,
    Tcc,
    Tcp,
    Ta,
    Td,
    Tca,
    Spi,
    Cpc,
    Cpf,
}

impl Block {
    /// On how many of a die's shader engines it is.
    pub fn engines(self) -> u32 {
        let is_on_each = matches!(self, Self::Sq | Self::Spi | Self::Tcp | Self::Ta | Self::Td);
        if is_on_each { KNOBS.model.engines_per_xcc } else { 1 }
    }

    pub fn instances(self) -> u32 {
        match self {
            Self::Tcc if KNOBS.model.gfx == Gfx::Gfx90a => 32,
            Self::Tcc => 16,
            Self::Tca => 2,
            Self::Tcp | Self::Ta | Self::Td => KNOBS.model.cus_per_engine,
            _ => 1,
        }
    }

    pub fn event_mask(self) -> u32 {
        match self {
            Self::Grbm | Self::Cpc | Self::Cpf => 0x3f,
            Self::Ta | Self::Td => 0xff,
            Self::Sq => 0x1ff,
            _ => 0x3ff,
        }
    }
}

/// The count in one of the `units` copies of the block that the GPU has.
pub fn count(block: Block, event: u32, dispatch: Dispatch, unit: u32, units: u32) -> u64 {
    let cycles = dispatch.ns * CLOCK_MHZ / 1000;
    let waves = dispatch.waves_on(unit, units);
    let wave_cycles_event = [74, 79, 95][KNOBS.model.gfx as usize];
    match block {
        // Each die ends a cycle before the next, so that only the maximum is right.
        Block::Grbm if matches!(event, 0 | 2) => cycles.saturating_sub((units - 1 - unit).into()),
        Block::Grbm => event.into(),
        Block::Sq if event == wave_cycles_event => {
            waves.min(WAVES_PER_CU * u64::from(KNOBS.model.cus_per_engine)) * (cycles / 4)
        }
        _ => waves.wrapping_mul(for_each_wave(block, event).into()),
    }
}

fn for_each_wave(block: Block, event: u32) -> u32 {
    let known = match (block, event) {
        (Block::Sq, 4) => Some(1),
        // Arithmetic, kept low enough to stay below the GPU's peak.
        (Block::Sq, 26..=57) => Some(1 + event % 16),
        (Block::Tcc, _) => of_memory(event),
        _ => None,
    };
    known.unwrap_or(1000 * block as u32 + event)
}

/// Each wave reads 512 bytes and writes 1,024, as in HIP's fills, in the requests that real GPUs make.
fn of_memory(event: u32) -> Option<u32> {
    // Hits, misses; writes, of 64 bytes; reads, of 32 bytes; and reads of other sizes.
    let counts: &[(u32, u32)] = match KNOBS.model.gfx {
        Gfx::Gfx90a => &[(17, 4), (19, 8), (26, 16), (27, 16), (38, 8), (39, 0)],
        Gfx::Gfx942 => &[(17, 4), (19, 8), (26, 16), (27, 16), (38, 4), (39, 0), (56, 4)],
        Gfx::Gfx950 => &[(21, 4), (23, 8), (30, 16), (31, 16), (42, 4), (43, 0), (44, 0), (45, 4), (62, 0)],
    };
    counts.iter().find(|it| it.0 == event).map(|it| it.1)
}
