//! The `SIMGPU_*` variables, read on first use.

use std::env;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::clock::FOREVER;
use crate::die;

pub const MAX_GPUS: u32 = 8;

const NS_PER_MS: u64 = 1_000_000;
const DAY_MS: u64 = 86_400_000;

pub static KNOBS: LazyLock<Knobs> = LazyLock::new(Knobs::from_env);

pub struct Knobs {
    pub gpus: u32,
    pub model: Model,
    pub kernel_ns: u64,
    pub stall: Option<Stall>,
    pub log: Option<PathBuf>,
    pub debug: bool,
}

pub struct Model {
    /// Major × 10,000 + minor × 100 + stepping.
    pub gfx_version: u64,
    pub pci_device: u64,
}

/// Which kernel is held, and for how long.
pub struct Stall {
    /// Counted from 1, among the kernels that match `grid_x`.
    pub nth: u64,
    pub grid_x: Option<u32>,
    pub ns: u64,
}

impl Knobs {
    fn from_env() -> Self {
        Self {
            gpus: number("SIMGPU_GPUS", 1..=MAX_GPUS.into()).unwrap_or(1) as u32,
            model: Model::from_env(),
            kernel_ns: number("SIMGPU_KERNEL_NS", 0..=DAY_MS * NS_PER_MS).unwrap_or(5000),
            stall: Stall::from_env(),
            log: env::var_os("SIMGPU_LOG").filter(|path| !path.is_empty()).map(PathBuf::from),
            debug: number("SIMGPU_DEBUG", 0..=1) == Some(1),
        }
    }
}

impl Model {
    fn from_env() -> Self {
        let (gfx_version, pci_device) = match text("SIMGPU_GFX").as_deref() {
            None | Some("gfx90a") => (90010, 0x740f),
            Some("gfx942") => (90402, 0x74a1),
            Some(other) => die(format_args!("SIMGPU_GFX={other} is neither gfx90a nor gfx942")),
        };
        Self { gfx_version, pci_device }
    }
}

impl Stall {
    fn from_env() -> Option<Self> {
        let nth = number("SIMGPU_STALL_KERNEL", 1..=u64::MAX);
        let grid_x = number("SIMGPU_STALL_GRID", 1..=u32::MAX.into()).map(|grid| grid as u32);
        let ns = number("SIMGPU_STALL_MS", 0..=DAY_MS).map_or(FOREVER, |ms| ms * NS_PER_MS);
        let nth = nth.or(grid_x.map(|_| 1))?;
        Some(Self { nth, grid_x, ns })
    }
}

fn text(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

fn number(name: &str, allowed: RangeInclusive<u64>) -> Option<u64> {
    let text = text(name)?;
    match text.parse() {
        Ok(value) if allowed.contains(&value) => Some(value),
        _ => {
            let (min, max) = allowed.into_inner();
            die(format_args!("{name}={text} is not a number from {min} to {max}"))
        }
    }
}
