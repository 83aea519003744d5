//! Which range a kernel belongs to, and which range is a range's parent.

use rtl_testkit::Trace;

use crate::{REGIONS, THREAD_SCOPE, assert_matches_gpu_log, record};

/// "A:outer", with a star if the range is another thread's and a dash if there is none.
fn owners(trace: &Trace) -> String {
    let sql = "SELECT substr(k.name, -1) || ':' || coalesce(r.name, '-') || iif(k.cross_thread, '*', '')
               FROM kernels k LEFT JOIN ranges r ON r.id = k.range_id ORDER BY k.launch_ns";
    trace.column::<String>(sql).join(" ")
}

/// "inner:outer", in the same notation.
fn parents(trace: &Trace) -> String {
    let sql = "SELECT r.name || ':' || coalesce(p.name, '-') || iif(r.cross_thread, '*', '')
               FROM ranges r LEFT JOIN ranges p ON p.id = r.parent_id ORDER BY r.start_ns";
    trace.column::<String>(sql).join(" ")
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_belongs_to_the_newest_range_that_was_open_at_its_launch() {
    // The first range opens before the runtime starts. Kernels take so long that each runs under
    // some later range.
    let script = "range early { kernel A }; mark m; kernel B
                  start x; push y; start z; kernel C; stop z; kernel D; stop x; kernel E; pop
                  range last { sync }";
    let recording = record(&[("SIMGPU_KERNEL_NS", "5000000")], script);
    assert_eq!(owners(&recording.trace), "A:early B:- C:z D:y E:y");
    assert_matches_gpu_log(&recording.scratch);
}

#[test]
#[ignore = "needs ROCm"]
fn a_thread_without_a_range_borrows_one_unless_the_scope_is_the_thread() {
    let script =
        "range main { kernel A; thread 1 { kernel B; range own { kernel C }; sync } }; kernel D; sync";
    assert_eq!(owners(&record(&[], script).trace), "A:main B:main* C:own D:-");
    assert_eq!(owners(&record(&[THREAD_SCOPE], script).trace), "A:main B:- C:own D:-");

    let recording = record(&[THREAD_SCOPE, (REGIONS, "main")], script);
    assert_eq!(owners(&recording.trace), "A:main");
    assert_matches_gpu_log(&recording.scratch);
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_that_was_waited_for_lies_inside_its_range() {
    let trace = record(&[], "repeat 200 { range r # { kernel A; sync } }").trace;
    let inside = "kernels k JOIN ranges r ON r.id = k.range_id
                  WHERE r.start_ns <= k.launch_ns AND k.launch_ns <= k.start_ns AND k.end_ns <= r.end_ns";
    assert_eq!(trace.count(inside), 200);
}

#[test]
fn a_parent_encloses_its_child_wholly() {
    let script = "push a; start b; range c {}; start d; stop b; range e {}; stop d; pop";
    assert_eq!(parents(&record(&[], script).trace), "a:- b:a c:b d:a e:d");
}

#[test]
fn a_selected_range_adopts_the_ranges_of_other_threads() {
    let script = "range region { range plain { thread 1 { range work { range part {} } } } }";
    assert_eq!(
        parents(&record(&[(REGIONS, "region")], script).trace),
        "region:- plain:region work:region* part:work"
    );
    assert_eq!(parents(&record(&[(REGIONS, "region"), THREAD_SCOPE], script).trace), "region:- plain:region");
}

#[test]
fn a_modules_backward_range_on_the_engines_thread_is_inside_the_pass() {
    let scratch = rtl_testkit::Scratch::new();
    let engine = "thread 1 { span net.backward { span net.0.backward {} }; span other {} }";
    scratch.play(&format!("span backward {{ {engine} }}; thread 1 {{ span late.backward {{}} }}")).ok();
    let expected = "backward:- net.backward:backward* net.0.backward:net.backward other:- late.backward:-";
    assert_eq!(parents(&scratch.trace()), expected);
}
