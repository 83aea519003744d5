//! However the program ends, the trace holds everything up to that moment.

use std::time::Duration;
use std::{fs, thread};

use libc::{SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGSEGV, SIGTERM};
use rtl_testkit::{Scratch, Trace, WayIn};

use crate::{Seeded, is_complete, journal_files, recover, wait_for_end_of, with_faults};

const LIFE: &str = "range closed { mark a }; push pushed; thread 1 { start started; mark b }";

#[track_caller]
fn assert_cut_short(trace: &Trace) {
    assert_eq!(trace.marks(), ["a", "b"]);
    let ranges: Vec<(String, bool, bool)> =
        trace.rows("SELECT name, unclosed, end_ns IS NULL FROM ranges ORDER BY start_ns");
    let open = |name: &str, open| (name.to_owned(), open, open);
    assert_eq!(ranges, [open("closed", false), open("pushed", true), open("started", true)]);
    assert!(!is_complete(trace)[0]);
}

#[test]
fn a_sudden_end_loses_nothing_and_keeps_its_status() {
    let ends = [
        (format!("raise {SIGKILL}"), 128 + SIGKILL),
        (format!("raise {SIGTERM}"), 128 + SIGTERM),
        (format!("raise {SIGSEGV}"), 128 + SIGSEGV),
        ("abort".into(), 128 + SIGABRT),
        ("_exit 7".into(), 7),
        ("exec { exit 5 }".into(), 5),
    ];
    for (end, status) in ends {
        let script = format!("{LIFE}; {end}");
        let scratch = Scratch::new();
        assert_eq!(scratch.play_via(WayIn::Launcher, &script).output().code(), status, "{end}");
        assert_cut_short(&scratch.trace());

        let scratch = Scratch::new();
        assert_eq!(scratch.play(&script).output().code(), status, "{end}");
        assert_cut_short(&recover(&scratch));
        assert!(!scratch.join("trace.db.journal").exists(), "{end}");
    }
}

#[test]
fn any_reader_recovers_a_dead_run() {
    for reader in ["summary", "regions", "convert"] {
        let scratch = Scratch::new();
        scratch.play(&format!("{LIFE}; _exit 0")).ok();
        scratch.rtl([reader, "trace.db"]).ok();
        assert_cut_short(&scratch.trace());
    }
}

#[test]
fn readers_that_come_at_once_all_get_the_whole_trace() {
    let scratch = Scratch::new();
    scratch.play("repeat 20000 { mark m }; _exit 0").ok();
    let readers: Vec<_> = (0..4).map(|_| scratch.rtl(["info", "trace.db"]).spawn()).collect();
    readers.into_iter().for_each(|reader| drop(reader.wait().ok()));
    assert_eq!(scratch.trace().count("marks"), 20_000);
    assert_eq!(scratch.files(), ["trace.db"]);
}

#[test]
fn the_launcher_passes_signals_on_and_outlives_them() {
    for signal in [SIGTERM, SIGHUP, SIGINT] {
        for to_group in [false, true] {
            for (handler, status) in [(String::new(), 128 + signal), (format!("catch {signal}"), 42)] {
                let scratch = Scratch::new();
                let script = format!("{handler}; {LIFE}; say ready; sleep 100000");
                let mut run = scratch.play_via(WayIn::Launcher, &script).spawn();
                run.expect("ready");
                if to_group {
                    run.signal_group(signal)
                } else {
                    run.signal(signal)
                }
                let output = run.wait();
                assert_eq!(output.code(), status, "{output:?}");
                assert_cut_short(&scratch.trace());
            }
        }
    }
}

#[test]
fn a_killed_launcher_loses_nothing() {
    let scratch = Scratch::new();
    let mut run = scratch.play_via(WayIn::Launcher, &format!("{LIFE}; say-pid; sleep 100000")).spawn();
    let pid = run.expect("pid");
    run.signal_group(SIGKILL);
    run.wait();
    wait_for_end_of(&pid);
    assert_cut_short(&recover(&scratch));
}

