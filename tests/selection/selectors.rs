//! The selector language, as a running program meets it.

use rtl_testkit::Scratch;

use crate::{REGIONS, THREAD_SCOPE, assert_matches_gpu_log, kept_marks, record};

#[track_caller]
fn assert_selects(script: &str, cases: &[(&str, &str)]) {
    for &(selector, marks) in cases {
        assert_eq!(kept_marks(&[(REGIONS, selector)], script), marks, "{selector}");
    }
}

#[test]
fn names_wildcards_and_regular_expressions() {
    let script = "range decode { mark a }; range Decode { mark b }; range decoder { mark c }
                  range aten::mm, seq = 5, op_id = 9 { mark d }; span layer12 { mark e }; span layer { mark f }";
    assert_selects(
        script,
        &[
            ("decode", "a"),
            ("decode*", "a c"),
            ("*code", "a b"),
            ("aten::mm", "d"),
            ("aten::*", "d"),
            ("re:^layer[0-9]+$", "e"),
            ("re:code", "a b c"),
            (r"re:^layer[0-9]{1\,2}$,Decode", "b e"),
        ],
    );
}

#[test]
fn values_work_as_people_paste_them() {
    let script = "range a { mark 1 }; range b { mark 2 }; range c { mark 3 }";
    assert_selects(script, &[("a, b", "1 2"), (" a ,c,", "1 3"), ("b\r", "2"), ("a,,b\r\n", "1 2")]);
}

#[test]
fn a_name_can_be_selected_whatever_it_holds() {
    let script = "range a/b { mark 1 }; range x[3] { mark 2 }; range v[i] { mark 3 }; range p,q { mark 4 }
                  range 2*3 { mark 5 }; range 2x3 { mark 6 }; range !bang { mark 7 }";
    assert_selects(
        script,
        &[("a/b", "1"), ("x[3]", "2"), ("v[i]", "3"), (r"p\,q", "4"), (r"2\*3", "5"), (r"\!bang", "7")],
    );
}

#[test]
fn a_path_needs_its_parts_on_one_thread_at_any_depth() {
    let script = "range prefill { mark a }
                  range step { mark b; range batch { span prefill { mark c } }; thread 1 { range prefill { mark d } } }";
    assert_selects(script, &[("step/prefill", "c"), ("step/batch/prefill", "c"), ("prefill/step", "")]);
}

#[test]
fn numbers_in_names_and_occurrences() {
    let script = "repeat 12 { range step # { range decode { mark # } } }";
    assert_selects(
        script,
        &[
            ("step 9..11", "9 10 11"),
            ("step 1", "1"),
            ("decode[5]", "5"),
            ("decode[2..4]", "2 3 4"),
            ("decode[11..]", "11 12"),
            ("decode[every 5]", "5 10"),
            ("step 7..12/decode[2]", "8"),
            ("decode[1],decode[3]", "1 3"),
        ],
    );
}

#[test]
fn occurrences_count_across_threads_and_pauses_but_not_across_a_fork() {
    assert_selects("thread 1 { range r { mark a } }; range r { mark b }", &[("r[2]", "b")]);
    assert_selects(
        "range r { mark a }; fork { range r { mark b }; range r { mark c } }; reap",
        &[("r[2]", "c")],
    );
    let script = "range r { mark a }; resume; range r { mark b }; range r { mark c }";
    assert_eq!(kept_marks(&[(REGIONS, "r[2]"), ("RTL_START_PAUSED", "1")], script), "b");
}

#[test]
fn exclusions_cut_holes() {
    let script = "mark a; range run { mark b; range warmup { mark c; thread 1 { mark d }; range run { mark e } }; mark f }";
    assert_selects(script, &[("!warmup", "a b f"), ("run,!warm*", "b f")]);
    assert_eq!(kept_marks(&[(REGIONS, "!warmup"), THREAD_SCOPE], script), "a b d f");
    assert_eq!(record(&[(REGIONS, "!warmup")], script).trace.ranges(), ["run"]);
}

