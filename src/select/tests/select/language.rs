//! What each form of item selects, and what is said of those that are wrong or match nothing.

use rtl_select::{KernelFilter, Period, Policy, Rules, Selector, Sightings};

/// Opens and closes each name in turn; `a>b` opens `b` inside `a`. Returns those selected, and the warnings.
pub fn run<'n>(list: &str, names: &[&'n str]) -> (Vec<&'n str>, Vec<String>) {
    let selector: Selector = list.parse().unwrap();
    let (rules, mut sightings) = (Rules::new(&selector, Policy::default()), Sightings::default());
    let mut thread = rules.thread(1);
    let mut is_selected = |path: &&str| {
        let open = |name: &str| thread.open(name.as_bytes(), &mut |sighting| sightings.note(sighting));
        let claims: Vec<_> = steps(path).into_iter().map(open).collect();
        let selected = claims.last().unwrap().as_ref().is_some_and(|claim| claim.is_selected());
        claims.into_iter().flatten().for_each(|claim| rules.close(claim));
        selected
    };
    let selected = names.iter().copied().filter(|name| is_selected(name)).collect();
    (selected, sightings.warnings(&selector))
}

/// A name that has a `<` is taken whole.
fn steps(path: &str) -> Vec<&str> {
    if path.contains('<') { vec![path] } else { path.split('>').collect() }
}

#[track_caller]
pub fn check(list: &str, selects: &[&str], leaves: &[&str]) {
    assert_eq!(run(list, &[selects, leaves].concat()).0, selects, "{list}");
}

#[test]
fn names_are_exact_but_for_pytorchs_tail() {
    check(
        "decode",
        &["decode", "decode, seq = 5, op_id = 9", "decode, op_id = 1"],
        &["Decode", "decode2", "decode, x", ""],
    );
    check("aten::*mm", &["aten::mm", "aten::addmm, seq = 1, sizes = [[2, 2]]"], &["aten::mul, seq = mm"]);
}

#[test]
fn pasted_lists_work() {
    check(" a, b c ,,d,\r", &["a", "b c", "d"], &[" a", "b", "c", ""]);
    check(r"a\,b,\ c\ ,\!d,e\*", &["a,b", " c ", "!d", "e*"], &["a", "c", "d", "ef"]);
}

#[test]
fn a_span_takes_a_whole_number() {
    check(
        "step 100..110",
        &["step 100", "step 110", "step 0105"],
        &["step 99", "step 111", "step 1000", "step "],
    );
    check("*1..5", &["3", "x 5"], &["15", "x 25"]);
    check("l0..1.h2..3*", &["l0.h2", "l1.h3 q"], &["l2.h2", "l1.h30"]);
}

#[test]
fn a_regular_expression_is_searched_for_as_it_stands() {
    check(r"re:^layer[0-9]+$,re:a/b{1\,2}c", &["layer7", "xa/bbcx"], &["layer", "xlayer7", "a/bbbc"]);
}

#[test]
fn a_path_matches_at_any_depth() {
    check(
        "step/prefill",
        &["step>prefill", "step>x>prefill", "step/prefill"],
        &["prefill", "prefill>step", "x>prefill"],
    );
    check("a/a/b", &["a>a>b"], &["a>b"]);
}

#[test]
fn a_step_of_a_path_takes_an_occurrence_or_has_brackets_in_its_name() {
    assert_eq!(run("d[2..3]/a*", &["d>a1", "d>a2", "a", "d>a3", "d>a4"]).0, ["d>a2", "d>a3"]);
    check("l[2]/a,m[0..1]/a", &["l[2]>a", "m[0]>a"], &["l>a", "m[2]>a"]);
}

#[test]
fn occurrences_count_from_one() {
    let count = |list| run(list, &["d"; 120]).0.len();
    assert_eq!(["d[5]", "d[100..110]", "d[100..]", "d[every 50]", "d[121]"].map(count), [1, 11, 21, 2, 0]);
}

#[test]
fn a_whole_name_always_matches() {
    for name in ["d[5]", "layer[0]", "x[i]", "/api/v1/", "a//b", r"C:\dir\", "re:x+", "1..2", "[3]"] {
        check(name, &[name], &["other"]);
    }
}

#[test]
fn quoted_names_have_no_special_characters() {
    let names = ["!a", "re:(", "x[1..0]", "*", r"a\b/c", "9..1"];
    check(&Selector::quote_names(&names.join(", ")), &names, &["a", "other", "5"]);
}

#[test]
fn an_error_points_at_the_place() {
    let error = |list: &str| list.parse::<Selector>().unwrap_err().to_string();
    assert_eq!(error("é, d[9..3]"), "at column 6 ('9..3'): the span runs backwards; write 3..9");
    assert_eq!(error("a,!"), "at column 3 ('!'): a name must follow '!'");
    assert!(error("ok,re:a{1,2}").starts_with("at column 4 ('re:a{1'): bad regular expression: unclosed"));
    assert!(error("d[every 0]").contains("count from 1"));
    assert!(error("d[0..5]").contains("count from 1"));
    assert!(error("s 1..99999999999999999999").contains("too large"));
    assert!(error(&"a/".repeat(65)).contains("at most 64 slashes"));
    assert!(error(&"a,".repeat(40_000)).contains("at most 65536 bytes"));
}

#[test]
fn an_item_that_matched_nothing_says_why() {
    let warnings =
        run("region1,Region2[9],x/Region2,Region2[0],Region2", &["Region1", "Region2", "other", "far away"])
            .1;
    assert_eq!(
        warnings,
        [
            "'region1' matched no range: the nearest names seen are 'Region1', 'Region2', 'other'",
            "'Region2[9]' matched no range: it did not open that many times",
            "'x/Region2' matched no range: 'Region2' was seen, but not inside that path on one thread",
            "'Region2[0]' matched no range: occurrences count from 1",
        ]
    );
}

#[test]
fn a_series_of_numbered_names_leaves_room_for_others() {
    let flood: Vec<_> = (0..5000).map(|number| format!("step {number}")).collect();
    let names: Vec<_> = flood.iter().map(String::as_str).chain(["self_attention_block"]).collect();
    let warning = &run("self-attention-block", &names).1[0];
    assert!(warning.contains("are 'self_attention_block'"), "{warning}");
}

#[test]
fn a_near_name_is_sampled_after_a_flood_of_others() {
    let flood: Vec<_> = (0..50_000).map(|number| format!("op {number}")).collect();
    let names: Vec<_> = flood.iter().map(String::as_str).chain(["Region1"]).collect();
    assert!(run("region1", &names).1[0].contains("are 'Region1'"));
}

#[test]
fn kernel_patterns_have_no_paths_or_occurrences() {
    let admits = |list: &str, name| list.parse::<KernelFilter>().unwrap().admits(&[name, "_Z1kv"]);
    assert!(admits("", "k") && admits("gemm*", "gemm<1>") && admits("_Z1kv", "k") && admits("!fill", "k"));
    assert!(admits("*a/b[2]", "xa/b[2]") && admits(r"k<1\, 2>", "k<1, 2>"));
    assert!(!admits("gemm*", "k") && !admits("gemm*,!*16", "gemm16"));
}

#[test]
fn a_period_repeats_only_with_a_gap() {
    let allowed = |gap_ns| {
        (0..12).filter(|&at| Period { delay_ns: 2, length_ns: 2, gap_ns }.allows(at)).collect::<Vec<_>>()
    };
    assert_eq!(allowed(None), [2, 3]);
    assert_eq!(allowed(Some(3)), [2, 3, 7, 8]);
}
