//! Going past a limit costs counted events and nothing else, and memory does not grow.

use rtl_testkit::{Running, Scratch, Trace};

use crate::program;

/// Returns the trace, and the number of events that it says were lost.
fn go(direction: &str, how_far: usize) -> (Trace, usize) {
    let scratch = Scratch::new();
    let run = scratch.run(program("extremes.c").linked().build()).args([direction, &how_far.to_string()]);
    run.env("RTL_SELECTED_REGIONS", "r*").ok();
    let trace = scratch.trace();
    assert_eq!(trace.marks(), ["inside"], "selection is back in order after {direction} {how_far}");
    assert_eq!(trace.count("ranges WHERE unclosed"), 0);
    let lost = trace.one("SELECT lost_events FROM processes");
    (trace, lost)
}

#[test]
fn what_users_bring_is_within_the_limits() {
    for (direction, how_far) in [("deep", 1000), ("wide", 10_000)] {
        let (trace, lost) = go(direction, how_far);
        assert_eq!((trace.count("ranges"), lost), (how_far + 1, 0), "{direction}");
    }
}

#[test]
fn beyond_them_each_range_is_kept_or_counted() {
    for (direction, how_far) in [("deep", 70_000), ("wide", 210_000)] {
        let (trace, lost) = go(direction, how_far);
        assert!(lost > 0, "{direction} {how_far} is beyond the limit");
        assert_eq!(trace.count("ranges") + lost, how_far + 1, "{direction}");
    }
}

/// If closing a range cost time for each open one, this would take hours.
#[test]
fn a_paused_server_may_have_very_many_requests_open() {
    let (trace, lost) = go("paused", 100_000);
    assert_eq!(
        (trace.ranges(), lost),
        (["r outermost", "r request", "r resumed", "r"].map(String::from).into(), 0)
    );
}

#[test]
fn a_huge_name_keeps_its_beginning() {
    let (trace, _) = go("long", 10 << 20);
    assert!(trace.one::<usize>("SELECT max(length(name)) FROM ranges") >= 64 << 10);
}

#[test]
fn a_selector_may_have_a_thousand_items() {
    let scratch = Scratch::new();
    let selector: Vec<_> = (1..=1000).map(|item| format!("region {}", 2 * item)).collect();
    scratch.play("repeat 2000 { range region # {} }").env("RTL_SELECTED_REGIONS", selector.join(",")).ok();
    assert_eq!(scratch.trace().ranges(), selector);
}

fn anonymous_kilobytes(program: &mut Running) -> usize {
    program.send_line("say-status RssAnon");
    let kilobytes = program.expect("RssAnon:").trim_end_matches(" kB").parse().unwrap();
    program.expect("done");
    kilobytes
}

/// Ten times as many rounds must leave the program's memory where it was.
#[track_caller]
fn assert_memory_is_flat(selector: &str, rounds: usize, round: &str) {
    const SLACK_KILOBYTES: usize = 256;
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").env("RTL_SELECTED_REGIONS", selector).spawn();
    let [early, late] = [(1, "early"), (9, "late")].map(|(factor, phase)| {
        program.tell(&format!(
            "repeat {} {{ {} }}",
            factor * rounds,
            round.replace('#', &format!("{phase} #"))
        ));
        anonymous_kilobytes(&mut program)
    });
    assert!(late <= early + SLACK_KILOBYTES, "from {early} kB to {late} kB");
}

#[test]
fn memory_does_not_grow_with_events_or_names() {
    assert_memory_is_flat("", 20_000, "range a # { mark b # }");
    assert_memory_is_flat("a *,never", 20_000, "range a # { range b # { pause; resume } }; range c # {}");
}

#[test]
fn memory_does_not_grow_with_threads_that_have_ended() {
    assert_memory_is_flat("a", 400, "thread 1 { push a; mark b; pause 1 }; join 1");
}

mod slow {
    #[test]
    #[ignore = "writes a journal of a gigabyte"]
    fn twenty_million_unique_names_take_the_memory_of_two_million() {
        super::assert_memory_is_flat("", 500_000, "span a # { range b # { mark c #; mark d # } }");
    }
}
