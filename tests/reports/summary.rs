use rtl_store::{Setting, Warning};
use rtl_testkit::Scratch;
use serde_json::json;

use crate::story::{self, MS, US};
use crate::{assert_has, column, json, text};

#[test]
fn it_accounts_for_every_dispatch_and_ranks_regions_and_kernels() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        it.launch("fill", 2 * MS).sync().serve(10, |_, _| {});
        (it.process.not_selected, it.process.skipped) = (1200, 3);
        it.writer
            .insert(Warning { id: 1, process_id: None, message: "'x' matched no range".into() })
            .unwrap();
    });
    insta::assert_snapshot!(text(&scratch, "summary t.db"), @r"
    1,224 kernel dispatches: 21 recorded, 1,200 not selected, 3 skipped
    30 ranges and 0 marks, from 1 process over 10.0 ms
    The mode skipped 3 selected dispatches; to record all, use --mode full (RTL_MODE=full).
    Warning: 'x' matched no range

    Region      Count  Host time  GPU time  Share    Own  Kernels
    step #         10    8.00 ms   7.00 ms  77.8%   0.0%       20
    decode         10    7.00 ms   7.00 ms  77.8%  77.8%       20
    schedule       10    1.00 ms         0   0.0%   0.0%        0
    (no range)                     2.00 ms  22.2%  22.2%        1
    Share includes the regions nested inside. Own does not, and adds up to 100%.

    Kernel     Count  GPU time  Share      Mean       Max
    gemm          10   5.00 ms  55.6%  500.0 us  500.0 us
    fill           1   2.00 ms  22.2%   2.00 ms   2.00 ms
    attention     10   2.00 ms  22.2%  200.0 us  200.0 us

    GPU 0 (MI210): the selected work ran for 9.00 ms, 90.0% of the 10.0 ms from its first op to its last

    Where the time went       Time   Share
    Compute                9.00 ms   90.0%
    Idle, or not recorded  1.00 ms   10.0%
    First op to last       10.0 ms  100.0%

    Longest idle gaps
      100.0 us at 2.00 ms: host in step 1/schedule
      100.0 us at 2.80 ms: host in step 2/schedule
      100.0 us at 3.60 ms: host in step 3/schedule
    ");
}

#[test]
fn n_limits_each_list_and_json_is_whole_without_it() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| (1..=12).for_each(|nth| _ = it.launch(&format!("k{nth}"), nth * US)));
    assert_eq!(column(&json(&scratch, "summary t.db -n 2")["kernels"], "name"), json!(["k12", "k11"]));
    assert_eq!(json(&scratch, "summary t.db")["kernels"].as_array().unwrap().len(), 12);
    assert_has(&text(&scratch, "summary t.db"), "(2 more kernels; see --all)");
    assert_has(&text(&scratch, "summary t.db --all"), "\nk1 ");
}

#[test]
fn an_incomplete_trace_leads_with_where_the_program_stood() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        it.last_range("step 7", |it| {
            it.work(MS).range("attention", |it| _ = it.launch_grid("stuck", 1, None).work(MS));
            it.launch_grid("behind", 1, None).call("hipDeviceSynchronize", |it| it.work(3 * MS));
        });
    });
    let summary = text(&scratch, "summary t.db");
    insta::assert_snapshot!(summary.split("\n\n").next().unwrap(), @r"
    This trace is incomplete.
    pid 700 on node ended without a normal exit: ./serve
      GPU 0 queue 0: 2 unfinished kernels; the oldest is
        stuck, in step 7/attention, launched 4.00 ms before the last event
      Thread 700 (main) is in
        step 7, open for 5.00 ms
        hipDeviceSynchronize, which has not returned for 3.00 ms
    ");
    assert_eq!(json(&scratch, "summary t.db")["calls"][0]["host_ns"], 3 * MS);
    let queue = &json(&scratch, "summary t.db")["status"]["processes"][0]["queues"][0];
    assert_eq!([&queue["range_path"], &queue["age_ns"]], [&json!(["step 7", "attention"]), &json!(4 * MS)]);
}

#[test]
fn a_snapshot_is_not_called_incomplete() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        it.last_range("serve", |it| it.serve(2, |_, _| {})).process.was_running = true;
    });
    for report in ["summary t.db", "regions t.db", "diff t.db t.db"] {
        let printed = text(&scratch, report);
        assert!(printed.contains("a snapshot") && !printed.contains("incomplete"), "{printed}");
    }
    assert_eq!(json(&scratch, "summary t.db")["snapshot"], true);
}

#[test]
fn a_region_inside_itself_counts_its_time_once() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        it.range("visit", |it| _ = it.range("visit", |it| _ = it.launch("k", MS).sync()));
    });
    let visit = &json(&scratch, "summary t.db")["regions"][0];
    assert_eq!([&visit["count"], &visit["gpu_ns"], &visit["host_ns"]], [2, MS, MS]);
}

#[test]
fn work_that_two_processes_overlap_on_a_gpu_counts_once() {
    let scratch = Scratch::new();
    story::write(&scratch, "a.db", |it| _ = it.launch("k", 4 * MS).work(9 * MS).launch("k", MS));
    story::write(&scratch, "b.db", |it| _ = it.work(2 * MS).launch("k", 4 * MS));
    let gpus = &json(&scratch, "summary a.db b.db")["gpus"];
    let gpu =
        json!({"gpu": 0, "name": null, "model": "MI210", "ops": 3, "busy_ns": 7 * MS, "span_ns": 10 * MS});
    assert_eq!(*gpus, json!([gpu]));
}

#[test]
fn info_lists_processes_gpus_settings_and_counts() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        it.serve(2, |it, _| _ = it.copy(64, US));
        it.process.rank = Some(3);
        it.writer
            .insert(Setting { id: 1, process_id: 1, name: "RTL_MODE".into(), value: "lite".into() })
            .unwrap();
    });
    insta::assert_snapshot!(text(&scratch, "info t.db").replace(env!("CARGO_PKG_VERSION"), "VERSION"), @r"
    Trace
      4 kernels, 6 ranges, 0 marks, 0 calls, 2 copies
      1 process, 1 thread, 1 queue, 0 streams
      generator: roctx-rtl VERSION

    Settings
      RTL_MODE=lite

    Processes
      rank 3 (pid 700 on node): 1.60 ms, complete
        ./serve
        4 kernel dispatches: 4 recorded

    GPUs
      GPU 0 on node: MI210, 0000:03:00.0
    ");
    assert_eq!(json(&scratch, "info t.db")["processes"][0]["settings"], json!({"RTL_MODE": "lite"}));
}

#[test]
fn a_process_that_is_still_running_is_not_called_dead() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").spawn();
    program.tell("push serving");
    let summary = text(&scratch, "summary trace.db");
    [" is running", "serving, open for "].iter().for_each(|part| assert_has(&summary, part));
}
