//! Which captured range each replayed kernel gets, and what is said when that cannot be known.

use rtl_testkit::{Rocm, Scratch, Trace};

use crate::{DECODE, assert_warns_once, distinct, play, replayed, warnings};

/// With this set, the tracer does not rely on the order that it knows for the release.
pub const UNKNOWN_ORDER: (&str, &str) = ("DEBUG_HIP_FORCE_GRAPH_QUEUES", "4");

#[track_caller]
fn exactly(script: &str) -> (Scratch, Trace) {
    let scratch = Scratch::new();
    play(&scratch, script).ok();
    let trace = scratch.trace();
    assert_eq!(warnings(&trace), [""; 0]);
    (scratch, trace)
}

#[test]
#[ignore = "needs ROCm"]
fn every_replay_has_the_ranges_of_the_capture() {
    let (_scratch, trace) = exactly(DECODE);
    let once = ["4 layer 1/attention", "8 layer 1/attention", "12 layer 1/mlp"];
    let once = [once, ["16 layer 2/attention", "20 layer 2/mlp", "24"]].concat();
    assert_eq!(replayed(&trace), once.repeat(3));

    let places = "SELECT replay, graph_position FROM kernels k JOIN ranges r ON r.id = range_id
                  WHERE r.name = 'decode' ORDER BY k.id";
    let expected = (1..=3).flat_map(|replay| (0..6).map(move |position| (replay, position)));
    assert_eq!(trace.rows::<(i64, i64)>(places), Vec::from_iter(expected));
    assert_eq!(trace.count("captured_ranges"), 6);
}

#[test]
#[ignore = "needs ROCm"]
fn a_graph_without_ranges_still_has_its_replays_and_positions() {
    let (_scratch, trace) = exactly(
        "k 4; new a; node a 8; node a 12 8; instantiate a; capture; k 16; end b; instantiate b
                 replay a; replay b; replay a; sync; free a; instantiate a; replay a; k 20",
    );
    let places = "SELECT group_bytes || ifnull(printf(' %d.%d.', graph_id, replay) || graph_position, '')
                  FROM kernels WHERE name = 'tagged' ORDER BY launch_ns, graph_position";
    let expected =
        ["4", "8 1.1.0", "12 1.1.1", "16 2.1.0", "8 1.2.0", "12 1.2.1", "8 3.1.0", "12 3.1.1", "20"];
    assert_eq!(trace.column::<String>(places), expected);
}

#[test]
#[ignore = "needs ROCm"]
fn a_captured_chain_may_be_changed_before_its_instantiation() {
    let capture = "capture; push a; k 4; pop; push b; k 8 2; pop; push c; k 12 3; pop; end g";
    for (change, added) in [
        ("edit 8 5", None),
        ("edit 8 5; clone g g", None),
        ("node g 16", Some("16")),
        ("node g 16 4", Some("16")),
        ("unlink g 4 8; link g 12 4", None),
        ("unlink g 8 12", None),
        ("link g 4 12", None),
    ] {
        let scratch = Scratch::new();
        play(&scratch, &format!("{capture}; {change}; instantiate g; replay g")).ok();
        let trace = scratch.trace();
        assert_eq!(
            distinct(&trace),
            Vec::from_iter(["4 a", "8 b", "12 c"].into_iter().chain(added)),
            "{change}"
        );
        match added {
            Some(_) => assert_warns_once(&trace, "added as nodes"),
            None => assert_eq!(warnings(&trace), [""; 0], "{change}"),
        }
    }
}

