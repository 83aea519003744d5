//! The `SIMGPU_*` variables, read on first use.

use std::env;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::clock::FOREVER;
use crate::die;

pub const MAX_GPUS: u32 = 8;
pub const CLOCK_MHZ: u64 = 1700;

const NS_PER_MS: u64 = 1_000_000;
const DAY_MS: u64 = 86_400_000;
const DAY_NS: u64 = DAY_MS * NS_PER_MS;

pub static KNOBS: LazyLock<Knobs> = LazyLock::new(Knobs::from_env);

pub struct Knobs {
    pub gpus: u32,
    pub model: Model,
    pub kernel_ns: u64,
    /// Pairs of an x grid size and the nanoseconds that such a kernel takes.
    pub durations: Vec<(u32, u64)>,
    pub jitter_percent: u64,
    pub seed: u64,
    pub stall: Option<Stall>,
    /// Kernels of this x grid size come in pairs, whose first ends only when the second starts.
    pub paired_grid: Option<u32>,
    /// What the driver answers to a request for the counters, if it refuses.
    pub profiler_error: Option<i32>,
    pub bad_stamps: Option<BadStamps>,
    /// An AQL queue's read index moves by this many packets at a time.
    pub read_step: u64,
    pub log: Option<PathBuf>,
    pub debug: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gfx {
    Gfx90a,
    Gfx942,
    Gfx950,
}

pub struct Model {
    pub gfx: Gfx,
    /// Major × 10,000 + minor × 100 + stepping.
    pub gfx_version: u64,
    pub pci_device: u64,
    pub xccs: u32,
    pub engines_per_xcc: u32,
    /// Few compute units keep the runtime's buffers for each queue small.
    pub cus_per_engine: u32,
    pub lds_kib: u64,
    pub firmware: u64,
}

/// Which kernel is held, and for how long.
pub struct Stall {
    /// Counted from 1, among the kernels that match `grid_x`.
    pub nth: u64,
    pub grid_x: Option<u32>,
    pub ns: u64,
}

/// Which kernels get false timestamps in their signals.
pub struct BadStamps {
    pub fault: StampFault,
    /// Counted among the kernels that match `grid_x`.
    pub every: u64,
    pub grid_x: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum StampFault {
    Swapped,
    /// Both are this many nanoseconds too early.
    Early(u64),
    /// Both are this many nanoseconds too late.
    Future(u64),
    /// The kernel seems to take one tick, which nothing in the pair itself gives away.
    Wrong,
    Zero,
}

impl Knobs {
    fn from_env() -> Self {
        Self {
            gpus: number("SIMGPU_GPUS", 1..=MAX_GPUS.into()).unwrap_or(1) as u32,
            model: Model::from_env(),
            kernel_ns: number("SIMGPU_KERNEL_NS", 0..=DAY_NS).unwrap_or(5000),
            durations: durations("SIMGPU_DURATIONS"),
            jitter_percent: number("SIMGPU_JITTER", 0..=100).unwrap_or(0),
            seed: number("SIMGPU_SEED", 0..=u64::MAX).unwrap_or(0),
            stall: Stall::from_env(),
            paired_grid: grid_size("SIMGPU_PAIRED_GRID"),
            profiler_error: number("SIMGPU_PROFILER_ERRNO", 1..=133).map(|errno| errno as i32),
            bad_stamps: BadStamps::from_env(),
            read_step: number("SIMGPU_READ_STEP", 1..=32).unwrap_or(1),
            log: env::var_os("SIMGPU_LOG").filter(|path| !path.is_empty()).map(PathBuf::from),
            debug: number("SIMGPU_DEBUG", 0..=1) == Some(1),
        }
    }
}

impl Model {
    fn from_env() -> Self {
        let (gfx, gfx_version, pci_device) = match text("SIMGPU_GFX").as_deref() {
            None | Some("gfx90a") => (Gfx::Gfx90a, 90010, 0x740f),
            Some("gfx942") => (Gfx::Gfx942, 90402, 0x74a1),
            Some("gfx950") => (Gfx::Gfx950, 90500, 0x75a0),
            Some(other) => die(format_args!("SIMGPU_GFX={other} is not gfx90a, gfx942 or gfx950")),
        };
        let (xccs, engines_per_xcc, cus_per_engine, firmware) =
            if gfx == Gfx::Gfx90a { (1, 2, 8, 78) } else { (8, 4, 2, 186) };
        let lds_kib = if gfx == Gfx::Gfx950 { 160 } else { 64 };
        let firmware = number("SIMGPU_FIRMWARE", 0..=1023).unwrap_or(firmware);
        Self { gfx, gfx_version, pci_device, xccs, engines_per_xcc, cus_per_engine, lds_kib, firmware }
    }
}

impl Stall {
    fn from_env() -> Option<Self> {
        let nth = number("SIMGPU_STALL_KERNEL", 1..=u64::MAX);
        let grid_x = grid_size("SIMGPU_STALL_GRID");
        let ns = number("SIMGPU_STALL_MS", 0..=DAY_MS).map_or(FOREVER, |ms| ms * NS_PER_MS);
        let nth = nth.or(grid_x.map(|_| 1))?;
        Some(Self { nth, grid_x, ns })
    }
}

impl BadStamps {
    fn from_env() -> Option<Self> {
        // The defaults are what users have reported of real GPUs.
        let shift = |default| number("SIMGPU_STAMPS_NS", 0..=DAY_NS).unwrap_or(default);
        let fault = match text("SIMGPU_STAMPS")?.as_str() {
            "swapped" => StampFault::Swapped,
            "early" => StampFault::Early(shift(200_000)),
            "future" => StampFault::Future(shift(2_500_000)),
            "wrong" => StampFault::Wrong,
            "zero" => StampFault::Zero,
            other => die(format_args!("SIMGPU_STAMPS={other} is not swapped, early, future, wrong or zero")),
        };
        let every = number("SIMGPU_STAMPS_EVERY", 1..=u64::MAX).unwrap_or(1);
        Some(Self { fault, every, grid_x: grid_size("SIMGPU_STAMPS_GRID") })
    }
}

fn durations(name: &str) -> Vec<(u32, u64)> {
    let Some(list) = text(name) else {
        return Vec::new();
    };
    let pair = |item: &str| {
        let (grid, ns) = item.split_once('=')?;
        Some((grid.trim().parse().ok()?, ns.trim().parse().ok().filter(|&ns| ns <= DAY_NS)?))
    };
    let pairs: Option<_> = list.split(',').map(pair).collect();
    pairs.unwrap_or_else(|| {
        die(format_args!("{name}={list} is not a list of GRID=NS, such as 7=1000,64=90000"))
    })
}

fn grid_size(name: &str) -> Option<u32> {
    number(name, 1..=u32::MAX.into()).map(|grid| grid as u32)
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
