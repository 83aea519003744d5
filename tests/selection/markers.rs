//! Which ranges and marks are kept, and that they survive whatever order and names they come in.

use rtl_testkit::Scratch;

use crate::{REGIONS, THREAD_SCOPE, kept_marks, record};

#[test]
fn ranges_inside_a_region_are_kept_and_ranges_around_it_are_not() {
    let script = "range around { mark a; range region { range inside { mark b } }; range beside { mark c } }";
    let trace = record(&[(REGIONS, "region")], script).trace;
    assert_eq!(trace.ranges(), ["region", "inside"]);
    assert_eq!(trace.marks(), ["b"]);
}

#[test]
fn a_kept_range_is_kept_whole_even_if_it_outlasts_the_region() {
    let trace = record(&[(REGIONS, "region")], "start region; push long; stop region; mark a; pop").trace;
    assert_eq!(trace.column::<String>("SELECT name FROM ranges ORDER BY end_ns"), ["region", "long"]);
    assert_eq!((trace.count("ranges WHERE unclosed"), trace.count("marks")), (0, 0));
}

#[test]
fn a_range_that_opens_in_a_pause_is_kept_only_if_something_is_recorded_in_it() {
    let script = "mark first; pause; range empty { mark a }; range outer { span inner { resume; mark b } }";
    let trace = record(&[], script).trace;
    assert_eq!(trace.ranges(), ["outer", "inner"]);
    assert_eq!(
        trace.count("ranges r, marks m WHERE m.name = 'b' AND m.time_ns BETWEEN r.start_ns AND r.end_ns"),
        2
    );
}

#[test]
fn the_scope_decides_whose_region_counts() {
    let script = "range r { mark a; thread 1 { mark b } }; thread 1 { span r { mark c }; push r }; mark d";
    assert_eq!(kept_marks(&[(REGIONS, "r")], script), "a b c d");
    assert_eq!(kept_marks(&[(REGIONS, "r"), THREAD_SCOPE], script), "a c");
}

#[test]
fn a_region_stays_open_until_its_last_instance_closes() {
    let script = "push r; push r; thread 1 { start r }; pop; mark a; pop; mark b; stop r; mark c";
    assert_eq!(kept_marks(&[(REGIONS, "r")], script), "a b");
}

#[test]
fn any_thread_may_stop_a_range_and_in_any_order() {
    let script = "start region; start other; thread 1 { stop region }; mark after; stop other";
    for scope in ["process", "thread"] {
        let trace = record(&[(REGIONS, "region"), ("RTL_REGION_SCOPE", scope)], script).trace;
        let closed = "SELECT name FROM ranges WHERE NOT unclosed AND tid = pid ORDER BY end_ns";
        assert_eq!(trace.column::<String>(closed), ["region", "other"], "{scope}");
        assert_eq!(trace.count("marks"), 0, "{scope}");
    }
}

#[test]
fn a_pushed_range_ends_with_its_thread_and_a_started_one_does_not() {
    let script = "thread 1 { push r }; mark a; join 1; mark b
                  thread 2 { start r }; join 2; mark c; stop r; mark d";
    let trace = record(&[(REGIONS, "r")], script).trace;
    assert_eq!(trace.marks(), ["a", "c"]);
    let ranges: Vec<(bool, bool)> =
        trace.rows("SELECT unclosed, end_ns IS NOT NULL FROM ranges ORDER BY start_ns");
    assert_eq!(ranges, [(true, true), (false, true)]);
}

#[test]
fn a_range_that_is_open_at_exit_is_kept_and_flagged() {
    let trace = record(&[], "range closed {}; push pushed; start started").trace;
    assert_eq!(
        trace.column::<String>("SELECT name FROM ranges WHERE unclosed ORDER BY start_ns"),
        ["pushed", "started"]
    );
    assert!(trace.one::<bool>("SELECT complete FROM processes"));
}

#[test]
fn odd_names_reach_the_trace_as_text() {
    let long = "n".repeat(64 << 10);
    let names = [
        (r#"it's "quoted""#, r#"it's "quoted""#),
        (r"back\slash", r"back\slash"),
        (r"two\x0alines", "two\nlines"),
        (r"\x1b[31mred", "\x1b[31mred"),
        (r"not \xff UTF-8", r"not \xFF UTF-8"),
        (r"')\x3b DROP TABLE marks --", "'); DROP TABLE marks --"),
        ("=1+1", "=1+1"),
        ("", ""),
        (&long, &long),
    ];
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").spawn();
    names.iter().for_each(|(written, _)| program.tell(&format!("range {written} {{ mark {written} }}")));
    program.wait().ok();

    let expected = names.map(|(_, stored)| stored);
    assert!(scratch.trace().ranges() == expected && scratch.trace().marks() == expected);
    for reader in ["summary", "regions", "info"] {
        assert!(!scratch.rtl([reader, "trace.db"]).ok().stdout.contains('\x1b'), "{reader}");
    }
}
