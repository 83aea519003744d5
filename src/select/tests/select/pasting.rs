//! Names as reports print them, used as selectors.

use rtl_select::{KernelFilter, KernelSightings, Selector, abbreviate};

use crate::language::{check, run};

/// `list` selects just `selects`, with no warning.
#[track_caller]
fn pasted(list: &str, selects: &[&str], leaves: &[&str]) {
    check(list, selects, leaves);
    assert_eq!(run(list, selects).1, [""; 0], "{list}");
}

fn admitted<'n>(list: &str, names: &[&'n str]) -> Vec<&'n str> {
    let (filter, mut sightings) = (list.parse::<KernelFilter>().unwrap(), KernelSightings::default());
    names.iter().for_each(|name| sightings.note(&filter, &[name]));
    assert_eq!(sightings.warnings(), [""; 0], "{list}");
    names.iter().copied().filter(|name| filter.admits(&[name])).collect()
}

#[test]
fn a_comma_inside_brackets_is_part_of_the_name() {
    let (sum, max) = ("Reducer<Count, Sum<int>>", "Reducer<Count, Max, Min>");
    pasted(sum, &[sum], &[max, "Count"]);
    pasted(&format!("a,{max}, b"), &["a", max, "b"], &[sum, "Max"]);
    pasted("Reducer<Count, *>", &[sum, max], &["Other<int>"]);
    pasted("mm(*,128)", &["mm(64,128)"], &["mm(64,64)"]);
    pasted("shape [[2, 2], {3, 4}]", &["shape [[2, 2], {3, 4}]"], &["{3, 4}"]);
    pasted("f(a<b, c->d)", &["f(a<b, c->d)"], &["other"]);
    assert_eq!(run("f<a, b>[2]", &["f<a, b>"; 3]).0.len(), 1);
    assert!(!format!("!{sum}").parse::<Selector>().unwrap().selects_by_name());
}

#[test]
fn lists_that_only_look_like_brackets_are_still_lists() {
    pasted("[begin,work,end]", &["[begin", "work", "end]"], &["other"]);
    pasted("x<1, work*, y<z>2", &["x<1", "worker", "y<z>2"], &["other"]);
    pasted("f(*,g(*", &["f(1)", "g(2)"], &["h(1)"]);
    pasted("re:^a<,b<c>", &["a<b", "b<c>"], &["other"]);
    assert_eq!(admitted("gemm<*,*float>", &["gemm<int>", "fill<float>", "fill<int>"]).len(), 2);
}

#[test]
fn a_name_may_have_commas_outside_brackets() {
    pasted("load, then save", &["load, then save"], &["other"]);
    pasted("x,load, then *", &["x", "load, then save"], &["load, other"]);
    pasted("1,2", &["1,2", "1", "2"], &["12"]);
}

#[test]
fn slashes_and_backslashes_go_with_a_star_or_an_occurrence() {
    pasted("/api/*", &["/api/v1", "/api/v1/users"], &["/other/v1"]);
    pasted("*/attention", &["model/attention", "model>attention"], &["attention"]);
    assert_eq!(run("GET /users[2]", &["GET /users"; 3]).0.len(), 1);
    pasted(r"C:\data\new*", &[r"C:\data\new.bin"], &[r"C:\data\old"]);
    check(r"a\*", &["a*"], &[r"a\b", "ab"]);
}

#[test]
fn padding_does_not_count() {
    pasted("solve", &["solve", "solve     "], &["solve  x", "solver  "]);
    pasted("*lve,step 1..2,x[2]", &["solve   ", "step 2  ", "x[2] "], &["step 3  "]);
    pasted("solve/halo", &["solve  >halo  "], &["halo  "]);
    pasted("  indented  ", &["  indented  ", "indented"], &["other"]);
}

#[test]
fn what_a_report_put_into_a_name_is_understood() {
    pasted("step #", &["step 12", "step 0.25", "step 0x7f", "step #"], &["step", "step 1a", "step x"]);
    pasted("layers.#.attn*/block_#", &["layers.3.attn>block_7"], &["layers.x.attn>block_7"]);
    pasted("ProfilerStep##", &["ProfilerStep#12"], &["ProfilerStep 12"]);
    check("req #*,C#", &["req #1", "C#"], &["req 1", "C1"]);
    pasted(r"a\tb\u{1b}[0m\n", &["a\tb\x1b[0m\n"], &["ab"]);
    pasted("\"\"", &[""], &["other"]);
    pasted("a very long name<with, more than f…", &["a very long name<with, more than fits>"], &["other"]);
    pasted("loading…, f(a, b), c", &["loading…", "f(a, b)", "c"], &["loading data"]);
    check("loading…", &["loading…"], &["loading data"]);
    check(&Selector::quote_names("a #,f(x,y)"), &["a #", "f(x", "y)"], &["a 1"]);
}

#[test]
fn a_kernels_signature_or_shortened_name_selects_it() {
    let names =
        ["void at::fill<c10::Half, 4>(float*, float*)", "float_copy", "void at::prefill<c10::Half, 4>(int)"];
    assert_eq!(admitted(names[0], &names), names[..1]);
    assert_eq!(admitted(&format!("!{}", names[0]), &names), names[1..]);

    let names = ["at::fill<c10::Half, 4>", "at::prefill<c10::Half, 4>", "at::fill<float, 4>", "4x4"];
    for short in ["…fill<Half, 4>", "fill<Half, 4…", "fill<H…4> (2)", "at::fill<c10::Half, *>"] {
        assert_eq!(admitted(short, &names), names[..1], "{short}");
    }
    assert_eq!(admitted("…fill<Half, 4>, 4x*", &names), [names[0], names[3]]);
    assert!(!"fill*".parse::<KernelFilter>().unwrap().admits(&names[..1]));
}

#[test]
fn an_abbreviation_shows_the_functor_that_kokkos_runs() {
    let launch =
        |inner| format!("Kokkos::Impl::hip_parallel_launch_local_memory<Kokkos::Impl::{inner}, 1024u, 1u>");
    let lambda = launch("ParallelFor<main::{lambda(int, int)#1}, Kokkos::RangePolicy<>, Kokkos::HIP>");
    assert_eq!(abbreviate(&lambda), "ParallelFor<main::{lambda(int, int)#1}, RangePolicy<>, HIP>");
    let reduce =
        launch("ParallelReduce<Kokkos::Impl::CombinedFunctorReducer<app::Dot<double>, R<1, 2>, void>, P>");
    assert_eq!(abbreviate(&reduce), "ParallelReduce<Dot<double>, P>");
}
