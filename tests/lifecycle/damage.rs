//! Readers distrust their input: whatever is wrong with a file, they report it or read around it.

use std::fs;

use rtl_testkit::{Output, Scratch, unpack_fixtures};

use crate::{Seeded, journal_files};

/// Stored files, since a fresh run has other bytes each time, and a seed would not say what was damaged.
fn version(seed: u64) -> &'static str {
    if seed.is_multiple_of(3) { "v1" } else { "v2" }
}

#[track_caller]
fn assert_no_crash(output: &Output, seed: u64) {
    let explains_failure = output.code() == 1 && !output.messages().is_empty();
    assert!(
        (output.code() == 0 || explains_failure) && !output.stderr.contains("panicked"),
        "seed {seed}: {output:?}"
    );
}

/// Cuts the file short, or changes a few of the bytes that are in use.
fn damage(mut bytes: Vec<u8>, seed: u64) -> Vec<u8> {
    let mut random = Seeded(seed);
    let in_use: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
    if seed.is_multiple_of(5) {
        bytes.truncate(in_use[random.below(in_use.len())]);
        return bytes;
    }
    for _ in 0..=random.below(20) {
        let at = (in_use[random.below(in_use.len())] + random.below(4)).min(bytes.len() - 1);
        bytes[at] = [0, 0x7f, 0xff, random.below(256) as u8][random.below(4)];
    }
    bytes
}

fn read_damaged_journals(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let scratch = Scratch::new();
        unpack_fixtures(version(seed), ".journal", &scratch.join("trace.db.journal"));
        let mut journals = journal_files(&scratch);
        journals.sort();
        let journal = &journals[Seeded(seed).below(journals.len())];
        fs::write(journal, damage(fs::read(journal).unwrap(), seed)).unwrap();
        for reader in ["status", "regions"] {
            assert_no_crash(&scratch.rtl([reader, "trace.db"]).output(), seed);
        }
    }
}

fn read_damaged_traces(seeds: std::ops::Range<u64>) {
    let scratch = Scratch::new();
    let trace = scratch.join("trace.db");
    for seed in seeds {
        unpack_fixtures(version(seed), ".db", scratch.path());
        fs::write(&trace, damage(fs::read(&trace).unwrap(), seed)).unwrap();
        let reader =
            ["summary", "regions", "info", "convert", "status", "summary", "regions"][seed as usize % 7];
        assert_no_crash(&scratch.rtl([reader, "trace.db"]).output(), seed);
    }
}

#[test]
fn a_damaged_journal_crashes_no_reader() {
    read_damaged_journals(0..20);
}

#[test]
fn a_damaged_trace_crashes_no_reader() {
    read_damaged_traces(0..35);
}

#[test]
fn one_ruined_journal_does_not_cost_the_others() {
    let scratch = Scratch::new();
    scratch.play("mark a; fork { mark b }; reap; _exit 0").ok();
    let ruined =
        journal_files(&scratch).into_iter().max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    fs::write(&ruined, "no journal").unwrap();
    let output = scratch.rtl(["info", "trace.db"]).ok();
    assert_eq!(scratch.trace().count("marks"), 1);
    assert!((output.stdout + &output.stderr).contains(ruined.file_name().unwrap().to_str().unwrap()));
}

mod slow {
    #[test]
    #[ignore = "takes a while"]
    fn hundreds_of_damaged_files_crash_no_reader() {
        super::read_damaged_journals(20..400);
        super::read_damaged_traces(35..700);
    }
}
