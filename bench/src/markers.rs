//! The cost of a marker, and of starting.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use rtl_testkit::Program;

use crate::lttng::Lttng;
use crate::measure::{Bench, EARLIER, LIBRARY};
use crate::table::{figure, heading, ratio};
use crate::variant::{Sample, Variant};

const PAIRS: u64 = 3_000_000;
/// A peer may be fifty times slower.
const PEER_PAIRS: u64 = 50_000;

pub fn markers(library: &Path, work: &str, threads: u8, pairs: u64) -> Variant {
    let program = Program::new("bench/programs/markers.c").flags(["-O2", "-ldl"]).build();
    Variant::new(program).args([library]).args([work.into(), threads.to_string(), pairs.to_string()])
}

pub fn two_clock_readings() -> Variant {
    markers(Path::new("-"), "clock", 1, PAIRS)
}

pub fn printed(sample: &Option<Sample>, index: usize) -> Option<f64> {
    sample.as_ref()?.printed.get(index).copied()
}

pub fn run(bench: &Bench) -> Result<()> {
    let empty = Program::new("bench/programs/empty.c").shared("libempty.so").flags(["-O2"]).build();
    pairs(bench, &empty)?;
    stalls(bench, &empty)?;
    start_up(bench, &empty)?;
    bench.earlier(LIBRARY).map_or(Ok(()), |earlier| changes(bench, &earlier))
}

fn changes(bench: &Bench, earlier: &Path) -> Result<()> {
    heading("Push and pop, since the earlier build");
    for (title, work, (variable, value)) in [
        ("Recording, a repeated name", "repeated", ("RTL_OUTPUT", "trace.db")),
        ("Recording, unique 80-byte names", "unique", ("RTL_OUTPUT", "trace.db")),
        ("Recording in the flight recorder", "repeated", ("RTL_KEEP_LAST", "16MB")),
        ("Outside the selection", "repeated", ("RTL_SELECTED_REGIONS", "prefill,decode")),
        ("Paused", "repeated", ("RTL_START_PAUSED", "1")),
        ("Idle", "repeated", ("RTL_OUTPUT", "")),
    ] {
        let with = |library: &Path| Some(markers(library, work, 1, PAIRS / 3).env(variable, value));
        let [now, before] = bench.compare(3 * bench.rounds, [with(&bench.built(LIBRARY)), with(earlier)])?;
        ratio(title, printed(&now, 0), (EARLIER, printed(&before, 0)), "ns");
    }
    Ok(())
}

