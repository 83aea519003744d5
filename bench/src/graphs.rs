//! The cost of following a graph's capture and its replays, on the real runtime over the simulated driver.

use std::path::Path;

use anyhow::Result;
use rtl_testkit::Program;

use crate::launches::{UNREAD, heading_on_rocm, pass_through, under, unread_signal};
use crate::measure::{Bench, EARLIER, LIBRARY, by_round};
use crate::table::paired_ratio;
use crate::variant::Variant;

pub fn run(bench: &Bench) -> Result<()> {
    captures(bench)?;
    replays(bench)
}

fn graph(bench: &Bench, nodes: &str, tool: Option<&Path>) -> Variant {
    let program = Program::new("bench/programs/graphs.hip").flags(["-O2"]).build();
    under(bench, tool, Variant::new(program).args([nodes])).taking_turns()
}

pub fn captures(bench: &Bench) -> Result<()> {
    let traced = graph(bench, "12000", Some(&bench.built(LIBRARY)));
    let large =
        [graph(bench, "12000", None), traced.clone(), traced.env("RTL_SELECTED_REGIONS", "elsewhere")];
    let [untraced, followed, unselected] = bench.compare(3 * bench.rounds, large.map(Some))?;

    heading_on_rocm("A captured node");
    for (work, sample, index) in [
        ("Capturing and instantiating 12,000, in 1,800 ranges", &followed, 1),
        ("The capture alone", &followed, 0),
        ("Both, under a selector that has not matched yet", &unselected, 1),
    ] {
        paired_ratio(work, &by_round(sample, index), ("untraced", &by_round(&untraced, index)), "ns");
    }
    Ok(())
}

fn replays(bench: &Bench) -> Result<()> {
    let (library, pass_through) = (bench.built(LIBRARY), pass_through().build());
    let graph = |tool: Option<&Path>| graph(bench, "1000", tool);
    let selecting = |regions| graph(Some(&library)).env("RTL_SELECTED_REGIONS", regions);
    let samples = bench.compare(
        3 * bench.rounds,
        [
            Some(graph(None)),
            Some(graph(Some(&pass_through))),
            Some(graph(Some(&unread_signal()))),
            Some(graph(Some(&library))),
            Some(selecting("layer 20..24")),
            Some(selecting("elsewhere")),
            bench.earlier(LIBRARY).map(|it| graph(Some(&it)).env("RTL_SELECTED_REGIONS", "elsewhere")),
        ],
    )?;
    let [untraced, passed_through, unread, all, some, none, earlier] =
        samples.map(|sample| by_round(&sample, 2));
    heading_on_rocm("A replayed node");
    let passed = ("a pass-through queue", &passed_through);
    for (work, ns, floor) in [
        ("Replaying 1,000, all recorded", &all, (UNREAD, &unread)),
        ("One range in ten selected", &some, passed),
        ("None selected", &none, passed),
    ] {
        paired_ratio(work, ns, ("untraced", &untraced), "ns");
        paired_ratio("", ns, floor, "ns");
    }
    paired_ratio("", &none, (EARLIER, &earlier), "ns");
    paired_ratio("A pass-through queue alone", &passed_through, ("untraced", &untraced), "ns");
    Ok(())
}
