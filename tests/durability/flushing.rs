use std::fs;

use rtl_testkit::{Program, Run, Scratch, wait_until};

fn logging_syncs(run: Run) -> Run {
    run.under([Program::new("tests/durability/programs/log_syncs.c").build()])
}

fn journal_syncs(scratch: &Scratch) -> usize {
    let log = fs::read_to_string(scratch.join("syncs")).unwrap_or_default();
    log.lines().filter(|name| name.ends_with(".journal")).count()
}

#[test]
fn the_journal_is_forced_to_disk_again_and_again_while_the_program_waits() {
    let scratch = Scratch::new();
    let program = logging_syncs(scratch.play("mark m; await-file go")).env("RTL_FLUSH_INTERVAL", "5").spawn();
    wait_until("five flushes", || (journal_syncs(&scratch) >= 5).then_some(()));
    fs::write(scratch.join("go"), "").unwrap();
    assert!(program.wait().status.success());
    assert_eq!(scratch.trace().marks(), ["m"]);
}

/// As on NFS, where a reservation takes writing.
#[test]
fn growing_without_reservations_does_not_force_the_whole_journal_to_disk() {
    let scratch = Scratch::new();
    let faults = Program::new("tests/lifecycle/programs/faults.c").shared("libfaults.so").build();
    let run = scratch.play(&format!("repeat 5000 {{ mark {} }}", "x".repeat(1000)));
    logging_syncs(run).preload(faults).env("FAULTS", "no-fallocate").ok();
    assert_eq!((scratch.trace().count("marks"), journal_syncs(&scratch)), (5000, 0));
}

#[test]
fn by_default_it_never_is_and_there_is_no_thread_for_it() {
    let scratch = Scratch::new();
    let output = logging_syncs(scratch.play("mark m; say-status Threads")).env("RTL_OUTPUT", "trace.db").ok();
    assert_eq!(output.stdout.split_whitespace().collect::<Vec<_>>(), ["Threads:", "1"]);
    assert_eq!(journal_syncs(&scratch), 0);
}
