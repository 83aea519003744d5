use rtl_testkit::Scratch;
use serde_json::json;

use crate::story::{self, MS, US};
use crate::{assert_has, column, json, region, text};

#[test]
fn the_tree_is_inclusive_with_siblings_by_gpu_time() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| it.launch("fill", 2 * MS).sync().work(MS).serve(10, |_, _| {}));
    insta::assert_snapshot!(text(&scratch, "regions t.db"), @r"
    Region      Count     Host      GPU  GPU idle       p50       Max  Kernels
    step #         10  8.00 ms  7.00 ms   1.00 ms  800.0 us  800.0 us       20
      decode       10  7.00 ms  7.00 ms         0  700.0 us  700.0 us       20
      schedule     10  1.00 ms        0   1.00 ms  100.0 us  100.0 us        0
    (no range)                  2.00 ms   1.00 ms                            1

    No slow instances.
    ");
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
