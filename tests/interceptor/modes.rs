//! `RTL_MODE`, `RTL_KERNELS` and `RTL_DEBUG`.

use rtl_testkit::{Rocm, Scratch};

use crate::hip;
use crate::truth::{compare, selected_trace, tags};

#[test]
#[ignore = "needs ROCm"]
fn only_lite_skips_kernels_that_carry_a_signal() {
    for (mode, expected) in [("lite", &[(1000, 20)][..]), ("standard", &[(1000, 20), (1001, 20)])] {
        let scratch = Scratch::new();
        hip(&scratch, "own-signals 20").env("RTL_MODE", mode).ok();
        let compared = compare(&scratch);
        assert_eq!(tags(&compared.trace), expected, "{mode}");
        assert_eq!(compared.trace.accounting().skipped, compared.missing.len(), "{mode}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn only_full_records_batches() {
    for mode in ["lite", "standard", "full"] {
        let scratch = Scratch::new();
        hip(&scratch, "graph 300").env("RTL_MODE", mode).ok();
        let compared = compare(&scratch);
        let skipped = compared.missing.iter().filter(|it| it.grid[0] == 1000 && !it.has_signal).count();
        assert_eq!(skipped > 0, mode != "full" && Rocm::chosen() >= Rocm::V7_2, "{mode}");
        assert_eq!(skipped + compared.trace.count("kernels WHERE grid_x = 1000"), 900, "{mode}");
        assert_eq!(compared.trace.accounting().skipped, compared.missing.len(), "{mode}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_are_selected_by_any_spelling_of_their_name() {
    let cases: [(&str, &[i64]); 4] = [
        ("scale<*", &[1002, 1003]),
        ("void scale<int>(int*),touch", &[1001, 1003]),
        ("_Z5scaleIfEvPT_", &[1002]),
        ("!re:^scale", &[1001]),
    ];
    for (patterns, expected) in cases {
        let scratch = Scratch::new();
        hip(&scratch, "names").env("RTL_KERNELS", patterns).ok();
        let found: Vec<_> = tags(&selected_trace(&scratch)).into_iter().map(|(tag, _)| tag).collect();
        assert_eq!(found, expected, "{patterns}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn no_kernel_gets_a_signal_without_the_kernel_domain() {
    let scratch = Scratch::new();
    hip(&scratch, "plain 5").env("RTL_DOMAINS", "marker_api").ok();
    let tagged = scratch.gpu_log().into_iter().filter(|it| it.grid[0] == 1000);
    assert_eq!(Vec::from_iter(tagged.map(|it| it.has_signal)), [false; 5]);
    assert_eq!((scratch.trace().count("kernels"), scratch.trace().count("ranges")), (0, 1));
}

#[test]
#[ignore = "needs ROCm"]
fn debug_prints_calls_then_packets() {
    for (level, lines_per_packet) in [("1", 0), ("2", 1)] {
        let scratch = Scratch::new();
        let run = hip(&scratch, "stretches 2").env("RTL_SELECTED_REGIONS", "on *").env("RTL_DEBUG", level);
        let stderr = run.ok().stderr;
        let lines =
            |text| stderr.lines().filter(|it| it.starts_with("rtl: debug: ") && it.contains(text)).count();
        assert!(lines("intercept: queue=") >= 6, "{stderr}");
        assert_eq!(lines("grid=1000,1,1: not selected"), 2 * lines_per_packet, "{stderr}");
        assert_eq!(lines("grid=1001,1,1: recorded"), 2 * lines_per_packet, "{stderr}");
        let not_selected = scratch.trace().accounting().not_selected;
        assert_eq!(lines(&format!("launched=2 not_selected={not_selected} skipped=0 lost=0")), 1, "{stderr}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn launching_from_hips_own_thread_gets_one_warning() {
    let name = "AMD_DIRECT_DISPATCH";
    for (value, warnings) in [("0", 1), ("1", 0)] {
        let scratch = Scratch::new();
        let stderr = crate::raw(&scratch, "plain").env(name, value).ok().stderr;
        assert_eq!(stderr.matches(name).count(), warnings, "{stderr}");
        assert_eq!(scratch.trace().count(&format!("warnings WHERE message LIKE '%{name}%'")), warnings);
    }
}
