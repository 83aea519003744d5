//! A reader's `-r` against the same selector given to the library.

use rtl_testkit::{Scratch, Trace};

use crate::story;
use crate::{assert_has, json};

const SCRIPT: &str = "mark m0; kernel Z;
    repeat 4 {
        push step #; kernel A;
        push decode; mark m#; kernel B; thread 1 { push work; kernel C; pop; kernel D }; pop;
        push warmup; kernel E; pop;
        pop
    };
    push decode; kernel F; thread 1 { kernel G }; pop; kernel Z; sync";

const SELECTORS: [&str; 8] = [
    "decode",
    "step 2..3",
    "step*/decode",
    "decode[every 2],warmup",
    "!warmup",
    "step*,!work",
    "work",
    "decod",
];

/// The kernels, ranges and marks in order, each with what it belongs to.
fn contents(trace: &Trace) -> [Vec<String>; 3] {
    let with_range = |view, link| {
        trace.column(&format!(
            "SELECT printf('%s in %s %d', it.name, r.name, it.cross_thread)
             FROM {view} it LEFT JOIN ranges r ON r.id = it.{link} ORDER BY it.id"
        ))
    };
    [with_range("kernels", "range_id"), with_range("ranges", "parent_id"), trace.marks()]
}

fn cutting_equals_live_selection(script: &str, selectors: &[&str]) {
    let scratch = Scratch::new();
    scratch.play(script).env("RTL_OUTPUT", "whole.db").ok();
    for scope in ["process", "thread"] {
        for &selector in selectors {
            let settings = [("RTL_SELECTED_REGIONS", selector), ("RTL_REGION_SCOPE", scope)];
            scratch.play(script).env("RTL_OUTPUT", "live.db").envs(settings).ok();
            let flags = ["merge", "whole.db", "-o", "cut.db", "-r", selector, "--region-scope", scope];
            let messages = scratch.rtl(flags).ok().stderr;

            let [live, cut] = ["live.db", "cut.db"].map(|file| Trace::open(scratch.join(file)));
            assert_eq!(contents(&cut), contents(&live), "{selector} by {scope}");
            assert_eq!(cut.accounting(), live.accounting(), "{selector} by {scope}");
            let unmatched =
                live.column::<String>("SELECT message FROM warnings WHERE message LIKE '%matched%'");
            assert_eq!(unmatched.len(), usize::from(selector == "decod"));
            unmatched.iter().for_each(|warning| assert_has(&messages, warning));
        }
    }
}

#[test]
fn it_keeps_the_markers_that_live_selection_does() {
    let markers_only = SCRIPT.replace("kernel", "mark").replace("; sync", "");
    cutting_equals_live_selection(&markers_only, &SELECTORS);
}

#[test]
#[ignore = "needs ROCm"]
fn it_keeps_the_kernels_that_live_selection_does() {
    cutting_equals_live_selection(SCRIPT, &["decode[every 2],warmup"]);
}

mod slow {
    #[test]
    #[ignore = "needs ROCm"]
    fn it_keeps_the_kernels_that_live_selection_does_for_every_kind_of_item() {
        super::cutting_equals_live_selection(super::SCRIPT, &super::SELECTORS);
    }
}

#[test]
fn occurrences_count_in_each_process_and_calls_and_copies_follow_their_range() {
    let scratch = Scratch::new();
    for file in ["a.db", "b.db"] {
        story::write(&scratch, file, |it| {
            it.serve(5, |it, _| _ = it.call("hipMemcpy", |it| it.copy(8, 10).sync().work(1)));
        });
    }
    let info = json(&scratch, "info a.db b.db -r schedule[2..3]");
    assert_eq!(["ranges", "calls", "copies"].map(|kind| &info["counts"][kind]), [4, 4, 4]);
}