#[test]
fn a_fold_that_is_killed_loses_nothing_and_doubles_nothing() {
    for fault in ["die-writing", "die-tidying"] {
        let scratch = Scratch::new();
        let killed_at_exit = with_faults(scratch.play("mark a; fork { mark b }; reap"), fault).output();
        assert_eq!(killed_at_exit.code(), 128 + SIGKILL, "{fault}");
        assert!(!journal_files(&scratch).is_empty(), "{fault}");
        with_faults(scratch.rtl(["info", "trace.db"]), fault).output();
        assert_eq!(recover(&scratch).marks(), ["a", "b"], "{fault}");
        assert_eq!(scratch.files(), ["trace.db"], "{fault}");
    }
}

#[test]
fn exiting_while_other_threads_record_is_safe() {
    for _ in 0..10 {
        let scratch = Scratch::new();
        scratch.play("background 3 { loop { range r { mark m } } }; sleep 2; mark last; exit 0").ok();
        assert_eq!(scratch.trace().count("marks WHERE name = 'last'"), 1);
        assert_eq!(scratch.files(), ["trace.db"]);
    }
}

/// Four threads report each round that they have finished, and are killed at a seeded moment.
fn kill_at_random_moments(seeds: std::ops::Range<u64>, launches: bool) {
    const THREADS: usize = 4;
    let (warm_up, launch) = if launches { ("kernel Z; sync", "kernel A") } else { ("", "") };
    let script = format!(
        "progress-file progress; {warm_up}; mark begin
         background {THREADS} {{ loop {{ range r @ # {{ mark m @ #; {launch} }}; report }} }}; say ready; obey"
    );
    for seed in seeds {
        let scratch = Scratch::new();
        // A queue for each thread: on a shared one, packets wait unseen behind a half-written one.
        let mut program = scratch.play(&script).env("GPU_MAX_HW_QUEUES", "8").spawn();
        program.expect("ready");
        thread::sleep(Duration::from_micros(
            Seeded(seed).below(if launches { 80_000 } else { 10_000 }) as u64
        ));
        program.signal(SIGKILL);
        program.wait();

        let trace = recover(&scratch);
        let progress = fs::read(scratch.join("progress")).unwrap();
        for (thread, done) in progress.as_chunks().0.iter().enumerate().skip(1).take(THREADS) {
            let done = usize::from_ne_bytes(*done);
            let rounds = |from: &str, prefix| -> Vec<usize> {
                let own = format!("name LIKE '{prefix} {thread} %'");
                trace.column(&format!("SELECT CAST(substr(name, 5) AS INTEGER) FROM {from} {own} ORDER BY 1"))
            };
            let mut kinds = vec![rounds("marks WHERE", 'm'), rounds("ranges WHERE NOT unclosed AND", 'r')];
            kinds.extend(launches.then(|| {
                rounds("(SELECT r.name FROM kernels k JOIN ranges r ON r.id = range_id) WHERE", 'r')
            }));
            for found in kinds {
                let is_whole = found.iter().copied().eq(1..=done) || found.iter().copied().eq(1..=done + 1);
                assert!(
                    is_whole,
                    "seed {seed}: thread {thread} did {done} rounds, the trace has {}",
                    found.len()
                );
            }
        }
        let accounting = trace.accounting();
        assert_eq!((accounting.total(), accounting.lost), (trace.count("kernels"), 0), "seed {seed}");
        assert_eq!(accounting.unfinished, trace.count("kernels WHERE end_ns IS NULL"), "seed {seed}");
    }
}

#[test]
fn markers_survive_a_kill_at_any_moment() {
    kill_at_random_moments(0..5, false);
}

#[test]
#[ignore = "needs ROCm"]
fn launches_survive_a_kill_at_any_moment() {
    kill_at_random_moments(0..2, true);
}

fn exit_right_after_400_kernels(times: usize) {
    for way in [WayIn::Linked, WayIn::Launcher].into_iter().cycle().take(times) {
        let scratch = Scratch::new();
        scratch.play_via(way, "repeat 400 { kernel A }; sync").ok();
        assert_eq!(scratch.trace().count("kernels WHERE end_ns IS NOT NULL"), 400, "{way:?}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn an_immediate_exit_misses_no_kernel() {
    exit_right_after_400_kernels(2);
}

mod slow {
    #[test]
    #[ignore = "needs ROCm, and takes a while"]
    fn everything_survives_200_kills() {
        super::kill_at_random_moments(0..200, true);
    }

    #[test]
    #[ignore = "needs ROCm, and takes a while"]
    fn a_hundred_immediate_exits_miss_no_kernel() {
        super::exit_right_after_400_kernels(100);
    }
}
