//! Where the time went, the idle gaps, and collectives.

use rtl_testkit::Scratch;
use serde_json::json;

use crate::story::{self, MS, Story};
use crate::{assert_has, column, json, region, text};

/// In each of two steps of 20 ms: a copy of 1, compute of 10, a collective of 6 whose last 4 are exposed, and 5 idle.
fn training() -> Scratch {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        for step in 0..2 {
            it.range(&format!("step {step}"), |it| {
                it.range("compute", |it| _ = it.copy(1 << 20, MS).launch("gemm", 10 * MS).work(9 * MS));
                let call = "ncclAllReduce count=3000000, type=bfloat16, op=sum, ranks=4";
                it.range("reduce", |it| _ = it.collective(call, 6 * MS).sync());
                it.range("log", |it| _ = it.call("hipFree", |it| it.work(5 * MS)));
            });
        }
    });
    scratch
}

#[test]
fn the_run_and_each_region_are_divided_by_kind_of_work() {
    let scratch = training();
    insta::assert_snapshot!(text(&scratch, "regions t.db").split_once("\n\n").unwrap().1, @r"
    Where the time went       Time   Share   Hidden
    Compute                20.0 ms   57.1%
    Exposed communication  8.00 ms   22.9%  4.00 ms
    Exposed copies         2.00 ms    5.7%
    Idle                   5.00 ms   14.3%
    First op to last       35.0 ms  100.0%

    GPU time by kind  Compute  Communication  Exposed   Copies  GPU idle
    step #            20.0 ms        12.0 ms  8.00 ms  2.00 ms   10.0 ms
      compute         20.0 ms              0        0  2.00 ms         0
      reduce                0        12.0 ms  8.00 ms        0         0

    Longest idle gaps
      5.00 ms at 15.0 ms: host in step 0/log; call hipFree

    No slow instances.
    ");
    let report = json(&scratch, "regions t.db");
    let kinds = ["compute_ns", "communication_ns", "exposed_communication_ns", "copy_ns"];
    for whole in
        [&report["breakdown"], region(&report, "step #"), &json(&scratch, "summary t.db")["breakdown"]]
    {
        assert_eq!(kinds.map(|kind| whole[kind].clone()), [20 * MS, 12 * MS, 8 * MS, 2 * MS]);
    }
}

#[test]
fn a_selection_is_judged_by_the_work_around_it() {
    let scratch = training();
    let report = json(&scratch, "summary t.db -r reduce");
    let figures = ["exposed_communication_ns", "idle_ns", "unselected_ns", "span_ns"];
    assert_eq!(figures.map(|it| report["breakdown"][it].clone()), [8 * MS, 5 * MS, 13 * MS, 26 * MS]);
    assert_eq!(report["idle_gaps"], json!([]));
    let busy = "the selected work ran for 12.0 ms, 46.2% of the 26.0 ms from its first op to its last";
    assert_has(&text(&scratch, "summary t.db -r reduce"), busy);
}

#[test]
fn collectives_have_their_bytes_and_bandwidth() {
    let row = json(&training(), "summary t.db")["collectives"][0].take();
    let figures = ["count", "bytes", "bytes_per_s", "best_bus_bytes_per_s"].map(|it| row[it].clone());
    assert_eq!(figures, [2, 6_000_000, 1_000_000_000, 1_500_000_000]);
}

#[test]
fn an_unmarked_program_has_its_gaps_explained() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        for nth in 0..2000 {
            it.launch("gemm", MS).call("hipStreamSynchronize", Story::sync);
            it.call("hipMalloc", |it| it.work(if nth == 1500 { 70 * MS } else { MS / 10 }));
            it.work(i64::from(nth == 700) * 40 * MS);
        }
    });
    for command in ["summary t.db", "regions t.db"] {
        assert_eq!(
            column(&json(&scratch, &format!("{command} -n 2"))["idle_gaps"], "call"),
            json!(["hipMalloc", null])
        );
        assert_has(&text(&scratch, command), "70.0 ms at 1.69 s: call hipMalloc; until gemm");
    }
}
