//! Who waits for whom, step by step.

use rtl_testkit::Scratch;
use serde_json::{Value, json};

use crate::story::{self, MS, Story};
use crate::{assert_has, column, json, text};

const ALL_RANKS: &str = "regions 0 1 2 3 --by rank";

/// Four ranks take 12 steps, in which `is_late` says who loads for 30 ms longer. `meet` gets the time to wait.
fn job(is_late: fn(i64, i64) -> bool, meet: fn(&mut Story, i64), prepare: fn(&mut Story, i64)) -> Scratch {
    let scratch = Scratch::new();
    for rank in 0..4 {
        story::write(&scratch, &rank.to_string(), |it| {
            it.process.rank = Some(rank as u32);
            prepare(it, rank);
            for step in 0..12 {
                it.range(&format!("step {step}"), |it| {
                    let delay = i64::from(is_late(rank, step)) * 30 * MS;
                    it.range("load", |it| _ = it.work(MS + delay));
                    it.range("compute", |it| _ = it.launch("gemm", MS).sync());
                    meet(it, 30 * MS - delay);
                });
            }
        });
    }
    scratch
}

const MEETINGS: [fn(&mut Story, i64); 5] = [
    |it, ns| _ = it.range("barrier", |it| _ = it.work(ns)),
    |it, ns| _ = it.range("exchange", |it| _ = it.work(ns)),
    |it, ns| _ = it.work(ns),
    |it, ns| _ = it.range("gradients", |it| _ = it.collective("ncclAllReduce", ns + 1000).sync()),
    |it, ns| _ = it.range("all_reduce", |it| _ = it.launch("spin", ns + 1000).sync()),
];

fn clocks_apart(story: &mut Story, rank: i64) {
    story.work(rank * 700 * MS);
}

#[test]
fn a_different_rank_late_in_each_step_is_reported() {
    let rotating = |rank, step| step % 4 == rank;
    let printed = text(&job(rotating, MEETINGS[0], |_, _| {}), ALL_RANKS);
    insta::assert_snapshot!(printed[printed.find("Waiting").unwrap()..printed.find("\nSlow").unwrap()], @r"
    Waiting for other ranks: 70.3% of the time
      1.08 s of all ranks' 1.54 s, in step #/barrier, over 12 instances of step #

    Rank    Times last  Others waited  Share  It waited
    rank 0           3       270.0 ms  25.0%   270.0 ms
    rank 1           3       270.0 ms  25.0%   270.0 ms
    rank 2           3       270.0 ms  25.0%   270.0 ms
    rank 3           3       270.0 ms  25.0%   270.0 ms

    The last rank fell behind in  Times  Others waited    On      Who
    step #/load                      12         1.08 s  host  4 ranks

    No single rank is to blame: several come last.
    ");
    for meet in MEETINGS {
        let report = json(&job(rotating, meet, clocks_apart), ALL_RANKS);
        let waiting = &report["waiting"];
        assert_eq!([&waiting["lost_ns"], &report["straggler"]], [&json!(12 * 90 * MS), &Value::Null]);
        assert_eq!(column(&waiting["ranks"], "last"), json!([3, 3, 3, 3]));
        assert_eq!(column(&waiting["ranks"][1]["late_in"], "path"), json!([["step #", "load"]]));
        assert_eq!(waiting["matrix"]["waited_ns"][1].as_array().unwrap()[..3], [30 * MS, 0, 30 * MS]);
    }
}

#[test]
fn a_rank_is_never_blamed_for_waiting() {
    let patterns: [fn(i64, i64) -> bool; 2] = [|rank, _| rank == 2, |rank, _| rank != 1];
    for (is_late, meet) in patterns.into_iter().flat_map(|it| MEETINGS.map(|meet| (it, meet))) {
        for prepare in [clocks_apart, |_: &mut Story, _| {}] {
            let straggler = json(&job(is_late, meet, prepare), ALL_RANKS)["straggler"].take();
            assert!(is_late(straggler["rank"].as_i64().unwrap(), 0), "{straggler}");
            assert_eq!(straggler["path"], json!(["step #", "load"]));
        }
    }
}

#[test]
fn processes_that_share_a_rank_are_compared_as_processes() {
    let one_rank =
        |it: &mut Story, worker| (it.process.rank, it.process.pid) = (Some(0), 700 + worker as u32);
    let printed = text(&job(|worker, _| worker == 3, MEETINGS[0], one_rank), ALL_RANKS);
    ["Straggler: rank 0 (pid 703 ", "rank 0 pid 701"].iter().for_each(|part| assert_has(&printed, part));
}

#[test]
fn steps_are_lined_up_by_their_numbers_and_collectives_alone_by_their_order() {
    let scratch = Scratch::new();
    for rank in 0..2 {
        let wait = |step| i64::from(step % 2 != rank) * 10 * MS;
        story::write(&scratch, &format!("marked{rank}"), |it| {
            for step in rank..9 {
                it.range(&format!("step {step}"), |it| {
                    _ = it.work(10 * MS - wait(step)).collective("", MS + wait(step)).sync()
                });
            }
        });
        story::write(&scratch, &format!("bare{rank}"), |it| {
            (0..8).for_each(|step| _ = it.work(10 * MS - wait(step)).collective("", MS + wait(step)).sync());
        });
    }
    for files in ["marked0 marked1", "bare0 bare1"] {
        let waiting = json(&scratch, &format!("regions {files} --by rank"))["waiting"].take();
        assert_eq!([&waiting["steps"], &waiting["lost_ns"]], [8, 80 * MS]);
    }
}
