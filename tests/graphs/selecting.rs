//! Selectors reach into graphs, live and on a finished trace alike.

use rtl_testkit::{Rocm, Scratch, Trace};

use crate::{DECODE, assert_warns_once, play, replayed, script, warnings};

/// `REPLAY:TAG` for each replayed kernel.
fn kept(trace: &Trace) -> String {
    let kernels =
        "SELECT replay || ':' || group_bytes FROM kernels WHERE replay > 0 ORDER BY replay, graph_position";
    trace.column::<String>(kernels).join(" ")
}

#[test]
#[ignore = "needs ROCm"]
fn a_selector_keeps_the_same_kernels_live_and_afterwards() {
    let whole = Scratch::new();
    play(&whole, DECODE).ok();
    for (selector, expected) in [
        ("attention", "1:4 1:8 1:16 2:4 2:8 2:16 3:4 3:8 3:16"),
        ("decode[2]/attention,decode[3]/layer 2/mlp", "2:4 2:8 2:16 3:20"),
        ("!mlp,!decode[1..2]", "3:4 3:8 3:16 3:24"),
        ("layer 2,!attention", "1:20 2:20 3:20"),
        // The first two opened during the capture, and `setup` before it.
        ("mlp[4..5],setup", "1:20 2:12"),
    ] {
        let live = Scratch::new();
        let stderr = play(&live, DECODE).env("RTL_SELECTED_REGIONS", selector).ok().stderr;
        assert_eq!(kept(&live.trace()), expected, "{selector}");
        assert_eq!(live.trace().accounting().total(), whole.trace().accounting().total(), "{selector}");
        assert!(!stderr.contains("matched no range"), "{stderr}");
        let signalled =
            live.gpu_log().into_iter().filter(|kernel| kernel.has_signal && kernel.grid == [1; 3]);
        assert_eq!(signalled.count(), expected.split_whitespace().count(), "{selector}");

        let cut = whole.rtl(["merge", "trace.db", "-r", selector, "-o", "cut.db"]).ok();
        assert_eq!(kept(&Trace::open(whole.join("cut.db"))), expected, "{selector}");
        assert!(!cut.stderr.contains("matched no range"), "{}", cut.stderr);
    }
}

/// That many kernels in a range called `rest`, with grids that differ from their neighbours'.
fn rest(kernels: usize) -> String {
    format!("push rest; {} pop", (0..kernels).map(|it| format!("k 0 {};", 2 + it % 7)).collect::<String>())
}

