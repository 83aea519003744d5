use rtl_testkit::Scratch;
use serde_json::json;

use crate::story::{self, MS, US};
use crate::{assert_has, column, json, region, text};

#[test]
fn the_tree_is_inclusive_with_siblings_by_gpu_time() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| it.launch("fill", 2 * MS).sync().work(MS).serve(10, |_, _| {}));
    insta::assert_snapshot!(text(&scratch, "regions t.db"), @r"
    Region      Count     Host      GPU  Share  GPU idle       p50       Max  Kernels
    step #         10  8.00 ms  7.00 ms  77.8%   1.00 ms  800.0 us  800.0 us       20
      decode       10  7.00 ms  7.00 ms  77.8%         0  700.0 us  700.0 us       20
      schedule     10  1.00 ms        0   0.0%   1.00 ms  100.0 us  100.0 us        0
    (no range)                  2.00 ms  22.2%   1.00 ms                            1

    Where the time went     Time   Share
    Compute              9.00 ms   81.8%
    Idle                 2.00 ms   18.2%
    First op to last     11.0 ms  100.0%

    Longest idle gaps
      1.10 ms at 2.00 ms: no range or recorded call covers it; until attention
      100.0 us at 3.80 ms: host in step 2/schedule
      100.0 us at 4.60 ms: host in step 3/schedule

    No slow instances.
    ");
}

#[test]
fn the_rows_inside_a_region_add_up_to_it() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        it.range("step", |it| {
            it.range("forward", |it| _ = it.launch("k", 4 * MS).sync());
            it.range("backward", |it| _ = it.launch("k", MS).on_worker().launch("k", 2 * MS).sync());
            it.range("log", |it| _ = it.launch("k", MS).sync()).launch("update", 2 * MS).sync();
        });
    });
    insta::assert_snapshot!(text(&scratch, "regions t.db -n 3").split("\n\n").next().unwrap(), @r"
    Region             Count     Host      GPU   Share  GPU idle      p50      Max  Kernels
    step                   1  10.0 ms  10.0 ms  100.0%         0  10.0 ms  10.0 ms        5
      forward              1  4.00 ms  4.00 ms   40.0%         0  4.00 ms  4.00 ms        1
      backward             1  3.00 ms  3.00 ms   30.0%         0  3.00 ms  3.00 ms        2
      (other regions)         1.00 ms  1.00 ms   10.0%         0                          1
      (own)                   2.00 ms  2.00 ms   20.0%         0                          1
    (1 more region; see --all)
    step/backward: another thread launched 1 of its 2 kernels while it was open.
    ");
    assert_eq!(region(&json(&scratch, "regions t.db"), "step")["own"]["gpu_ns"], 2 * MS);
    assert_has(&text(&scratch, "summary t.db"), "backward: another thread launched 1 of its 2 kernels");
}

#[test]
fn a_layer_that_stands_out_is_named_but_not_for_one_stall() {
    let standout = |ns: fn(i64, i64) -> i64| {
        let scratch = Scratch::new();
        story::write(&scratch, "t.db", |it| {
            for (step, layer) in (0..10).flat_map(|step| (0..8).map(move |layer| (step, layer))) {
                it.range(&format!("layers.{layer}"), |it| _ = it.launch("k", ns(step, layer)).sync());
            }
        });
        text(&scratch, "regions t.db").lines().find(|line| line.contains("stands out")).map(String::from)
    };
    let expected = "layers.5 stands out in layers.#: 2.00 ms of GPU time, against a median of 1.00 ms (2.0x)";
    assert_eq!(standout(|_, layer| if layer == 5 { 2 * MS } else { MS }).unwrap(), expected);
    assert_eq!(standout(|step, layer| if (step, layer) == (3, 5) { 90 * MS } else { MS }), None);
}

fn launch_wait_think(scratch: &Scratch) {
    story::write(scratch, "t.db", |it| {
        it.range("launch", |it| _ = it.launch("long", 50 * MS).work(MS));
        it.range("wait", |it| _ = it.launch("short", MS).sync());
        it.range("think", |it| _ = it.work(20 * MS));
        it.range("next", |it| _ = it.launch("short", MS).sync());
    });
}