#[test]
fn amds_variable_stands_in_with_exact_names() {
    let amds = ("ROCPROFSYS_SELECTED_REGIONS", "a*,c");
    let script = "range a* { mark 1 }; range ab { mark 2 }; range c { mark 3 }";
    assert_eq!(kept_marks(&[amds], script), "1 3");
    assert_eq!(kept_marks(&[amds, (REGIONS, "ab")], script), "2");
}

#[test]
fn an_item_that_matched_nothing_is_reported_with_the_nearest_name() {
    let messages =
        record(&[(REGIONS, "region1,other")], "range Region1 {}; range other {}; range unrelated {}")
            .messages;
    let warnings: Vec<_> = messages.lines().filter(|line| line.contains("match")).collect();
    assert!(
        matches!(warnings[..], [line] if line.contains("region1") && line.contains("Region1")),
        "{messages}"
    );
}

#[test]
fn an_item_that_matched_in_any_process_is_not_reported() {
    let script = "range a {}; fork { range b {} }; reap";
    let messages = record(&[(REGIONS, "a,b")], script).messages;
    assert!(!messages.contains("match"), "{messages}");
}

#[test]
fn a_selector_that_cannot_be_parsed_stops_rtl_before_the_program() {
    for (selector, culprit) in
        [("good,re:(open", "(open"), ("decode[9..3]", "9..3"), ("decode[every 0]", "every 0")]
    {
        let scratch = Scratch::new();
        let output = scratch.run("touch").arg("ran").traced(&["-r", selector]).output();
        assert_eq!((output.code(), scratch.files().len()), (2, 0), "{output:?}");
        assert!(output.stderr.contains(culprit), "{output:?}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_are_picked_by_name_inside_the_regions() {
    let script = "kernel A; range r { kernel A; kernel B; kernel C; kernel D }; sync";
    for (patterns, letters) in [("kernel_A, re:[CD]$", "ACD"), ("kernel_*,!*_C", "ABD")] {
        let recording = record(&[(REGIONS, "r"), ("RTL_KERNELS", patterns)], script);
        assert_eq!(recording.trace.letters(), letters, "{patterns}");
        assert_matches_gpu_log(&recording.scratch);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_pattern_that_matched_nothing_is_explained() {
    let scratch = rtl_testkit::Scratch::new();
    let run = scratch.play("kernel A; kernel B; kernel C; sync");
    let output = run.env("RTL_KERNELS", "kernel_A, Kernel_b, _C, !kernel_B").ok();
    let warnings: Vec<_> = output.messages().into_iter().filter(|line| line.contains("matched no")).collect();
    let [misspelt, partial] = warnings[..] else { panic!("{output:?}") };
    assert!(misspelt.contains("'Kernel_b' of RTL_KERNELS") && misspelt.contains("seen are 'kernel_B', "));
    assert!(partial.ends_with("for a part of a name, write '*_C*'"), "{partial}");
    assert_eq!(scratch.trace().letters(), "A");
}

#[test]
fn each_name_in_the_summary_selects_its_own_ranges() {
    let long = format!("a name that no line has room for: {}", "Inner<int, long>, ".repeat(7));
    let names =
        ["Reducer<Count, Sum<int>>", "GET /api/v1", "step 12", "load, then save", "w[3]", long.trim()];
    let script = names.iter().enumerate().map(|(at, name)| format!("range {name} {{ mark {at} }}"));
    let script = script.collect::<Vec<_>>().join("; ");
    let recording = record(&[], &script);
    let summary = recording.scratch.rtl(["summary", "trace.db"]).env("COLUMNS", "100").ok().stdout;
    for (at, name) in names.iter().enumerate() {
        let row = summary.lines().rev().find(|line| line.starts_with(&name[..2])).expect(&summary);
        let printed = row.split("  ").next().unwrap();
        let pasted = record(&[(REGIONS, printed)], &script);
        assert_eq!(pasted.trace.marks(), [at.to_string()], "{printed}");
        assert!(!pasted.messages.contains("matched no"), "{}", pasted.messages);
    }
}
