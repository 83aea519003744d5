//! The cost of following a graph's capture and its replays, on the real runtime over the simulated driver.

use std::path::Path;

use anyhow::Result;
use rtl_testkit::Program;

use crate::launches::{pass_through, under};
use crate::markers::printed;
use crate::measure::{Bench, Variant};
use crate::table::{NO_GOAL, heading, must, ratio};

pub fn run(bench: &Bench) -> Result<()> {
    let program = Program::new("bench/programs/graphs.hip").flags(["-O2"]).build();
    let (library, pass_through) = (bench.built("libroctx_rtl.so"), pass_through().build());
    let graph = |tool: Option<&Path>| under(bench, tool, Variant::new(&program).args(["12000"]));
    let samples = bench.compare(
        3 * bench.rounds,
        [
            Some(graph(None)),
            Some(graph(Some(&pass_through))),
            Some(graph(Some(&library)).env("RTL_SELECTED_REGIONS", "elsewhere")),
            Some(graph(Some(&library))),
        ],
    )?;
    let [untraced, passed, unselected, recorded] = &samples;
    let [capture, instantiate, replay] = [0, 1, 2].map(|index| move |sample| printed(sample, index));

    heading("A node of a graph of 12,000 in 1,800 ranges, on the simulated driver");
    ratio(
        "Capture and instantiate",
        instantiate(unselected),
        ("untraced", instantiate(untraced)),
        "ns",
        must(1.1),
    );
    ratio("Capture alone", capture(unselected), ("untraced", capture(untraced)), "ns", must(1.1));
    ratio(
        "Replay, none selected",
        replay(unselected),
        ("a pass-through queue", replay(passed)),
        "ns",
        must(1.1),
    );
    ratio("Replay, all recorded", replay(recorded), ("a pass-through queue", replay(passed)), "ns", NO_GOAL);
    Ok(())
}