#[test]
#[ignore = "needs ROCm"]
fn started_ranges_and_other_threads_are_captured() {
    // HIP 5.2 runs such a launch instead of capturing it.
    let extended = if Rocm::chosen() > Rocm::V5_2 { "ext" } else { "k" };
    let (_scratch, trace) = exactly(&format!(
        "start before; capture; start a; k 4; start b; stop before; {extended} 8; aside stop a; looked-up 12; stop b
         push backward; aside k 16; pop; end g; instantiate g; replay g"
    ));
    assert_eq!(replayed(&trace), ["4 a", "8 a/b", "12 b", "16 backward"]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_range_has_nothing_of_those_that_closed_before_it() {
    let (_scratch, trace) = exactly(
        "capture; start a rather long name; start b; start c; k 4; stop a rather long name; push d; k 8
         stop b; pop; push d; k 12; stop c; k 16; pop; push a longer name than all the others; k 20; pop
         end g; instantiate g; replay g",
    );
    let expected =
        ["4 a rather long name/b/c", "8 b/c/d", "12 c/d", "16 d", "20 a longer name than all the others"];
    assert_eq!(replayed(&trace), expected);
}

#[test]
#[ignore = "needs ROCm"]
fn two_captures_at_once_keep_their_own_ranges() {
    let (_scratch, trace) = exactly(
        "capture; push outer; k 4; stream 1; capture; push inner; k 8; stream 0; k 12; pop; pop
         end a; stream 1; k 16; end b; instantiate a; instantiate b; replay a; replay b",
    );
    assert_eq!(replayed(&trace), ["4 outer", "12 outer/inner", "8 inner", "16"]);
}

#[test]
#[ignore = "needs ROCm"]
fn memsets_and_copies_belong_to_their_ranges() {
    let (_scratch, trace) = exactly(
        "capture; push a; set; k 4; pop; push b; set; pop; push c; copy; pop; push d; k 8; copy; pop
         end g; instantiate g; replay g",
    );
    assert_eq!(distinct(&trace), ["copy c", "copy d", "fill a", "fill b", "4 a", "8 d"]);
}

#[test]
#[ignore = "needs ROCm"]
fn neighbouring_memsets_get_the_range_that_they_share() {
    let scratch = Scratch::new();
    let script = "capture; push both; push a; set; pop; push b; set; k 4; pop; pop; end g; instantiate g";
    play(&scratch, &format!("{script}; replay g; replay g")).ok();
    assert_eq!(distinct(&scratch.trace()), ["fill both", "4 both/b"]);
    assert_warns_once(&scratch.trace(), "no kernel between them");
}

#[test]
#[ignore = "needs ROCm"]
fn children_and_clones_keep_their_ranges() {
    let (_scratch, trace) = exactly(
        "capture; push a; k 4; pop; push b; k 8; pop; end inner
         new middle; child middle 100 inner; node middle 12 100; child middle 104 inner 12; destroy inner
         new outer; child outer 108 middle; destroy middle; clone g outer; destroy outer
         instantiate g; destroy g; replay g",
    );
    assert_eq!(replayed(&trace), ["4 a", "8 b", "12", "4 a", "8 b"]);
    assert_eq!(trace.count("captured_ranges"), 4);
}

#[test]
#[ignore = "needs ROCm"]
fn a_reused_handle_has_no_old_ranges() {
    let round = "capture; push old; k 4; pop; end g; destroy g; new g; node g 8; instantiate g; destroy g
                 replay g; sync; free g\n";
    let (_scratch, trace) = exactly(&round.repeat(5));
    assert_eq!(replayed(&trace), ["8"; 5]);
}

#[test]
#[ignore = "needs ROCm"]
fn an_update_brings_the_ranges_of_the_new_graph() {
    let capture = |name: &str, a: u32, b: u32| format!("capture; k {a}; push {name}; k {b} {b}; pop; end");
    let (first, second) = (capture("first", 4, 8), capture("second", 12, 16));
    let (_scratch, trace) = exactly(&format!(
        "{first} g; instantiate g; replay g; sync; {second} h; update g h; destroy h; replay g; sync
         {second} h; update g h; replay g"
    ));
    assert_eq!(replayed(&trace), ["4", "8 first", "12", "16 second", "12", "16 second"]);
    assert_eq!(trace.one::<i64>("SELECT max(replay) FROM kernels"), 3);
    // The second update changed no range.
    assert_eq!(trace.count("captured_ranges"), 2);
}

#[test]
#[ignore = "needs ROCm"]
fn changes_to_an_executable_are_followed() {
    let mut script =
        "capture; push a; k 4; pop; push b; k 8; pop; end g; instantiate g; resize g 4 7; replay g"
            .to_owned();
    let mut expected = vec!["4 a", "8 b"];
    // HIP 5.2 can neither disable a node nor replace a child.
    if Rocm::chosen() > Rocm::V5_2 {
        script += "; sync; resize g 4 1; enable g 4 0; replay g; sync; enable g 4 1; replay g";
        expected.extend(["8 b", "4 a", "8 b"]);
        script += "; capture; push c; k 12; pop; end one; capture; push d; k 16 2; pop; end other
                   new h; child h 100 one; child h 104 g 100; instantiate h; replay h; sync; replace h 100 other; replay h";
        expected.extend(["12 c", "4 a", "8 b", "16 d", "4 a", "8 b"]);
    }
    let (_scratch, trace) = exactly(&script);
    assert_eq!(replayed(&trace), expected);
    assert_eq!(trace.count("kernels WHERE grid_x = 7"), 1);
}

#[test]
#[ignore = "needs ROCm"]
fn two_threads_that_share_queues_are_not_confused() {
    let branch = |name: &str, first: u32| {
        (0..5).map(|it| format!("push {name}{}; k {0}; pop\n", first + 4 * it)).collect::<String>()
    };
    let graph = |name: &str, first: u32| {
        let (left, right) = (branch(name, first + 4), branch(name, first + 24));
        let (last, ends) = (first + 44, format!("{} {}", first + 20, first + 40));
        format!(
            "capture; k {first}; {left} after {first}; {right} after {ends}; k {last}; end {name}; instantiate {name}\n"
        )
    };
    let scratch = Scratch::new();
    let script = graph("a", 100) + &graph("b", 200) + "race 200 a b";
    play(&scratch, &script).env("GPU_MAX_HW_QUEUES", "2").ok();
    let trace = scratch.trace();
    assert_eq!(warnings(&trace), [""; 0]);
    let joined =
        "kernels k JOIN captured_ranges c ON c.id = captured_range_id JOIN ranges r ON r.id = range_id";
    assert_eq!(trace.count(&format!("{joined} WHERE c.name = r.name || group_bytes")), 2 * 200 * 10);
    assert_eq!(
        trace.count("(SELECT DISTINCT graph_id, replay, graph_position FROM kernels WHERE replay > 0)"),
        4800
    );
    assert_eq!(
        trace.count("(SELECT DISTINCT graph_position, group_bytes FROM kernels WHERE replay > 0)"),
        24
    );
}

#[test]
#[ignore = "needs ROCm"]
fn in_an_unknown_order_only_parallel_lookalikes_lose_ranges() {
    let graph = |left: u32, right: u32| {
        format!(
            "capture; push first; k 4; pop; push both; push left; k 8 {left}; pop; after 4
             push right; k 12 {right}; pop; pop; after 8 12; push last; k 16; pop
             end g; instantiate g; replay g; replay g"
        )
    };
    let scratch = Scratch::new();
    play(&scratch, &graph(1, 2)).envs([UNKNOWN_ORDER]).ok();
    assert_eq!(distinct(&scratch.trace()), ["4 first", "8 both/left", "12 both/right", "16 last"]);
    assert_eq!(warnings(&scratch.trace()), [""; 0]);

    play(&scratch, &graph(1, 1)).envs([UNKNOWN_ORDER]).ok();
    assert_eq!(distinct(&scratch.trace()), ["4 first", "8 both", "12 both", "16 last"]);
    assert_warns_once(&scratch.trace(), "parallel nodes that look alike");
}

#[test]
#[ignore = "needs ROCm"]
fn what_cannot_be_seen_is_said() {
    let finish = "end g; instantiate g; replay g; replay g";
    let scratch = Scratch::new();
    play(&scratch, &format!("capture; push a; k 4; early 8; k 12; pop; {finish}")).ok();
    assert_eq!(distinct(&scratch.trace()), ["4 a", "8", "12 a"]);
    assert_warns_once(&scratch.trace(), "looked up before the first use of the GPU");

    let flooded = format!("capture; push a; k 4; flood 200000; pop; k 8; push b; k 12; pop; {finish}");
    play(&scratch, &flooded).env("RTL_SELECTED_REGIONS", "!flood").ok();
    assert_eq!(distinct(&scratch.trace()), ["4 a", "8", "12 b"]);
    assert_warns_once(&scratch.trace(), "too many ranges");

    let stderr = play(&scratch, DECODE).env("AMD_DIRECT_DISPATCH", "0").ok().stderr;
    assert_eq!(stderr.matches("HIP replays graphs on a thread of its own").count(), 1, "{stderr}");
    assert_eq!(replayed(&scratch.trace()), [""; 0]);
}
