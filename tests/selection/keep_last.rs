//! The flight recorder.

use rtl_testkit::{Program, Scratch, wait_until};

use crate::{journal_bytes, record};

#[test]
fn the_newest_events_survive_a_kill_with_their_names_and_enclosing_ranges() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").env("RTL_KEEP_LAST", "4MB").spawn();
    let padding = "x".repeat(200);
    program.tell(&format!("start job; push epoch; repeat 100000 {{ range step {{ mark # {padding} }} }}"));
    assert!(journal_bytes(&scratch) < 8_000_000, "{} bytes", journal_bytes(&scratch));
    program.signal(libc::SIGKILL);
    program.wait();
    scratch.rtl(["info", "trace.db"]).ok();

    let trace = scratch.trace();
    let rounds: Vec<usize> = trace.column("SELECT CAST(name AS INTEGER) FROM marks ORDER BY time_ns");
    assert!((5000..20_000).contains(&rounds.len()), "{} marks of 200 bytes in 4 MB", rounds.len());
    assert!(rounds.iter().copied().eq(rounds[0]..=100_000), "the newest, without a gap");
    assert_eq!(trace.ranges()[..3], ["job", "epoch", "step"]);
    let steps = trace
        .count("ranges r JOIN ranges p ON p.id = r.parent_id WHERE r.name = 'step' AND p.name = 'epoch'");
    assert_eq!(steps + 2, trace.count("ranges"));
    assert!(steps >= rounds.len(), "{steps} steps around {} marks", rounds.len());
}

#[test]
fn a_range_that_closed_after_the_oldest_survivor_still_encloses_it() {
    let script = format!("range long {{ repeat 20000 {{ mark {} }} }}; mark last", "x".repeat(500));
    let trace = record(&[("RTL_KEEP_LAST", "2MB")], &script).trace;
    assert!(trace.count("marks") < 10_000);
    assert_eq!(trace.rows::<(String, bool)>("SELECT name, unclosed FROM ranges"), [("long".into(), false)]);
}

#[test]
fn the_bound_holds_for_threads_that_come_and_go() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").env("RTL_KEEP_LAST", "2MB").spawn();
    program.tell(&format!(
        "repeat 1000 {{ thread 1 {{ repeat 20 {{ mark {} }} }}; join 1 }}; mark last",
        "x".repeat(500)
    ));
    assert!(journal_bytes(&scratch) < 6_000_000, "{} bytes", journal_bytes(&scratch));
    program.wait().ok();
    assert_eq!(scratch.trace().marks().last().unwrap(), "last");
}

#[test]
fn the_name_of_a_thread_goes_with_the_thread_s_last_events() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").env("RTL_KEEP_LAST", "1MB").spawn();
    let padding = "x".repeat(2000);
    program.tell(&format!(
        "name main; repeat 1500 {{ thread 1 {{ name # {padding}; mark # }}; join 1 }}; mark last"
    ));
    assert!(journal_bytes(&scratch) < 1_500_000, "{} bytes", journal_bytes(&scratch));
    program.wait().ok();
    let named: Vec<(String, String)> = scratch
        .trace()
        .rows("SELECT m.name, rtrim(t.name, 'x ') FROM marks m JOIN threads t USING (tid) ORDER BY time_ns");
    let (last, requests) = named.split_last().unwrap();
    assert_eq!(*last, ("last".into(), "main".into()));
    assert!(requests.len() > 100 && requests.iter().all(|(mark, thread)| mark == thread), "{requests:?}");
    assert!(scratch.trace().count("threads") <= named.len() + 1);
}

#[test]
fn the_bound_holds_for_processes_that_come_and_go() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").without_simgpu().env("RTL_KEEP_LAST", "2MB").spawn();
    program.tell("mark server; repeat 100 { fork { mark #; _exit 0 }; reap }");
    assert!(journal_bytes(&scratch) < 4_000_000, "{} bytes", journal_bytes(&scratch));
    let output = program.wait().ok();
    let marks = scratch.trace().marks();
    let discarded = 101 - marks.len();
    assert_eq!(marks[0], "server");
    assert!(
        marks.len() > 10 && marks[1..].iter().cloned().eq((discarded + 1..=100).map(|it| it.to_string())),
        "{marks:?}"
    );
    assert!(output.stderr.contains(&format!("discarded the {discarded} processes")), "{output:?}");
}

#[test]
fn on_a_full_disk_it_keeps_the_newest_that_fit() {
    let scratch = Scratch::new();
    let script = format!("push job; repeat 10000 {{ range step {{ mark # {} }} }}; _exit 0", "x".repeat(500));
    let faults = Program::new("tests/lifecycle/programs/faults.c").shared("libfaults.so").build();
    scratch
        .play(&script)
        .preload(faults)
        .envs([("FAULTS", "full-at=1500000"), ("RTL_KEEP_LAST", "64MB")])
        .ok();
    scratch.rtl(["info", "trace.db"]).ok();
    let trace = scratch.trace();
    let rounds: Vec<usize> = trace.column("SELECT CAST(name AS INTEGER) FROM marks ORDER BY time_ns");
    assert!(rounds.len() > 1000 && rounds.iter().copied().eq(rounds[0]..=10_000), "{} marks", rounds.len());
    assert_eq!((trace.ranges()[0].as_str(), trace.one("SELECT lost_events FROM processes")), ("job", 0));
}

/// The reader is stopped, or killed, at its first step of copying: while it holds the journal.
#[test]
fn the_bound_holds_after_a_reader_was_interrupted() {
    let faults = Program::new("tests/lifecycle/programs/faults.c").shared("libfaults.so").build();
    for fault in ["die-copying", "stop-copying"] {
        let scratch = Scratch::new();
        let mut program = scratch.play("obey").env("RTL_KEEP_LAST", "1MB").spawn();
        let flood = format!("repeat 4000 {{ mark {} }}", "x".repeat(1000));
        program.tell(&flood);
        let reader = scratch.rtl(["info", "trace.db"]).preload(&faults).env("FAULTS", fault).spawn();
        wait_until("the interruption", || reader.stderr().contains("interrupted").then_some(()));
        program.tell(&format!("sleep 100; {flood}"));
        assert!(journal_bytes(&scratch) < 1_500_000, "{} bytes", journal_bytes(&scratch));
    }
}

#[test]
#[ignore = "needs ROCm"]
fn old_kernels_are_counted_as_discarded_and_the_rest_are_whole() {
    let script = format!(
        "range job {{ repeat 10000 {{ range step {{ kernel A; mark {} }} }}; kernel B; sync }}",
        "x".repeat(500)
    );
    let trace = record(&[("RTL_KEEP_LAST", "2MB")], &script).trace;
    let accounting = trace.accounting();
    assert!(accounting.recorded > 1000 && accounting.discarded > 5000, "{accounting:?}");
    assert_eq!(accounting.recorded + accounting.discarded, 10_001, "{accounting:?}");
    assert_eq!(trace.letters(), "A".repeat(accounting.recorded - 1) + "B");
    let owned = "kernels k JOIN ranges r ON r.id = k.range_id WHERE r.name = 'step' AND k.end_ns IS NOT NULL";
    assert_eq!(trace.count(owned), accounting.recorded - 1);
}
