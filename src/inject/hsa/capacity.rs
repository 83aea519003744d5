//! How large and how fast a GPU says that it is.

use super::Agent;

pub const INFO_COMPUTE_UNITS: u32 = 0xA002;
pub const INFO_CLOCK_MHZ: u32 = 0xA003;
pub const INFO_MEMORY_BITS: u32 = 0xA007;
pub const INFO_MEMORY_MHZ: u32 = 0xA008;
pub const INFO_SHADER_ENGINES: u32 = 0xA00C;
pub const INFO_ARRAYS_PER_ENGINE: u32 = 0xA00D;
pub const INFO_FIRMWARE: u32 = 0xA108;
pub const INFO_XCCS: u32 = 0xA111;
pub const INFO_DRIVER_ID: u32 = 0xA112;

/// 0 is unknown.
pub struct Capacity {
    pub compute_units: u32,
    /// On all dies together.
    pub shader_engines: u32,
    pub arrays_per_engine: u32,
    pub xccs: u32,
    pub clock_mhz: u32,
    pub memory_mb_per_s: u32,
}

impl Agent {
    pub fn capacity(self) -> Capacity {
        let number = |attribute| self.number(attribute).unwrap_or(0);
        // Transfers in a cycle of the memory's clock: HBM2, and HBM3. For GDDR the clock does not tell.
        let transfers = match self.architecture().as_str() {
            "gfx900" | "gfx906" | "gfx908" | "gfx90a" => 2,
            newer if newer.starts_with("gfx94") || newer.starts_with("gfx95") => 4,
            _ => 0,
        };
        Capacity {
            compute_units: number(INFO_COMPUTE_UNITS),
            shader_engines: number(INFO_SHADER_ENGINES),
            arrays_per_engine: number(INFO_ARRAYS_PER_ENGINE),
            xccs: number(INFO_XCCS).max(1),
            clock_mhz: number(INFO_CLOCK_MHZ),
            memory_mb_per_s: (number(INFO_MEMORY_BITS) / 8 * transfers)
                .saturating_mul(number(INFO_MEMORY_MHZ)),
        }
    }
}
