//! A failing disk never reaches the program.

use rtl_testkit::{Output, Scratch, Trace, WayIn};

use crate::{recover, with_faults};

const MARKS: usize = 40_000;

/// Writes about 20 MB, from two threads.
fn flood() -> String {
    let marks = format!("repeat {} {{ mark # {} }}", MARKS / 2, "x".repeat(500));
    format!("background 1 {{ {marks} }}; {marks}; finish; say survived")
}

#[track_caller]
fn assert_loss_is_counted(scratch: &Scratch, output: &Output, trace: &Trace) {
    assert_eq!(output.stdout, "survived\n");
    let (kept, lost): (usize, usize) = (trace.count("marks"), trace.one("SELECT lost_events FROM processes"));
    assert!(kept > 0 && lost > 0 && kept + lost == MARKS, "{kept} kept, {lost} lost");
    let summary = scratch.rtl(["summary", "trace.db"]).ok();
    assert!(summary.stdout.replace(',', "").contains(&lost.to_string()), "{summary:?}");
}

#[test]
fn on_a_full_disk_the_loss_is_reported_once_and_counted() {
    for faults in ["full-at=4000000", "full-at=4000000 no-mappings", "full-at=4000000 no-fallocate"] {
        let scratch = Scratch::new();
        let output = with_faults(scratch.play(&flood()), faults).ok();
        assert_eq!(output.stderr.matches("cannot write").count(), 1, "{output:?}");
        assert_loss_is_counted(&scratch, &output, &scratch.trace());
    }
}

#[test]
fn a_limit_on_file_sizes_sends_no_signal() {
    // `rtl` unpacks its libraries once, and they are larger than the limit.
    Scratch::new().play_via(WayIn::Launcher, "mark m").ok();
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        let four_megabytes = ["sh", "-c", r#"ulimit -f 8192; exec "$@""#, "sh"];
        let output = scratch.play_via(way, &flood()).under(four_megabytes).ok();
        assert_loss_is_counted(&scratch, &output, &recover(&scratch));
    }
}

#[test]
fn a_trace_that_cannot_be_written_at_exit_is_left_for_a_reader() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").spawn();
    program.tell("repeat 20000 { mark # }");
    scratch.run("prlimit").arg(format!("--pid={}", program.pid())).arg("--fsize=20000").ok();
    let output = program.wait().ok();
    assert_eq!(output.messages().len(), 1, "{output:?}");
    assert_eq!(recover(&scratch).count("marks"), 20_000);
    assert_eq!(scratch.files(), ["trace.db"]);
}

#[test]
fn a_journal_that_is_deleted_or_moved_away_does_not_hurt_the_program() {
    for accident in ["rm -r trace.db.journal", "mv trace.db.journal elsewhere"] {
        let scratch = Scratch::new();
        let mut program = scratch.play("obey").spawn();
        program.tell("mark first");
        scratch.run("sh").args(["-c", accident]).ok();
        program.tell(&flood());
        let output = program.wait().ok();
        let is_saved = scratch.join("trace.db").exists() && scratch.trace().count("marks") == MARKS + 1;
        assert!(is_saved || output.stderr.contains("journal"), "{accident}: {output:?}");
    }
}

#[test]
fn where_nothing_can_be_written_the_program_runs_on() {
    let script = "repeat 1000 { range r { mark m } }; thread 1 { mark t }; say survived";
    let scratch = Scratch::new();
    for run in [
        scratch.play(script).env("RTL_OUTPUT", "/proc/trace.db"),
        with_faults(scratch.play(script), "full-at=0"),
    ] {
        let output = run.ok();
        assert_eq!((output.stdout.as_str(), output.messages().len()), ("survived\n", 1), "{output:?}");
    }
}

#[test]
fn a_file_system_without_locks_mappings_or_reservations_gets_one_complete_file() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        let script = "repeat 3000 { range r { mark m } }; thread 1 { mark t }; fork { mark child }; reap";
        let output = with_faults(scratch.play_via(way, script), "no-locks no-mappings no-fallocate").ok();
        assert!(output.messages().iter().any(|line| line.contains("map")), "the cost is named: {output:?}");
        assert_eq!(scratch.files(), ["trace.db"]);
        assert_eq!(
            (scratch.trace().count("marks"), scratch.trace().count("ranges WHERE NOT unclosed")),
            (3002, 3000)
        );
        with_faults(scratch.rtl(["summary", "trace.db"]), "no-locks no-mappings").ok();
    }
}

#[test]
#[ignore = "needs ROCm"]
fn launches_go_on_when_the_disk_is_full_and_each_is_accounted_for() {
    let scratch = Scratch::new();
    let mut program = with_faults(scratch.play("sync; obey"), "full-at=4000000").spawn();
    // The ends have a chunk of their own, which is to exist before the disk is full.
    program.tell("kernel A; sync");
    scratch.wait_for_times();
    program.tell(&format!("repeat 4999 {{ kernel A; mark {} }}; sync", "x".repeat(2000)));
    program.wait().ok();
    let accounting = scratch.trace().accounting();
    assert!(accounting.recorded > 0 && accounting.lost > 0 && accounting.total() == 5000, "{accounting:?}");
    assert_eq!(accounting.unfinished, 0, "a kernel whose end the disk refused is not stuck");
    assert_eq!(scratch.gpu_log().iter().filter(|kernel| kernel.grid[0] == 'A' as i64).count(), 5000);
}
