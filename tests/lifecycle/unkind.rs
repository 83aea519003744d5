//! Random mixes of unkind but lawful behaviour end, in every recording mode, as they do untraced.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use rtl_testkit::{Output, Scratch, WayIn};

use crate::program;

/// A seed's mode is the one at its remainder. `FAULTS` is read by `programs/faults.c`.
const MODES: &[(WayIn, &[(&str, &str)])] = &[
    (WayIn::Linked, &[]),
    (WayIn::Launcher, &[]),
    (WayIn::Linked, &[("RTL_SELECTED_REGIONS", "step/request,re:^he+ld$")]),
    (WayIn::Linked, &[("RTL_SELECTED_REGIONS", "step"), ("RTL_SLOWER_THAN", "1ms")]),
    (WayIn::Linked, &[("RTL_SELECTED_REGIONS", "step"), ("RTL_REGION_SCOPE", "thread")]),
    (WayIn::Linked, &[("RTL_KEEP_LAST", "1MB")]),
    (WayIn::Linked, &[("RTL_COUNTERS", "roofline")]),
    (WayIn::Linked, &[("RTL_FLUSH_INTERVAL", "2")]),
    (WayIn::Linked, &[("RTL_START_PAUSED", "1"), ("RTL_PAUSE_STYLE", "count")]),
    (WayIn::Linked, &[("RTL_TRACE_PERIOD", "0:1ms:1ms")]),
    (WayIn::Linked, &[("RTL_STACKS", "1")]),
    (WayIn::Launcher, &[("RTL_STACKS", "1"), ("RTL_SAMPLE", "1ms"), ("RTL_SELECTED_REGIONS", "step")]),
    (WayIn::Linked, &[("FAULTS", "no-mappings")]),
    (WayIn::Linked, &[("FAULTS", "no-close-range no-fallocate")]),
    (WayIn::Linked, &[("FAULTS", "full-at=500000"), ("RTL_KEEP_LAST", "2MB")]),
];

/// All that a program leaves: its status, its output, and its own files.
fn outcome(scratch: &Scratch, output: &Output) -> (i32, String, BTreeMap<String, Vec<u8>>) {
    let own = scratch.files().into_iter().filter(|name| !name.starts_with("trace."));
    let files = own.map(|name| (name.clone(), fs::read(scratch.join(name)).unwrap())).collect();
    (output.code(), output.stdout.clone(), files)
}

fn compare(seed: usize, unkind: &Path, faults: &Path) {
    let (way, settings) = MODES[seed % MODES.len()];
    let [plain, traced] = [(); 2].map(|()| Scratch::new());
    let untraced = plain.run(unkind).arg(seed.to_string()).without_simgpu().output();
    let run = traced.run(unkind).arg(seed.to_string()).without_simgpu().envs(settings.iter().copied());
    let has_faults = settings.iter().any(|(name, _)| *name == "FAULTS");
    let output = if has_faults { run.preload(faults) } else { run }.via(way).output();
    let context = format!("seed {seed}, {way:?} with {settings:?}: {}", output.stderr);
    assert!(outcome(&traced, &output) == outcome(&plain, &untraced), "{context}\n{output:?}\n{untraced:?}");
    let complaints = ["internal error", "damaged", "RTL_"];
    assert!(!complaints.iter().any(|it| output.stderr.contains(it)), "{context}");
}

fn compare_all(seeds: Range<usize>) {
    let unkind = program("unkind.c").linked().build();
    let faults = program("faults.c").shared("libfaults.so").build();
    seeds.for_each(|seed| compare(seed, &unkind, &faults));
}

#[test]
fn a_few_seeds_in_each_mode() {
    compare_all(0..4 * MODES.len());
}

mod slow {
    /// `RTL_TEST_SEEDS=FROM..TO` picks others.
    #[test]
    #[ignore = "takes a while"]
    fn hundreds_of_seeds() {
        let seeds = std::env::var("RTL_TEST_SEEDS").unwrap_or("100..400".into());
        let (from, to) = seeds.split_once("..").expect("RTL_TEST_SEEDS is FROM..TO");
        super::compare_all(from.parse().unwrap()..to.parse().unwrap());
    }
}
