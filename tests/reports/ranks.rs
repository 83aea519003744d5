use rtl_testkit::Scratch;
use serde_json::json;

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
