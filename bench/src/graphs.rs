//! The cost of following a graph's capture and its replays, on the real runtime over the simulated driver.

use std::path::Path;

use anyhow::Result;
use rtl_testkit::Program;

use crate::launches::{UNREAD, heading_on_rocm, pass_through, under, unread_signal};
use crate::measure::{Bench, EARLIER, LIBRARY, by_round};
use crate::table::paired_ratio;
use crate::variant::Variant;

pub fn run(bench: &Bench) -> Result<()> {
    let program = Program::new("bench/programs/graphs.hip").flags(["-O2"]).build();
    let (library, pass_through) = (bench.built(LIBRARY), pass_through().build());
    let graph = |nodes: &str, tool: Option<&Path>| {
        under(bench, tool, Variant::new(&program).args([nodes])).taking_turns()
    };
    let selecting = |nodes, regions| graph(nodes, Some(&library)).env("RTL_SELECTED_REGIONS", regions);
    let large = [graph("12000", None), graph("12000", Some(&library)), selecting("12000", "elsewhere")];
    let [untraced, followed, unselected] = bench.compare(3 * bench.rounds, large.map(Some))?;

    heading_on_rocm("A node of a graph");
    for (work, sample, index) in [
        ("Capturing and instantiating 12,000, in 1,800 ranges", &followed, 1),
        ("The capture alone", &followed, 0),
        ("Both, under a selector that has not matched yet", &unselected, 1),
    ] {
        paired_ratio(work, &by_round(sample, index), ("untraced", &by_round(&untraced, index)), "ns");
    }

    let samples = bench.compare(
        3 * bench.rounds,
        [
            Some(graph("1000", None)),
            Some(graph("1000", Some(&pass_through))),
            Some(graph("1000", Some(&unread_signal()))),
            Some(graph("1000", Some(&library))),
            Some(selecting("1000", "layer 20..24")),
            Some(selecting("1000", "elsewhere")),
            bench
                .earlier(LIBRARY)
                .map(|it| graph("1000", Some(&it)).env("RTL_SELECTED_REGIONS", "elsewhere")),
        ],
    )?;
    let [untraced, passed_through, unread, all, some, none, earlier] =
        samples.map(|sample| by_round(&sample, 2));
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
