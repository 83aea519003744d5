//! Selectors reach into graphs, live and on a finished trace alike.

use rtl_testkit::{Scratch, Trace};

use crate::{DECODE, assert_warns_once, play, script};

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