#[test]
#[ignore = "needs ROCm"]
fn what_lies_between_long_stretches_of_unselected_kernels_is_kept() {
    let (long, short) = (rest(300), rest(3));
    let steps = format!(
        "capture; {long}; push a; k 4; pop; {short}; push a; set; pop; {short}; push rest; set; pop; {long}
         push a; k 8; k 12; pop; {long}; end g; instantiate g; push decode; replay g; replay g; pop"
    );
    let (whole, live) = (Scratch::new(), Scratch::new());
    play(&whole, &steps).ok();
    play(&live, &steps).env("RTL_SELECTED_REGIONS", "a").ok();
    let (whole, live) = (whole.trace(), live.trace());
    assert_eq!(warnings(&live), [""; 0]);
    assert_eq!(replayed(&live), ["4 a", "fill a", "8 a", "12 a"].repeat(2));
    assert_eq!(live.accounting().total(), whole.accounting().total());
    let places =
        "SELECT replay, graph_position FROM kernels JOIN captured_ranges c ON c.id = captured_range_id
                  WHERE c.name = 'a' ORDER BY 1, 2";
    assert_eq!(live.rows::<(i64, i64)>(places), whole.rows::<(i64, i64)>(places));
    // From ROCm 7 on, HIP submits several kernels at once.
    if Rocm::chosen() < Rocm::V7_2 {
        assert_eq!(live.one::<i64>("SELECT count(DISTINCT launch_ns) FROM kernels"), 8);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_that_differs_from_its_unselected_node_is_noticed() {
    let (scratch, rest) = (Scratch::new(), rest(20));
    let steps = format!(
        "capture; {rest}; push rest; k 4; pop; {rest}; push a; k 8 20; pop; end g; instantiate g
         early-resize g 4 30; push decode; replay g; pop"
    );
    play(&scratch, &steps).env("RTL_SELECTED_REGIONS", "decode,!rest").ok();
    let trace = scratch.trace();
    assert_warns_once(&trace, "replay differed from its nodes");
    assert_eq!(replayed(&trace), ["4", "8 a"]);
    let places = "SELECT graph_position FROM kernels JOIN ranges r ON r.id = range_id
                  WHERE r.name = 'decode' AND replay = 1 ORDER BY 1";
    assert_eq!(trace.column::<i64>(places), [20, 41]);
}

#[test]
#[ignore = "needs ROCm"]
fn two_threads_that_share_queues_keep_their_own_selections() {
    const ROUNDS: i64 = 300;
    let branch =
        |name: &str, tag: u32| format!("{0}; push {name}{tag}; k {tag}; pop; {0}; k {1}", rest(9), tag + 4);
    let graph = |name: &str| {
        let (left, right) = (branch(name, 8), branch(name, 16));
        format!("capture; k 4; {left}; after 4; {right}; after 12 20; k 24; end {name}; instantiate {name}\n")
    };
    for queues in ["1", "2"] {
        let scratch = Scratch::new();
        let steps = format!("{}{} race {ROUNDS} a b", graph("a"), graph("b"));
        play(&scratch, &steps)
            .envs([("RTL_SELECTED_REGIONS", "a,b,!rest,!b8"), ("GPU_MAX_HW_QUEUES", queues)])
            .ok();
        let trace = scratch.trace();
        assert_eq!(warnings(&trace), [""; 0]);
        let kept = "SELECT r.name || group_bytes || ' ' || c.name, count(DISTINCT replay) FROM kernels
                    JOIN captured_ranges c ON c.id = captured_range_id JOIN ranges r ON r.id = range_id
                    GROUP BY 1, graph_position ORDER BY 1";
        assert_eq!(
            trace.rows::<(String, i64)>(kept),
            ["a16 a16", "a8 a8", "b16 b16"].map(|it| (it.into(), ROUNDS))
        );
        // Each thread also has four kernels of its graph in no captured range, and one launch of its own.
        let sizes = "SELECT name || kernels, count(*) FROM
                     (SELECT range_id, count(*) AS kernels FROM kernels GROUP BY 1)
                     JOIN ranges ON id = range_id GROUP BY 1 ORDER BY 1";
        assert_eq!(trace.rows::<(String, i64)>(sizes), ["a7", "b6"].map(|it| (it.into(), ROUNDS)));
        let steps_back =
            "(SELECT launch_ns - lag(launch_ns) OVER (PARTITION BY graph_id ORDER BY replay, graph_position)
                           AS step FROM kernels WHERE replay > 0) WHERE step < 0";
        assert_eq!(trace.count(steps_back), 0);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_pause_hides_replays_but_not_the_capture() {
    let scratch = Scratch::new();
    let script =
        "capture; push a; k 4; pop; k 8; end g; instantiate g; replay g; resume; replay g; pause; replay g";
    play(&scratch, script).envs([("RTL_START_PAUSED", "1"), ("RTL_SELECTED_REGIONS", "a")]).ok();
    assert_eq!(kept(&scratch.trace()), "2:4");
    assert_eq!(scratch.trace().accounting().recorded, 1);
}

#[test]
#[ignore = "needs ROCm"]
fn a_server_is_steered_long_after_its_capture() {
    let scratch = Scratch::new();
    let steps = "capture; push a; k 4; pop; push b; k 8; pop; end g; instantiate g; destroy g
                 replay g; say ready; await-line; replay g; say ready; await-line; replay g";
    let mut server = script(&scratch, steps).traced(&["--start-paused", "-r", "request"]).spawn();
    for selector in ["b", "a"] {
        server.expect("ready");
        scratch.rtl(["ctl", "trace.db", "select", selector]).ok();
        scratch.rtl(["ctl", "trace.db", "resume"]).ok();
        server.send_line("");
    }
    assert!(server.wait().status.success());
    assert_eq!(kept(&scratch.trace()), "2:8 3:4");
}

#[test]
#[ignore = "needs ROCm"]
fn only_a_range_with_host_time_can_be_slow() {
    let scratch = Scratch::new();
    play(&scratch, DECODE).envs([("RTL_SELECTED_REGIONS", "mlp"), ("RTL_SLOWER_THAN", "1ms")]).ok();
    assert_warns_once(&scratch.trace(), "select the range around the graph's launch");
}
