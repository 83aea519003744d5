//! The flight recorder.

use rtl_testkit::Scratch;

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
