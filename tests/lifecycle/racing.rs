//! A reader succeeds wherever the run's own fold overtakes it.

use rtl_testkit::{Scratch, Trace, wait_until};

use crate::with_faults;

#[test]
fn a_reader_that_the_final_fold_overtakes_gets_the_whole_run() {
    let readers: [&[&str]; 3] = [
        &["merge", "trace.db", "-o", "read.db"],
        &["status", "trace.db"],
        &["ctl", "trace.db", "snapshot", "read.db"],
    ];
    // A reader opens each of the two journals to find it, and later to read it.
    let races = readers.into_iter().flat_map(|reader| (1..=4).map(move |nth| (reader, nth)));
    for ((reader, nth), keep_last) in races.zip(["", "", "1MB"].into_iter().cycle()) {
        let scratch = Scratch::new();
        let mut program = scratch.play("obey").env("RTL_KEEP_LAST", keep_last).spawn();
        program.tell("mark a; fork { mark b }; reap");
        let mut reading = with_faults(scratch.rtl(reader), &format!("stop-opening={nth}")).spawn();
        let status = format!("/proc/{}/status", reading.pid());
        wait_until("the reader to stop", || {
            std::fs::read_to_string(&status).ok()?.contains("State:\tT").then_some(())
        });
        program.wait().ok();
        reading.signal(libc::SIGCONT);
        let output = reading.wait();
        // To a `ctl` that has not yet seen the run, it is simply over.
        let is_too_late = reader[0] == "ctl" && nth <= 2 && output.stderr.contains("no process on this host");
        assert!(output.status.success() || is_too_late, "stopped at {nth}: {output:?}");
        if reader[0] != "status" && !is_too_late {
            assert_eq!(Trace::open(scratch.join("read.db")).marks(), ["a", "b"], "{reader:?} at {nth}");
        }
    }
}