#[test]
fn gpu_time_goes_to_the_launcher_and_idle_time_to_where_the_host_was() {
    let scratch = Scratch::new();
    launch_wait_think(&scratch);
    let report = json(&scratch, "regions t.db");
    let figures =
        |field| ["launch", "wait", "think", "next"].map(|name| region(&report, name)[field].clone());
    assert_eq!(figures("gpu_ns"), [50 * MS, MS, 0, MS]);
    assert_eq!(figures("gpu_idle_ns"), [0, 0, 20 * MS, 0]);
}

#[test]
fn a_selector_lists_the_regions_kernels_and_invents_no_idle_time() {
    let scratch = Scratch::new();
    launch_wait_think(&scratch);
    let report = json(&scratch, "regions t.db -r wait,think");
    assert_eq!(column(&report["regions"], "name"), json!(["wait", "think"]));
    assert_eq!(column(&report["regions"], "gpu_idle_ns"), json!([0, 20 * MS]));
    assert_eq!(column(&report["kernels"], "name"), json!(["short"]));
    assert_eq!(column(&json(&scratch, "summary t.db -r wait")["regions"], "gpu_idle_ns"), json!([0]));
    let sides = json(&scratch, "diff t.db t.db -r wait")["regions"][0].take();
    assert_eq!([&sides["before"]["gpu_idle_ns"], &sides["after"]["gpu_idle_ns"]], [0, 0]);
}

#[test]
fn idle_time_is_qualified_when_kernels_went_unrecorded() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| it.range("a", |it| _ = it.launch("k", MS)).process.not_selected = 1);
    assert_has(&text(&scratch, "regions t.db"), "kernels that were not recorded");
}

#[test]
fn a_hang_is_not_idle_time_and_its_kernel_is_the_cause() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        for _ in 0..9 {
            it.range("launch", |it| _ = it.launch("gemm", MS).work(US)).range("wait", |it| _ = it.sync());
        }
        it.range("launch", |it| _ = it.launch("gemm", MS).launch_grid("stuck", 1, None).work(US));
        it.last_range("wait", |it| _ = it.work(900 * MS));
    });
    for command in ["regions t.db", "regions t.db -r wait"] {
        let report = json(&scratch, command);
        assert_eq!(report["complete"], false);
        assert_eq!(region(&report, "wait")["gpu_idle_ns"], 0);
        let stuck = json!({"kind": "unfinished", "name": "stuck", "duration_ns": 900 * MS});
        assert_eq!(column(&report["slow"], "causes"), json!([[stuck]]));
    }
    assert_eq!(json(&scratch, "regions t.db")["accounting"]["unfinished"], 1);
    let printed = text(&scratch, "regions t.db");
    for part in [
        "is incomplete",
        "1 unfinished",
        "neither as GPU nor as GPU idle",
        "unfinished kernel stuck 900.0 ms",
    ] {
        assert_has(&printed, part);
    }
}

#[test]
fn numbers_fold_and_the_torch_tail_is_dropped() {
    let scratch = Scratch::new();
    let names =
        ["step 1", "step 22", "fp8", "conv2d", "aten::mm, seq = 5, op_id = 9", "aten::mm, op_id = 10"];
    story::write(&scratch, "t.db", |it| {
        names.iter().for_each(|name| _ = it.range(name, |it| _ = it.work(US)))
    });
    let names = |command| column(&json(&scratch, command)["regions"], "name");
    assert_eq!(names("regions t.db"), json!(["step #", "aten::mm", "fp8", "conv2d"]));
    for command in ["regions t.db --keep-numbers", "summary t.db --keep-numbers"] {
        assert_eq!(names(command), json!(["aten::mm", "step 1", "step 22", "fp8", "conv2d"]));
    }
}

#[test]
fn endless_names_and_depth_are_bounded_and_lose_no_time() {
    fn nest(story: &mut story::Story, depth: usize) {
        story.range("deep", |it| if depth > 0 { nest(it, depth - 1) } else { _ = it.launch("k", MS) });
    }
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        nest(it, 100);
        (0..3000).for_each(|nth| _ = it.range(&format!("request r{nth}"), |it| _ = it.launch("k", US)));
    });
    let report = json(&scratch, "regions t.db");
    assert_eq!(report["regions"].as_array().unwrap().len(), 64 + 999 + 1);
    assert_eq!(region(&report, "(other names)")["gpu_ns"], 2001 * US);
    assert_eq!(region(&report, &["deep"; 64].join("/"))["gpu_ns"], MS);
}
