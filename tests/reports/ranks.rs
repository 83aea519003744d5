use rtl_testkit::Scratch;
use serde_json::{Value, json};

use crate::story::{self, MS, US};
use crate::{assert_has, json, text};

const ALL_RANKS: &str = "regions 0.db 1.db 2.db 3.db --by rank";

/// Four ranks that meet after each step. Rank 2 needs longer to load, and its kernel longer to run.
fn job(load_delay: i64, kernel_delay: i64) -> Scratch {
    let scratch = Scratch::new();
    for rank in 0..4 {
        story::write(&scratch, &format!("{rank}.db"), |it| {
            it.process.rank = Some(rank);
            let late = i64::from(rank == 2);
            for step in 0..10 {
                it.range(&format!("step {step}"), |it| {
                    it.range("load", |it| _ = it.work(MS + i64::from(rank) * US + late * load_delay));
                    it.range("compute", |it| _ = it.launch("gemm", 5 * MS + late * kernel_delay));
                    it.range("barrier", |it| _ = it.sync().work((1 - late) * (load_delay + kernel_delay)));
                });
            }
        });
    }
    scratch
}

#[test]
fn the_straggler_is_named_and_not_the_ranks_that_wait_for_it() {
    insta::assert_snapshot!(text(&job(3 * MS, 0), ALL_RANKS), @r"
    Region     Ranks  Host median  Slowest        By  GPU median  Slowest  By
    step #         4      90.0 ms   rank 3  +20.0 us     50.0 ms
      compute      4            0                        50.0 ms
      barrier      4      80.0 ms                              0
      load         4      10.0 ms   rank 2  +30.0 ms           0

    Where the time went     Time   Share
    Compute              80.1 ms   90.0%
    Idle                 8.91 ms   10.0%
    First op to last     89.0 ms  100.0%

    Waiting for other ranks: 25.0% of the time
      90.0 ms of all ranks' 360.1 ms, in step #/barrier, over 10 instances of step #

    Rank    Times last  Others waited   Share  It waited
    rank 2          10        90.0 ms  100.0%          0
    rank 0           0              0    0.0%    30.0 ms
    rank 1           0              0    0.0%    30.0 ms
    rank 3           0              0    0.0%    30.0 ms

    The last rank fell behind in  Times  Others waited    On     Who
    step #/load                      10        90.0 ms  host  rank 2

    Straggler: rank 2 (pid 700 on node), in step #/load
      40.0 ms of host time, 30.0 ms over the median rank's 10.0 ms (4.0x)

    No slow instances.
    ");
}

#[test]
fn a_slow_gpu_is_named_by_the_region_that_launched_the_work() {
    let straggler = &json(&job(0, 2 * MS), ALL_RANKS)["straggler"];
    let found = ["rank", "path", "measure", "excess_ns"].map(|field| straggler[field].clone());
    assert_eq!(found, [json!(2), json!(["step #", "compute"]), json!("gpu"), json!(20 * MS)]);
}

#[test]
fn a_balanced_job_and_a_single_rank_have_none() {
    let scratch = job(0, 0);
    assert_has(&text(&scratch, ALL_RANKS), "No straggler");
    assert_has(&text(&scratch, "regions 0.db --by rank"), "no ranks to compare");
}

/// The straggler's rank, region and lead in ms, for ranks whose steps hold these regions of so many ms.
fn straggler_among(ranks: &[&[(&str, i64)]]) -> Value {
    let (scratch, mut command) = (Scratch::new(), String::from("regions --by rank"));
    for (regions, rank) in ranks.iter().zip(0..) {
        story::write(&scratch, &format!("{rank}.db"), |it| {
            it.process.rank = Some(rank);
            it.range("step", |it| {
                regions.iter().for_each(|(name, ms)| _ = it.range(name, |it| _ = it.work(ms * MS)))
            });
        });
        command += &format!(" {rank}.db");
    }
    let found = json(&scratch, &command)["straggler"].take();
    found["excess_ns"].as_i64().map_or(Value::Null, |ns| json!([found["rank"], found["path"][1], ns / MS]))
}

#[test]
fn a_region_that_only_the_straggler_has_is_named() {
    let waiting = &[("work", 50), ("allreduce", 201)][..];
    let saving = &[("work", 50), ("checkpoint", 200), ("allreduce", 1)][..];
    assert_eq!(straggler_among(&[waiting, waiting, saving, waiting]), json!([2, "checkpoint", 200]));
    let saving_last = &[("work", 50), ("allreduce", 1), ("checkpoint", 200)][..];
    assert_eq!(straggler_among(&[waiting, saving_last]), json!([1, "checkpoint", 200]));
}

#[test]
fn regions_that_differ_by_design_make_a_straggler_only_if_the_others_wait() {
    let stage = |name, ms, wait_ms| [(name, ms), ("barrier", wait_ms)];
    assert_eq!(straggler_among(&[&stage("a", 50, 1), &stage("b", 50, 1), &stage("c", 50, 1)]), Value::Null);
    assert_eq!(straggler_among(&[&stage("a", 50, 1), &stage("b", 50, 1), &stage("a", 50, 1)]), Value::Null);
    let unhurried = [("work", 500), ("barrier", 1)];
    assert_eq!(
        straggler_among(&[&unhurried, &unhurried, &[("work", 500), ("log", 20), ("barrier", 1)]]),
        Value::Null
    );

    let (a, b) = (stage("a", 50, 31), stage("b", 50, 31));
    assert_eq!(straggler_among(&[&a, &b, &stage("c", 80, 1)]), json!([2, "c", 30]));
    assert_eq!(
        straggler_among(&[&a, &b, &[("c", 50), ("save", 30), ("barrier", 1)]]),
        json!([2, "save", 30])
    );
    assert_eq!(straggler_among(&[&a, &a, &stage("a", 80, 1), &b, &b, &b]), json!([2, "a", 30]));
}

#[test]
fn when_half_the_ranks_wait_a_slow_one_is_named() {
    // By chance, the wait is a little longer than its cause.
    let (waiting, slow) = (&[("work", 10), ("wait", 34)][..], &[("work", 40), ("wait", 2)][..]);
    assert_eq!(straggler_among(&[waiting, slow]), json!([1, "work", 30]));
    assert_eq!(straggler_among(&[slow, waiting]), json!([0, "work", 30]));
    assert_eq!(straggler_among(&[waiting, slow, slow, waiting]), json!([2, "work", 30]));
}

#[test]
fn the_table_counts_a_rank_without_the_region_as_zero() {
    let scratch = job(0, 0);
    story::write(&scratch, "3.db", |it| it.range("save", |it| _ = it.work(7 * MS)).process.rank = Some(3));
    let table = text(&scratch, ALL_RANKS);
    let row = table.lines().find(|line| line.starts_with("save")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace()).join(" "), "save 1 0 rank 3 +7.00 ms 0");
}
