//! Readers distrust their input: whatever is wrong with a file, they report it or read around it.

use std::fs;

use rtl_testkit::{Output, Scratch};

use crate::{Seeded, journal_files};

const LIFE: &str =
    "start job; repeat 30 { range step # { mark m; thread 1 { span part {} } } }; pause; push last";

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
        scratch.play(&format!("{LIFE}; _exit 0")).ok();
        let journal =
            journal_files(&scratch).into_iter().max_by_key(|path| path.metadata().unwrap().len()).unwrap();
        fs::write(&journal, damage(fs::read(&journal).unwrap(), seed)).unwrap();
        for reader in ["status", "regions"] {
            assert_no_crash(&scratch.rtl([reader, "trace.db"]).output(), seed);
        }
    }
}

fn read_damaged_traces(seeds: std::ops::Range<u64>) {
    let scratch = Scratch::new();
    scratch.play(LIFE).ok();
    let intact = fs::read(scratch.join("trace.db")).unwrap();
    for seed in seeds {
        fs::write(scratch.join("trace.db"), damage(intact.clone(), seed)).unwrap();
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
