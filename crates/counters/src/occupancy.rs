//! The registers of a kernel, and how many of its waves a compute unit can hold.

const SIMDS_PER_CU: u32 = 4;
const WAVE_SIZE: u32 = 64;
const SGPRS_PER_SIMD: u32 = 800;

/// The words of a kernel descriptor that say which registers a wave is given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Descriptor {
    /// `COMPUTE_PGM_RSRC1`, at byte 48.
    pub resources_1: u32,
    /// `COMPUTE_PGM_RSRC3`, at byte 44.
    pub resources_3: u32,
    /// `KERNEL_CODE_PROPERTIES`, at byte 56.
    pub properties: u32,
}

/// As allocated, so rounded up from what the compiler used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Vega,
    /// It gives a wave as many AGPRs as VGPRs, from a file of their own.
    Mi100,
    /// VGPRs and AGPRs share one file of 512.
    Mi200,
    Radeon,
}

fn family(architecture: &str) -> Option<Family> {
    let version = architecture.split(':').next()?.strip_prefix("gfx")?;
    match version.as_bytes() {
        b"908" => Some(Family::Mi100),
        b"90a" | [b'9', b'4' | b'5', _] => Some(Family::Mi200),
        [b'9', b'0', _] => Some(Family::Vega),
        [b'1', b'0' | b'1', _, _] | [b'1', b'2', b'0', _] => Some(Family::Radeon),
        _ => None,
    }
}

impl Descriptor {
    /// None for an architecture whose encoding we do not know.
    pub fn registers(self, architecture: &str) -> Option<Registers> {
        const WAVES_OF_32: u32 = 1 << 10;
        let vector_blocks = (self.resources_1 & 0x3f) + 1;
        let sgprs = ((self.resources_1 >> 6 & 0xf) + 1) * 8;
        Some(match family(architecture)? {
            Family::Vega => Registers { vgprs: vector_blocks * 4, agprs: 0, sgprs },
            Family::Mi100 => Registers { vgprs: vector_blocks * 4, agprs: vector_blocks * 4, sgprs },
            Family::Mi200 => {
                let vgprs = ((self.resources_3 & 0x3f) + 1) * 4;
                Registers { vgprs, agprs: (vector_blocks * 8).saturating_sub(vgprs), sgprs }
            }
            Family::Radeon => {
                let block = if self.properties & WAVES_OF_32 == 0 { 4 } else { 8 };
                Registers { vgprs: vector_blocks * block, agprs: 0, sgprs: 128 }
            }
        })
    }
}

/// What can keep a compute unit from holding more waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Vgprs,
    Sgprs,
    Lds,
    /// One more whole workgroup does not fit.
    WorkgroupSize,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vgprs => "VGPRs",
            Self::Sgprs => "SGPRs",
            Self::Lds => "LDS",
            Self::WorkgroupSize => "workgroup size",
        }
    }
}

/// The most that a kernel's resources allow, whatever its grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    pub workgroups_per_cu: u32,
    /// On the fullest SIMD.
    pub waves_per_simd: u32,
    /// What the hardware could hold.
    pub most_waves_per_simd: u32,
    /// None if it reaches that.
    pub limit: Option<Resource>,
}

impl Occupancy {
    /// None but on gfx9, or if the workgroup is not known.
    pub fn of(architecture: &str, registers: Registers, workgroup: [u32; 3], lds_bytes: u32) -> Option<Self> {
        let Registers { vgprs, agprs, sgprs } = registers;
        let (most_waves_per_simd, by_vgprs) = match family(architecture)? {
            Family::Mi200 => (8, 512 / vgprs.saturating_add(agprs).clamp(1, 512).next_multiple_of(8)),
            Family::Vega | Family::Mi100 => (10, 256 / vgprs.max(agprs).max(1)),
            Family::Radeon => return None,
        };
        let by_sgprs = SGPRS_PER_SIMD / sgprs.max(1);
        let work_items = workgroup.into_iter().try_fold(1, u32::checked_mul).filter(|&it| it > 0)?;
        let waves_per_workgroup = work_items.div_ceil(WAVE_SIZE);
        let lds_capacity: u32 = if architecture.starts_with("gfx95") { 160 << 10 } else { 64 << 10 };

        let workgroups = |waves_per_simd: u32| SIMDS_PER_CU * waves_per_simd / waves_per_workgroup;
        let bounds = [
            (workgroups(most_waves_per_simd), Resource::WorkgroupSize),
            (workgroups(by_vgprs), Resource::Vgprs),
            (workgroups(by_sgprs), Resource::Sgprs),
            (lds_capacity.checked_div(lds_bytes).unwrap_or(u32::MAX), Resource::Lds),
        ];
        // LDS goes before registers, because the compiler pads those up to what LDS allows.
        let rank = |resource| [Resource::WorkgroupSize, Resource::Lds].iter().position(|&it| it == resource);
        let (workgroups_per_cu, tightest) = bounds
            .into_iter()
            .min_by_key(|&(bound, resource)| (bound, rank(resource).unwrap_or(usize::MAX)))?;
        let waves_per_simd = (workgroups_per_cu * waves_per_workgroup).div_ceil(SIMDS_PER_CU);
        let limit = (waves_per_simd < most_waves_per_simd).then_some(tightest);
        Some(Self { workgroups_per_cu, waves_per_simd, most_waves_per_simd, limit })
    }
}