fn pairs(bench: &Bench, empty: &Path) -> Result<()> {
    let lttng = Lttng::start().inspect_err(|error| eprintln!("skipped LTTng-UST: {error:#}")).ok();
    let library = bench.built(LIBRARY);
    let ours = |work, threads| markers(&library, work, threads, PAIRS);
    let general = |work| lttng.as_ref().map(|it| markers(&it.library, work, 1, PAIRS / 3));
    let peer =
        |work| bench.peer_roctx.as_ref().map(|it| markers(it, work, 1, PEER_PAIRS).recording().warmed_up());
    let rocprofv3 = bench.peer_rocprofv3.as_ref().map(|command| {
        let library = command.with_file_name("../lib/librocprofiler-sdk-roctx.so");
        markers(&library, "repeated", 1, PEER_PAIRS).through(command, &["--marker-trace"])
    });
    let samples = bench.compare(
        bench.rounds,
        [
            Some(two_clock_readings()),
            Some(markers(Path::new("-"), "counter", 1, PAIRS)),
            Some(markers(empty, "repeated", 1, 10 * PAIRS)),
            Some(markers(&library, "repeated", 1, 10 * PAIRS)),
            Some(ours("repeated", 1).recording()),
            Some(ours("repeated", 1).recording().warmed_up()),
            Some(ours("unique", 1).recording()),
            Some(ours("repeated", 2).recording()),
            Some(ours("repeated", 1).env("RTL_SELECTED_REGIONS", "prefill,decode")),
            Some(ours("repeated", 1).env("RTL_START_PAUSED", "1")),
            Some(ours("repeated", 1).env("RTL_KEEP_LAST", "16MB")),
            general("repeated"),
            general("unique"),
            peer("repeated"),
            peer("unique"),
            rocprofv3,
        ],
    )?;
    let whole_process = printed(&samples[5], 1);
    let [clock, counter, empty, idle, cold, warm, unique, two, outside, paused, ring, others @ ..] =
        samples.map(|sample| printed(&sample, 0));
    let [lttng_repeated, lttng_unique, peer_repeated, peer_unique, rocprofv3] = others;
    let clock = ("two `clock_gettime`", clock);

    heading("Push and pop");
    ratio("Recording, a repeated name", cold, clock, "ns");
    ratio("", cold, ("two `rdtsc`", counter), "ns");
    ratio("", cold, ("LTTng-UST", lttng_repeated), "ns");
    ratio("", cold, ("the peer", peer_repeated), "ns");
    ratio("", cold, ("rocprofv3", rocprofv3), "ns");
    ratio("The same after a warm-up run", warm, clock, "ns");
    ratio("The same, counting the journal's own thread", whole_process, clock, "ns");
    figure("Its journal grows by", Some(journal_bytes(bench, &ours("repeated", 1).recording())?), "bytes");
    ratio("Recording in the flight recorder", ring, clock, "ns");
    ratio("Recording on two threads, per thread", two, ("one thread", cold), "ns");
    ratio("Recording, unique 80-byte names", unique, clock, "ns");
    ratio("", unique, ("LTTng-UST", lttng_unique), "ns");
    ratio("", unique, ("the peer", peer_unique), "ns");
    ratio("Outside the selection", outside, clock, "ns");
    ratio("Paused", paused, clock, "ns");
    ratio("Idle", idle, ("an empty library", empty), "ns");
    Ok(())
}

/// For each pair. Pages that were only reserved are zeros, and do not count.
fn journal_bytes(bench: &Bench, recording: &Variant) -> Result<f64> {
    const PAGE_BYTES: usize = 4096;
    let (scratch, mut pages) = (bench.scratch()?, 0);
    recording.run_in(scratch.path())?;
    for entry in fs::read_dir(scratch.path().join("trace.db.journal"))? {
        // Bit by bit, since the peak memory of this process would count for all that it starts.
        let (mut file, mut page) = (File::open(entry?.path())?, [0; PAGE_BYTES]);
        while file.read_exact(&mut page).is_ok() {
            pages += usize::from(page != [0; PAGE_BYTES]);
        }
    }
    Ok((pages * PAGE_BYTES) as f64 / PAIRS as f64)
}

fn stalls(bench: &Bench, empty: &Path) -> Result<()> {
    let tail = |library: &Path| Some(markers(library, "tail", 1, PAIRS).recording());
    let [floor, ours] = bench.compare(bench.rounds, [tail(empty), tail(&bench.built(LIBRARY))])?;
    for (index, work) in
        ["One call, 99.99th percentile", "One call, the worst of 6 million"].into_iter().enumerate()
    {
        let microseconds = |sample| printed(sample, index).map(|ns| ns / 1e3);
        ratio(work, microseconds(&ours), ("an empty library", microseconds(&floor)), "µs");
    }
    Ok(())
}

fn start_up(bench: &Bench, empty: &Path) -> Result<()> {
    let library = bench.built(LIBRARY);
    let one_pair = |library: &Path| markers(library, "repeated", 1, 1);
    let variants = [
        one_pair(empty),
        one_pair(&library),
        one_pair(&library).recording(),
        one_pair(&library).recording().exiting_normally(),
    ];
    let samples = bench.compare(5 * bench.rounds, variants.map(Some))?;
    let [bare, idle, active, folded] = samples.map(|sample| sample.map(|it| it.seconds * 1e3));
    let added = |with: Option<f64>| Some(with? - bare?);
    figure("Start-up adds, idle", added(idle), "ms");
    figure("Start-up adds, recording", added(active), "ms");
    figure("The same with the fold of an empty trace", added(folded), "ms");
    Ok(())
}
