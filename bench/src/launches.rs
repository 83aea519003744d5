//! The cost of a launch and of a HIP call, on the real runtime over the simulated driver.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rtl_testkit::{Program, Rocm};

use crate::markers::{printed, two_clock_readings};
use crate::measure::{Bench, EARLIER, LIBRARY, by_round};
use crate::table::{figure, heading, paired_ratio, ratio};
use crate::variant::Variant;

fn program() -> PathBuf {
    Program::new("bench/programs/launches.hip").flags(["-O2"]).build()
}

/// Kernels take no time, so that the host is the bottleneck and a tracer's cost shows.
pub fn on_simgpu(bench: &Bench, variant: Variant) -> Variant {
    variant.env("LD_PRELOAD", bench.built("libsimgpu.so")).env("SIMGPU_KERNEL_NS", "0")
}

pub fn launches(bench: &Bench, tool: Option<&Path>, pattern: &str, count: u64) -> Variant {
    under(bench, tool, Variant::new(program()).args([pattern.into(), count.to_string()]))
}

/// On the simulated GPU, with or without a tool.
pub fn under(bench: &Bench, tool: Option<&Path>, variant: Variant) -> Variant {
    let untraced = on_simgpu(bench, variant);
    let Some(tool) = tool else { return untraced };
    let preload = format!("{}:{}", tool.display(), bench.built("libsimgpu.so").display());
    untraced.env("LD_PRELOAD", preload).env("HSA_TOOLS_LIB", tool).recording()
}

/// A tool that intercepts every queue and does nothing.
pub fn pass_through() -> Program {
    let flags = ["-O2", "-DAMD_INTERNAL_BUILD", &format!("-I{}/hsa", Rocm::chosen().include_dir().display())];
    Program::new("bench/programs/pass_through.cpp").hsa().shared("libpass.so").flags(flags)
}

/// The least that a tool which times kernels can do: it gives each a signal, and never reads that.
pub fn unread_signal() -> PathBuf {
    pass_through().flags(["-DTIMED"]).build()
}

pub const UNREAD: &str = "an unread signal and no record";

pub fn heading_on_rocm(title: &str) {
    heading(&format!("{title}, ROCm {}", Rocm::chosen().release()));
}

pub fn run(bench: &Bench) -> Result<()> {
    heading_on_rocm("A launch");
    bursts(bench, "100,000 recorded, on a created stream", "burst")?;
    bursts(bench, "100,000 recorded, on the null stream", "null-burst")?;
    synchronised(bench)?;
    calls(bench)?;
    let [idle] = bench.compare(1, [Some(launches(bench, Some(&bench.built(LIBRARY)), "idle", 2))])?;
    figure("Wake-ups of our threads in an idle process", printed(&idle, 0), "a second");
    Ok(())
}

/// The program shares its cores with the simulated GPU, so these vary the most, and take more rounds.
fn compare<const N: usize>(bench: &Bench, variants: [Option<Variant>; N]) -> Result<[Option<Vec<f64>>; N]> {
    Ok(bench.compare(3 * bench.rounds, variants)?.map(|sample| by_round(&sample, 0)))
}

fn bursts(bench: &Bench, work: &str, pattern: &str) -> Result<()> {
    let (library, pass_through) = (bench.built(LIBRARY), pass_through().build());
    let unbroken = |tool: Option<&Path>| launches(bench, tool, pattern, 100_000);
    let burst = |tool: Option<&Path>| unbroken(tool).taking_turns();
    let [untraced, recorded, passed, unread, unselected, peer, rocprofv3, earlier] = compare(
        bench,
        [
            Some(burst(None)),
            Some(burst(Some(&library))),
            Some(burst(Some(&pass_through))),
            Some(burst(Some(&unread_signal()))),
            Some(burst(Some(&library)).env("RTL_SELECTED_REGIONS", "elsewhere")),
            bench.peer_tool.as_deref().map(|tool| burst(Some(tool))),
            // It may run the program as its child, whose stops could not be seen from here.
            bench
                .peer_rocprofv3
                .as_deref()
                .map(|command| unbroken(None).through(command, &["--kernel-trace"])),
            bench.earlier(LIBRARY).map(|library| burst(Some(&library))),
        ],
    )?;
    paired_ratio(work, &recorded, ("untraced", &untraced), "ns");
    paired_ratio("", &recorded, (UNREAD, &unread), "ns");
    paired_ratio("", &recorded, ("the peer", &peer), "ns");
    paired_ratio("", &recorded, ("rocprofv3", &rocprofv3), "ns");
    paired_ratio("", &recorded, (EARLIER, &earlier), "ns");
    paired_ratio("The same, none selected", &unselected, ("a pass-through queue", &passed), "ns");
    Ok(())
}

fn synchronised(bench: &Bench) -> Result<()> {
    let each = |tool: Option<&Path>| launches(bench, tool, "synchronised", 20_000).taking_turns();
    let [untraced, recorded, unread, earlier] = compare(
        bench,
        [
            Some(each(None)),
            Some(each(Some(&bench.built(LIBRARY)))),
            Some(each(Some(&unread_signal()))),
            bench.earlier(LIBRARY).map(|library| each(Some(&library))),
        ],
    )?;
    paired_ratio("Launch and synchronise, recorded", &recorded, ("untraced", &untraced), "ns");
    paired_ratio("", &recorded, (UNREAD, &unread), "ns");
    paired_ratio("", &recorded, (EARLIER, &earlier), "ns");
    Ok(())
}

fn calls(bench: &Bench) -> Result<()> {
    let calls = |domains| {
        let flags = ["trace", "--no-export", "--domains", domains];
        Some(launches(bench, None, "calls", 200_000).through(&bench.built("rtl"), &flags))
    };
    let variants =
        [calls("kernel_dispatch"), calls("kernel_dispatch,hip_runtime_api"), Some(two_clock_readings())];
    let [without, with, clock] = bench.compare(bench.rounds, variants)?.map(|sample| printed(&sample, 0));
    let added = with.zip(without).map(|(with, without)| with - without);
    ratio("What recording adds to a HIP call", added, ("two `clock_gettime`", clock), "ns");
    Ok(())
}
