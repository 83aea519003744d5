//! The cost of `--stacks` and `--sample`.

use anyhow::Result;
use rtl_testkit::Program;

use crate::launches::on_simgpu;
use crate::markers::printed;
use crate::measure::Bench;
use crate::table::{figure, heading, ratio};
use crate::variant::Variant;

const LAUNCHES: u64 = 100_000;

pub fn run(bench: &Bench) -> Result<()> {
    let program = Program::new("bench/programs/stacks.hip").flags(["-O2", "-g"]).build();
    let traced = |flags: &[&str], work: &str, count: u64| {
        let rtl = Variant::new(bench.built("rtl")).args(["trace", "--no-export"]).args(flags);
        Some(on_simgpu(bench, rtl.args([&program]).args([work.into(), count.to_string()])))
    };
    let elsewhere = ["-r", "elsewhere", "--stacks"];
    let [plain, with_stacks, unselected, unselected_with_stacks, unsampled, sampled] = bench.compare(
        bench.rounds,
        [
            traced(&[], "launch", LAUNCHES),
            traced(&["--stacks"], "launch", LAUNCHES),
            traced(&elsewhere[..2], "launch", LAUNCHES),
            traced(&elsewhere, "launch", LAUNCHES),
            traced(&[], "compute", 300),
            traced(&["--sample"], "compute", 300),
        ],
    )?;
    let added = printed(&with_stacks, 0).zip(printed(&plain, 0)).map(|(with, without)| with - without);

    heading("Call stacks, 60 frames deep");
    figure("What a stack adds to a launch", added, "ns");
    let without = ("without", printed(&unselected, 0));
    ratio(
        "A launch that is not selected, with `--stacks`",
        printed(&unselected_with_stacks, 0),
        without,
        "ns",
    );
    ratio(
        "Computing, sampled each 1 ms",
        printed(&sampled, 0),
        ("not sampled", printed(&unsampled, 0)),
        "ms",
    );
    ratio(
        "The same in the thread's CPU time",
        printed(&sampled, 1),
        ("not sampled", printed(&unsampled, 1)),
        "ms",
    );
    Ok(())
}
