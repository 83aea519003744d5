//! What the readers make of captured ranges and of replays.

use rtl_testkit::{Scratch, Trace};
use serde_json::{Value, json};

use crate::{DECODE, play, replayed};

fn regions(scratch: &Scratch, file: &str) -> Value {
    scratch.rtl(["regions", file, "--all", "--json"]).ok().json()
}

/// The count, the kernels and whether there is host time.
#[track_caller]
fn row(report: &Value, path: &[&str]) -> Value {
    let mut rows = report["regions"].as_array().unwrap().iter();
    let row =
        rows.find(|row| row["path"] == json!(path)).unwrap_or_else(|| panic!("no {path:?} in {report:#}"));
    json!([row["count"], row["kernels"], row["host_ns"] != 0])
}

#[test]
#[ignore = "needs ROCm"]
fn every_reader_shows_captured_ranges_at_each_replay() {
    let scratch = Scratch::new();
    play(&scratch, DECODE).ok();
    let report = regions(&scratch, "trace.db");
    assert_eq!(row(&report, &["decode"]), json!([3, 18, true]));
    assert_eq!(row(&report, &["decode", "layer #"]), json!([6, 15, false]));
    assert_eq!(row(&report, &["decode", "layer #", "attention"]), json!([6, 9, false]));
    assert_eq!(row(&report, &["setup", "layer #", "attention"]), json!([2, 0, true]));
    let text = scratch.rtl(["regions", "trace.db"]).ok().stdout;
    let is_replayed = |line: &str| line.split_whitespace().take(3).eq(["attention", "6", "-"]);
    assert!(text.lines().any(is_replayed), "{text}");

    scratch.rtl(["convert", "trace.db", "-o", "timeline.json"]).ok();
    let timeline: Value =
        serde_json::from_slice(&std::fs::read(scratch.join("timeline.json")).unwrap()).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    let drawn = events.iter().filter(|it| it["cat"] == "gpu_range" && it["name"] == "attention");
    assert_eq!(Vec::from_iter(drawn.map(|it| &it["args"]["kernels"])), [2, 1, 2, 1, 2, 1]);

    play(&scratch, &DECODE.replace("k 20", "k 20; k 28")).env("RTL_OUTPUT", "next.db").ok();
    let diff = scratch.rtl(["diff", "trace.db", "next.db", "--all"]).ok().stdout;
    assert!(diff.lines().any(|line| line.contains("mlp") && line.contains("1 → 1.50")), "{diff}");

    scratch.rtl(["merge", "trace.db", "next.db", "-o", "both.db"]).ok();
    assert_eq!(row(&regions(&scratch, "both.db"), &["decode", "layer #", "mlp"]), json!([12, 15, false]));
    let each = [replayed(&scratch.trace()), replayed(&Trace::open(scratch.join("next.db")))];
    assert_eq!(replayed(&Trace::open(scratch.join("both.db"))), each.concat());
}

#[test]
#[ignore = "needs ROCm"]
fn without_ranges_the_replays_are_the_steps() {
    let scratch = Scratch::new();
    let usual = "replay g; sync; ".repeat(10);
    let script = format!(
        "capture; k 4; k 8; end g; instantiate g; capture; k 12; end h; instantiate h; k 16
         {usual} resize g 8 2; replay g; sync; resize g 8 1; {usual} replay h"
    );
    play(&scratch, &script).env("SIMGPU_DURATIONS", "2=900000000").ok();
    let report = regions(&scratch, "trace.db");
    assert_eq!(row(&report, &["graph 1"]), json!([21, 42, false]));
    assert_eq!(row(&report, &["graph 2"]), json!([1, 1, false]));
    assert_eq!(report["outside"]["kernels"], 1);

    // A loaded machine adds real stalls of its own.
    let slow = report["slow"].as_array().unwrap().iter().find(|slow| slow["replay"] == 11);
    let slow = slow.unwrap_or_else(|| panic!("{:#}", report["slow"]));
    assert_eq!([&slow["name"], &slow["causes"][0]["name"]], ["graph 1", "tagged"]);
    let text = scratch.rtl(["regions", "trace.db", "--all"]).ok().stdout;
    assert!(text.contains("replay 11 of graph 1: "), "{text}");
}

#[test]
#[ignore = "needs ROCm"]
fn the_selector_of_a_slow_range_counts_its_replays_too() {
    let scratch = Scratch::new();
    let eager = |milliseconds| format!("push a; sleep {milliseconds}; pop; replay g; sync; ");
    let script = format!(
        "capture; push a; k 4; pop; end g; instantiate g; {}{}{}",
        eager(0).repeat(6),
        eager(900),
        eager(0)
    );
    play(&scratch, &script).ok();
    let report = regions(&scratch, "trace.db");
    let slow =
        report["slow"].as_array().unwrap().iter().find(|slow| slow["host_ns"].as_i64() >= Some(900_000_000));
    // One opening in the capture, six on the host and six replayed come before it.
    assert_eq!(slow.unwrap_or_else(|| panic!("{report:#}"))["selector"], "a[14]");
    scratch.rtl(["merge", "trace.db", "-r", "a[14]", "-o", "cut.db"]).ok();
    assert_eq!(Trace::open(scratch.join("cut.db")).count("ranges WHERE end_ns - start_ns >= 9e8"), 1);
}
