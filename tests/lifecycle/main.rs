//! The tracer never hurts the program and never loses the trace, however the program lives and dies
//! and whatever the disk does.

mod damage;
mod death;
mod disk;
mod files;
mod forks;
mod habits;
mod isolation;
mod limits;
mod manners;
mod racing;
mod status;
mod unkind;

use std::fs;
use std::path::PathBuf;

use rtl_testkit::{Program, Run, Scratch, Trace, wait_until};

fn program(source: &str) -> Program {
    Program::new(format!("tests/lifecycle/programs/{source}"))
}

/// Opens `trace.db` after a reader has had the chance to fold what a dead run left.
#[track_caller]
fn recover(scratch: &Scratch) -> Trace {
    scratch.rtl(["info", "trace.db"]).ok();
    scratch.trace()
}

/// The files in the journal folder of `trace.db`.
fn journal_files(scratch: &Scratch) -> Vec<PathBuf> {
    let entries = fs::read_dir(scratch.join("trace.db.journal")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// `programs/faults.c` lists the faults.
fn with_faults<'a>(run: Run<'a>, faults: &str) -> Run<'a> {
    run.preload(program("faults.c").shared("libfaults.so").build()).env("FAULTS", faults)
}

fn is_complete(trace: &Trace) -> Vec<bool> {
    trace.column("SELECT complete FROM processes ORDER BY process_id")
}

/// For a process that is not the test's own child. Nobody may be there to reap it.
fn wait_for_end_of(pid: &str) {
    wait_until("a process to end", || {
        let status = fs::read_to_string(format!("/proc/{pid}/status"));
        status
            .map_or(true, |status| status.contains("State:\tZ") && status.contains("Threads:\t1\n"))
            .then_some(())
    });
}

/// The same numbers in every run: SplitMix64.
struct Seeded(u64);

impl Seeded {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }
}
