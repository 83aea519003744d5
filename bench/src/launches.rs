//! The cost of a launch and of a HIP call, on the real runtime over the simulated driver.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rtl_testkit::Program;

use crate::markers::{printed, two_clock_readings};
use crate::measure::{Bench, Variant};
use crate::table::{NO_GOAL, figure, goal, heading, must, ratio};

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
    let flags = ["-O2", "-DAMD_INTERNAL_BUILD", "-I/usr/include/hsa"];
    Program::new("bench/programs/pass_through.cpp").hsa().shared("libpass.so").flags(flags)
}

pub fn run(bench: &Bench) -> Result<()> {
    let (bare_signal, pass_through) = (pass_through().flags(["-DTIMED"]).build(), pass_through().build());
    let library = bench.built("libroctx_rtl.so");
    let burst = |tool: Option<&Path>| launches(bench, tool, "burst", 100_000);
    let synchronised = |tool: Option<&Path>| launches(bench, tool, "synchronised", 20_000);
    let calls = |domains| {
        let rtl = Variant::new(bench.built("rtl")).args(["trace", "--no-export", "--domains", domains]);
        on_simgpu(bench, rtl.args([program()]).args(["calls", "200000"]))
    };
    // The program shares its cores with the simulated GPU, so these vary the most.
    let samples = bench.compare(
        3 * bench.rounds,
        [
            Some(burst(None)),
            Some(burst(Some(&library))),
            Some(burst(Some(&pass_through))),
            Some(burst(Some(&library)).env("RTL_SELECTED_REGIONS", "elsewhere")),
            bench.peer_tool.as_deref().map(|tool| burst(Some(tool))),
            Some(synchronised(None)),
            Some(synchronised(Some(&library))),
            Some(synchronised(Some(&bare_signal))),
            Some(calls("kernel_dispatch")),
            Some(calls("kernel_dispatch,hip_runtime_api").warmed_up()),
            Some(two_clock_readings()),
        ],
    )?;
    let [
        untraced,
        recorded,
        passed,
        unselected,
        peer,
        waited,
        waited_recorded,
        waited_bare,
        call,
        recorded_call,
        clock,
    ] = samples.map(|sample| printed(&sample, 0));
    let [idle] = bench.compare(1, [Some(launches(bench, Some(&library), "idle", 2))])?;

    heading("A launch, on the simulated driver");
    ratio("100,000 launches, all recorded", recorded, ("untraced", untraced), "ns", goal(1.35, 1.1));
    ratio("", recorded, ("a pass-through queue", passed), "ns", NO_GOAL);
    ratio("", recorded, ("the peer", peer), "ns", must(0.65));
    ratio(
        "100,000 launches, none selected",
        unselected,
        ("a pass-through queue", passed),
        "ns",
        goal(1.1, 1.0),
    );
    ratio("Launch and synchronise, recorded", waited_recorded, ("untraced", waited), "ns", goal(1.15, 1.05));
    ratio("The same with an unread signal and no record", waited_bare, ("untraced", waited), "ns", NO_GOAL);
    let added = recorded_call.zip(call).map(|(with, without)| with - without);
    ratio("What recording adds to a HIP call", added, ("two `clock_gettime`", clock), "ns", must(3.0));
    figure("Wake-ups of our threads in an idle process", printed(&idle, 0), "a second");
    Ok(())
}
